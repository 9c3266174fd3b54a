"""The sensors over the run, with the throttled stretches and the highlighted case marked."""

import bisect
import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from rich.text import Text

from gpudash.sessions import sustained
from gpudash.sessions.session import Session
from gpudash.telemetry.reading import Reading, sensor_flags
from gpudash.text import clock
from gpudash.tui.charts.axes import Axis, number
from gpudash.tui.charts.canvas import Canvas, Drawing, Layer, line, nothing
from gpudash.tui.styles import ACCENT, BAD, DOUBTFUL, GOOD, QUIET

_MARGIN = 13
_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)
_STRETCHES = {"power-capped": Text("▒", DOUBTFUL), "throttled": Text("▓", BAD)}


class Track(NamedTuple):
    label: str
    field: str
    colour: str
    step: float
    """Its axis ends at multiples of this, so that a steady sensor is a flat line."""
    worst: Callable[[Iterable[float]], float]
    """What a dot shows of the readings that fall on it. A mean would hide a dip."""


_SPEED = Track("Speed %", "", "bright_red", 5, min)
_TRACKS = (
    Track("SM MHz", "sm_clock_mhz", ACCENT, 100, min),
    Track("CPU MHz", "cpu_clock_mhz", ACCENT, 500, min),
    Track("Temp °C", "temperature_c", BAD, 10, max),
    Track("Power W", "power_w", DOUBTFUL, 100, max),
    Track("Mem MHz", "mem_clock_mhz", ACCENT, 100, min),
    Track("Util %", "utilisation_pct", GOOD, 100, max),
)


class RunClock:
    """Seconds of running. The pause before a resume takes none."""

    def __init__(self, session: Session) -> None:
        self._starts = sorted([session.header.started_at, *(r.at for r in session.resumptions)])
        lengths = [0.0] * len(self._starts)
        for at in [r.at for r in session.readings] + [r.at for r in session.results.values()]:
            stint = self._stint(at)
            lengths[stint] = max(lengths[stint], at - self._starts[stint])
        self._before = [sum(lengths[:stint]) for stint in range(len(lengths))]
        self.total_s = sum(lengths)

    def _stint(self, at: float) -> int:
        return max(0, bisect.bisect(self._starts, at) - 1)

    def seconds(self, at: float) -> float:
        stint = self._stint(at)
        return self._before[stint] + at - self._starts[stint]


def time_axis(total_s: float, width: int, growing: bool) -> Axis:
    """While the run goes on, it grows a tick at a time, so that most frames add only a dot."""
    total_s = max(1.0, total_s)
    most = max(2, (width - _MARGIN) // 9)
    step = next((each for each in _STEPS_S if total_s / each <= most), math.ceil(total_s / most))
    high = step * math.ceil(total_s / step) if growing else total_s
    return Axis(0, high, False, tuple((s, clock(s)) for s in range(0, int(high) + 1, step)))


def track_canvas(
    track: Track, points: Sequence[tuple[float, float]], x: Axis, width: int, rows: int
) -> Canvas:
    dots: dict[int, list[float]] = {}
    count = 2 * (width - _MARGIN)
    for seconds, value in points:
        dots.setdefault(round(x.share(seconds) * count), []).append(value)
    shown = [(x.high * dot / count, track.worst(values)) for dot, values in sorted(dots.items())]
    low = track.step * math.floor(min(value for _, value in shown) / track.step)
    high = track.step * math.ceil(max(value for _, value in shown) / track.step)
    low, high = (low, high) if high > low else (max(0, low - track.step), high + track.step)
    # One row has no scale to read, so it gets the usual value instead.
    shown_top = high if rows > 1 else round(statistics.median(value for _, value in shown))
    top = f"{track.label} {number(shown_top):>{_MARGIN - 1 - len(track.label)}}"
    y = Axis(low, high, False, ((high, top), (low, number(low))))
    layers: list[Layer] = [line(shown, track.colour)]
    return Canvas(x, y, layers, width, rows, _MARGIN)


def _stretches(session: Session, run: RunClock) -> list[tuple[float, float, set[str]]]:
    """The log holds fewer readings than a case's flags came from, so both are asked."""
    readings = session.readings
    found = [
        (run.seconds(each.at), run.seconds(min(after.at, each.at + 1)), sensor_flags([each]))
        for each, after in zip(readings, [*readings[1:], *readings[-1:]], strict=True)
        if each.throttle
    ]
    for result in session.results.values():
        flags = {flag for each in result.measurements for flag in each.flags}
        if result.readings and not flags.isdisjoint(_STRETCHES):
            found.append(
                (run.seconds(result.readings[0].at), run.seconds(result.readings[-1].at), flags)
            )
    return found


def _values(readings: Sequence[Reading], field: str, run: RunClock) -> list[tuple[float, float]]:
    values = ((each.at, getattr(each, field)) for each in readings)
    return [(run.seconds(at), value) for at, value in values if value is not None]


def timeline(session: Session, highlighted: int, width: int, height: int) -> Drawing:
    run = RunClock(session)
    found = {t: points for t in _TRACKS if (points := _values(session.readings, t.field, run))}
    if speeds := [(run.seconds(at), pct) for at, pct in sustained.relative_speeds(session.laps)]:
        found = {_SPEED: speeds} | found
    if not found:
        problem = next((each.problem for each in session.readings if each.problem), "")
        return nothing(
            f"No sensors: {problem}" if problem else "The run has no sensor readings yet."
        )
    rows = max(1, height - 2)
    tracks = list(found)[: min(rows, max(3 + bool(speeds), rows // 4))]
    x = time_axis(run.total_s, width, session.state == "running")
    canvases = [
        track_canvas(track, found[track], x, width, (rows + len(tracks) - 1 - at) // len(tracks))
        for at, track in enumerate(tracks)
    ]
    last = canvases[-1]

    marks, keys = [], []
    stretches = _stretches(session, run)
    for flag, mark in _STRETCHES.items():
        spans = {(last.column(a), last.column(b)) for a, b, flags in stretches if flag in flags}
        marks += [(column, mark) for left, right in spans for column in range(left, right + 1)]
        keys += [Text.assemble(mark, (f" {flag}", QUIET))] if spans else []
    if not keys and any(each.throttle is not None for each in session.readings):
        keys.append(Text("never throttled", QUIET))
    if wrong := sustained.turned_wrong(session.laps):
        marks += [(last.column(run.seconds(lap.at)), Text("✗", f"bold {BAD}")) for lap, _ in wrong]
        keys.append(Text("✗ turned wrong", BAD))
    if result := session.results.get(highlighted):
        ends = (run.seconds(result.at) - result.wall_s, run.seconds(result.at))
        for canvas in canvases:
            for end in ends:
                canvas.guide(end)
        marks.append((last.column(sum(ends) / 2), Text("▲", "bold")))
        keys.append(Text.assemble("▲", (f" this case, at {clock(max(0, ends[0]))}", QUIET)))
    lines = [each for canvas in canvases for each in canvas.with_y_axis()]
    caption = f"Sensors over {clock(run.total_s)} of running"
    if session.laps:
        caption = sustained.trend(session.laps)
    return Drawing(caption, lines + last.x_axis(True, marks=marks), Text("  ").join(keys))
