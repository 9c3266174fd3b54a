#pragma once

namespace ptx {
template <bool TRANSPOSE>
DEVICE void load_matrices(u32 (&to)[4], const void* row) {
  emulator::load_matrices(to, row, TRANSPOSE);
}
DEVICE void mma(float16, float (&sum)[4], const u32 (&a)[4], u32 b0, u32 b1) {
  emulator::mma(emulator::Half::f16, sum, a, b0, b1);
}
DEVICE void mma(bfloat16, float (&sum)[4], const u32 (&a)[4], u32 b0, u32 b1) {
  emulator::mma(emulator::Half::bf16, sum, a, b0, b1);
}
DEVICE void mma(tf32, float (&sum)[4], const u32 (&a)[4], u32 b0, u32 b1) {
  emulator::mma_tf32(sum, a, b0, b1);
}
}  // namespace ptx
