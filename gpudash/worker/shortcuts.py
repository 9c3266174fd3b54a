"""Catches code that is right when it is checked, and skips its work while it is timed.

Timed calls repeat the same inputs, on an output that holds the answer. So a cache that is keyed
on the inputs' values, or a look at the output, passes every check. Its time gives it away.
"""

import secrets
import statistics

from gpudash.devices.base import Device
from gpudash.text import duration
from gpudash.worker.sampling import Stopwatch
from gpudash.worker.workbench import Workbench

_MARGIN = 1.3
_ROUNDS = 20  # honest code ends each round with better than even odds


def shortcut(device: Device, bench: Workbench, stopwatch: Stopwatch, median_us: float) -> str:
    """Time single calls on new inputs and on the same again, which are set up in the same way."""
    fresh_us: list[float] = []
    repeated_us: list[float] = []
    for _ in range(_ROUNDS):
        seed = secrets.randbits(32)  # so that no cache, however old, has met these inputs
        for is_new, times_us in ((True, fresh_us), (False, repeated_us)):
            bench.stage(seed, poisoned=is_new)
            times_us.append(stopwatch.single_us())
            usual_us = max(median_us, statistics.median(repeated_us or [0]))
            if min(fresh_us) <= _MARGIN * usual_us + device.floor_us / 2:
                return ""
    return (
        f"it reuses earlier work: a call takes {duration(min(fresh_us))} on new inputs, and "
        f"{duration(statistics.median(repeated_us))} on the same ones again"
    )
