"""A case: one operation, with its parameters and dtype, in one group of one suite."""

import json
import math
import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import msgspec

from gpudash.errors import UserError
from gpudash.ops.base import Operation
from gpudash.ops.conv import Conv
from gpudash.ops.dtypes import find_dtype
from gpudash.ops.elementwise import Binary, Scalar, Special, Unary
from gpudash.ops.lstm import Lstm
from gpudash.ops.movement import Gather, Permute, Scatter
from gpudash.ops.norms import Batchnorm, Layernorm, Softmax
from gpudash.ops.pool import Pool
from gpudash.ops.product import Bmm, Gemm
from gpudash.ops.random import Random
from gpudash.ops.reduce import Reduce
from gpudash.text import printable, unknown

_KINDS: tuple[type[Operation], ...] = (
    *(Gemm, Bmm, Conv, Pool, Batchnorm, Layernorm, Softmax, Lstm),
    *(Scalar, Unary, Binary, Special, Reduce, Permute, Gather, Scatter, Random),
)
OPERATIONS = {kind.name: kind for kind in _KINDS}
_NOT_SIZES = ("axis", "axes", "padding")


class Case(msgspec.Struct, frozen=True, gc=False):
    """Carries its own label and costs, so that a stored session reads the same in any release."""

    suite: str
    group: str
    op: str
    dtype: str
    params: dict[str, Any]
    shape: str
    flops: int
    bytes: int
    plot: str = ""
    """The parameter that the group's chart runs along; empty leaves the choice to the chart."""

    def operation(self) -> Operation:
        return msgspec.convert(self.params, OPERATIONS[self.op])

    def axes(self) -> dict[str, int]:
        """Where the case lies along each quantity that a chart can run along."""
        axes = {}
        for name, value in self.params.items():
            if name in _NOT_SIZES:
                continue
            if type(value) is int:
                axes[name] = value
            elif type(value) is list:
                axes[name] = math.prod(value)
                axes |= {f"{name}[{index}]": size for index, size in enumerate(value)}
        return axes | ({"flops": self.flops} if self.flops else {}) | {"bytes": self.bytes}

    def work(self) -> Hashable:
        """What it computes, whatever its suite and group are called."""
        return self.op, self.dtype, msgspec.json.encode(self.params, order="sorted")

    def identity(self) -> Hashable:
        return (self.suite, self.group, self.op, self.dtype, msgspec.json.encode(self.params))


def _find_operation(name: object) -> type[Operation]:
    if not isinstance(name, str) or name not in OPERATIONS:
        raise UserError(unknown("op", str(name), OPERATIONS))
    return OPERATIONS[name]


def make_case(
    suite: str, group: str, op: object, dtype: object, params: Mapping[str, Any], plot: str = ""
) -> Case:
    """Validate the parameters and fill in their defaults."""
    kind, element = _find_operation(op), find_dtype(dtype)
    try:
        operation = msgspec.convert(params, kind)
    except msgspec.ValidationError as error:
        raise UserError(_explain(str(error), kind, params)) from None
    return Case(
        suite=printable(suite),
        group=printable(group.strip(" ")),
        op=kind.name,
        dtype=element.name,
        params=msgspec.structs.asdict(operation),
        shape=operation.label(),
        flops=operation.flops(),
        bytes=operation.bytes_moved(element),
        plot=plot,
    )


def merge_duplicates(cases: Iterable[Case]) -> list[Case]:
    return list({case.identity(): case for case in cases}.values())


def _explain(problem: str, kind: type[Operation], params: Mapping[str, Any]) -> str:
    for name in params:
        if name not in kind.__struct_fields__:
            return unknown(f"{kind.name} parameter", name, kind.__struct_fields__)
    if missing := re.search(r"missing required field `(\w+)`", problem):
        return f"{kind.name} needs the parameter '{missing[1]}'"
    if invalid := re.fullmatch(r"(.*) - at `\$\.(\w+).*`", problem, re.DOTALL):
        cause, name = invalid[1].replace("`", ""), invalid[2]
        if cause.startswith("Invalid enum"):
            cause = f"expected {' or '.join(_choices(kind, name))}"
        elif name in ("size", "axes") and "got int" in cause:
            cause += ". In a preset a list sweeps, so write one list as [[1, 2]]"
        value = json.dumps(params[name], default=str)
        return f"{name} = {value}: {cause[0].lower()}{cause[1:]}"
    return problem


def _choices(kind: type[Operation], name: str) -> list[str]:
    field = msgspec.inspect.type_info(
        next(each.type for each in msgspec.structs.fields(kind) if each.name == name)
    )
    members = field.types if isinstance(field, msgspec.inspect.UnionType) else (field,)
    literals = (each for each in members if isinstance(each, msgspec.inspect.LiteralType))
    words = [json.dumps(value) for literal in literals for value in literal.values]
    return words + ["a number"] * any(isinstance(each, msgspec.inspect.IntType) for each in members)
