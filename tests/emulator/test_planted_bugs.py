"""Each bug is planted in a copy of the real kernels, and the emulator has to catch it."""

import re
import shutil

import numpy as np
import pytest

from gpudash import paths
from gpudash.devices.launch import cuda_files
from tests.emulator.launcher import Emulator, KernelFault
from tests.kernels.variants import find_variant
from tests.support import awkward
from tests.support.products import emulated_counts, emulated_verdict

MMA, FMA = "gemm/mma_tile.cuh", "gemm/fma_tile.cuh"
MMA_OPERAND, FMA_OPERAND = "gemm/mma_operand.cuh", "gemm/fma_operand.cuh"
WGMMA, RING, STORE = "gemm/wgmma_gemm.cu", "gemm/ring.cuh", "gemm/wgmma_store.cuh"
JOIN = "gemm/join.cuh"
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
        "i64(blockIdx.y) * matrices",
        "0",
        "race",
    ),
    "a slice left out": ("gemm/sum_slices.cu", "int slice = 0", "int slice = 1", "tolerance"),
    "padding that is not zero": (
        "gemm/pad_lines.cu",
        "first + i < length",
        "line * length + first + i < lines * length",
        "tolerance",
    ),
    "no wait for a full stage": (WGMMA, "ring.wait_until_full();", "", "in flight|uninitialised"),
    "no wait for an empty stage": (WGMMA, "ring.wait_until_empty();", "", "in flight|too many"),
    "a stage released at once": (
        WGMMA,
        "if (done > 0) ring.release(previous);",
        "if (done + TILE_K < depth) ring.release(ring.stage);",
        "still reads",
    ),
    "a wgmma wait one group short": (WGMMA, "wgmma_wait<1>", "wgmma_wait<2>", "still reads"),
    "no last wgmma wait": (WGMMA, "ptx::wgmma_wait<0>();", "", "in flight|still reads"),
    "no wgmma fence": (WGMMA, "ptx::wgmma_fence();", "", "no fence"),
    "too few bytes expected": (
        WGMMA,
        "filled, STAGE_BYTES",
        "filled, OperandA::BYTES",
        "in flight",
    ),
    "too many bytes expected": (
        WGMMA,
        "filled, STAGE_BYTES",
        "filled, STAGE_BYTES + 16",
        "trapped",
    ),
    "barriers used before the block has met": (WGMMA, "__syncthreads();", "", "race|uninitialised"),
    "stages that are not aligned": (WGMMA, "% 1024;", "% 128;", "misaligned"),
    "an end before the stores": (WGMMA, "ptx::wait_stores<0>();", ";", "store in flight"),
    "the consumer on the wrong phase": (
        RING,
        "filled(stage), lap)",
        "filled(stage), lap ^ 1)",
        "in flight|uninitialised",
    ),
    "the producer on the wrong phase": (RING, "lap ^ 1)", "lap)", "trapped"),
    "a phase that never flips": (
        RING,
        "lap ^= 1",
        "lap ^= 0",
        "in flight|too many|trapped|still reads",
    ),
    "barriers that TMA cannot see": (RING, "ptx::fence_for_async();", "", "proxy fence"),
    "no fence before a TMA store": (STORE, "ptx::fence_for_async();", "", "proxy fence"),
    "a box refilled while it is stored": (STORE, "<BOXES - 1>", "<BOXES>", "still reads"),
    "lanes that do not wait for lane 0": (
        STORE,
        "1>();\n    __syncwarp();",
        "1>();",
        "race|still reads",
    ),
    "a box without TMA's swizzle": (STORE, "column ^ row % 8 * 8", "column", "tolerance"),
    "counting in before the warp has written": (JOIN, "0;\n  __syncwarp();", "0;", "race"),
    "reading before lane 0 has acquired": (JOIN, "__syncwarp();\n  return", "return", "race"),
    "a counter that is not reset": (JOIN, "counter, members - 1", "counter, members", "set back"),
}


def _planted(tmp_path, file, old, new, original=paths.KERNELS):
    kernels = shutil.copytree(original, tmp_path / "kernels")
    source = (kernels / file).read_text()
    assert old in source
    (kernels / file).write_text(source.replace(old, new))
    return kernels


def _variant_for(file):
    if "wgmma" in file or file == RING:
        return find_variant("float16", "wgmma 64x64")
    return find_variant(*(("float32", "fma 64x64") if "fma" in file else ("float16", "mma 64x64")))


@pytest.mark.parametrize(("file", "old", "new", "complaint"), BUGS.values(), ids=BUGS)
def test_the_emulator_catches(tmp_path, file, old, new, complaint):
    emulator, variant = Emulator(_planted(tmp_path, file, old, new)), _variant_for(file)
    with pytest.raises(KernelFault, match=complaint):
        for operation, plan in variant.awkward_cases():
            if problem := emulated_verdict(emulator, plan, operation, variant.dtype).problem:
                raise KernelFault(problem)


def test_a_wait_that_never_ends_is_stopped_by_its_bound_alone(tmp_path):
    kernels = _planted(tmp_path, *BUGS["the producer on the wrong phase"][:3])
    operation, plan = _variant_for(RING).case(64, 64, 64)
    with pytest.raises(KernelFault, match=r"trapped.*ring\.cuh"):
        emulated_verdict(Emulator(kernels), plan, operation, "float16")
    unbounded = _planted(tmp_path / "unbounded", RING, "__trap();", ";", kernels)
    with pytest.raises(KernelFault, match="has no bound"):
        emulated_verdict(Emulator(unbounded), plan, operation, "float16")


def test_a_block_that_counts_itself_in_before_all_its_warps_have_written_is_caught(tmp_path):
    kernels = _planted(tmp_path, "reduce/reducers.cuh", "__syncthreads();\n  if", "if")
    case = awkward.operation("reduce", fn="sum", shape=[3001, 8], axis=0)
    plan = next(plan for plan in awkward.awkward_plans(case, "float32") if plan.zeroed)
    with pytest.raises(KernelFault, match="race"):
        emulated_verdict(Emulator(kernels), plan, case, "float32")


def test_only_the_bounded_wait_polls_a_barrier():
    users = [
        path for path in cuda_files() if re.search(r"ptx::phase_ended|volatile u", path.read_text())
    ]
    assert [path.name for path in users] == ["ring.cuh", "gate.cu"]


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
