"""The dashboard: how it opens, and the pages that look into a session."""

import gc
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.dom import DOMNode

from gpudash.sessions import store
from gpudash.sessions.session import Session
from gpudash.text import printable
from gpudash.tui.keys import Bindings, action
from gpudash.tui.measuring import Measuring
from gpudash.tui.notices import reporting_errors, say
from gpudash.tui.own_work import OwnWork
from gpudash.tui.process import exit_with_terminal, in_background
from gpudash.tui.screens import prompts
from gpudash.tui.screens.comparison import Compare
from gpudash.tui.screens.detail import Detail
from gpudash.tui.screens.exporting import export
from gpudash.tui.screens.fleet import Fleet
from gpudash.tui.screens.history import History, Pick
from gpudash.tui.screens.main import MainScreen
from gpudash.tui.screens.summary import Summary
from gpudash.tui.shell import Shell
from gpudash.tui.widgets.suite_tree import SuiteTree
from gpudash.tui.widgets.table import Table

_POLL_S = 0.4


class Dashboard(OwnWork):
    BINDINGS: ClassVar[Bindings] = [
        action("enter", "detail", "Detail of the case", "Samples, error, variants and sensors"),
        action(
            "v", "summary", "Summary", "Each group's geometric mean, wins, losses and worst case"
        ),
        action("e", "export", "Export or copy", "As CSV, JSON or Markdown, or the telemetry"),
        action("h", "history", "History", "Open, resume, export or delete a stored session"),
    ]

    def __init__(
        self,
        session: Session | None = None,
        files: Sequence[Path] = (),
        watch: bool = False,
        fleet: str | None = None,
    ) -> None:
        super().__init__(files, watch, fleet)
        self._first_session = session

    def help_sections(self) -> Mapping[str, type[DOMNode]]:
        return {
            "Suites": SuiteTree,
            "Runs": Measuring,
            "Sessions": Dashboard,
            "Your own work": OwnWork,
            "Results": MainScreen,
            "Any table": Table,
            "Detail": Detail,
            "Summary": Summary,
            "History": History,
            "Compare": Compare,
            "Fleet": Fleet,
            "Anywhere": Shell,
        }

    def on_mount(self) -> None:
        self.call_after_refresh(self._look_around)

    @work
    async def _look_around(self) -> None:
        gc.enable()  # the command turned it off for the sake of the first frame
        self.set_interval(_POLL_S, self._poll)
        for problem in self._preset_problems:
            say(self, f"Not loaded: {problem}", "error", 12)
        if self._first_session:
            self.watcher.watch(self._first_session)
        elif self._run_id:
            self.action_fleet()
        else:
            self._offer_running_sessions()
        with reporting_errors(self):
            await self.runs.find_devices()
            self._show_setup()

    @work
    async def _offer_running_sessions(self) -> None:
        listings, _ = await in_background(store.list_sessions)
        running = [each for each in listings if each.state == "running"]
        undisturbed = self.screen is self.main and not self.runs.starting
        if running and self.watcher.session is None and undisturbed:
            answer = await self.push_screen_wait(prompts.watch_running(running))
            if answer is not None and answer < len(running):
                self._open(Pick(running[answer].path))

    def action_detail(self) -> None:
        if found := self._highlighted():
            session, table = found[0], self.main.results
            table.moved_by_user()
            self.push_screen(Detail(*found, table, lambda index: self._repeat(session, [index])))

    def on_table_chosen(self) -> None:
        if self.screen is self.main:
            self.action_detail()

    def action_summary(self) -> None:
        def chosen(index: int | None) -> None:
            if index is not None:
                self.main.set_focus(self.main.results)
                self.main.results.go_to(index)

        if self.watcher.session:
            self.push_screen(Summary(self.watcher.session), chosen)
        else:
            say(self, "There is nothing to sum up yet.", "warning")

    def action_export(self) -> None:
        export(self, self.watcher.session, self._remember_export)

    def action_history(self) -> None:
        self.push_screen(History(self._remember_export), self._open)


def run_dashboard(
    session: Session | None, files: Sequence[Path], watch: bool, fleet: str | None
) -> int:
    exit_with_terminal()
    dashboard = Dashboard(session, files, watch, fleet)
    signal.signal(signal.SIGTERM, lambda *_: dashboard.exit())  # so that the terminal is restored
    dashboard.run()
    if dashboard.farewell:
        print(printable(dashboard.farewell), file=sys.stderr)
    return dashboard.return_code or 0
