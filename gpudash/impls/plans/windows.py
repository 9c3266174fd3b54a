"""Launch plans for convolution and pooling."""

import dataclasses
import math

from gpudash.devices.launch import Kernel, Launch, LaunchPlan, Limits, Words
from gpudash.impls.plans import cost, gemm
from gpudash.impls.plans.common import (
    ceil_div,
    int64,
    is_wide,
    over,
    pack_width,
    padded,
    plan,
    power_of_two,
)
from gpudash.impls.plans.gemm_choices import Choice, blocks, choices, split
from gpudash.impls.plans.gemm_tiles import CONV_TILES, GridTile
from gpudash.impls.plans.movement import transpose_matrices
from gpudash.impls.plans.slices import finish
from gpudash.ops.conv import Conv
from gpudash.ops.dtypes import DType
from gpudash.ops.images import Windowed
from gpudash.ops.pool import Pool
from gpudash.ops.product import RowMajorProduct

_DIRECT_THREADS = 128
_FEW_CHANNELS = 3


def _three(values: list[int], filler: int = 1) -> list[int]:
    return [filler] * (3 - len(values)) + values


def _window(op: Windowed) -> Words:
    """See kernels/window.cuh."""
    sizes = (op.size, op.out_size(), op.windows, op.steps)
    padding = _three([before for before, _ in op.pads()], 0)
    return Words((*(value for each in sizes for value in _three(each)), *padding))


def _within_reach(op: Windowed, plans: list[LaunchPlan]) -> list[LaunchPlan]:
    if max(*op.size, *op.steps) < 2**27:
        return plans
    reason = "positions along an axis are 32-bit, so sizes and strides must be below 2^27"
    return [dataclasses.replace(each, unfit=reason) for each in plans]


def pool_plans(op: Pool, dtype: DType, limits: Limits) -> list[LaunchPlan]:
    images, channels = (op.batch, op.channels) if op.channels_last else (op.batch * op.channels, 1)
    width, (depth, height, columns) = pack_width(dtype, channels), _three(op.out_size())
    constants = dict(zip(("WINDOW_D", "WINDOW_H", "WINDOW_W"), _three(op.windows), strict=True))
    constants |= {"STRIDE_H": op.steps[-2], "AVERAGE": op.fn == "avg", "WIDTH": width}
    overlapping = op.windows[-2] > op.steps[-2] and height > 1
    plans = []
    for rows in (1, 4) if overlapping else (1,):
        items = images * depth * ceil_div(height, rows) * columns * channels // width
        kernel = Kernel.of("pool/pool.cu", dtype.name, ROWS=rows, WIDE=is_wide(items), **constants)
        launch = over(kernel, items, "x", "out", _window(op), *int64(images, channels))
        plans.append(plan(f"pool {width * dtype.itemsize}B x{rows}", [launch], limits))
    return _within_reach(op, plans)


def conv_plans(op: Conv, dtype: DType, limits: Limits) -> list[LaunchPlan]:
    product, variants = as_product(op, dtype), []
    pixels = op.batch * max(math.prod(op.size), math.prod(op.out_size()))
    if max(pixels, product.k, op.out_channels) < 2**30 and sum(_three(op.windows)) <= 32:
        variants = [
            cost.Costed(
                implicit_gemm_plan(op, dtype, choice, limits),
                cost.product_cycles(product, dtype, choice, limits),
                choice.tile,
            )
            for choice in choices(product, dtype, limits, CONV_TILES[dtype.name])
        ]
    if op.in_channels <= _FEW_CHANNELS or all(each.plan.unfit for each in variants):
        most = power_of_two(max(4, op.out_channels), 64 // dtype.accumulator.itemsize)
        # The model does not cover it, so it always gets its places on the shortlist.
        variants += [cost.Costed(direct_plan(op, dtype, most, n, limits), 0, n) for n in (1, 4)]
    return _within_reach(op, cost.ranked(variants))


def as_product(op: Conv, dtype: DType) -> RowMajorProduct:
    pixels, k = math.prod(op.out_size()), math.prod(op.windows) * padded(op.in_channels, dtype)
    if op.channels_last:
        return RowMajorProduct(1, op.batch * pixels, op.out_channels, k, True, True, False)
    return RowMajorProduct(op.batch, op.out_channels, pixels, k, True, True, False)


def implicit_gemm_plan(
    op: Conv, dtype: DType, choice: Choice[GridTile], limits: Limits
) -> LaunchPlan:
    """The kernel reads whole chunks of channels, so other inputs are repacked in each call."""
    product, channels = as_product(op, dtype), padded(op.in_channels, dtype)
    tile, launches, scratch, sources = choice.tile, [], {}, ["x", "weights"]
    if not op.channels_last or channels != op.in_channels:
        for which, operand in enumerate(op.inputs()[:2]):
            count, pixels = operand.shape[0], math.prod(operand.shape[2:])
            name, packed = operand.name, f"packed_{operand.name}"
            launches.append(
                gemm.pad_lines(name, packed, count * pixels, op.in_channels, dtype)
                if op.channels_last
                else transpose_matrices(
                    name, packed, count, op.in_channels, pixels, dtype.stored, channels
                )
            )
            sources[which], scratch[packed] = packed, count * pixels * channels * dtype.itemsize
    config = str(tile) + " repack" * bool(launches)

    slices, k_per_slice = split(product, tile, choice.slices)
    end = finish(product, dtype, choice._replace(slices=slices), "out")
    flags = {"A_K_MAJOR": True, "B_K_MAJOR": True, "WIDE": False}
    arrays = (*sources, "bias" if op.bias else "x", end.target)
    launches.append(
        Launch(
            tile.kernel(dtype, "conv", **flags, CHANNELS_LAST=op.channels_last, BIAS=op.bias),
            grid=(blocks(product, tile), slices),
            threads=tile.threads,
            args=(
                *arrays,
                _window(op),
                *int64(product.m, product.n, product.k, channels, k_per_slice),
                *end.join_args,
            ),
            shared_bytes=tile.shared_bytes(dtype),
        )
    )
    launches += end.launches
    return plan(
        config + end.config, launches, limits, scratch | end.scratch, tile.capability, end.family
    )


def direct_plan(op: Conv, dtype: DType, block: int, per_thread: int, limits: Limits) -> LaunchPlan:
    pixels = op.batch * math.prod(op.out_size())
    width = pack_width(dtype, op.out_channels, block) if op.channels_last else 1
    constants = {"BLOCK": block, "PIXELS": per_thread, "WIDTH": width, "WIDE": is_wide(pixels)}
    constants |= {"CHANNELS_LAST": op.channels_last, "BIAS": op.bias}
    arrays = ("x", "weights", "bias" if op.bias else "x", "out")
    launch = Launch(
        Kernel.of("conv/direct_conv.cu", dtype.stored.name, **constants),
        grid=(ceil_div(pixels, per_thread * _DIRECT_THREADS) * ceil_div(op.out_channels, block),),
        threads=_DIRECT_THREADS,
        args=(*arrays, _window(op), *int64(op.batch, op.in_channels, op.out_channels)),
        shared_bytes=math.prod(op.windows) * block * dtype.accumulator.itemsize,
    )
    return plan(f"direct {block} channels x{per_thread}", [launch], limits)
