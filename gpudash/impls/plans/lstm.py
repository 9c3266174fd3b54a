"""Launch plans for the LSTM: a product over all steps, then a product and the gates per step."""

from gpudash.devices.launch import Kernel, LaunchPlan, Limits
from gpudash.impls.plans import gemm
from gpudash.impls.plans.common import int32, int64, over, plan, real
from gpudash.impls.plans.gemm_tiles import Tile
from gpudash.impls.plans.movement import transpose_matrices
from gpudash.ops.dtypes import DType
from gpudash.ops.lstm import FORGET_BIAS, Lstm
from gpudash.ops.product import RowMajorProduct

_MOST_STEPS = 10_000


def lstm_plans(op: Lstm, dtype: DType, limits: Limits) -> list[LaunchPlan]:
    """The variants differ in the recurrent product, which takes most of the time."""
    if op.steps > _MOST_STEPS:
        return [
            LaunchPlan("lstm", (), unfit=f"it launches per step, and takes {_MOST_STEPS:,} at most")
        ]
    recurrent = _times_weights(op.batch, op)
    return [_plan(op, dtype, *choice, limits) for choice in gemm.choices(recurrent, dtype, limits)]


def _times_weights(rows: int, op: Lstm) -> RowMajorProduct:
    return RowMajorProduct(1, rows, 4 * op.hidden, op.hidden, True, True, False)


def _input_product(op: Lstm, dtype: DType, limits: Limits, x: str) -> LaunchPlan:
    """With the largest tile that still gives every multiprocessor a block."""
    product, names = (
        _times_weights(op.steps * op.batch, op),
        gemm.Names(x, "input_weights", "from_inputs"),
    )
    tiles = [tile for tile, slices in gemm.choices(product, dtype, limits) if slices == 1]
    tiles.sort(key=lambda tile: -min(limits.sm_count, gemm.blocks(product, tile)))
    plans = [gemm.gemm_plan(product, dtype, tile, 1, limits, names) for tile in tiles]
    return min(plans, key=lambda each: bool(each.unfit))


def _plan(op: Lstm, dtype: DType, tile: Tile, slices: int, limits: Limits) -> LaunchPlan:
    units, batch_last = op.batch * op.hidden, op.layout == "nst"
    sizes = {"from_inputs": 4 * op.steps * units, "from_state": 4 * units, "h": units}
    scratch = {name: elements * dtype.itemsize for name, elements in sizes.items()}
    scratch["c"] = units * dtype.accumulator.itemsize
    launches = []
    if batch_last:
        scratch["rows"] = op.steps * units * dtype.itemsize
        launches.append(
            transpose_matrices("x", "rows", op.steps, op.hidden, op.batch, dtype.stored)
        )
    first = _input_product(op, dtype, limits, "rows" if batch_last else "x")
    launches += first.launches
    scratch |= first.scratch_bytes

    gates = Kernel.of(
        "lstm/lstm_gates.cu", dtype.stored.name, SLICED=slices > 1, BATCH_LAST=batch_last
    )
    arrays = (
        "from_inputs",
        "partial" if slices > 1 else "from_state",
        "bias",
        "c0",
        "c",
        "h",
        "out",
    )
    for step in range(op.steps):
        names = gemm.Names("h" if step else "h0", "recurrent_weights", "from_state")
        recurrent = gemm.gemm_plan(_times_weights(op.batch, op), dtype, tile, slices, limits, names)
        scratch |= recurrent.scratch_bytes
        # The gates add up the slices themselves, and the weights need padding only once.
        launches += [
            each
            for each in recurrent.launches
            if each.kernel.name != "sum_slices" and not (step and each.args[0] == names.b)
        ]
        counts = (*int64(step, op.batch, op.hidden), *int32(slices), real(dtype, FORGET_BIAS))
        launches.append(over(gates, units, *arrays, *counts))
    config = str(tile) + (f" split-{slices}" if slices > 1 else "")
    return plan(config, launches, limits, scratch, tile.capability)
