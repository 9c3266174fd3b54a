// T, and AXES where a kernel takes any rank, are macros that the Python file sets. A View holds an
// array's shape and strides, so it is right however the array is stored; a plain pointer works too.
#include <gpudash.cuh>

using Real = Accumulator<T>;  // float, or double for float64


// A thread computes one element of the product.
extern "C" __global__ void gemm(View<T, 2> a, View<T, 2> b, View<T, 2> out) {
  const i64 row = thread_in_grid() / out.shape[1], column = thread_in_grid() % out.shape[1];
  if (row >= out.shape[0]) return;
  Real sum = 0;
  for (i64 k = 0; k < a.shape[1]; ++k) sum += widen(a(row, k)) * widen(b(k, column));
  out(row, column) = round_to<T>(sum);
}


// A thread computes one element of one product.
extern "C" __global__ void bmm(View<T, 3> a, View<T, 3> b, View<T, 3> out) {
  if (thread_in_grid() >= out.size()) return;
  const auto [batch, row, column] = out.index_of(thread_in_grid()).at;
  Real sum = 0;
  for (i64 k = 0; k < a.shape[2]; ++k) sum += widen(a(batch, row, k)) * widen(b(batch, k, column));
  out(batch, row, column) = round_to<T>(sum);
}


// A thread computes one output value.
extern "C" __global__ void conv(View<T, 5> x, View<T, 5> weights, const T* bias, View<T, 5> out,
                                int step_d, int step_h, int step_w, int pad_d, int pad_h, int pad_w) {
  if (thread_in_grid() >= out.size()) return;
  const auto [image, filter, d, h, w] = out.index_of(thread_in_grid()).at;
  Real sum = bias ? widen(bias[filter]) : 0;
  for (i64 term = 0; term < weights.size() / weights.shape[0]; ++term) {
    const auto [_, channel, i, j, k] = weights.index_of(term).at;
    const i64 z = d * step_d - pad_d + i, y = h * step_h - pad_h + j, u = w * step_w - pad_w + k;
    if (x.has(image, channel, z, y, u))
      sum += widen(x(image, channel, z, y, u)) * widen(weights(filter, channel, i, j, k));
  }
  out(image, filter, d, h, w) = round_to<T>(sum);
}


// A thread computes one output value. Padding counts in neither the maximum nor the divisor.
extern "C" __global__ void pool(View<T, 5> x, View<T, 5> out, bool average, int deep, int high,
                                int wide, int step_d, int step_h, int step_w, int pad_d, int pad_h,
                                int pad_w) {
  if (thread_in_grid() >= out.size()) return;
  const auto [image, channel, d, h, w] = out.index_of(thread_in_grid()).at;
  Real most = -infinity(), sum = 0, count = 0;
  for (i64 z = d * step_d - pad_d, i = 0; i < deep; ++i, ++z)
    for (i64 y = h * step_h - pad_h, j = 0; j < high; ++j, ++y)
      for (i64 u = w * step_w - pad_w, k = 0; k < wide; ++k, ++u) {
        if (!x.has(image, channel, z, y, u)) continue;
        const Real value = widen(x(image, channel, z, y, u));
        most = larger(most, value), sum += value, count += 1;
      }
  out(image, channel, d, h, w) = round_to<T>(average ? sum / count : most);
}


// A thread computes one value.
extern "C" __global__ void batchnorm(View<T, AXES> x, const Real* mean, const Real* variance,
                                     const Real* scale, const Real* offset, View<T, AXES> out) {
  const i64 i = thread_in_grid();
  if (i >= x.size()) return;
  const i64 c = x.index_of(i).at[1];
  const Real centred = widen(x[i]) - mean[c];
  out[i] = round_to<T>(centred / sqrt(variance[c] + Real(1e-5)) * scale[c] + offset[c]);
}


// A thread normalises one row along the last axis.
extern "C" __global__ void layernorm(View<T, AXES> x, const T* scale, const T* offset,
                                     View<T, AXES> out) {
  const i64 length = x.shape[AXES - 1], first = thread_in_grid() * length;
  if (first >= x.size()) return;
  double mean = 0, variance = 0;
  for (i64 i = 0; i < length; ++i) mean += widen(x[first + i]) / double(length);
  for (i64 i = 0; i < length; ++i) variance += pow(widen(x[first + i]) - mean, 2.0) / length;
  for (i64 i = 0; i < length; ++i) {
    const double standard = (widen(x[first + i]) - mean) / sqrt(variance + 1e-5);
    out[first + i] = round_to<T>(standard * widen(scale[i]) + widen(offset[i]));
  }
}


