"""Scales, and round numbers to mark them with."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from gpudash.text import PREFIXES

Tick = tuple[float, str]


class Axis(NamedTuple):
    low: float
    high: float
    log: bool
    ticks: tuple[Tick, ...]
    """Where two would touch, the earlier one is drawn."""

    def share(self, value: float) -> float:
        """From 0 to 1. plotext hangs on a point that is far outside its limits."""
        value = max(self.low, min(self.high, value))
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def number(value: float) -> str:
    if value < 10**5:
        return f"{value:g}"
    prefix, scale = unit_for(value, "")
    return f"{float(f'{value / scale:.3g}'):g}{prefix}"


def unit_for(highest: float, unit: str) -> tuple[str, float]:
    """As in ("TFLOP/s", 1e12)."""
    prefix, scale = next((each for each in PREFIXES if highest >= each[1]), PREFIXES[-1])
    return prefix + unit, scale


def round_step(span: float, most: int) -> float:
    power: float = 10 ** math.floor(math.log10(span / most))
    return next(power * each for each in (1, 2, 2.5, 5, 10, 20) if span / (power * each) <= most)


def linear_axis(highest: float, rows: int, scale: float = 1) -> Axis:
    """From zero to just past `highest`."""
    step = round_step(highest / scale, max(1, min(6, (rows - 1) // 2)))
    values = [step * index for index in range(math.ceil(highest / scale / step) + 1)]
    return Axis(0, values[-1] * scale, False, tuple((v * scale, number(v)) for v in values))


def log_axis(lowest: float, highest: float, scale: float = 1) -> Axis:
    """Its ends are 1, 2 or 5 times a power of ten."""
    powers = range(
        math.floor(math.log10(lowest / scale)) - 1, math.ceil(math.log10(highest / scale)) + 2
    )
    marks = [(first * 10.0**power, first) for power in powers for first in (1, 2, 5)]
    low = max(value for value, _ in marks if value * scale <= lowest)
    high = min(value for value, _ in marks if value * scale >= highest and value > low)
    few_decades = high / low <= 100
    inside = [(v, first) for v, first in marks if low <= v <= high and (few_decades or first == 1)]
    inside.sort(key=lambda mark: (mark[1] != 1, -mark[0]))
    return Axis(low * scale, high * scale, True, tuple((v * scale, number(v)) for v, _ in inside))


def axis_through(positions: Iterable[int], first: int | None = None) -> Axis:
    """Its ticks stand at the sizes that were measured: `first`, the ends, and then the rest."""
    ordered = sorted(set(positions))
    low, high = ordered[0], ordered[-1]
    marked = dict.fromkeys(each for each in (first, low, high, *ordered) if each is not None)
    ticks = tuple((each, number(each)) for each in marked)
    if low > 0 and high >= 8 * low:
        margin = (high / low) ** 0.03
        return Axis(low / margin, high * margin, True, ticks)
    margin = max((high - low) * 0.03, low * 1e-9) if high > low else max(1, low * 0.03)
    return Axis(low - margin, high + margin, False, ticks)
