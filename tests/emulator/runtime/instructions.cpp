// Host twins of the instructions in kernels/ptx/, written from the PTX ISA's fragment layouts.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime.h"

namespace emulator {
namespace {

int mantissa_bits(Half type) { return type == Half::f16 ? 10 : 7; }
int exponent_bias(Half type) { return type == Half::f16 ? 15 : 127; }

float decode(Half type, unsigned bits) {
  const int width = mantissa_bits(type), bias = exponent_bias(type);
  const int exponent = (bits & 0x7fff) >> width, mantissa = bits & ((1 << width) - 1);
  float size = exponent ? std::ldexp(mantissa + (1 << width), exponent - bias - width)
                        : std::ldexp(mantissa, 1 - bias - width);
  if (exponent == 2 * bias + 1) size = mantissa ? NAN : INFINITY;
  return bits & 0x8000 ? -size : size;
}

struct Decoded {
  float of[2][1 << 16];
  Decoded() {
    for (unsigned bits = 0; bits < 1 << 16; ++bits)
      for (Half type : {Half::f16, Half::bf16}) of[int(type)][bits] = decode(type, bits);
  }
} const decoded;

// In every fragment, a lane holds two neighbours of line lane / 4, from position 2 * (lane % 4).
int line_of(int lane) { return lane / 4; }
int position_of(int lane) { return lane % 4 * 2; }

void run_load_matrices(Thread* warp) {
  std::uint16_t matrices[4][8][8];
  for (int lane = 0; lane < WARP; ++lane) {
    current = warp + lane - threads;
    check_access(warp[lane].waiting_at, warp[lane].operand, 16, false);
    std::memcpy(matrices[lane / 8][lane % 8], warp[lane].operand, 16);
  }
  for (int lane = 0; lane < WARP; ++lane)
    for (int which = 0; which < 4; ++which) {
      auto element = [&](int step) -> std::uint32_t {
        const int line = line_of(lane), position = position_of(lane) + step;
        return warp->mode ? matrices[which][position][line] : matrices[which][line][position];
      };
      static_cast<std::uint32_t*>(warp[lane].result)[which] = element(0) | element(1) << 16;
    }
}

template <int K>
void accumulate(Thread* warp, const float (&a)[16][K], const float (&b)[K][8]) {
  double products[16][8] = {};
  for (int row = 0; row < 16; ++row)
    for (int k = 0; k < K; ++k)
      for (int column = 0; column < 8; ++column)
        products[row][column] += double(a[row][k]) * b[k][column];
  for (int lane = 0; lane < WARP; ++lane)
    for (int each = 0; each < 4; ++each) {
      float& sum = static_cast<float*>(warp[lane].result)[each];
      sum = truncated(sum + products[line_of(lane) + each / 2 * 8][position_of(lane) + each % 2]);
    }
}

void run_mma(Thread* warp) {
  const float* value = decoded.of[warp->mode];
  float a[16][16], b[16][8];
  for (int lane = 0; lane < WARP; ++lane)
    for (int half = 0; half < 2; ++half) {
      const int line = line_of(lane), k = position_of(lane) + half;
      const auto* a_words = static_cast<const std::uint32_t*>(warp[lane].operand);
      for (int word = 0; word < 4; ++word)
        a[line + word % 2 * 8][k + word / 2 * 8] = value[a_words[word] >> 16 * half & 0xffff];
      for (int word = 0; word < 2; ++word)
        b[k + word * 8][line] = value[warp[lane].words[word] >> 16 * half & 0xffff];
    }
  accumulate(warp, a, b);
}

// A lane holds one value of line lane / 4 in each word, at position lane % 4.
void run_mma_tf32(Thread* warp) {
  auto value = [](std::uint32_t bits) { return __uint_as_float(bits & 0xffffe000); };
  float a[16][8], b[8][8];
  for (int lane = 0; lane < WARP; ++lane) {
    const auto* a_words = static_cast<const std::uint32_t*>(warp[lane].operand);
    for (int word = 0; word < 4; ++word)
      a[line_of(lane) + word % 2 * 8][lane % 4 + word / 2 * 4] = value(a_words[word]);
    for (int word = 0; word < 2; ++word)
      b[lane % 4 + word * 4][line_of(lane)] = value(warp[lane].words[word]);
  }
  accumulate(warp, a, b);
}

void run_shuffle(Thread* warp) {
  for (int lane = 0; lane < WARP; ++lane) warp[lane].words[1] = warp[warp[lane].mode].words[0];
}

}  // namespace

float truncated(double exact) {
  const float nearest = float(exact);
  const bool too_far = std::abs(nearest) > std::abs(exact);
  return __uint_as_float(__builtin_bit_cast(std::uint32_t, nearest) - too_far);
}

float from_half(Half type, std::uint16_t bits) { return decoded.of[int(type)][bits]; }
float from_f16(std::uint16_t bits) { return from_half(Half::f16, bits); }

double inverse_erf(double value) {
  double x = 0;  // Newton's method, which approaches from one side
  for (int step = 0; step < 12; ++step) x -= (std::erf(x) - value) / (M_2_SQRTPI * std::exp(-x * x));
  return x;
}

std::uint32_t shuffle(std::uint32_t value, int from_lane) {
  Thread& thread = threads[current];
  thread.words[0] = value;
  thread.mode = from_lane;
  join_warp(CALLER, run_shuffle);
  return thread.words[1];
}

std::uint16_t round_to(Half type, float value) {
  const int width = mantissa_bits(type), bias = exponent_bias(type);
  const int sign = std::signbit(value) ? 0x8000 : 0, infinity = (2 * bias + 1) << width;
  if (std::isnan(value)) return 0x7fff;
  if (std::isinf(value)) return sign | infinity;
  const int exponent = std::max(value ? std::ilogb(value) : -bias, 1 - bias);
  // The leading one, and any carry from rounding, add into the exponent field.
  const int units = std::nearbyint(std::ldexp(double(std::abs(value)), width - exponent));
  return sign | std::min(infinity, ((exponent + bias - 1) << width) + units);
}

void load_matrices(std::uint32_t* to, const void* row, bool transpose) {
  Thread& thread = threads[current];
  thread.result = to;
  thread.operand = row;
  thread.mode = transpose;
  join_warp(CALLER, run_load_matrices);
}

void mma(Half type, float* sum, const std::uint32_t* a, std::uint32_t b0, std::uint32_t b1) {
  Thread& thread = threads[current];
  thread.result = sum;
  thread.operand = a;
  thread.words[0] = b0;
  thread.words[1] = b1;
  thread.mode = int(type);
  join_warp(CALLER, run_mma);
}

void mma_tf32(float* sum, const std::uint32_t* a, std::uint32_t b0, std::uint32_t b1) {
  Thread& thread = threads[current];
  thread.result = sum;
  thread.operand = a;
  thread.words[0] = b0;
  thread.words[1] = b1;
  join_warp(CALLER, run_mma_tf32);
}

// The copy lands as late as it may: at the wait that covers it. Until then its target is off limits.
void copy_async(void* to, const void* from, int bytes, bool exists) {
  PendingCopy copy{static_cast<unsigned char*>(to), {}, bytes, threads[current].committed_groups};
  if (exists) {
    check_access(CALLER, from, bytes, false);
    std::memcpy(copy.data, from, bytes);
  }
  check_access(CALLER, to, bytes, true);
  set_in_flight(to, bytes, true);
  threads[current].copies.push_back(copy);
}

void commit_copies() { ++threads[current].committed_groups; }

void wait_copies(int pending) {
  Thread& thread = threads[current];
  for (; !thread.copies.empty(); thread.copies.pop_front()) {
    const PendingCopy& copy = thread.copies.front();
    if (copy.group >= thread.committed_groups - pending) break;
    set_in_flight(copy.to, copy.bytes, false);
    check_access(nullptr, copy.to, copy.bytes, true);
    std::memcpy(copy.to, copy.data, copy.bytes);
  }
}

}  // namespace emulator
