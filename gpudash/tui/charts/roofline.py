"""Throughput against FLOPs per byte, under the roofs that were measured on the device."""

from rich.text import Text

from gpudash.sessions.records import COPY
from gpudash.sessions.rows import rate_unit
from gpudash.sessions.session import Session
from gpudash.text import rate
from gpudash.tui.charts.axes import log_axis, unit_for
from gpudash.tui.charts.canvas import Canvas, Drawing, Point, line, plot_rows
from gpudash.tui.charts.series import legend, looks_for, mark_before, no_times, points_of
from gpudash.tui.styles import QUIET, plain, short_dtype


def roofline(session: Session, highlighted: int, width: int, height: int) -> Drawing:
    """An operation that counts no FLOPs has only the copy for a roof, and runs along its bytes."""
    own = session.cases[highlighted]
    cases = {
        index: case
        for index in session.groups[own.suite, own.group]
        if (case := session.cases[index]).dtype == own.dtype and bool(case.flops) == bool(own.flops)
    }

    def place(index: int) -> float:
        case = cases[index]
        return case.flops / case.bytes if case.flops else case.bytes / 1e6

    looks = looks_for(session, {case.op for case in cases.values()})
    found = points_of(session, looks, cases, place, lambda row: row.rate)
    earlier = points_of(session, looks, cases, place, lambda row: row.rate, before=True)
    rates = [y for points in (*found.values(), *earlier.values()) for _, y in points]
    if not rates:
        return no_times(session, cases)

    bandwidth = session.ceilings.get(COPY)
    peak = session.ceilings.get(own.dtype) if own.flops else bandwidth
    ridge = peak / bandwidth if own.flops and peak and bandwidth else None
    xs = [*map(place, cases), *([ridge / 2, 2 * ridge] if ridge else [])]
    x = log_axis(min(xs) / 1.05, max(xs) * 1.05)
    heights = rates + ([peak] if peak else [])
    unit, scale = unit_for(max(heights), rate_unit(own))
    y = log_axis(min(min(heights), max(heights) / 4), max(heights), scale)
    roof: list[Point] = [(x.low, peak), (x.high, peak)] if peak else []
    if ridge and peak and bandwidth:
        start = max(x.low, y.low / bandwidth)
        roof[:1] = [(start, start * bandwidth), (ridge, peak)]

    rows, ruled = plot_rows(height)
    canvas = Canvas(x, y, [line(roof, QUIET)], width, rows)
    canvas.guide(place(highlighted))
    picked = points_of(session, looks, [highlighted], place, lambda row: row.rate)
    canvas.mark_all(looks, picked, picked=True)
    canvas.mark_all(looks, found)
    before = mark_before(canvas, session, looks, earlier)
    roofs = [f"copy {rate(bandwidth, 'B/s')}"] if bandwidth else []
    roofs += [f"{short_dtype(own.dtype)} {rate(peak, 'FLOP/s')}"] if own.flops and peak else []
    about = plain(f"  roofs: {', '.join(roofs)}" if roofs else "  no roof was measured", QUIET)
    along = "FLOPs per byte" if own.flops else "MB moved"
    caption = f"{unit} against {along}, log: {own.group} {short_dtype(own.dtype)}"
    return Drawing(caption, canvas.lines(ruled), Text.assemble(legend(looks, before), about))
