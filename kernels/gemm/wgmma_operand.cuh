// One operand's part of a stage: how TMA lays it out, and how wgmma is told of that layout.
//
// It holds EXTENT (rows of A, or columns of B) by 64 (along k) half-precision values, in boxes of
// swizzled lines that run as they do in global memory. A line has at most 128 bytes, so an operand
// that is not k-major takes a box for each 64 of its extent. It starts on a multiple of 1024 bytes.
#pragma once
#include <common.cuh>
#include <ptx/tensor_copy.cuh>

template <int EXTENT, bool K_MAJOR>
struct WgmmaOperand {
  static constexpr int DEPTH = 64, BYTES = EXTENT * DEPTH * 2;
  static constexpr int LINE_BYTES = K_MAJOR || EXTENT >= 64 ? 128 : 2 * EXTENT;
  static constexpr int BOXES = K_MAJOR ? 1 : 2 * EXTENT / LINE_BYTES, BOX_BYTES = BYTES / BOXES;

  static DEVICE void load(unsigned char* to, const TensorMap& map, int first, int k, int matrix,
                          u64* barrier) {
#pragma unroll
    for (int box = 0; box < BOXES; ++box) {
      const int at = first + 64 * box;
      ptx::load_box(to + box * BOX_BYTES, map, K_MAJOR ? k : at, K_MAJOR ? at : k, matrix, barrier);
    }
  }

  // Describes WIDTH of the extent from `first`, a multiple of 64, by 16 along k from `k`.
  template <int WIDTH>
  static DEVICE u64 descriptor(u32 stage_address, int first, int k) {
    constexpr u64 SWIZZLE = LINE_BYTES == 128 ? 1 : LINE_BYTES == 64 ? 2 : 3;
    constexpr u64 TO_NEXT_EIGHT_LINES = 8 * LINE_BYTES;
    // The instruction ignores this field unless it reads several boxes.
    constexpr u64 TO_NEXT_BOX = K_MAJOR ? 16 : WIDTH > 64 ? BOX_BYTES : 0;
    const u32 start = stage_address + first * 2 * DEPTH + k * (K_MAJOR ? 2 : LINE_BYTES);
    return (start >> 4 & 0x3fff) | TO_NEXT_BOX >> 4 << 16 | TO_NEXT_EIGHT_LINES >> 4 << 32 |
           SWIZZLE << 62;
  }
};
