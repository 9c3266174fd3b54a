// The host twin of wgmma, written from the PTX ISA's descriptors and layouts. Each warp computes its
// own 16 rows. Until the wait that covers an instruction, its operands may not be overwritten, and
// its sums are NaN in the registers.
#include <algorithm>
#include <cstring>
#include <vector>

#include "runtime.h"

namespace emulator {
namespace {

struct Operand {
  std::uint64_t descriptor;
  bool k_major;
};

struct Instruction {
  Half type;
  int n;
  Operand a, b;
  bool add;
};

struct Unfinished {
  std::vector<std::uint32_t> chunks;  // of 16 bytes, by offset in shared memory
  int group;
};

struct WarpState {
  std::deque<Unfinished> unfinished;
  int committed_groups, issued, n;
  bool fenced;
  float* registers[WARP];
  float sums[16][256];
} warps[MAX_THREADS / WARP];

WarpState& state_of(const Thread* warp) { return warps[(warp - threads) / WARP]; }

float& held_by(WarpState& state, int lane, int each) {
  return state.sums[each / 2 % 2 * 8 + lane / 4][each / 4 * 8 + lane % 4 * 2 + each % 2];
}

// Reads `extent` rows of A or columns of B from `first`, as to[k][position].
void read(const void* where, Half type, Operand operand, int first, int extent, float (&to)[16][256],
          Unfinished& unfinished) {
  auto field = [&](int bit) { return std::uint32_t(operand.descriptor >> bit & 0x3fff) << 4; };
  const int mode = operand.descriptor >> 62, line_bytes = 256 >> mode, per_line = line_bytes / 2;
  if (!mode || operand.descriptor & 0x3fffc000c000c000)
    fail(where, "a descriptor with no swizzle, a base offset or stray bits");
  const std::uint32_t start = field(0), leading = field(16), stride = field(32);
  for (int k = 0; k < 16; k += operand.k_major ? 8 : 1)
    for (int position = 0; position < extent; position += operand.k_major ? 1 : 8) {
      const int at = first + position;
      const std::uint32_t address =
          operand.k_major ? at / 8 * stride + at % 8 * line_bytes + 2 * k
                          : at / per_line * leading + at % per_line * 2 + k / 8 * stride + k % 8 * line_bytes;
      const std::uint32_t offset = swizzled(start + address, line_bytes) - SHARED_BASE;
      begin_background_read(where, offset, 16);
      unfinished.chunks.push_back(offset);
      std::uint16_t values[8];
      std::memcpy(values, shared_memory + offset, 16);
      for (int each = 0; each < 8; ++each)
        (operand.k_major ? to[k + each][position] : to[k][position + each]) = from_half(type, values[each]);
    }
}

void run_wgmma(Thread* warp) {
  WarpState& state = state_of(warp);
  const void* where = warp->waiting_at;
  const Instruction& op = *static_cast<const Instruction*>(warp->operand);
  const bool chained = !state.unfinished.empty();
  if (!chained && !state.fenced) fail(where, "wgmma with no fence since its sums were last in use");
  state.fenced = false;
  state.n = op.n;
  ++state.issued;
  for (int lane = 0; lane < WARP; ++lane) {
    const Instruction& own = *static_cast<const Instruction*>(warp[lane].operand);
    if (own.a.descriptor != op.a.descriptor || own.b.descriptor != op.b.descriptor)
      fail(where, "lanes disagree on a descriptor");
    float* registers = static_cast<float*>(warp[lane].result);
    if (chained && registers != state.registers[lane]) fail(where, "two sets of sums in flight are not emulated");
    state.registers[lane] = registers;
    for (int each = 0; !chained && each < op.n / 2; ++each)
      held_by(state, lane, each) = std::exchange(registers[each], NAN);
  }

  static float a[16][256], b[16][256];
  Unfinished& unfinished = state.unfinished.emplace_back(Unfinished{{}, state.committed_groups});
  read(where, op.type, op.a, (warp - threads) / WARP % 4 * 16, 16, a, unfinished);
  read(where, op.type, op.b, 0, op.n, b, unfinished);
  for (int row = 0; row < 16; ++row)
    for (int first = 0; first < op.n; first += 8) {
      double products[8] = {};
      for (int k = 0; k < 16; ++k)
        for (int each = 0; each < 8; ++each) products[each] += double(a[k][row]) * b[k][first + each];
      float* sums = state.sums[row] + first;
      for (int each = 0; each < 8; ++each) sums[each] = truncated(products[each] + (op.add ? sums[each] : 0));
    }
}

void run_wait(Thread* warp) {
  WarpState& state = state_of(warp);
  if (state.unfinished.empty()) return;
  for (; !state.unfinished.empty(); state.unfinished.pop_front()) {
    if (state.unfinished.front().group >= state.committed_groups - warp->mode) return;
    for (const std::uint32_t offset : state.unfinished.front().chunks) end_background_read(offset, 16);
  }
  for (int lane = 0; lane < WARP; ++lane)
    for (int each = 0; each < state.n / 2; ++each) state.registers[lane][each] = held_by(state, lane, each);
}

}  // namespace

void begin_wgmma() {
  for (WarpState& state : warps) {
    state.unfinished.clear();
    state.committed_groups = state.issued = state.fenced = 0;
  }
}

void end_wgmma() {
  for (int warp = 0; warp < MAX_THREADS / WARP; ++warp) {
    if (!warps[warp].unfinished.empty()) fail(nullptr, "a block ended with wgmma in flight");
    if (warps[warp].issued != warps[warp / 4 * 4].issued) fail(nullptr, "only part of a warp group issued a wgmma");
  }
}

void wgmma(Half type, float* sums, int n, std::uint64_t a, bool a_k_major, std::uint64_t b,
           bool b_k_major, bool add) {
  const Instruction instruction = {type, n, {a, a_k_major}, {b, b_k_major}, add};
  threads[current].result = sums;
  threads[current].operand = &instruction;
  join_warp(CALLER, run_wgmma);
  threads[current].operand = nullptr;
}

void wgmma_fence() { join_warp(CALLER, [](Thread* warp) { state_of(warp).fenced = true; }); }
void wgmma_commit() { join_warp(CALLER, [](Thread* warp) { ++state_of(warp).committed_groups; }); }

void wgmma_wait(int pending) {
  threads[current].mode = pending;
  join_warp(CALLER, run_wait);
}

}  // namespace emulator
