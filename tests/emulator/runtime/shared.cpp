// Who may touch each byte of shared memory, and when.
//
// Two threads' accesses are in order only if a barrier of the block, or of their common warp, lies
// between them. TMA and wgmma work in the background: they hold their bytes until they are waited
// for, and see a thread's writes only once it has fenced them.
#include <algorithm>

#include "runtime.h"

alignas(128) unsigned char shared_memory[emulator::MAX_SHARED_BYTES];

namespace emulator {
namespace {

// Besides a thread, a user can be one of these, or MAX_THREADS + w for several lanes of warp w.
constexpr int NOBODY = -1, SEVERAL = -2, TMA = -3;

struct SharedByte {
  std::uint32_t written_at = 0, read_at = 0;
  short writer = NOBODY, reader = NOBODY;
  short background_readers = 0;
  bool in_flight = false;
};
SharedByte shadow[MAX_SHARED_BYTES];

// The clock ticks at every barrier and fence.
std::uint32_t now, block_synced_at, warp_synced_at[MAX_THREADS / WARP], fenced_at[MAX_THREADS];

int warp_of(int user) { return user >= MAX_THREADS ? user - MAX_THREADS : user < 0 ? -1 : user / WARP; }

bool in_order(int user, std::uint32_t time) {
  return user == current || time < block_synced_at ||
         (warp_of(user) == current / WARP && time < warp_synced_at[current / WARP]);
}

SharedByte* bytes_at(const void* where, std::size_t offset, std::size_t bytes) {
  if (offset > launch->shared_bytes || offset + bytes > launch->shared_bytes)
    fail(where, "shared memory overrun at byte %zu of %zu", offset, launch->shared_bytes);
  return shadow + offset;
}

void check_readable(const void* where, const SharedByte& byte) {
  if (byte.in_flight) fail(where, "shared memory touched while a copy to it is in flight");
  if (!in_order(byte.writer, byte.written_at))
    fail(where, "race with thread %d's write to shared memory", byte.writer);
}

}  // namespace

void begin_shared() {
  now = block_synced_at = 1;
  std::fill_n(warp_synced_at, MAX_THREADS / WARP, 0);
  std::fill_n(fenced_at, MAX_THREADS, 0);
  std::fill_n(shadow, launch->shared_bytes, SharedByte{});
}

void pass_barrier() { block_synced_at = ++now; }
void pass_warp_barrier(int warp) { warp_synced_at[warp] = ++now; }
void fence_for_async() { fenced_at[current] = now++; }

std::size_t shared_offset(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(shared_memory);
}

std::uint32_t shared_address(const void* pointer) { return SHARED_BASE + shared_offset(pointer); }

void check_shared(const void* where, std::size_t offset, std::size_t bytes, bool write) {
  for (SharedByte *byte = bytes_at(where, offset, bytes), *end = byte + bytes; byte < end; ++byte) {
    check_readable(where, *byte);
    const bool alone = in_order(byte->reader, byte->read_at);
    if (write) {
      if (byte->background_readers) fail(where, "shared memory overwritten while wgmma or TMA still reads it");
      if (!alone) fail(where, "race with another thread's read of shared memory");
      byte->written_at = now;
      byte->writer = current;
    } else {
      if (byte->writer == NOBODY) fail(where, "read of uninitialised shared memory");
      const bool one_warp = warp_of(byte->reader) == current / WARP;
      byte->reader = alone ? current : one_warp ? MAX_THREADS + current / WARP : SEVERAL;
      byte->read_at = now;
    }
  }
}

void set_in_flight(const void* address, std::size_t bytes, bool in_flight) {
  for (std::size_t each = 0; each < bytes; ++each) shadow[shared_offset(address) + each].in_flight = in_flight;
}

// Whoever could see a box land has waited on its barrier, since nothing else makes it land.
void land_by_tma(std::size_t offset, std::size_t bytes) {
  std::fill_n(shadow + offset, bytes, SharedByte{0, 0, TMA});
}

void begin_background_read(const void* where, std::size_t offset, std::size_t bytes) {
  for (SharedByte *byte = bytes_at(where, offset, bytes), *end = byte + bytes; byte < end; ++byte) {
    check_readable(where, *byte);
    if (byte->writer == NOBODY) fail(where, "read of uninitialised shared memory");
    if (byte->writer != TMA && (fenced_at[byte->writer] < byte->written_at ||
                                !in_order(byte->writer, fenced_at[byte->writer])))
      fail(where, "thread %d's write to shared memory lacks a proxy fence", byte->writer);
    ++byte->background_readers;
  }
}

void end_background_read(std::size_t offset, std::size_t bytes) {
  for (std::size_t each = 0; each < bytes; ++each) --shadow[offset + each].background_readers;
}

}  // namespace emulator
