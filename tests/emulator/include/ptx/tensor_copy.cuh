#pragma once
#include <ptx/mbarrier.cuh>

struct TensorMap { u64 opaque[16]; };

namespace ptx {
using emulator::commit_stores;
using emulator::fence_for_async;
DEVICE void prefetch_map(const TensorMap&) {}  // a hint, with no effect that a program can see
DEVICE void load_box(void* to, const TensorMap& map, int x, int y, int z, u64* barrier) {
  emulator::load_box(to, &map, x, y, z, barrier);
}
DEVICE void store_box(const void* from, const TensorMap& map, int x, int y, int z) {
  emulator::store_box(from, &map, x, y, z);
}
template <int PENDING>
DEVICE void wait_stores() { emulator::wait_stores(PENDING); }
}  // namespace ptx
