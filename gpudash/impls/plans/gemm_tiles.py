"""The tile shapes in which the two main loops are built, for products and for convolutions."""

from dataclasses import dataclass, replace
from typing import ClassVar

from gpudash.devices.launch import Kernel
from gpudash.ops.dtypes import DType


@dataclass(frozen=True)
class _Shape:
    m: int
    n: int
    k: int

    @property
    def skinny(self) -> bool:
        return min(self.m, self.n) == 16


@dataclass(frozen=True)
class MmaTile(_Shape):
    """kernels/gemm/mma_tile.cuh"""

    capability: ClassVar[tuple[int, int]] = (8, 0)
    warps_m: int
    warps_n: int
    stages: int

    def __str__(self) -> str:
        return f"mma {self.m}x{self.n}x{self.k} {self.stages}-stage"

    @property
    def threads(self) -> int:
        return 32 * self.warps_m * self.warps_n

    def shared_bytes(self, dtype: DType) -> int:
        return self.stages * (self.m + self.n) * self.k * dtype.itemsize

    def kernel(self, dtype: DType, use: str = "gemm", **layout: bool) -> Kernel:
        shape = {"TILE_M": self.m, "TILE_N": self.n, "TILE_K": self.k, "STAGES": self.stages}
        warps = {"WARPS_M": self.warps_m, "WARPS_N": self.warps_n}
        return Kernel.of(f"{use}/mma_{use}.cu", dtype.name, **shape, **warps, **layout)


@dataclass(frozen=True)
class FmaTile(_Shape):
    """kernels/gemm/fma_tile.cuh"""

    capability: ClassVar[tuple[int, int]] = (5, 0)
    thread_m: int
    thread_n: int
    blocks_per_sm: int
    """Caps the registers of a thread, so that this many blocks fit."""

    def __str__(self) -> str:
        return f"fma {self.m}x{self.n}x{self.k}"

    @property
    def threads(self) -> int:
        return self.m * self.n // (self.thread_m * self.thread_n)

    def shared_bytes(self, dtype: DType) -> int:
        # Two stages, each with 128 bytes per operand for the skew.
        return 2 * ((self.m + self.n) * self.k * dtype.itemsize + 2 * 128)

    def kernel(self, dtype: DType, use: str = "gemm", **layout: bool) -> Kernel:
        shape = {"TILE_M": self.m, "TILE_N": self.n, "TILE_K": self.k}
        thread = {"THREAD_M": self.thread_m, "THREAD_N": self.thread_n}
        thread["BLOCKS_PER_SM"] = self.blocks_per_sm
        return Kernel.of(f"{use}/fma_{use}.cu", dtype.name, **shape, **thread, **layout)


Tile = MmaTile | FmaTile

# Large tiles reuse operands most. Skinny ones are bound by reading the large operand, so they keep
# more of k in flight.
_HALF = (
    MmaTile(128, 256, 64, warps_m=2, warps_n=4, stages=3),
    MmaTile(128, 128, 32, warps_m=2, warps_n=2, stages=5),
    MmaTile(128, 64, 64, warps_m=2, warps_n=2, stages=4),
    MmaTile(64, 128, 64, warps_m=2, warps_n=2, stages=4),
    MmaTile(64, 64, 64, warps_m=2, warps_n=2, stages=4),
    MmaTile(32, 64, 64, warps_m=2, warps_n=2, stages=6),
    MmaTile(64, 32, 64, warps_m=2, warps_n=2, stages=6),
    MmaTile(16, 64, 64, warps_m=1, warps_n=4, stages=6),
    MmaTile(64, 16, 64, warps_m=4, warps_n=1, stages=6),
)


def _in_tf32(tiles: tuple[MmaTile, ...]) -> tuple[MmaTile, ...]:
    """The same bytes in a stage."""
    return tuple(replace(tile, k=tile.k // 2) for tile in tiles)


TILES: dict[str, tuple[Tile, ...]] = {
    "float16": _HALF,
    "bfloat16": _HALF,
    "tf32": _in_tf32(_HALF),
    "float32": (
        FmaTile(256, 128, 8, thread_m=16, thread_n=8, blocks_per_sm=1),
        FmaTile(128, 128, 8, thread_m=16, thread_n=8, blocks_per_sm=2),
        FmaTile(128, 64, 16, thread_m=8, thread_n=8, blocks_per_sm=3),
        FmaTile(64, 128, 16, thread_m=8, thread_n=8, blocks_per_sm=3),
        FmaTile(64, 64, 16, thread_m=8, thread_n=4, blocks_per_sm=4),
        FmaTile(32, 128, 16, thread_m=8, thread_n=4, blocks_per_sm=4),
        FmaTile(128, 32, 16, thread_m=8, thread_n=4, blocks_per_sm=4),
        FmaTile(16, 128, 32, thread_m=4, thread_n=4, blocks_per_sm=3),
        FmaTile(128, 16, 32, thread_m=4, thread_n=4, blocks_per_sm=3),
    ),
    "float64": (
        FmaTile(128, 128, 8, thread_m=8, thread_n=8, blocks_per_sm=1),
        FmaTile(64, 64, 8, thread_m=8, thread_n=4, blocks_per_sm=3),
        FmaTile(32, 32, 16, thread_m=4, thread_n=2, blocks_per_sm=4),
        FmaTile(16, 64, 16, thread_m=4, thread_n=2, blocks_per_sm=4),
        FmaTile(64, 16, 16, thread_m=4, thread_n=2, blocks_per_sm=4),
    ),
}

# Gathering pixels takes registers, which the largest tiles do not have to spare.
_HALF_CONV = tuple(tile for tile in _HALF if 32 * 64 <= tile.m * tile.n <= 64 * 128)
CONV_TILES: dict[str, tuple[Tile, ...]] = {
    "float16": _HALF_CONV,
    "bfloat16": _HALF_CONV,
    "tf32": _in_tf32(_HALF_CONV),
    "float32": (
        FmaTile(128, 64, 16, thread_m=8, thread_n=8, blocks_per_sm=2),
        FmaTile(64, 128, 16, thread_m=8, thread_n=8, blocks_per_sm=2),
        FmaTile(64, 64, 16, thread_m=8, thread_n=4, blocks_per_sm=3),
        FmaTile(32, 128, 16, thread_m=8, thread_n=4, blocks_per_sm=3),
        FmaTile(128, 32, 16, thread_m=8, thread_n=4, blocks_per_sm=3),
    ),
    "float64": (
        FmaTile(64, 64, 8, thread_m=8, thread_n=4, blocks_per_sm=2),
        FmaTile(32, 32, 16, thread_m=4, thread_n=2, blocks_per_sm=3),
    ),
}
