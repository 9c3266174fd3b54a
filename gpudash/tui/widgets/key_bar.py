"""The bottom line: the keys that matter now, as many as fit."""

from rich.text import Text

from gpudash.tui.styles import KEY
from gpudash.tui.widgets.lines import Lines


class KeyBar(Lines):
    def __init__(self, hints: str = "") -> None:
        super().__init__()
        self._hints = hints

    def show(self, hints: str) -> None:
        """As in "r run, ? help, q quit", the most useful first. The last two always stay."""
        self._hints = hints
        self.redraw()

    def draw(self, width: int, height: int) -> list[Text]:
        hints = [hint.partition(" ") for hint in self._hints.split(", ")]
        shown = [Text.assemble((key, KEY), space, meaning) for key, space, meaning in hints]
        while len(shown) > 2 and sum(each.cell_len + 2 for each in shown) - 2 > width:
            del shown[-3]
        return [Text("  ").join(shown)]
