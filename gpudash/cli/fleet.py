"""Follows a run on several devices, prints its fleet, and turns the gate into an exit status."""

import signal
import time
from collections.abc import Sequence

from gpudash.cli.output import notice, print_line, print_table, surviving_the_terminal
from gpudash.runner.fleet_view import FleetView
from gpudash.sessions.fleet import Standing, energy_report
from gpudash.text import count

_POLL_S = 0.5
_REMINDER_S = 10.0


def _figure(value: float | None, form: str = "{:.0f}") -> str:
    return "-" if value is None else form.format(value)


def _line(row: Standing) -> tuple[object, ...]:
    found = row.fields()
    texts = (
        found[name] or "-" for name in ("host", "device", "device_name", "device_uuid", "state")
    )
    sensors = (found[n] for n in ("lowest_clock_mhz", "highest_temperature_c", "power_limit_w"))
    speed, drop = _figure(row.speed, "{:.3f}"), _figure(found["drop_pct"], "{:.1f}%")
    return (
        *texts,
        row.progress or "-",
        speed,
        drop,
        *map(_figure, sensors),
        found["throttle"] or "-",
    )


def print_fleet(view: FleetView) -> None:
    heading = ("host", "device", "name", "uuid", "state", "progress", "speed", "drop")
    heading_sensors = ("low MHz", "high °C", "limit W", "throttle")
    print_table([(*heading, *heading_sensors), *map(_line, view.rows)], right=range(5, 11))
    print()
    for line in energy_report(view.rows):
        print_line(line)
    for row in (each for each in view.rows if each.evidence):
        print_line(f"{row.name}: {row.evidence}")
    print_line(f"{f'Run {view.run}: ' if view.run else ''}{view.headline()}")


def gate(view: FleetView, percent: float) -> int:
    models = [each.model for each in view.members.values()]
    if view.against is None and any(models.count(model) < 3 for model in set(models)):
        notice("With under three of a model, a median says little. Use --against a good session.")
    failing = [row.name for row in view.rows if row.fails(percent / 100)]
    total = count(len(view.rows), "device")
    notice(
        f"The gate fails {len(failing)} of {total}: {', '.join(failing)}"
        if failing
        else f"The gate passes {total}."
    )
    return 1 if failing else 0


def wait_for_fleet(view: FleetView) -> Sequence[int]:
    """Show it until it ends. Returns the signals that asked for it to stop."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    shown, shown_at, answered = "", 0.0, 0
    while view.poll() is not None and view.is_active:
        if len(signals) > 1 and signals[-1] == signal.SIGINT:  # a second Ctrl+C does not wait
            break
        if len(signals) > answered:
            answered = len(signals)
            view.stop()
        if view.headline() != shown or time.monotonic() - shown_at > _REMINDER_S:
            shown, shown_at = view.headline(), time.monotonic()
            done = sum(len(each.session.results) for each in view.members.values())
            notice(f"{shown}; {count(done, 'case')} measured")
        time.sleep(_POLL_S)
    return signals


def follow_fleet(view: FleetView) -> int:
    signals = wait_for_fleet(view)
    with surviving_the_terminal():
        print_fleet(view)
    if signal.SIGINT in signals:
        return 130
    return int(any(row.faults or row.state != "complete" for row in view.rows))
