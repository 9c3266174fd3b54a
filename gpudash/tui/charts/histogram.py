"""The samples of one measurement, over a rule that marks their median and its interval."""

import statistics

from rich.text import Text

from gpudash.sessions.records import Timing
from gpudash.text import count, duration
from gpudash.tui.charts.bars import bars
from gpudash.tui.styles import FAINT, QUIET

_ROWS = 3
_FAR = 6  # interquartile ranges; one stalled sample would squeeze the rest into one bar


def histogram(timing: Timing, colour: str, width: int) -> list[Text]:
    samples, middle = timing.samples_us, timing.median_us
    interval = (timing.ci_low_us or middle, timing.ci_high_us or middle)
    low, high = min(*samples, *interval), max(*samples, *interval)
    if len(samples) >= 8:
        first, _, third = statistics.quantiles(samples)
        high = min(high, max(third + _FAR * (third - first), 1.05 * interval[1]))
    if high == low:
        low, high = 0.99 * low, 1.01 * high + 1e-9

    def column(value: float) -> int:
        return min(width - 1, int(width * (value - low) / (high - low)))

    bar_width = 2 if len(samples) >= width else 1
    counts = [0] * -(-width // bar_width)
    for sample in (each for each in samples if each <= high):
        counts[column(sample) // bar_width] += 1
    shares = [counts[at // bar_width] / max(counts) or None for at in range(width)]
    rule = [Text("─", FAINT)] * width
    for at in range(column(interval[0]), column(interval[1]) + 1):
        rule[at] = Text("━", colour)
    rule[column(middle)] = Text("▲", "bold")
    left, right = duration(low), duration(high)
    if left == right:
        left, right = f"{low / middle - 1:+.2%}", f"{high / middle - 1:+.2%}"
    beyond = sum(each > high for each in samples)
    more = f", and {count(beyond, 'sample')} up to {duration(max(samples))}" if beyond else ""
    labels = Text(f"{left}{right:>{width - len(left)}}{more}", QUIET)
    return [*bars(shares, _ROWS, colour), Text.assemble(*rule), labels]
