"""Bars of block characters, for a sensor's history and for a histogram."""

import math
from collections.abc import Sequence

from rich.text import Text

_EIGHTHS = " ▁▂▃▄▅▆▇█"


def bars(shares: Sequence[float | None], rows: int, colour: str) -> list[Text]:
    """A column for each share from 0 to 1, and a gap for None. The top eighth stays clear."""
    most = 8 * rows - 1
    heights = [0 if s is None else max(1, min(most, math.ceil(most * s))) for s in shares]
    return [
        Text("".join(_EIGHTHS[max(0, min(8, height - 8 * row))] for height in heights), colour)
        for row in reversed(range(rows))
    ]
