// C = A * B. A block computes a TILE x TILE square of C, from squares of A and B that it stages in
// shared memory. Any size and any storage order works.
#include <gpudash.cuh>

using Real = Accumulator<T>;

extern "C" __global__ void __launch_bounds__(TILE * TILE)
tiled(View<T, 2> a, View<T, 2> b, View<T, 2> out) {
  Real* from_a = reinterpret_cast<Real*>(shared_memory);
  Real* from_b = from_a + TILE * TILE;
  const int y = threadIdx.x / TILE, x = threadIdx.x % TILE;
  const i64 across = ceil_div(out.shape[1], TILE);
  const i64 row = blockIdx.x / across * TILE + y, column = blockIdx.x % across * TILE + x;

  Real sum = 0;
  for (i64 k = 0; k < a.shape[1]; k += TILE) {
    from_a[threadIdx.x] = a.has(row, k + x) ? widen(a(row, k + x)) : 0;
    from_b[threadIdx.x] = b.has(k + y, column) ? widen(b(k + y, column)) : 0;
    __syncthreads();
    for (int i = 0; i < TILE; ++i) sum += from_a[y * TILE + i] * from_b[i * TILE + x];
    __syncthreads();
  }
  if (out.has(row, column)) out(row, column) = round_to<T>(sum);
}
