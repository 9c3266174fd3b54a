"""Every action, from the bindings themselves, and what the figures mean."""

from collections.abc import Mapping
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.dom import DOMNode
from textual.widgets import Static

from gpudash.sessions.rows import FLAGS
from gpudash.tui.keys import Bindings, actions_of, keys_of
from gpudash.tui.screens.detail import Scroll
from gpudash.tui.screens.page import Overlay
from gpudash.tui.styles import KEY, QUIET

_TERMS = {
    "The figures": {
        "time": "The median of the samples. Green leads all the others by 5% or more.",
        "rate": "TF/s is TFLOP/s. An operation that counts no FLOPs has bytes a second.",
        "roof": "The share of what the device's measured ceilings allow this case.",
        "speedup, gain": "The fastest correct library's time over this one's.",
        "vendor": "cuBLAS, cuDNN or cuRAND, whichever does the row's operation.",
        "before": "The time before the case was measured again.",
        "±": "How far the median's 95% interval reaches.",
    },
    "The filter": {
        "NT fp16": "Each word must match: a shape, group, op, dtype, status, flag or variant.",
        "m=16": "A parameter's exact value.",
    },
    "The charts": {
        "lines": "Cases that differ from the highlighted one along the axis only.",
        "┊": "The highlighted case.",
    },
    "Flags": FLAGS,
}


class Help(Overlay[None]):
    BINDINGS: ClassVar[Bindings] = [("escape,q,question_mark,ctrl+c", "close")]
    AUTO_FOCUS = "Scroll"

    def __init__(self, sections: Mapping[str, type[DOMNode]]) -> None:
        super().__init__()
        self._sections = sections

    def compose(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        table.add_column(max_width=17)
        table.add_column()

        def heading(title: str) -> None:
            if table.rows:
                table.add_row()
            table.add_row(Text(title, "bold underline"))

        for title, kind in self._sections.items():
            heading(title)
            for each in actions_of(kind):
                more = f". {each.tooltip}" if each.tooltip != each.description else ""
                table.add_row(
                    Text(keys_of(each), KEY), Text.assemble(each.description, (more, QUIET))
                )
        for title, entries in _TERMS.items():
            heading(title)
            for term, meaning in entries.items():
                table.add_row(Text(term, KEY), Text(meaning))
        with Scroll(classes="dialog") as box:
            box.border_title, box.border_subtitle = "Help", "↑ ↓ scroll, esc closes"
            yield Static(table)
