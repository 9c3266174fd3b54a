"""The contract that every operation meets, and the checks that their parameters share."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec

from gpudash.ops.dtypes import DType
from gpudash.ops.operand import Array, Operand

MAX_RANK = 8
LONG_SUM = 2048
"""From this length on, one term can be smaller than the rounding error that a sum is allowed."""

Size = Annotated[int, msgspec.Meta(ge=1, le=2**40)]
Sizes = Size | Annotated[list[Size], msgspec.Meta(min_length=1, max_length=MAX_RANK)]
"""A list of sizes, for which a single number may stand."""

Rms = Callable[[int], float]
"""The root mean square of the input with this number."""


def as_list(sizes: int | Sequence[int], count: int = 1) -> list[int]:
    return [sizes] * count if isinstance(sizes, int) else list(sizes)


def joined(sizes: Iterable[int]) -> str:
    return "x".join(map(str, sizes))


def edges_of(length: int) -> list[int]:
    """The positions that a kernel is likeliest to drop: the ends, and the edges of tiles."""
    edges = {0, length - 1}
    for tile in (8, 16, 32, 64, 128, 256):
        last = (length - 1) // tile * tile
        edges |= {tile - 1, tile, last - 1, last}
    return sorted((edge for edge in edges if 0 <= edge < length), reverse=True)


class Tolerance(NamedTuple):
    """An element is right when |out − ref| ≤ relative·|ref| + absolute."""

    relative: float
    absolute: float
    transformed: float = 0.0
    """Added to `absolute` for a Winograd or an FFT convolution."""

    @classmethod
    def of(cls, dtype: DType, relative: float = 0, absolute: float = 0) -> "Tolerance":
        """The output's own rounding, and so many of the accumulator's roundoffs."""
        unit = dtype.accumulator.roundoff
        return cls(2 * dtype.roundoff + relative * unit, absolute * unit + dtype.smallest_subnormal)

    @classmethod
    def of_sum(cls, dtype: DType, terms: int, term_rms: float, tensor_cores: bool) -> "Tolerance":
        # Rounded additions err like a random walk. Tensor cores truncate, so theirs add up.
        growth = 16 * math.sqrt(terms) + (terms / 2 if tensor_cores else 0)
        typical = math.sqrt(terms) * term_rms
        rounding = cls.of(dtype, absolute=growth * typical)
        # Truncated factors shrink the whole sum a little, and scatter it by about a tenth of this.
        return cls(
            rounding.relative + 2 * dtype.factor_error,
            rounding.absolute + 4 * dtype.factor_error * typical,
        )


EXACT = Tolerance(0.0, 2.0**-1022)


class Operation(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """An operation with its parameters filled in. A subclass's fields are those parameters.

    `__post_init__` normalises them, and raises ValueError with the name of one that is impossible.
    """

    name: ClassVar[str]
    multiplies_matrices: ClassVar[bool] = False

    def computed_in(self, dtype: DType) -> DType:
        """TF32 is a way to multiply matrices. To any other operation it is float32."""
        return dtype if self.multiplies_matrices else dtype.stored

    def label(self) -> str:
        """A short description of the shape, in ASCII."""
        raise NotImplementedError

    def variety(self) -> str:
        """The part of the label that is not a size."""
        return ""

    def flops(self) -> int:
        """Zero for an operation that is measured in bytes."""
        return 0

    def inputs(self) -> tuple[Operand, ...]:
        raise NotImplementedError

    def output(self) -> Operand:
        raise NotImplementedError

    def overwrites_input(self) -> bool:
        """Whether the output is the first input's memory."""
        return False

    def bytes_moved(self, dtype: DType) -> int:
        """Each input read once, and the output written once."""
        return sum(each.elements * each.itemsize(dtype) for each in (*self.inputs(), self.output()))

    def least_piece(self) -> int:
        """The elements of the smallest temporary that the reference can work with."""
        return 0

    def emphasise_edges(self, xp: Any, inputs: Sequence[Array]) -> None:
        """Enlarge the input elements whose loss would otherwise go unnoticed."""

    def reference(self, xp: Any, inputs: Sequence[Array], out: Array) -> None:
        """Write the answer into the float64 array `out`, with temporaries of bounded size."""
        raise NotImplementedError

    def tolerance(self, dtype: DType, rms: Rms, tensor_cores: bool) -> Tolerance:
        return EXACT


class Shaped(Operation, kw_only=True):
    """An operation on an array of any rank."""

    shape: Sizes

    def __post_init__(self) -> None:
        self.shape = as_list(self.shape)

    @property
    def dims(self) -> tuple[int, ...]:
        return tuple(as_list(self.shape))

    def label(self) -> str:
        return f"{joined(self.dims)} {self.variety()}".strip()

    def inputs(self) -> tuple[Operand, ...]:
        return (Operand("x", self.dims),)

    def output(self) -> Operand:
        return Operand("out", self.dims)

    def checked_axis(self, axis: int) -> int:
        rank = len(self.dims)
        if not -rank <= axis < rank:
            hint = '. In a preset a list sweeps, so write one shape as "3x4"' if rank == 1 else ""
            raise ValueError(
                f"axis = {axis}: the shape {joined(self.dims)} has axes 0 to {rank - 1}{hint}"
            )
        return axis % rank

    def around(self, axis: int) -> tuple[int, int, int]:
        """The shape as three sizes: before the axis, along it, and after it."""
        return math.prod(self.dims[:axis]), self.dims[axis], math.prod(self.dims[axis + 1 :])


class Viewed(Shaped, kw_only=True):
    """An operation whose input may be a view with gaps."""

    strides: Sizes | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strides is None:
            return
        self.strides = as_list(self.strides)
        if len(self.strides) != len(self.dims):
            raise ValueError(f"strides = {self.strides}: the shape has {len(self.dims)} axes")
        reach = 0
        for stride, size in sorted(zip(self.strides, self.dims, strict=True)):
            if size > 1 and stride <= reach:
                raise ValueError(f"strides = {self.strides}: the view's elements overlap")
            reach += (size - 1) * stride

    def first_input(self, domain: tuple[float, float] = (-1.0, 1.0)) -> Operand:
        strides = None if self.strides is None else tuple(as_list(self.strides))
        return Operand("x", self.dims, view_strides=strides, domain=domain)

    def inputs(self) -> tuple[Operand, ...]:
        return (self.first_input(),)

    def label(self) -> str:
        view = f"/{','.join(map(str, as_list(self.strides)))}" if self.strides else ""
        return f"{joined(self.dims)}{view} {self.variety()}"
