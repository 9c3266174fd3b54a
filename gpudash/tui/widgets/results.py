"""The results: a row for each case, and a few lines about the highlighted one."""

from rich.cells import cell_len
from rich.text import Text

from gpudash.sessions.rows import LEAD, Row, gravest_first, score
from gpudash.sessions.session import Session
from gpudash.suites.suite import matches
from gpudash.text import printable
from gpudash.tui.styles import BAD, DOUBTFUL, FAINT, QUIET, impl_looks, lanes, plain, short_dtype
from gpudash.tui.widgets.lines import Contents
from gpudash.tui.widgets.result_columns import ResultColumns, roof_share, short_rate
from gpudash.tui.widgets.table import Column, Table

_ROWS_BEFORE_FULL_FOOTNOTE = 9


def is_problem(row: Row, challengers: list[str]) -> bool:
    loses = row.impl in challengers and row.speedup is not None and row.speedup <= 1 / LEAD
    return loses or row.failed or bool(row.flags)


class Results(Table[int]):
    """A key is the number of a case in the session."""

    def __init__(self) -> None:
        super().__init__()
        self.session: Session | None = None
        self.following = True
        self.only_problems = False
        self._maker: ResultColumns | None = None
        self._standing = Text()

    def show(self, session: Session) -> None:
        self.session, self._maker = session, ResultColumns(session)
        self.keys, self.following, self.only_problems = range(len(session.cases)), True, False
        self.reset()
        self.take_in(follow=session.state == "running")

    def take_in(self, follow: bool = True) -> None:
        """Show the results that have arrived."""
        assert self.session
        rows = list(self.session.all_rows())
        looks, standings = impl_looks(self.session), []
        for name in self.session.challengers:
            if standing := score(rows, name):
                alone = len(self.session.challengers) == 1
                words = str(standing) if alone else f"geomean {standing.geomean:.2f}×"
                standings.append(
                    Text.assemble((looks[name].marker, looks[name].colour), f" {words}")
                )
        self._standing = Text("  ").join(standings)
        self.refit()
        self.rearrange(self.session.latest if follow and self.following else None)

    def follow(self) -> None:
        self.following = True
        self.rearrange(self.session.latest if self.session else None)

    def moved_by_user(self) -> None:
        self.following = False

    def go_to(self, index: int) -> None:
        self.moved_by_user()
        if index not in self.shown:
            self.clear_filter()
        self.rearrange(index)

    def toggle_problems(self) -> None:
        self.only_problems = not self.only_problems
        self.rearrange()

    def clear_filter(self) -> None:
        self.only_problems = False
        super().clear_filter()

    def columns(self, width: int) -> list[Column[int]]:
        return self._maker.fit(width) if self._maker else []

    def is_narrowed(self) -> bool:
        return bool(self.text) or self.only_problems

    def keeps(self, key: int) -> bool:
        assert self.session
        case, rows = self.session.cases[key], self.session.rows(key)
        if self.only_problems and not any(is_problem(r, self.session.challengers) for r in rows):
            return False
        outcomes = (
            f"{r.measurement.status} {r.measurement.config} {' '.join(r.flags)}" for r in rows
        )
        # A name=value whose value has yet to be typed hides nothing.
        text = " ".join(word for word in self.text.split() if not word.endswith("="))
        return not text or matches(case, text, f"{short_dtype(case.dtype)} {' '.join(outcomes)}")

    def frame(self, width: int, height: int) -> Contents:
        session = self.session
        if session is None:
            return Contents([], Text("Results"))
        header = session.header
        where = f"{header.device.name} on {header.host.partition('.')[0]}"
        room = width - 48  # the cache mode and the position are never cut
        where = where if cell_len(where) <= room else header.device.name[: max(0, room)].strip()
        about = plain(f"  {where}, {header.options.cache} cache", QUIET)
        state = Text("problems only", DOUBTFUL) if self.only_problems else Text()
        title = Text.assemble(("Results", "bold"), about)
        return Contents(
            self._footnote(session, width, height), title, foot=state, tally=self._standing
        )

    def _footnote(self, session: Session, width: int, height: int) -> list[Text]:
        """A line for each implementation or, where rows are scarce, one for them all."""
        rows = [] if self.current is None else session.rows(self.current)
        looks, count = impl_looks(session), len(lanes(session))
        if height < _ROWS_BEFORE_FULL_FOOTNOTE + count + 2:
            flags = gravest_first(flag for row in rows for flag in row.flags)
            parts = [
                Text.assemble((looks[r.impl].marker, looks[r.impl].colour), " ", _brief(r))
                for r in sorted(rows, key=lambda row: row.median_us is None)
            ]
            parts[:0] = [plain(" ".join(flags), DOUBTFUL)] if flags else []
            return [Text.assemble(" ", Text("  ").join(parts))] if height > 4 else []
        name_width = max((cell_len(printable(row.impl)) for row in rows), default=0)
        lines = [
            Text.assemble(" ", looks[row.impl].named(f"{row.impl:{name_width}}  "), _account(row))
            for row in rows
        ]
        return [Text("╌" * width, FAINT), *lines, *[Text()] * (count - len(lines))]


def _brief(row: Row) -> Text:
    if row.median_us:
        return Text(f"{short_rate(row)} {roof_share(row)}".strip(), QUIET)
    return plain(
        f"{row.measurement.status}: {row.measurement.reason}", BAD if row.failed else QUIET
    )


def _account(row: Row) -> Text:
    timing = row.measurement.timing
    if timing is None:
        return _brief(row)
    facts = [short_rate(row) + ("" if timing.reach is None else f" ±{timing.reach:.1%}")]
    facts += [f"{roof_share(row)} of the roof"] if row.roofline_pct else []
    facts += [row.measurement.config] if row.measurement.config else []
    flags = "".join(f"{flag} " for flag in gravest_first(row.flags))
    return Text.assemble(plain(flags, DOUBTFUL), plain(", ".join(facts)))
