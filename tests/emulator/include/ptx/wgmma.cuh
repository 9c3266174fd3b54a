#pragma once

namespace ptx {
using emulator::wgmma_commit;
using emulator::wgmma_fence;
template <int PENDING>
DEVICE void wgmma_wait() { emulator::wgmma_wait(PENDING); }
template <int COUNT>
DEVICE void pin(float (&)[COUNT]) {}  // g++ already keeps them in place around the calls

template <bool A_K_MAJOR, bool B_K_MAJOR, int COUNT>
DEVICE void wgmma(float16, float (&sums)[COUNT], u64 a, u64 b, bool add) {
  emulator::wgmma(emulator::Half::f16, sums, 2 * COUNT, a, A_K_MAJOR, b, B_K_MAJOR, add);
}
template <bool A_K_MAJOR, bool B_K_MAJOR, int COUNT>
DEVICE void wgmma(bfloat16, float (&sums)[COUNT], u64 a, u64 b, bool add) {
  emulator::wgmma(emulator::Half::bf16, sums, 2 * COUNT, a, A_K_MAJOR, b, B_K_MAJOR, add);
}
}  // namespace ptx
