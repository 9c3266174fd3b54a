// Host twins of mbarrier and TMA. Each copy ends as late as it may: a load when someone would
// otherwise wait in vain on its barrier, and a store at the wait that covers it.
#include <cstring>
#include <map>

#include "runtime.h"

namespace emulator {
namespace {

// As the stand-in driver (tests/standins/nvidia_driver.c) encodes it.
struct TensorMap {
  char* address;
  std::int64_t sizes[3], strides[2], box[3], swizzle_bytes;
};

struct Box {
  TensorMap map;
  std::int64_t x, y, z;
  std::size_t offset;  // in shared memory
  const void* where;
  int group;

  std::size_t bytes() const { return 2 * map.box[0] * map.box[1] * map.box[2]; }

  // Calls visit(in shared memory, in global memory or null) for each value.
  template <class Visit>
  void for_each_value(Visit visit) const {
    for (std::int64_t index = 0; index < std::int64_t(bytes() / 2); ++index) {
      const std::int64_t line = index / map.box[0];
      const std::int64_t at[3] = {x + index % map.box[0], y + line % map.box[1], z + line / map.box[1]};
      bool inside = true;
      for (int axis = 0; axis < 3; ++axis) inside &= at[axis] >= 0 && at[axis] < map.sizes[axis];
      visit(shared_memory + swizzled(SHARED_BASE + offset + 2 * index, map.swizzle_bytes) - SHARED_BASE,
            inside ? map.address + 2 * at[0] + at[1] * map.strides[0] + at[2] * map.strides[1] : nullptr);
    }
  }
};

struct Barrier {
  int arrivals, missing;
  std::int64_t bytes_due = 0;
  unsigned parity = 0;
  std::deque<Box> loads;

  bool end_phase_if_due() {
    if (missing || bytes_due) return false;
    missing = arrivals;
    parity ^= 1;
    return true;
  }
};
std::map<const void*, Barrier> barriers;

struct Stores {
  std::deque<Box> pending;
  int committed_groups;
};
std::map<int, Stores> stores;

Barrier& barrier_at(const void* where, const void* address) {
  check_shared(where, shared_offset(address), 8, false);
  const auto found = barriers.find(address);
  if (found == barriers.end()) fail(where, "an mbarrier that was never initialised");
  return found->second;
}

Box box_at(const void* where, const void* shared, const void* map, int x, int y, int z) {
  Box box{{}, x, y, z, shared_offset(shared), where, 0};
  std::memcpy(&box.map, map, sizeof box.map);
  if (shared_address(shared) % (8 * box.map.swizzle_bytes))
    fail(where, "a box that is misaligned for its swizzle");
  return box;
}

void land(Barrier& barrier) {
  const Box& box = barrier.loads.front();
  box.for_each_value([&](unsigned char* to, const char* from) {
    if (from) check_global(box.where, from, 2, false, false);
    std::memcpy(to, from ? from : "\0", 2);
  });
  land_by_tma(box.offset, box.bytes());
  barrier.bytes_due -= box.bytes();
  barrier.loads.pop_front();
  barrier.end_phase_if_due();
  note_progress();
}

}  // namespace

std::uint32_t swizzled(std::uint32_t address, int swizzle_bytes) {
  return address ^ (address >> 3 & (swizzle_bytes - 16));
}

void begin_tensor_copies() {
  barriers.clear();
  stores.clear();
}

void end_tensor_copies() {
  for (const auto& [address, barrier] : barriers)
    if (!barrier.loads.empty()) fail(barrier.loads.front().where, "a block ended with a TMA load in flight");
  for (const auto& [thread, own] : stores)
    if (!own.pending.empty()) fail(own.pending.front().where, "a block ended with a TMA store in flight");
}

bool has_mbarriers() { return !barriers.empty(); }

void init_barrier(void* address, std::uint32_t arrivals) {
  check_access(CALLER, address, 8, true);
  barriers[address] = {int(arrivals), int(arrivals)};
}

// Whoever waits for the phase runs next, while the arriving warp's own work is still unfinished.
void arrive(void* address, std::uint32_t bytes) {
  Barrier& barrier = barrier_at(CALLER, address);
  if (barrier.missing == 0) fail(CALLER, "one arrival too many at an mbarrier");
  barrier.bytes_due += bytes;
  --barrier.missing;
  note_progress();
  if (barrier.end_phase_if_due()) give_way(CALLER);
}

bool phase_ended(void* address, std::uint32_t parity) {
  Barrier& barrier = barrier_at(CALLER, address);
  while (barrier.parity == parity && !barrier.loads.empty()) land(barrier);
  if (barrier.parity != parity) return true;
  give_way(CALLER);
  return false;
}

void load_box(void* to, const void* map, int x, int y, int z, void* address) {
  const Box box = box_at(CALLER, to, map, x, y, z);
  Barrier& barrier = barrier_at(CALLER, address);
  begin_background_read(CALLER, shared_offset(address), 8);  // TMA has to see the barrier too
  end_background_read(shared_offset(address), 8);
  check_shared(CALLER, box.offset, box.bytes(), true);
  set_in_flight(to, box.bytes(), true);
  barrier.loads.push_back(box);
  note_progress();
}

void store_box(const void* from, const void* map, int x, int y, int z) {
  Box box = box_at(CALLER, from, map, x, y, z);
  if (x < 0 || y < 0 || z < 0) fail(CALLER, "a TMA store that starts before its tensor");
  begin_background_read(CALLER, box.offset, box.bytes());
  box.group = stores[current].committed_groups;
  stores[current].pending.push_back(box);
}

void commit_stores() { ++stores[current].committed_groups; }

void wait_stores(int pending) {
  for (Stores& own = stores[current]; !own.pending.empty(); own.pending.pop_front()) {
    const Box& box = own.pending.front();
    if (box.group >= own.committed_groups - pending) break;
    end_background_read(box.offset, box.bytes());
    // Only this thread knows that the reading is over, so it counts as the reader.
    check_shared(box.where, box.offset, box.bytes(), false);
    box.for_each_value([&](const unsigned char* from, char* to) {
      if (!to) return;
      check_global(box.where, to, 2, true, false);
      std::memcpy(to, from, 2);
    });
  }
}

}  // namespace emulator
