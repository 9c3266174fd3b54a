"""Every device of a run, the worst first."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual import work

from gpudash.runner.fleet_view import FleetView
from gpudash.sessions import saving
from gpudash.sessions.fleet import Standing, fleet_csv
from gpudash.tui.keys import Bindings, action
from gpudash.tui.notices import reporting_errors, say
from gpudash.tui.process import in_background
from gpudash.tui.screens.page import TablePage
from gpudash.tui.styles import ACCENT, BAD, DOUBTFUL, FAINT, QUIET, STATE_STYLES, plain, ratio_text
from gpudash.tui.widgets.lines import Contents, shortened
from gpudash.tui.widgets.result_columns import by_numbers
from gpudash.tui.widgets.table import Column, Table, text_column

_POLL_S = 1.0


class _Devices(Table[str]):
    def __init__(self, view: FleetView) -> None:
        super().__init__()
        self._view, self._headline, self._at_top = view, "reading…", True
        self.rows: dict[str, Standing] = {}
        self._fields: dict[str, dict[str, Any]] = {}

    def take(self, rows: list[Standing]) -> None:
        """Until the user moves, the cursor stays on the worst."""
        self.rows = {
            str(row.member.session.path) if row.member else f"{row.host} {at}": row
            for at, row in enumerate(rows)
        }
        self._fields = {key: row.fields() for key, row in self.rows.items()}
        self.keys, self._headline = list(self.rows), self._view.headline()
        self.refit()
        self.rearrange(self.keys[0] if self.keys and self._at_top else None)

    def moved_by_user(self) -> None:
        self._at_top = False

    def keeps(self, key: str) -> bool:
        words = " ".join(each for each in self._fields[key].values() if isinstance(each, str))
        return all(word in words.lower() for word in self.text.lower().split())

    def columns(self, width: int) -> list[Column[str]]:
        rows, fields = self.rows, self._fields

        def words(title: str, name: str, most: int) -> Column[str]:
            longest = max((cell_len(each[name] or "") for each in fields.values()), default=0)
            room = max(len(title), min(most, longest))
            return Column(
                title,
                room,
                lambda key: plain(shortened(fields[key][name] or "", room)),
                lambda key: by_numbers(fields[key][name]) if fields[key][name] else None,
            )

        def figure(title: str, name: str, form: str = "{:.0f}") -> Column[str]:
            def cell(key: str) -> Text:
                return Text("" if fields[key][name] is None else form.format(fields[key][name]))

            return Column(
                title, max(len(title), 3), cell, lambda key: fields[key][name], right=True
            )

        def state(key: str) -> Text:
            row = rows[key]
            return Text(row.state, ACCENT if row.is_waiting else STATE_STYLES.get(row.state, BAD))

        wide, under_load = (
            width >= 110,
            any(each["drop_pct"] is not None for each in fields.values()),
        )
        columns = [
            words("host", "host", width // 7)._replace(frozen=True),
            words("device", "device", 7),
        ]
        if wide:
            columns.append(
                text_column("UUID", 12, lambda key: (fields[key]["device_uuid"] or "")[:12], QUIET)
            )
        if width >= 150:
            columns.append(words("model", "device_name", 24))
        columns += [
            words("state", "state", 13)._replace(cell=state),
            Column("done", 7, lambda k: Text(rows[k].progress), lambda k: fields[k]["done"], True),
            Column("speed", 5, lambda k: ratio_text(rows[k].speed), lambda k: rows[k].speed, True),
            *([figure("  drop", "drop_pct", "{:.1f}%")] if under_load else []),
            figure("low MHz" if wide else " MHz", "lowest_clock_mhz"),
            figure("high °C" if wide else "°C", "highest_temperature_c"),
            figure("limit W" if wide else "   W", "power_limit_w"),
        ]
        return [
            *columns,
            text_column("throttle", 0, lambda key: fields[key]["throttle"] or "", DOUBTFUL),
        ]

    def frame(self, width: int, height: int) -> Contents:
        lines: list[Text] = []
        if self.current:
            row, found = self.rows[self.current], self._fields[self.current]
            about = " ".join(filter(None, (row.name, found["device_name"], found["device_uuid"])))
            why = plain(row.evidence, BAD if row.faults else DOUBTFUL)
            why = why or Text("Nothing sets it apart." if row.speed else "", QUIET)
            lines = [plain(about), *why.wrap(self.app.console, width - 2)]
        lines = [Text.assemble(" ", each) for each in (lines + [Text()] * 4)[:4]]
        against = self._view.against
        usual = f"session {against.header.id}" if against else "the median of the same model"
        title = Text.assemble(("Fleet", "bold"), plain(f"  {self._view.run}", QUIET))
        lines = [Text("╌" * width, FAINT), *lines]
        return Contents(
            lines,
            title,
            foot=plain(self._headline),
            tally=plain(f"speed is against {usual}", QUIET),
        )


class Fleet(TablePage[Path]):
    """Gives the session to open."""

    HINTS = "enter open, e export, s stop, / filter, <> sort, i invert, ? help, esc back"
    BINDINGS: ClassVar[Bindings] = [
        action("enter", "choose", "Open the device's session"),
        action("e", "export", "Export the fleet", "As CSV"),
        action("s", "stop", "Stop every device", "It cancels a Slurm job"),
        ("F", "close"),
    ]
    table: _Devices

    def __init__(self, view: FleetView, saved: Callable[[str], None]) -> None:
        super().__init__()
        self._view, self._saved, self.table = view, saved, _Devices(view)

    @work
    async def on_mount(self) -> None:
        while True:
            self.table.take(await in_background(self._view.poll))
            await asyncio.sleep(_POLL_S if self._view.is_active else 5 * _POLL_S)

    def action_choose(self) -> None:
        row = self.table.rows.get(self.table.current or "")
        if row and row.member:
            self.close(row.member.session.path)
        elif row:
            say(self, "This device has written no session.")

    def action_export(self) -> None:
        with reporting_errors(self):
            path = saving.free_name(Path(), f"fleet-{self._view.run}", ".csv").absolute()
            saving.write(path, fleet_csv(self.table.rows.values()))
            self._saved(message := f"Exported the fleet to {path}")
            say(self, message, seconds=15)

    @work
    async def action_stop(self) -> None:
        with reporting_errors(self):
            say(self, "Stopping." if self._view.is_active else "Nothing is running.")
            await in_background(self._view.stop)
