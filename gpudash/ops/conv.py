"""Cross-correlation in two or three dimensions, with an optional bias."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from gpudash.ops.base import LONG_SUM, Rms, Size, Tolerance
from gpudash.ops.dtypes import DType
from gpudash.ops.images import Windowed
from gpudash.ops.operand import CHUNK, Array, Operand


class Conv(Windowed, kw_only=True):
    name: ClassVar[str] = "conv"
    multiplies_matrices: ClassVar[bool] = True

    in_channels: Size
    out_channels: Size
    bias: bool = False

    @property
    def terms(self) -> int:
        return self.in_channels * math.prod(self.windows)

    def variety(self) -> str:
        return super().variety() + " +bias" * self.bias

    def flops(self) -> int:
        return 2 * self.output().elements * self.terms

    def inputs(self) -> tuple[Operand, ...]:
        x = self.images("x", self.batch, self.in_channels, self.size)
        weights = self.images("weights", self.out_channels, self.in_channels, self.windows)
        return (x, weights, Operand("bias", (self.out_channels,))) if self.bias else (x, weights)

    def output(self) -> Operand:
        return self.images("out", self.batch, self.out_channels, self.out_size())

    def emphasise_edges(self, xp: Any, inputs: Sequence[Array]) -> None:
        if self.terms >= LONG_SUM:  # the first and the last term of every sum
            for end in (0, -1):
                weights = inputs[1][:, *[end] * (1 + len(self.size))]
                weights[...] = xp.copysign(math.sqrt(self.terms) / 8, weights.astype(xp.float64))

    def reference(self, xp: Any, inputs: Sequence[Array], out: Array) -> None:
        x, weights = inputs[0], inputs[1].astype(xp.float64)
        for images, rows in self.slabs(max(self.in_channels, self.out_channels), CHUNK // 4):
            total = inputs[2].astype(xp.float64) if self.bias else 0.0
            for tap, seen in self.taps(xp, x[images], rows, xp.float64):
                total = total + xp.tensordot(seen, weights[..., *tap], axes=(1, 1))
            out[images, :, rows] = xp.moveaxis(total, -1, 1)

    def tolerance(self, dtype: DType, rms: Rms, tensor_cores: bool) -> Tolerance:
        term_rms = rms(0) * rms(1)
        with_bias = math.hypot(term_rms, self.bias / math.sqrt(self.terms))
        direct = Tolerance.of_sum(dtype, self.terms + self.bias, with_bias, tensor_cores)
        # A transform amplifies the sums' rounding, and rounds its own results to the dtype.
        typical = math.sqrt(self.terms) * term_rms
        return direct._replace(
            transformed=direct.absolute + 128 * (dtype.factor_error / 2 or dtype.roundoff) * typical
        )
