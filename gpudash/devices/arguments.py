"""A launch's arguments, as the values that CuPy passes to a kernel."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from gpudash.devices import tensor_maps
from gpudash.devices.launch import Argument, CallNumber, Scalar, TensorMap, Words
from gpudash.ops.operand import Array

_calls = itertools.count(1)


def resolve(
    args: Iterable[Argument],
    arrays: Mapping[str, Array],
    describe: Callable[[TensorMap, Array], Any] = tensor_maps.describe,
) -> tuple[Any, ...]:
    return tuple(
        describe(arg, arrays[arg.array]) if isinstance(arg, TensorMap) else _value(arg, arrays)
        for arg in args
    )


def _value(arg: str | Scalar | Words | CallNumber, arrays: Mapping[str, Array]) -> Any:
    match arg:
        case Scalar(type_name, value):
            return np.dtype(type_name).type(value)
        case Words(values):  # a NumPy array of one element is passed by value
            return np.array([values], [(f"word{index}", np.int64) for index in range(len(values))])
        case CallNumber():
            return np.uint64(next(_calls))
    return arrays[arg]  # a CuPy array is passed as the address of its first element