// A thread computes one row along the last axis.
extern "C" __global__ void softmax(View<T, AXES> x, View<T, AXES> out) {
  const i64 first = thread_in_grid() * x.shape[AXES - 1], end = first + x.shape[AXES - 1];
  if (first >= x.size()) return;
  Real most = -infinity();
  double sum = 0;
  for (i64 i = first; i < end; ++i) most = larger(most, widen(x[i]));
  for (i64 i = first; i < end; ++i) sum += exp(widen(x[i]) - most);
  for (i64 i = first; i < end; ++i) out[i] = round_to<T>(exp(widen(x[i]) - most) / sum);
}


// One step. A thread computes one unit of one sequence. `c0` is null after the first step.
extern "C" __global__ void lstm(View<T, 2> x, View<T, 2> input_weights, View<T, 2> recurrent_weights,
                                const T* bias, View<T, 2> h, const T* c0, double* cells,
                                View<T, 2> out) {
  const i64 at = thread_in_grid(), hidden = x.shape[1], row = at / hidden, unit = at % hidden;
  if (row >= x.shape[0]) return;
  auto gate = [&](int which) {
    const i64 line = which * hidden + unit;
    Real sum = widen(bias[line]);
    for (i64 k = 0; k < hidden; ++k)
      sum += widen(x(row, k)) * widen(input_weights(line, k)) +
             widen(h(row, k)) * widen(recurrent_weights(line, k));
    return sum;
  };
  auto sigmoid = [](Real value) { return 1 / (1 + exp(-value)); };
  const Real before = c0 ? widen(c0[at]) : Real(cells[at]);
  cells[at] = sigmoid(gate(1) + 1) * before + sigmoid(gate(0)) * tanh(gate(2));
  out(row, unit) = round_to<T>(sigmoid(gate(3)) * tanh(Real(cells[at])));
}


// A thread computes one value. `fn` is 0 to add, 1 to divide, and 2 for a power.
extern "C" __global__ void scalar(View<T, AXES> x, View<T, AXES> out, int fn, Real value) {
  const i64 i = thread_in_grid();
  if (i >= x.size()) return;
  const Real a = widen(x[i]);
  out[i] = round_to<T>(fn == 0 ? a + value : fn == 1 ? a / value : pow(a, value));
}


// A thread computes one value.
extern "C" __global__ void unary(View<T, AXES> x, View<T, AXES> out) {
  const i64 i = thread_in_grid();
  if (i < x.size()) out[i] = round_to<T>(tanh(widen(x[i])));
}


// A thread computes one value.
extern "C" __global__ void binary(View<T, AXES> x, View<T, AXES> y, View<T, AXES> out, bool multiply) {
  const i64 i = thread_in_grid();
  if (i >= x.size()) return;
  const Real a = widen(x[i]), b = widen(y[i]);
  out[i] = round_to<T>(multiply ? a * b : a + b);
}


// Polygamma of order 1: a thread steps its value up to where the asymptotic series has converged.
extern "C" __global__ void special(View<T, AXES> x, View<T, AXES> out) {
  const i64 i = thread_in_grid();
  if (i >= x.size()) return;
  double value = widen(x[i]), sum = 0;
  for (; value < 40; value += 1) sum += 1 / (value * value);
  const double r = 1 / value, s = r * r;
  out[i] = round_to<T>(sum + r + s / 2 + r * s * (1 / 6. - s * (1 / 30. - s * (1 / 42. - s / 30))));
}


// A block sums one run of `length` values, through shared memory.
extern "C" __global__ void reduce(View<T, AXES> x, T* out, i64 length) {
  double* sums = reinterpret_cast<double*>(shared_memory);
  double sum = 0;
  for (i64 i = threadIdx.x; i < length; i += blockDim.x) sum += widen(x[blockIdx.x * length + i]);
  sums[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int i = 1; i < blockDim.x; ++i) sum += sums[i];
  out[blockIdx.x] = round_to<T>(sum);
}


// A thread copies one value. `x` arrives with its axes already in the new order.
extern "C" __global__ void permute(View<T, AXES> x, T* out) {
  const i64 i = thread_in_grid();
  if (i < x.size()) out[i] = x[i];
}


// A thread copies one value.
extern "C" __global__ void gather(const T* x, const int* indices, T* out, i64 rows, i64 length) {
  const i64 i = thread_in_grid();
  if (i < rows * length) out[i] = x[indices[i / length] * length + i % length];
}


// A thread copies one value.
extern "C" __global__ void scatter(const T* x, const int* indices, T* out, i64 rows, i64 length) {
  const i64 i = thread_in_grid();
  if (i < rows * length) out[indices[i / length] * length + i % length] = x[i];
}


// A thread makes one value, by hashing its place and the number of the call (SplitMix64).
extern "C" __global__ void random(T* out, i64 size, u64 call, bool normal) {
  const i64 i = thread_in_grid();
  if (i >= size) return;
  u64 bits = (call * size + i + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  const double uniform = (((bits ^ bits >> 31) >> 12) + 0.5) * 0x1p-52;
  out[i] = round_to<T>(normal ? sqrt(2.0) * erfinv(2 * uniform - 1) : uniform);
}
