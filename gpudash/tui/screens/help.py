"""Every action, from the bindings themselves, and what the figures mean."""

from collections.abc import Mapping

from rich.table import Table
from rich.text import Text
from textual.dom import DOMNode

from gpudash.sessions.rows import FLAGS
from gpudash.tui.keys import actions_of, keys_of, more_about
from gpudash.tui.screens.dialogs import Note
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
        "○ ◇ △": "The same implementations before, or in session A.",
        "┊": "The highlighted case.",
    },
    "Flags": FLAGS,
}


def help_note(sections: Mapping[str, type[DOMNode]]) -> Note:
    table = Table.grid(padding=(0, 2))
    table.add_column(max_width=17)
    table.add_column()

    def heading(title: str) -> None:
        if table.rows:
            table.add_row()
        table.add_row(Text(title, "bold underline"))

    for title, kind in sections.items():
        heading(title)
        for each in actions_of(kind):
            meaning = Text.assemble(each.description, (more_about(each), QUIET))
            table.add_row(Text(keys_of(each), KEY), meaning)
    for title, entries in _TERMS.items():
        heading(title)
        for term, words in entries.items():
            table.add_row(Text(term, KEY), Text(words))
    return Note("Help", table)
