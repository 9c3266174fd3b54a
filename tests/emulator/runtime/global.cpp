// Who may touch each byte of global memory.
//
// A byte belongs to the thread that wrote it in this launch. Another of its block may touch it after
// a barrier. Any other needs this chain: a barrier of the writer's warp or block, an atomic from
// behind it, a later atomic on the same counter, and a barrier shared with whoever made that.
#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <vector>

#include "runtime.h"

namespace emulator {
namespace {

constexpr int SYNC_BITS = 20;

// For each byte of each writable buffer: its writer plus one, above the number of barriers that the
// writer's warp had passed. The maps are sparse, so a test may hand over a huge buffer and run only
// a few blocks.
struct Writers {
  std::uint64_t* of;
  std::size_t bytes;
};
std::vector<Writers> writers;
std::uint64_t first_thread_of_block;

// For some warps of the grid, before which of their barriers their writes are known to be done.
using Knowledge = std::map<std::uint64_t, std::uint64_t>;
struct WarpState {
  std::uint64_t syncs, syncs_at_block_barrier;
  Knowledge known, acquired;
} warps[MAX_THREADS / WARP];
std::map<const void*, Knowledge> released;

void learn(Knowledge& to, const Knowledge& from) {
  for (const auto& [warp, syncs] : from) to[warp] = std::max(to[warp], syncs);
}

bool is_known(std::uint64_t stamp) {
  const std::uint64_t writer = (stamp >> SYNC_BITS) - 1, syncs = stamp % (1 << SYNC_BITS);
  if (const std::uint64_t in_block = writer - first_thread_of_block; in_block < MAX_THREADS)
    return syncs < warps[in_block / WARP].syncs_at_block_barrier;
  const Knowledge& known = warps[current / WARP].known;
  const auto found = known.find(writer / WARP);
  return found != known.end() && syncs < found->second;
}

std::size_t offset_in(const Buffer& buffer, const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(buffer.begin);
}

std::size_t find_buffer(const void* where, const void* address, std::size_t bytes, bool write) {
  for (std::size_t which = 0; which < launch->buffer_count; ++which) {
    const Buffer& buffer = launch->buffers[which];
    const std::size_t offset = offset_in(buffer, address);
    if (offset >= buffer.bytes || offset + bytes > buffer.bytes) continue;
    if (write && !buffer.writable) fail(where, "write to an input");
    return which;
  }
  fail(where, "out-of-bounds %zu-byte %s", bytes, write ? "write" : "read");
}

}  // namespace

void begin_launch() {
  for (const Writers& each : writers) munmap(each.of, each.bytes);
  writers.clear();
  released.clear();
  for (std::size_t which = 0; which < launch->buffer_count; ++which) {
    const std::size_t bytes = 8 * (launch->buffers[which].writable ? launch->buffers[which].bytes : 1);
    void* map = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (map == MAP_FAILED) fail(nullptr, "no address space for the emulator's own maps");
    writers.push_back({static_cast<std::uint64_t*>(map), bytes});
  }
}

void begin_global(std::uint64_t block) {
  first_thread_of_block = block * MAX_THREADS;
  for (WarpState& warp : warps) warp = {};
}

void share_within_warp(int warp) {
  ++warps[warp].syncs;
  learn(warps[warp].known, warps[warp].acquired);
  warps[warp].acquired.clear();
}

void share_within_block() {
  for (unsigned from = 0; from * WARP < launch->threads; ++from) {
    warps[from].syncs_at_block_barrier = ++warps[from].syncs;
    const Knowledge acquired = std::exchange(warps[from].acquired, {});
    for (unsigned to = 0; to * WARP < launch->threads; ++to) learn(warps[to].known, acquired);
  }
}

void check_global(const void* where, const void* address, std::size_t bytes, bool write, bool counted) {
  const std::size_t which = find_buffer(where, address, bytes, write);
  const std::size_t offset = offset_in(launch->buffers[which], address);
  // On a GPU every buffer starts on a sector.
  if (counted) note_global_access(where, (which << 48) + offset, bytes);
  if (!launch->buffers[which].writable) return;
  const std::uint64_t self = first_thread_of_block + current + 1;
  std::uint64_t cleared = 0;
  for (std::uint64_t *stamp = writers[which].of + offset, *end = stamp + bytes; stamp < end; ++stamp) {
    if (*stamp && *stamp != cleared && *stamp >> SYNC_BITS != self && !is_known(*stamp))
      fail(where, "race with another thread's write to global memory");
    cleared = *stamp;
    if (write) *stamp = self << SYNC_BITS | warps[current / WARP].syncs;
  }
}

std::uint32_t count_up_to(std::uint32_t* counter, std::uint32_t last) {
  find_buffer(CALLER, counter, 4, true);
  WarpState& warp = warps[current / WARP];
  Knowledge& through_counter = released[counter];
  learn(warp.acquired, through_counter);
  learn(through_counter, warp.known);
  for (unsigned each = 0; each * WARP < launch->threads; ++each)
    if (const std::uint64_t syncs = warps[each].syncs_at_block_barrier)
      learn(through_counter, {{first_thread_of_block / WARP + each, syncs}});
  through_counter[(first_thread_of_block + current) / WARP] = warp.syncs;
  const std::uint32_t before = *counter;
  *counter = before >= last ? 0 : before + 1;
  return before;
}

}  // namespace emulator
