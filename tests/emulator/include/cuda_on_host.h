// Forced in ahead of an unmodified kernel, so that g++ compiles it for the emulator.
// This folder precedes kernels/ on the include path, so its ptx/ headers replace the real ones.
#pragma once
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

#define __global__
#define __device__
#define __shared__  // `extern __shared__ shared_memory` then names the runtime's array
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __align__(n)

struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };

template <class T>
__forceinline__ void __stwb(T* to, T value) { *to = value; }

namespace emulator {

struct Dim3 { unsigned x, y, z; };
enum class Half { f16, bf16 };

// Functions rather than variables: a read of a variable would look like a stray global access.
Dim3 thread_index();
Dim3 block_index();
Dim3 block_size();
Dim3 grid_size();

void sync_block();
void load_matrices(std::uint32_t* to, const void* row, bool transpose);
void mma(Half type, float* sum, const std::uint32_t* a, std::uint32_t b0, std::uint32_t b1);
void mma_tf32(float* sum, const std::uint32_t* a, std::uint32_t b0, std::uint32_t b1);
void copy_async(void* to, const void* from, bool exists);
void commit_copies();
void wait_copies(int pending);
std::uint16_t round_to(Half type, float value);
float from_f16(std::uint16_t bits);
std::uint32_t shuffle_xor(std::uint32_t value, int distance);
double inverse_erf(double value);
std::uint64_t now_ns();

template <class... Args, std::size_t... I>
__attribute__((no_sanitize("thread"))) void call(void (*kernel)(Args...), void** args,
                                                 std::index_sequence<I...>) {
  kernel(*static_cast<Args*>(args[I])...);
}

template <class... Args>
void call(void (*kernel)(Args...), void** args) {
  call(kernel, args, std::index_sequence_for<Args...>{});
}

}  // namespace emulator

// CUDA's mathematical functions, in both precisions.
using std::erf, std::exp, std::fabs, std::lgamma, std::log, std::log1p, std::pow, std::sqrt, std::tanh;
#define IN_BOTH_PRECISIONS(NAME, FORMULA)                              \
  __forceinline__ double emulated_##NAME(double x) { return FORMULA; } \
  __forceinline__ float emulated_##NAME(float x) { return emulated_##NAME(double(x)); }
IN_BOTH_PRECISIONS(rsqrt, 1 / sqrt(x))
IN_BOTH_PRECISIONS(sinpi, std::sin(M_PI * x))
IN_BOTH_PRECISIONS(cospi, std::cos(M_PI * x))
IN_BOTH_PRECISIONS(erfinv, emulator::inverse_erf(x))
// Macros, because newer C libraries have functions of these names.
#define rsqrt emulated_rsqrt
#define sinpi emulated_sinpi
#define cospi emulated_cospi
#define erfinv emulated_erfinv

#define __uint_as_float(bits) __builtin_bit_cast(float, std::uint32_t(bits))
#define __shfl_xor_sync(all_lanes, value, distance) emulator::shuffle_xor(value, distance)
#define threadIdx (emulator::thread_index())
#define blockIdx (emulator::block_index())
#define blockDim (emulator::block_size())
#define gridDim (emulator::grid_size())
#define __syncthreads() emulator::sync_block()
#define EMULATOR_ENTRY(kernel) \
  extern "C" void emulator_entry(void** args) { emulator::call(kernel, args); }
