"""Each bug is planted in a copy of the real kernels, and the emulator has to catch it."""

import shutil

import numpy as np
import pytest

from gpudash import paths
from tests.emulator.launcher import Emulator, KernelFault
from tests.kernels.variants import variants
from tests.support.products import emulated_counts, emulated_verdict

MMA, FMA = "gemm/mma_tile.cuh", "gemm/fma_tile.cuh"
MMA_OPERAND, FMA_OPERAND = "gemm/mma_operand.cuh", "gemm/fma_operand.cuh"
IN_LOOP = "\n        "

BUGS = {
    "no barrier in the main loop": (
        MMA,
        f"__syncthreads();{IN_LOOP}vacant",
        "vacant",
        "race|in flight",
    ),
    "no wait in the main loop": (MMA, f"ptx::wait_copies<STAGES - 2>();{IN_LOOP}", "", "in flight"),
    "a wait one group short": (MMA, "<STAGES - 2>", "<STAGES - 1>", "in flight"),
    "no last wait": (MMA, "ptx::wait_copies<0>();", "", "in flight"),
    "no barrier before staging": (
        MMA,
        "__syncthreads();\n  for_each",
        "for_each",
        "race|in flight",
    ),
    "no barrier after staging": (MMA, "__syncthreads();\n  if (n %", "if (n %", "race"),
    "the wrong stage refilled": (MMA, "fetch(vacant)", "fetch(reading)", "race|in flight"),
    "a wide store to unaligned rows": (MMA, "n % PER_CHUNK == 0", "n % 4 == 0", "misaligned"),
    "a store one row too far": (MMA, "row < tile.rows &&", "row <= tile.rows &&", "out-of-bounds"),
    "a warp that diverges": (
        MMA,
        "fragments[0].load",
        "if (threadIdx.x) fragments[0].load",
        "lanes",
    ),
    "a copy one line too far": (MMA_OPERAND, "line < lines", "line <= lines", "out-of-bounds"),
    "fragments in the wrong order": (
        MMA_OPERAND,
        "IS_A ? quarter % 2 : quarter / 2",
        "quarter % 2",
        "tolerance",
    ),
    "no barrier between stages": (FMA, "__syncthreads();", "", "race|uninitialised"),
    "one buffer for two stages": (FMA, "STAGE_ELEMENTS - stage", "0", "race"),
    "a barrier that some skip": (
        FMA,
        "__syncthreads();",
        "if (threadIdx.x) __syncthreads();",
        "barrier|race|uninitialised",
    ),
    "a store one column too far": (FMA, "each < values", "each <= values", "out-of-bounds|race"),
    "a write to an input": (
        FMA,
        "  fetch();\n  for",
        "  *const_cast<T*>(from_a.next) = 0; fetch();\n  for",
        "write to an input",
    ),
    "a dropped last step": (FMA, "unfetched <= 0", "unfetched < TILE_K", "tolerance"),
    "a vector load from unaligned lines": (
        FMA_OPERAND,
        "ld % WIDTH == 0",
        "ld % 2 == 0",
        "misaligned",
    ),
    "a read one value too far": (FMA_OPERAND, "i < values", "i <= values", "out-of-bounds"),
    "stages larger than planned": (FMA_OPERAND, "+ 8 * WIDTH;", "+ 64 * WIDTH;", "overrun"),
    "slices that share their sums": (
        "gemm/tile.cuh",
        "i64(blockIdx.y) * (gridDim.x / tiles) +",
        "",
        "race",
    ),
    "a slice left out": ("gemm/sum_slices.cu", "int slice = 0", "int slice = 1", "tolerance"),
    "padding that is not zero": (
        "gemm/pad_lines.cu",
        "first + i < length",
        "line * length + first + i < lines * length",
        "tolerance",
    ),
}


def _planted(tmp_path, file, old, new):
    kernels = shutil.copytree(paths.KERNELS, tmp_path / "kernels")
    source = (kernels / file).read_text()
    assert old in source
    (kernels / file).write_text(source.replace(old, new))
    return kernels


def _variant_for(file):
    dtype = "float32" if "fma" in file else "float16"
    wanted = (dtype, 64, 64, False, True)
    return next(
        v for v in variants(True) if (v.dtype, v.tile.m, v.tile.n, v.trans_a, v.trans_b) == wanted
    )


@pytest.mark.parametrize(("file", "old", "new", "complaint"), BUGS.values(), ids=BUGS)
def test_the_emulator_catches(tmp_path, file, old, new, complaint):
    emulator, variant = Emulator(_planted(tmp_path, file, old, new)), _variant_for(file)
    with pytest.raises(KernelFault, match=complaint):
        for operation, plan in variant.awkward_cases():
            if problem := emulated_verdict(emulator, plan, operation, variant.dtype).problem:
                raise KernelFault(problem)


def test_a_fault_names_its_source_line(tmp_path):
    kernels = _planted(tmp_path, *BUGS["a store one row too far"][:3])
    operation, plan = _variant_for(MMA).case(3, 8, 8)
    with pytest.raises(KernelFault, match=r"mma_tile\.cuh:\d+"):
        emulated_verdict(Emulator(kernels), plan, operation, "float16")


def test_an_overflowing_index_is_caught():
    source = 'extern "C" __global__ void probe(int* x) { x[0] = x[1] * x[1]; }'
    with pytest.raises(KernelFault, match="integer overflow"):
        Emulator().execute(source, "probe", (1,), 1, [np.array([0, 1 << 16], np.int32)])


def test_without_the_swizzle_banks_conflict(tmp_path):
    kernels = _planted(tmp_path, MMA_OPERAND, "& (WAYS - 1)", "& 0")
    operation, plan = _variant_for(MMA).case(64, 64, 64)
    assert emulated_counts(plan, operation, "float16", kernels=kernels)["bank_conflicts"] > 1000
