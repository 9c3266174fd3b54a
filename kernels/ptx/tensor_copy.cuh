// TMA: copies of a box of a three-axis tensor between global and shared memory. It needs sm_90.
//
// x is the fastest axis. What lies outside the tensor is loaded as zeros, and is not stored.
#pragma once
#include <ptx/mbarrier.cuh>

// The driver's CUtensorMap. It must be a __grid_constant__ parameter.
struct alignas(64) TensorMap { u64 opaque[16]; };

namespace ptx {

DEVICE void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" : : "l"(&map) : "memory");
}

// Lets TMA and wgmma see what this thread has written to shared memory, new barriers included.
DEVICE void fence_for_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// The bytes of the whole box count towards the barrier's phase.
DEVICE void load_box(void* to, const TensorMap& map, int x, int y, int z, u64* barrier) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1, {%2, %3, %4}], [%5];"
               :
               : "r"(shared_address(to)), "l"(&map), "r"(x), "r"(y), "r"(z),
                 "r"(shared_address(barrier))
               : "memory");
}

DEVICE void store_box(const void* from, const TensorMap& map, int x, int y, int z) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
               :
               : "l"(&map), "r"(x), "r"(y), "r"(z), "r"(shared_address(from))
               : "memory");
}

DEVICE void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Returns once at most PENDING of this thread's committed groups still read shared memory.
template <int PENDING>
DEVICE void wait_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" : : "n"(PENDING) : "memory");
}

}  // namespace ptx
