// What users' kernels may include. docs/implementations.md is its contract.
#pragma once
#include <common.cuh>

#define tf32 float32  // in memory, that is all it is

// An array with its shape and its strides in elements. A kernel parameter of this type takes an
// array of that rank, however it is stored.
template <class T, int RANK>
struct View {
  T* data;
  i64 shape[RANK], strides[RANK];

  template <class... Index>
  DEVICE T& operator()(Index... index) const {
    static_assert(sizeof...(index) == RANK, "give one index for each axis");
    i64 offset = 0;
    int axis = 0;
    ((offset += i64(index) * strides[axis++]), ...);
    return data[offset];
  }

  template <class... Index>
  DEVICE bool has(Index... index) const {
    int axis = 0;
    return ((u64(index) < u64(shape[axis++])) && ...);
  }

  // The index of the element that comes `flat`-th when the last axis runs fastest, and that element.
  struct Place { i64 at[RANK]; };
  DEVICE Place index_of(i64 flat) const {
    Place place;
#pragma unroll
    for (int axis = RANK - 1; axis >= 0; flat /= shape[axis--]) place.at[axis] = flat % shape[axis];
    return place;
  }

  DEVICE T& operator[](i64 flat) const {
    const Place place = index_of(flat);
    i64 offset = 0;
#pragma unroll
    for (int axis = 0; axis < RANK; ++axis) offset += place.at[axis] * strides[axis];
    return data[offset];
  }

  DEVICE i64 size() const {
    i64 elements = 1;
#pragma unroll
    for (int axis = 0; axis < RANK; ++axis) elements *= shape[axis];
    return elements;
  }
};

DEVICE i64 thread_in_grid() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
