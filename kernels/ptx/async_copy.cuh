// Copies from global to shared memory that finish in the background. They need sm_80.
#pragma once

namespace ptx {

// Copies 4, 8 or 16 aligned bytes. If not `exists`, it writes zeros and reads nothing.
template <int BYTES>
DEVICE void copy_async(void* to, const void* from, bool exists) {
  const u32 target = u32(__cvta_generic_to_shared(to)), size = exists ? BYTES : 0;
  const u64 source = __cvta_generic_to_global(from);
  if constexpr (BYTES == 16) {  // the one size that may pass by L1
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(target), "l"(source), "r"(size)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                 :
                 : "r"(target), "l"(source), "n"(BYTES), "r"(size)
                 : "memory");
  }
}

DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Returns once at most PENDING of this thread's committed groups are unfinished.
template <int PENDING>
DEVICE void wait_copies() {
  asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory");
}

}  // namespace ptx
