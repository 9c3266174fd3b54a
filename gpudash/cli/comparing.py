"""Prints a comparison, and turns its gate into an exit status."""

from collections import Counter

from gpudash.cli.output import notice, print_line, print_table
from gpudash.sessions.compare import Comparison, Pair
from gpudash.sessions.rows import Row
from gpudash.text import count

_LISTED_APART = ("newly fails", "only in A", "only in B")


def _time(row: Row | None) -> str:
    return row.outcome if row else "-"


def _line(pair: Pair) -> tuple[str, ...]:
    case, change = pair.case, f"{pair.ratio - 1:+.1%}" if pair.ratio else "-"
    where = (case.group, case.op, case.shape, case.dtype, pair.impl)
    return *where, _time(pair.a), _time(pair.b), change, pair.verdict, pair.note


def show_comparison(comparison: Comparison, fail_slower_pct: float | None) -> int:
    for side, session in (("A", comparison.a), ("B", comparison.b)):
        header = session.header
        print_line(f"{side}: {header.id}, {session.state}, {header.device.name} on {header.host}")
    print()
    if differences := comparison.differences():
        print_table([("differs", "A", "B"), *differences])
        print()
    pairs = sorted(comparison.pairs, key=lambda pair: pair.verdict in _LISTED_APART)
    heading = ("group", "op", "shape", "dtype", "impl", "A", "B", "time", "verdict", "")
    print_table([heading, *map(_line, pairs)], right=(5, 6, 7))
    print()
    for impl, (mean, cases) in comparison.geomeans().items():
        print_line(f"{impl}: B takes {mean:.3f}× A's time, geomean over {count(cases, 'case')}")
    tally = Counter(pair.verdict for pair in pairs)
    print_line(f"Rows: {', '.join(f'{number} {verdict}' for verdict, number in tally.items())}")
    if fail_slower_pct is None:
        return 0
    if doubts := Counter(pair.doubt for pair in pairs if pair.ratio and pair.doubt):
        why = ", ".join(f"{number} with {doubt}" for doubt, number in doubts.items())
        notice(
            f"The gate could not judge these rows: {why}. An interval needs --samples 6 or more."
        )
    judged = sum(pair.bounds is not None for pair in pairs)
    reasons = comparison.gate(fail_slower_pct / 100)
    notice(
        f"The gate fails: {'; '.join(reasons)}."
        if reasons
        else f"The gate passes, on {count(judged, 'row')}."
    )
    return 1 if reasons else 0
