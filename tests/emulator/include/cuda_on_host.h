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
#define __grid_constant__
#define __align__(n)

struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };

template <class T>
__forceinline__ void __stwb(T* to, T value) { *to = value; }
template <class T>
__forceinline__ T __ldcg(const T* from) { return *from; }

namespace emulator {

struct Dim3 { unsigned x, y, z; };
enum class Half { f16, bf16 };

// Functions rather than variables: a read of a variable would look like a stray global access.
Dim3 thread_index();
Dim3 block_index();
Dim3 block_size();
Dim3 grid_size();

void sync_block();
void sync_warp();
[[noreturn]] void trap();
void load_matrices(std::uint32_t* to, const void* row, bool transpose);
void mma(Half type, float* sum, const std::uint32_t* a, std::uint32_t b0, std::uint32_t b1);
void mma_tf32(float* sum, const std::uint32_t* a, std::uint32_t b0, std::uint32_t b1);
void copy_async(void* to, const void* from, int bytes, bool exists);
void commit_copies();
void wait_copies(int pending);
std::uint16_t round_to(Half type, float value);
float from_f16(std::uint16_t bits);
std::uint32_t shuffle(std::uint32_t value, int from_lane);
double inverse_erf(double value);
std::uint64_t now_ns();
std::uint32_t count_up_to(std::uint32_t* counter, std::uint32_t last);

std::uint32_t shared_address(const void* pointer);
void init_barrier(void* barrier, std::uint32_t arrivals);
void arrive(void* barrier, std::uint32_t bytes);
bool phase_ended(void* barrier, std::uint32_t parity);
void fence_for_async();
void load_box(void* to, const void* map, int x, int y, int z, void* barrier);
void store_box(const void* from, const void* map, int x, int y, int z);
void commit_stores();
void wait_stores(int pending);
void wgmma(Half type, float* sums, int n, std::uint64_t a, bool a_k_major, std::uint64_t b,
           bool b_k_major, bool add);
void wgmma_fence();
void wgmma_commit();
void wgmma_wait(int pending);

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
#define __shfl_xor_sync(all_lanes, value, distance) emulator::shuffle(value, threadIdx.x % 32 ^ (distance))
#define __shfl_sync(all_lanes, value, lane) emulator::shuffle(value, lane)
#define __syncwarp() emulator::sync_warp()
#define __trap() emulator::trap()
#define threadIdx (emulator::thread_index())
#define blockIdx (emulator::block_index())
#define blockDim (emulator::block_size())
#define gridDim (emulator::grid_size())
#define __syncthreads() emulator::sync_block()
#define EMULATOR_ENTRY(kernel) \
  extern "C" void emulator_entry(void** args) { emulator::call(kernel, args); }
