"""A case's arrays on the device, and the checks that a result must pass to be given a time."""

import math
import zlib
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from gpudash.devices.base import Call, Device
from gpudash.impls.base import Bound, Declined, Problem
from gpudash.ops.base import Operation, Tolerance
from gpudash.ops.dtypes import DTYPES, DType
from gpudash.ops.operand import CHUNK, Operand, chunk_for, chunks
from gpudash.ops.random import Random
from gpudash.worker.buffers import Guarded, Packed

_TRIES_TO_DIFFER = 40  # one honest coin repeats itself this often once in 10¹² runs
_FITS_TF32 = (
    "it fits TF32, Triton's default, but not float32: run with --dtype tf32, or multiply in full "
    "precision."
)


class Verdict(NamedTuple):
    max_error: float | None
    """The worst error over its tolerance; None if that is not a number."""
    problem: str = ""
    tolerance: tuple[float, float] | None = None
    bad: int = 0
    """How many elements are out of tolerance."""


def memory_needed(operation: Operation, dtype: DType) -> int:
    """Every operand and a packed copy, the float64 reference, and some chunks of temporaries."""
    operands = (*operation.inputs(), operation.output())
    arrays = sum((each.span + each.elements) * each.itemsize(dtype) for each in operands)
    temporaries = 6 * 8 * min(CHUNK, max(each.elements for each in operands))
    return arrays + temporaries + 8 * (operation.output().elements + operation.least_piece())


