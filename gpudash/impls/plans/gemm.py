"""Launch plans for matrix products: which tiles suit a shape, and how k is split."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from gpudash.devices.launch import Kernel, Launch, LaunchPlan, Limits
from gpudash.impls.plans.common import ceil_div, int32, int64, over, plan
from gpudash.impls.plans.gemm_tiles import TILES, MmaTile, Tile
from gpudash.ops.dtypes import DType
from gpudash.ops.product import Gemm, RowMajorProduct

_LEAST_K_PER_SLICE = 128


class Names(NamedTuple):
    """What the operands are called, when the product is part of a larger plan."""

    a: str = "a"
    b: str = "b"
    out: str = "out"


_OWN_NAMES = Names()


def gemm_plans(operation: Gemm, dtype: DType, limits: Limits) -> list[LaunchPlan]:
    product = operation.row_major()
    return [
        gemm_plan(product, dtype, *choice, limits) for choice in choices(product, dtype, limits)
    ]


def choices(
    product: RowMajorProduct, dtype: DType, limits: Limits, tiles: tuple[Tile, ...] = ()
) -> Iterator[tuple[Tile, int]]:
    """The tiles, and the numbers of slices of k, that are worth timing."""
    for tile in _suitable_tiles(product, tiles or TILES[dtype.name], limits):
        for slices in _slice_counts(product, tile, limits):
            yield tile, slices


def _is_wide(product: RowMajorProduct) -> bool:
    """Whether a size, with its padding, might not fit in 32 bits."""
    return max(product.m, product.n, product.k) >= 2**31 - 8


def blocks(product: RowMajorProduct, tile: Tile) -> int:
    return product.batch * ceil_div(product.m, tile.m) * ceil_div(product.n, tile.n)


def _suitable_tiles(
    product: RowMajorProduct, tiles: tuple[Tile, ...], limits: Limits
) -> list[Tile]:
    """Leave out tiles that are mostly padding, and small ones where large ones fill the GPU."""
    if _is_wide(product):  # then the other sizes are small, or it would not fit in memory
        tiles = tuple(tile for tile in tiles if tile.skinny)
    covered = {tile: blocks(product, tile) * tile.m * tile.n for tile in tiles}
    snug = [tile for tile in tiles if covered[tile] < 1.5 * min(covered.values())]
    filling = [tile.m * tile.n for tile in snug if blocks(product, tile) >= limits.sm_count]
    return [tile for tile in snug if 4 * tile.m * tile.n >= max(filling, default=0)]


def _slice_counts(product: RowMajorProduct, tile: Tile, limits: Limits) -> list[int]:
    """No split, and the splits that put up to one, two and four blocks on every multiprocessor."""
    most = product.k // _LEAST_K_PER_SLICE
    wanted = (each * limits.sm_count // blocks(product, tile) for each in (0, 1, 2, 4))
    return sorted({split(product, tile, max(1, min(most, count)))[0] for count in wanted})


def split(product: RowMajorProduct, tile: Tile, slices: int) -> tuple[int, int]:
    """The number of slices that are not empty, and the k of each."""
    k_per_slice = ceil_div(product.k, slices * tile.k) * tile.k
    return ceil_div(product.k, k_per_slice), k_per_slice


def gemm_plan(
    product: RowMajorProduct,
    dtype: DType,
    tile: Tile,
    slices: int,
    limits: Limits,
    names: Names = _OWN_NAMES,
) -> LaunchPlan:
    launches, scratch, config = [], {}, str(tile)
    operands = [names.b, names.a] if product.swapped else [names.a, names.b]
    strides = [product.lda, product.ldb]
    for which, extent in enumerate((product.m, product.n)):
        name, length = operands[which], strides[which]
        if isinstance(tile, MmaTile) and length * dtype.itemsize % 16:
            lines = product.batch * extent * product.k // length
            operands[which], strides[which] = f"padded_{name}", padded(length, dtype)
            scratch[operands[which]] = lines * strides[which] * dtype.itemsize
            launches.append(pad_lines(name, operands[which], lines, length, dtype))
            config += f" pad-{name}"

    slices, k_per_slice = split(product, tile, slices)
    sizes = (product.m, product.n, product.k, *strides, k_per_slice)
    layout = {"A_K_MAJOR": product.a_k_major, "B_K_MAJOR": product.b_k_major}
    launches.append(
        Launch(
            tile.kernel(dtype, "gemm", **layout, WIDE=_is_wide(product)),
            grid=(blocks(product, tile), slices),
            threads=tile.threads,
            args=(*operands, "partial" if slices > 1 else names.out, *int64(*sizes)),
            shared_bytes=tile.shared_bytes(dtype),
        )
    )
    if slices > 1:
        finish, scratch["partial"] = sum_slices(product, dtype, slices, names.out)
        launches.append(finish)
        config += f" split-{slices}"
    return plan(config, launches, limits, scratch, tile.capability)


def sum_slices(product: RowMajorProduct, dtype: DType, slices: int, out: str) -> tuple[Launch, int]:
    """The launch that finishes a split product, and the bytes of its buffer `partial`."""
    elements = product.batch * product.m * product.n
    kernel = Kernel("gemm/sum_slices.cu", dtype.stored.name)
    launch = over(kernel, elements, "partial", out, *int64(elements), *int32(slices))
    return launch, slices * elements * dtype.accumulator.itemsize


def padded(length: int, dtype: DType) -> int:
    """The length of a line, rounded up to whole 16-byte chunks."""
    return ceil_div(length * dtype.itemsize, 16) * 16 // dtype.itemsize


def pad_lines(source: str, target: str, lines: int, length: int, dtype: DType) -> Launch:
    words = length * dtype.itemsize // 2
    kernel = Kernel.of("gemm/pad_lines.cu", WIDTH=math.gcd(words, 4))
    return over(kernel, lines * ceil_div(words, 8), source, target, *int64(lines, words))
