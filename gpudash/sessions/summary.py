"""How a session went, per group and per operation."""

from collections.abc import Callable

from gpudash.ops.case import Case
from gpudash.sessions.rows import score
from gpudash.sessions.session import Session
from gpudash.text import duration

Table = list[list[str]]


def summary_tables(session: Session) -> list[Table]:
    """Each has a row of headings, and then the time taken and each challenger's standing."""
    if not session.results:
        return []
    return [
        _table(session, "group", lambda case: f"{case.suite}/{case.group}"),
        _table(session, "op", lambda case: case.op),
    ]


def _table(session: Session, heading: str, name_of: Callable[[Case], str]) -> Table:
    members: dict[str, list[int]] = {}
    for index in sorted(session.results):
        members.setdefault(name_of(session.cases[index]), []).append(index)
    racers = session.challengers
    table = [
        [
            heading,
            "cases",
            "took",
            *(word for r in racers for word in (f"{r} geomean", "won/tied/lost")),
        ]
    ]
    for name, indices in members.items():
        took_s = sum(session.results[index].wall_s for index in indices)
        line = [name, str(len(indices)), duration(1e6 * took_s)]
        rows = [row for index in indices for row in session.rows(index)]
        for standing in (score(rows, racer) for racer in racers):
            if standing is None:
                line += ["-", "-"]
            else:
                line += [
                    f"{standing.geomean:.2f}×",
                    f"{standing.wins}/{standing.ties}/{standing.losses}",
                ]
        table.append(line)
    return table
