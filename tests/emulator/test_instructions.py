"""Holds the twins against CuTe's layouts, so that a kernel and the emulator cannot share a mistake.

The shapes and strides are from CUTLASS 4.2: mma_traits_sm80.hpp and copy_traits_sm75.hpp.
"""

import ml_dtypes
import numpy as np
import pytest

from tests.emulator.launcher import Emulator

PRELUDE = "#include <common.cuh>\n#include <ptx/mma.cuh>\n"


def layout(lane_modes, value_modes):
    """[lane, value] to a position. A mode is (size, stride), and the first mode runs fastest."""

    def offsets(modes):
        sizes, strides = zip(*modes, strict=True)
        return np.dot(strides, np.unravel_index(range(np.prod(sizes)), sizes, order="F"))

    return offsets(lane_modes)[:, None] + offsets(value_modes)


A = layout([(4, 32), (8, 1)], [(2, 16), (2, 8), (2, 128)])
B = layout([(4, 16), (8, 1)], [(2, 8), (2, 64)])
C = layout([(4, 32), (8, 1)], [(2, 16), (2, 8)])
A_TF32 = layout([(4, 16), (8, 1)], [(2, 8), (2, 64)])
B_TF32 = layout([(4, 8), (8, 1)], [(2, 32)])
# CuTe gives these in bits; here they are in 16-bit elements.
LOADED = layout([(32, 2)], [(2, 1), (4, 64)])
LOADED_TRANSPOSED = layout([(4, 16), (8, 1)], [(2, 8), (4, 64)])


def run(body, parameters, *args, threads=32):
    source = f'{PRELUDE}extern "C" __global__ void probe({parameters}) {{ {body} }}'
    Emulator().execute(source, "probe", (1,), threads, args, shared_bytes=512)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "tf32"])
def test_mma_fragments(name):
    dtype, k, in_a, in_b = (np.float32, 8, A_TF32, B_TF32) if name == "tf32" else (name, 16, A, B)
    random = np.random.default_rng(0)
    a, b, c = (random.integers(-9, 9, s).astype(np.float32) for s in ((16, k), (8, k), (16, 8)))
    sums = c.ravel("F")[C]
    body = f"""const int lane = threadIdx.x;
        Pack<float> sum = load_pack<4>(c + 4 * lane);
        const Pack<u32> words = load_pack<4>(a + 4 * lane);
        ptx::mma({name}{{}}, sum.at, words.at, b[2 * lane], b[2 * lane + 1]);
        store_global(c + 4 * lane, sum);"""
    fragments = (a.ravel("F")[in_a].astype(dtype), b.ravel("F")[in_b].astype(dtype))
    run(body, "u32* a, u32* b, float* c", *fragments, sums)
    np.testing.assert_array_equal(sums, (a @ b.T + c).ravel("F")[C])


@pytest.mark.parametrize(("transpose", "wanted"), [("false", LOADED), ("true", LOADED_TRANSPOSED)])
def test_ldmatrix_fragments(transpose, wanted):
    got = np.zeros((32, 8), np.uint16)
    body = f"""u16* row = reinterpret_cast<u16*>(shared_memory) + 8 * threadIdx.x;
        for (int i = 0; i < 8; ++i) row[i] = 8 * threadIdx.x + i;
        __syncthreads();
        Pack<u32> words;
        ptx::load_matrices<{transpose}>(words.at, row);
        store_global(out + 4 * threadIdx.x, words);"""
    run(body, "u32* out", got)
    np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_rounding_matches_numpy_on_ties_subnormals_and_overflow(dtype):
    bits = np.arange(0, 2**32, 2**12 * 13, dtype=np.uint32)  # many of these are ties
    values = bits.view(np.float32)[~np.isnan(bits.view(np.float32))]
    got = np.zeros(len(values), dtype)
    name = np.dtype(dtype).name
    body = f"for (int i = 0; i < n; ++i) out[i] = round_to<{name}>(in[i]);"
    run(body, f"float* in, {name}* out, int n", values, got, np.int32(len(values)), threads=1)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(got.view(np.uint16), values.astype(dtype).view(np.uint16))
