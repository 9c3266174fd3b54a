// What the parts of the emulator's runtime share. One block runs at a time, a fiber per thread.
#pragma once
#include <cstdint>
#include <deque>

#include "../include/cuda_on_host.h"
#include "fiber.h"

#define CALLER __builtin_return_address(0)

extern unsigned char shared_memory[];

namespace emulator {

constexpr int WARP = 32, MAX_THREADS = 1024;
constexpr std::size_t STACK_BYTES = 64 << 10, MAX_SHARED_BYTES = 228 << 10;
// Shared memory's own address, which is no better aligned than a kernel may count on.
constexpr std::uint32_t SHARED_BASE = 128;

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
  int bytes, group;
};

struct Thread;
using Collective = void (*)(Thread* warp);

struct Thread {
  enum State { RUNNABLE, AT_COLLECTIVE, AT_BARRIER, GIVING_WAY, DONE };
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
void give_way(const void* where);
void note_progress();

// memory.cpp
void check_access(const void* where, const void* address, std::size_t bytes, bool write);

// shared.cpp
void begin_shared();
void pass_barrier();
void pass_warp_barrier(int warp);
std::size_t shared_offset(const void* pointer);
void check_shared(const void* where, std::size_t offset, std::size_t bytes, bool write);
void set_in_flight(const void* address, std::size_t bytes, bool in_flight);
void land_by_tma(std::size_t offset, std::size_t bytes);
void begin_background_read(const void* where, std::size_t offset, std::size_t bytes);
void end_background_read(std::size_t offset, std::size_t bytes);

// global.cpp
void begin_launch();
void begin_global(std::uint64_t block);
void share_within_warp(int warp);
void share_within_block();
void check_global(const void* where, const void* address, std::size_t bytes, bool write, bool counted);

// tensor_copies.cpp
void begin_tensor_copies();
void end_tensor_copies();
bool has_mbarriers();
std::uint32_t swizzled(std::uint32_t address, int swizzle_bytes);

// wgmma.cpp
void begin_wgmma();
void end_wgmma();

// instructions.cpp
float truncated(double exact);  // as tensor cores round their sums
float from_half(Half type, std::uint16_t bits);

// requests.cpp
void note_shared_access(const void* where, std::size_t offset, std::size_t bytes);
void note_global_access(const void* where, std::uintptr_t address, std::size_t bytes);
void tally_requests();

}  // namespace emulator
