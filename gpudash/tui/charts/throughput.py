"""Throughput along the group's swept parameter, under the measured ceiling."""

import statistics
from collections.abc import Iterable

from gpudash.sessions.rows import rate_unit
from gpudash.sessions.session import Session
from gpudash.tui.charts.axes import Axis, axis_through, linear_axis, log_axis, unit_for
from gpudash.tui.charts.canvas import Canvas, Drawing, Layer, Point, line, plot_rows
from gpudash.tui.charts.series import (
    family,
    legend,
    looks_for,
    mark_before,
    no_times,
    points_of,
    roof_rate,
)
from gpudash.tui.charts.sweep import sweep_through
from gpudash.tui.styles import FAINT, QUIET


def rate_axis(rates: list[float], unit: str, rows: int) -> tuple[Axis, str]:
    """The axis and its unit. It is logarithmic where half of the rates would lie on the floor."""
    name, scale = unit_for(max(rates), unit)
    if statistics.median(rates) < max(rates) / max(8, rows):
        return log_axis(min(rates), max(rates), scale), f"{name}, log"
    return linear_axis(max(rates), rows, scale), name


def throughput(session: Session, highlighted: int, width: int, height: int) -> Drawing:
    own, sweep = session.cases[highlighted], sweep_through(session, highlighted)
    looks, place = looks_for(session, {own.op}), sweep.positions.__getitem__

    def rates(cases: Iterable[int], before: bool = False) -> dict[str, list[Point]]:
        return points_of(session, looks, cases, place, lambda row: row.rate, before)

    has_line = len(sweep.line) > 1
    main = sweep.line if has_line else list(sweep.positions)
    marked, earlier = rates(main), rates(main, before=True)
    others = rates(sorted(sweep.positions.keys() - set(main)))
    measured = [
        y for each in (marked, earlier, others) for found in each.values() for _, y in found
    ]
    if not measured:
        return no_times(session, sweep.positions)
    roof: list[Point] = [(place(i), r) for i in main if (r := roof_rate(session, session.cases[i]))]
    rows, ruled = plot_rows(height)
    x = axis_through(sweep.positions.values(), first=place(highlighted))
    y, unit = rate_axis(measured + [rate for _, rate in roof], rate_unit(own), rows)

    backwards = list(reversed(looks.items()))  # the first implementation covers the rest
    layers = [line(roof, QUIET) if has_line else Layer(tuple(roof), QUIET, "─")]
    layers += [Layer(tuple(others[name]), look.colour, "·") for name, look in backwards]
    if has_line:
        layers += [line(earlier[name], FAINT) for name, _ in backwards]
        layers += [line(marked[name], look.colour) for name, look in backwards]
    canvas = Canvas(x, y, layers, width, rows)
    canvas.guide(place(highlighted))
    canvas.mark_all(looks, rates([highlighted]), picked=True)
    canvas.mark_all(looks, marked)
    notes = (
        mark_before(canvas, session, looks, earlier),
        f"{'⠒⠒' if has_line else '─'} roof" if roof else "",
        "· other cases" if any(others.values()) else "",
    )
    lines = canvas.lines(ruled, bold=place(highlighted))
    return Drawing(f"{unit}: {family(own)} {sweep.words}", lines, legend(looks, *notes))
