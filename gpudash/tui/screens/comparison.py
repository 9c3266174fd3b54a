"""Two sessions side by side, with their charts overlaid."""

from collections import Counter
from typing import ClassVar

from rich.cells import cell_len
from rich.table import Table as Grid
from rich.text import Text
from textual.app import ComposeResult

from gpudash.sessions.compare import Comparison, Pair
from gpudash.sessions.rows import Row
from gpudash.tui.keys import Bindings, action
from gpudash.tui.screens.dialogs import Note
from gpudash.tui.screens.page import TablePage
from gpudash.tui.styles import BAD, DOUBTFUL, FAINT, GOOD, QUIET, impl_looks, plain, short_dtype
from gpudash.tui.widgets.chart import CHARTS, Chart
from gpudash.tui.widgets.key_bar import KeyBar
from gpudash.tui.widgets.lines import Contents, shortened
from gpudash.tui.widgets.result_columns import by_numbers
from gpudash.tui.widgets.table import Column, Table, text_column

_STYLES = {
    **dict.fromkeys(("faster", "fixed"), GOOD),
    **dict.fromkeys(("slower", "newly fails", "only in A"), f"bold {BAD}"),
    "unclear": DOUBTFUL,
}


def _shape(pair: Pair) -> str:
    return f"{pair.case.op} {pair.case.shape}".removeprefix("gemm ")


def _time(row: Row | None) -> Text:
    return Text(row.outcome, BAD if row.failed else "") if row else Text()


class _Pairs(Table[int]):
    def __init__(self, comparison: Comparison) -> None:
        super().__init__()
        self._comparison, self.pairs = comparison, comparison.pairs
        self.keys = range(len(self.pairs))
        self._looks = impl_looks(comparison.a) | impl_looks(comparison.b)
        tally = Counter(pair.verdict for pair in self.pairs)
        self._tally = Text(", ").join(
            Text(f"{n} {v}", _STYLES.get(v, "")) for v, n in tally.items()
        )
        means = (
            Text.assemble(self._looks[name].named(name), f" {mean - 1:+.1%}")
            for name, (mean, _) in comparison.geomeans().items()
        )
        self._means = Text.assemble((" B's time, geomean: ", QUIET), Text("  ").join(means))
        names = ", ".join(name for name, _, _ in comparison.differences())
        self._differs = (
            plain(f" Differs: {names}", DOUBTFUL) if names else Text(" Same setup", QUIET)
        )

    def columns(self, width: int) -> list[Column[int]]:
        pairs = self.pairs
        impl_width = min(16, 2 + max(cell_len(pair.impl) for pair in pairs))
        room = min(max(cell_len(_shape(pair)) for pair in pairs), max(14, width - 46 - impl_width))

        def change(at: int) -> Text:
            ratio = pairs[at].ratio
            return Text(f"{ratio - 1:+.1%}" if ratio else "", _STYLES.get(pairs[at].verdict, ""))

        def verdict(at: int) -> Text:
            pair = pairs[at]
            return Text.assemble(
                (pair.verdict, _STYLES.get(pair.verdict, "")), plain(f"  {pair.note}", QUIET)
            )

        def times(side: str) -> Column[int]:
            def row(at: int) -> Row | None:
                return pairs[at].a if side == "A" else pairs[at].b

            return Column(
                side, 7, lambda at: _time(row(at)), lambda at: (r := row(at)) and r.median_us, True
            )

        group: Column[int] = text_column("group", 14, lambda at: pairs[at].case.group, QUIET)
        return [
            *([group] if width >= 110 else []),
            Column(
                "shape",
                max(5, room),
                lambda at: plain(shortened(_shape(pairs[at]), room)),
                lambda at: by_numbers(_shape(pairs[at])),
                frozen=True,
            ),
            text_column("type", 4, lambda at: short_dtype(pairs[at].case.dtype)),
            Column(
                "impl",
                max(4, impl_width),
                lambda at: self._looks[pairs[at].impl].named(pairs[at].impl),
                lambda at: pairs[at].impl,
            ),
            times("A"),
            times("B"),
            Column("change", 7, change, lambda at: pairs[at].ratio, right=True),
            Column("verdict", 0, verdict, lambda at: pairs[at].verdict),
        ]

    def frame(self, width: int, height: int) -> Contents:
        ids = f"  A {self._comparison.a.header.id}, B {self._comparison.b.header.id}"
        lines = [Text("╌" * width, FAINT)] * (height > 12) + [self._means, self._differs]
        return Contents(
            lines, Text.assemble(("Compare", "bold"), plain(ids, QUIET)), tally=self._tally
        )


class Compare(TablePage[None]):
    HINTS = "enter what differs, c chart, / filter, <> sort, i invert, ? help, esc back"
    BINDINGS: ClassVar[Bindings] = [
        action("enter", "choose", "What differs between the machines"),
        action("c", "turn_chart", "Next overlaid chart"),
    ]
    table: _Pairs

    def __init__(self, comparison: Comparison) -> None:
        """It takes over the comparison's session B, and gives it A's rows as the ones before."""
        super().__init__()
        self._comparison, self.table = comparison, _Pairs(comparison)
        self._chart = Chart({name: each for name, each in CHARTS.items() if name != "Timeline"})
        comparison.b.previous, comparison.b.previous_label = {}, "A"
        for pair in comparison.pairs:
            if pair.a and pair.index is not None:
                comparison.b.previous.setdefault(pair.index, []).append(pair.a)

    def compose(self) -> ComposeResult:
        yield self.table
        yield self._chart
        yield KeyBar(self.HINTS)

    def on_mount(self) -> None:
        self.table.rearrange()

    def on_table_changed(self) -> None:
        at = self.table.current
        self._chart.show(self._comparison.b, None if at is None else self.table.pairs[at].index)

    def action_turn_chart(self) -> None:
        self._chart.turn(1)

    def action_choose(self) -> None:
        grid = Grid(box=None, header_style="bold")
        for heading in ("", "A", "B"):
            grid.add_column(heading, overflow="fold")
        for name, *sides in self._comparison.differences():
            grid.add_row(plain(name, QUIET), *map(plain, sides))
        self.app.push_screen(Note("What differs", grid if grid.rows else Text("Nothing does.")))
