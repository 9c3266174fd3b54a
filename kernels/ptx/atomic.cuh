// How blocks hand data to one another within a launch. It needs sm_70.
#pragma once

namespace ptx {

// Returns the counter's value and adds one, or sets it back to zero if it was `last`. What came
// before is released to whoever counts later, and what earlier counters released is acquired.
DEVICE u32 count_up_to(u32* counter, u32 last) {
  u32 before = 0;
#if __CUDA_ARCH__ >= 700
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(before)
               : "l"(__cvta_generic_to_global(counter)), "r"(last)
               : "memory");
#else
  __trap();  // no plan asks for it here
#endif
  return before;
}

}  // namespace ptx