class Workbench:
    def __init__(self, device: Device, operation: Operation, dtype: DType) -> None:
        self._device, self._xp, dtype = device, device.xp, operation.computed_in(dtype)
        device.allow_tf32(dtype.name == "tf32")
        self._inputs = [Guarded(device, each, dtype) for each in operation.inputs()]
        self._originals = [Packed(device, each, dtype) for each in operation.inputs()]
        in_place = operation.overwrites_input()
        self._out = self._inputs[0] if in_place else Guarded(device, operation.output(), dtype)
        self._snapshot = Packed(device, operation.output(), dtype)
        self._reference = self._xp.empty(operation.output().elements, np.float64)
        self._random = self._xp.random.default_rng(zlib.crc32(f"{operation} {dtype.name}".encode()))
        self._bound, self._returned_array = Bound(lambda: None), False
        self.problem = Problem(
            operation, dtype, tuple(e.view for e in self._inputs), self._out.view
        )
        self.reset: Call | None = (lambda: self._out.load(self._originals[0])) if in_place else None
        """Restores what an in-place call has overwritten."""
        self.draw_inputs()

    def draw_inputs(self, emphasise_edges: bool = False) -> None:
        """Make new inputs and their reference. The next check puts them in place."""
        xp, operation, dtype = self._xp, self.problem.operation, self.problem.dtype
        for operand, packed in zip(operation.inputs(), self._originals, strict=True):
            self._draw(operand, packed, self._random)
        if isinstance(operation, Random):
            return
        views = [each.view for each in self._originals]
        if emphasise_edges:
            operation.emphasise_edges(xp, views)
        with np.errstate(over="ignore"):
            operation.reference(xp, views, operation.output().view(self._reference))
        largest = max(float(self._reference.max()), -float(self._reference.min()))
        if largest > dtype.largest and not operation.output().kind:
            raise Declined(f"results reach {largest:.3g}, which {dtype.name} cannot hold")
        self._tolerance = self._tolerance_in(dtype)

    def _tolerance_in(self, dtype: DType) -> Tolerance:
        tensor_cores = self._device.is_gpu and (dtype.is_half or dtype.name == "tf32")
        return self.problem.operation.tolerance(dtype, self._rms, tensor_cores)

    def stage(self, seed: int, poisoned: bool) -> None:
        """Put in place inputs that have no reference. Either way, the same memory is touched."""
        random = self._xp.random.default_rng(seed)
        for operand, packed in zip(self.problem.operation.inputs(), self._originals, strict=True):
            self._draw(operand, packed, random)
        self._out.save(self._snapshot)
        steps: list[Call] = [self._out.poison_elements, lambda: self._out.load(self._snapshot)]
        for step in reversed(steps) if poisoned else steps:
            step()
        self.restore_inputs()

    def _draw(self, operand: Operand, packed: Packed, random: Any) -> None:
        if operand.kind == "int32":
            packed.flat[...] = random.random(operand.elements).argsort()
            return
        low, high = operand.domain
        for part in chunks(operand.elements, chunk_for(self._xp)):
            # Drawn in float64, so that every bit of the mantissa is random after rounding.
            packed.flat[part] = (high - low) * random.random(part.stop - part.start) + low

    def _rms(self, which: int) -> float:
        flat = self._originals[which].flat
        parts = (flat[part].astype(np.float64) for part in chunks(len(flat), chunk_for(self._xp)))
        return math.sqrt(sum(float((each * each).sum()) for each in parts) / len(flat))

    def restore_inputs(self) -> None:
        for each, original in zip(self._inputs, self._originals, strict=True):
            each.load(original)

    def run_once(self, bound: Bound, gated: bool = False) -> None:
        """Run on clean inputs and a poisoned output, and keep what the output holds at the end.

        Behind the gate, the inputs arrive and the output is taken in the timed stream's order.
        Work on any other stream then reads poison, or is too late.
        """
        self._bound = bound
        if gated:
            for each in self._inputs:
                if not each.operand.kind.startswith("int"):  # a poisoned index would be followed
                    each.poison_elements()
            self._device.synchronize()
        with self._device.behind_gate() if gated else nullcontext():
            self._out.poison_elements()
            self.restore_inputs()
            if bound.prepare:
                bound.prepare()
            self._returned_array = hasattr(bound.call(), "shape") and not bound.collect
            if bound.collect:
                bound.collect()
            self._out.save(self._snapshot)
        self._device.synchronize()

    def verdict(self) -> Verdict:
        """Judge the last run."""
        operation = self.problem.operation
        if isinstance(operation, Random):
            verdict = self._judge_random(operation)
        else:
            verdict = self._compare(self._tolerance)
        if verdict.bad > 1 and self._fits_tf32():  # one stray element is another kind of mistake
            verdict = verdict._replace(problem=f"{_FITS_TF32} {verdict.problem}")
        return verdict._replace(problem=self.trespass() or verdict.problem)

    def trespass(self) -> str:
        """What has been written that should not have been. It is put right."""
        if found := self._trespass():
            for each in (*self._inputs, self._out):
                each.poison_all()
            self.restore_inputs()
        return found

    def _fits_tf32(self) -> bool:
        if self.problem.dtype.name != "float32" or not self.problem.operation.multiplies_matrices:
            return False
        return not self._compare(self._tolerance_in(DTYPES["tf32"])).problem

    def _trespass(self) -> str:
        if not (self._out.bands_intact() and self._out.gaps_intact()):
            return "it wrote outside its output"
        for each, original in zip(self._inputs, self._originals, strict=True):
            if each is not self._out and not (each.bands_intact() and each.holds(original)):
                return f"it wrote to its input {each.operand.name}, or next to it"
        return ""

    def _judge_random(self, operation: Random) -> Verdict:
        dtype = self.problem.dtype
        shares = operation.shares(self._xp, [e.view for e in self._originals], self._snapshot.flat)
        worst = max(shares, key=lambda share: share.error(dtype))
        error = worst.error(dtype)
        if error > 1:
            found = f"{worst.count:,} of {worst.of:,} values are {worst.what}"
            problem = f"{found}; expected {worst.expected * worst.of:,.0f}"
            return Verdict(error if math.isfinite(error) else None, problem)
        for _ in range(_TRIES_TO_DIFFER if operation.output().elements < 64 else 1):
            self._bound.call()
            if not self._out.holds(self._snapshot):
                return Verdict(error)
        return Verdict(error, "two calls give the same numbers")

    def _compare(self, tolerance: Tolerance) -> Verdict:
        xp, got = self._xp, self._snapshot.flat
        relative, absolute, transformed = tolerance
        absolute += transformed if self._bound.transforms else 0
        worst, worst_at, bad = 0.0, 0, 0
        for part in chunks(len(got), chunk_for(xp)):
            wanted = self._reference[part]
            with np.errstate(all="ignore"):
                error = xp.abs(got[part].astype(np.float64) - wanted)
                error /= relative * xp.abs(wanted) + absolute
            if not bool((error <= 1).all()):
                error = xp.where(xp.isnan(error), math.inf, error)
                bad += int((error > 1).sum())
                worst_at = part.start + int(error.argmax()) if error.max() > worst else worst_at
            worst = max(worst, float(error.max()))
        exact = not relative  # then a ratio to the tolerance means nothing
        max_error = worst if math.isfinite(worst) and not (exact and bad) else None
        return Verdict(
            max_error, self._describe(bad, worst_at) if bad else "", (relative, absolute), bad
        )

    def _describe(self, bad: int, worst_at: int) -> str:
        one = slice(worst_at, worst_at + 1)
        got = float(self._snapshot.flat[one].astype(np.float64)[0])
        found = "NaN or was never written" if math.isnan(got) else f"{got:.9g}"
        if math.isnan(got) and bad == len(self._reference) and self._returned_array:
            found += " (what a function returns is not used)"
        return (
            f"{bad:,} of {len(self._reference):,} elements are out of tolerance; "
            f"out{self._out.operand.index_of(worst_at)} is {found}, "
            f"and should be {float(self._reference[worst_at]):.9g}"
        )
