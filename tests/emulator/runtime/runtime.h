// What the parts of the emulator's runtime share. One block runs at a time, a fiber per thread.
#pragma once
#include <cstdint>
#include <deque>

#include "../include/cuda_on_host.h"
#include "fiber.h"

#define CALLER __builtin_return_address(0)

namespace emulator {

constexpr int WARP = 32, MAX_THREADS = 1024;
constexpr std::size_t STACK_BYTES = 64 << 10, MAX_SHARED_BYTES = 228 << 10;

// Mirrored by ctypes structures in launcher.py.
struct Buffer {
  char* begin;
  std::size_t bytes;
  bool writable;
};

struct Launch {
  void (*entry)(void**);
  void** args;
  Dim3 grid;
  unsigned threads;
  std::size_t shared_bytes;
  const Buffer* buffers;
  std::size_t buffer_count;
  std::uint64_t first_block, block_count;
  bool reverse;          // run blocks, warps and lanes in the opposite order
  bool count_requests;   // see requests.cpp
  // Results.
  std::uint64_t bank_conflicts, sectors, least_sectors;
  const void* failed_at;
  char failure[256];
};

struct PendingCopy {
  unsigned char* to;
  unsigned char data[16];
  int group;
};

struct Thread;
using Collective = void (*)(Thread* warp);

struct Thread {
  enum State { RUNNABLE, AT_COLLECTIVE, AT_BARRIER, DONE };
  Fiber fiber;
  State state;
  const void* waiting_at;
  // A warp-wide instruction runs once, when all its lanes have arrived with their operands.
  Collective collective;
  void* result;
  const void* operand;
  std::uint32_t words[2];
  int mode;
  std::deque<PendingCopy> copies;
  int committed_groups;
};

// scheduler.cpp
extern Launch* launch;
extern Thread threads[MAX_THREADS];
extern int current;
extern char stacks[MAX_THREADS][STACK_BYTES];
[[noreturn]] void fail(const void* where, const char* format, ...);
void join_warp(const void* where, Collective collective);

// memory.cpp
void begin_launch();
void begin_block(std::uint64_t block);
void pass_barrier();
void check_access(const void* where, const void* address, std::size_t bytes, bool write);
void set_in_flight(const void* address, bool in_flight);

// instructions.cpp
float truncated(double exact);  // as tensor cores round their sums

// requests.cpp
void note_shared_access(const void* where, std::size_t offset, std::size_t bytes);
void note_global_access(const void* where, std::uintptr_t address, std::size_t bytes);
void tally_requests();

}  // namespace emulator
