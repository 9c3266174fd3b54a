"""The dashboard: what a person can do with devices, runs and sessions."""

import gc
import signal
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.dom import DOMNode

from gpudash import paths
from gpudash.errors import UserError
from gpudash.runner import discovery
from gpudash.runner.fleet_view import FleetView
from gpudash.runner.user_files import UserFile
from gpudash.sessions import requests, store
from gpudash.sessions.session import Session
from gpudash.suites import inline
from gpudash.suites.catalog import load_file, load_presets
from gpudash.suites.suite import Suite
from gpudash.text import count, printable
from gpudash.tui import own_work
from gpudash.tui.keys import Bindings, action
from gpudash.tui.notices import reporting_errors, say
from gpudash.tui.process import exit_with_terminal, in_background
from gpudash.tui.runs import Runs
from gpudash.tui.screens import prompts
from gpudash.tui.screens.comparison import Compare
from gpudash.tui.screens.detail import Detail
from gpudash.tui.screens.exporting import export
from gpudash.tui.screens.fleet import Fleet
from gpudash.tui.screens.history import History, Pick
from gpudash.tui.screens.main import MainScreen
from gpudash.tui.screens.setup import SetupDialog
from gpudash.tui.screens.summary import Summary
from gpudash.tui.shell import Shell
from gpudash.tui.watching import Watcher
from gpudash.tui.widgets.suite_tree import SuiteTree
from gpudash.tui.widgets.table import Table

_POLL_S = 0.4
_SAVES_POLL_S = 0.1
_UNTIL_THE_NEXT_SAVE_S = 3600


class Dashboard(Shell):
    BINDINGS: ClassVar[Bindings] = [
        action(
            "r", "run_selection", "Run", "The selection, or else the highlighted suite or group"
        ),
        action("s", "stop_run", "Stop the run", "What is measured is kept, and it can be resumed"),
        action(
            "o", "set_up", "Options of the next run", "Device, dtype, implementations and cache"
        ),
        action("d", "choose_device", "Choose the device"),
        action("enter", "detail", "Detail of the case", "Samples, error, variants and sensors"),
        action("m", "repeat", "Measure the case again"),
        action(
            "v", "summary", "Summary", "Each group's geometric mean, wins, losses and worst case"
        ),
        action("e", "export", "Export or copy", "As CSV, JSON or Markdown, or the telemetry"),
        action("h", "history", "History", "Open, resume, export or delete a stored session"),
        action("F", "fleet", "Fleet", "Every device of the session's run, the worst first"),
        action("n", "new_shapes", "Run your own shapes", "A typed line, a CSV or a config.json"),
        action("p", "save_preset", "Save the typed shapes as a preset"),
        action("a", "add_file", "Add your own implementation"),
        action("w", "toggle_watch", "Watch your code", "Each save measures the selection again"),
    ]

    def __init__(
        self,
        session: Session | None = None,
        files: Sequence[Path] = (),
        watch: bool = False,
        fleet: str | None = None,
    ) -> None:
        super().__init__()
        self.farewell = self._typed_line = ""
        self._watching, self._run_id, self._may_load_cpu = watch, fleet, False
        self._first_session = session
        suites, self._preset_problems = load_presets()
        self.main = MainScreen(SuiteTree(suites, self._preset_problems))
        self.runs, self.watcher = Runs(), Watcher(self.main)
        for path in files:
            self.runs.setup.add_file(path)
            self.runs.saves.know({str(path): paths.digest(path)})

    def help_sections(self) -> Mapping[str, type[DOMNode]]:
        return {
            "Suites": SuiteTree,
            "Runs": Dashboard,
            "Results": MainScreen,
            "Any table": Table,
            "Detail": Detail,
            "Summary": Summary,
            "History": History,
            "Compare": Compare,
            "Fleet": Fleet,
            "Anywhere": Shell,
        }

    def get_default_screen(self) -> MainScreen:
        return self.main

    def on_mount(self) -> None:
        self.call_after_refresh(self._look_around)

    def on_unmount(self) -> None:
        self.watcher.close()

    @work
    async def _look_around(self) -> None:
        gc.enable()  # the command turned it off for the sake of the first frame
        self.set_interval(_POLL_S, self._poll)
        self.set_interval(_SAVES_POLL_S, self._look_for_saves)
        self.main.top_bar.show_watching(self._watching)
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

    def _show_setup(self) -> None:
        runs, node = self.runs, self.main.suites.cursor_node
        setup = warning = ""
        if runs.inventory and runs.offer:
            setup, warning = runs.setup.describe(runs.offer), discovery.why_cpu(runs.inventory)
            self.watcher.use(runs.offer.device)
            self.main.top_bar.show_device(runs.offer.device, has_gpu=not warning)
        self.main.welcome.show(node.data if node else None, setup, warning)

    def on_tree_node_highlighted(self) -> None:
        self._show_setup()

    def _poll(self) -> None:
        if ended := self.watcher.poll():
            self._announce_end(ended)

    @work
    async def _announce_end(self, session: Session) -> None:
        ending = session.ending(await self.runs.last_words(session), "press h and then r, or ")
        quiet_end = session.end is not None and session.end.outcome != "failed"
        if quiet_end and (late := requests.repeats(session.path)):
            self._repeat(session, late)  # they were asked for just as the run ended
        if quiet_end and (session.only_repeating or self.runs.starting):
            return
        if ending:
            say(self, ending, "warning" if session.state == "stopped" else "error", 15)
        elif not self._watching:
            say(self, "The run is complete. Press v for a summary, or e to export it.")

    @work
    async def _start(
        self, start: Callable[[], Awaitable[Session | str]], notices: Sequence[str] = ()
    ) -> None:
        if self.watcher.running or self.runs.starting:
            say(self, "A run is going. Press s to stop it first.", "warning")
            return
        self.runs.starting = True
        with reporting_errors(self):
            if await self._may_start():
                started = await start()
                self.clear_notifications()
                self._show_setup()
                if isinstance(started, str):
                    self._show_fleet(started)
                else:
                    self.watcher.watch(started)
                self.main.top_bar.show_watching(self._watching)
                for each in notices:
                    say(self, each[0].upper() + each[1:], "warning", 12)
        self.runs.starting = False

    async def _may_start(self) -> bool:
        if self.runs.inventory is None:
            await self.runs.find_devices()
        if not self._may_load_cpu and self.runs.would_load_a_login_node():
            self._may_load_cpu = await self.push_screen_wait(prompts.load_login_node()) == 0
            return self._may_load_cpu
        return True

    def action_fleet(self) -> None:
        session = self.watcher.session
        if run_id := (session and session.header.run) or self._run_id:
            self._show_fleet(run_id)
        else:
            say(self, "This is no run on several devices. Press o to choose every GPU.")

    def _show_fleet(self, run_id: str) -> None:
        self._run_id = run_id
        page = Fleet(FleetView(run_id), self._remember_export)
        self.push_screen(page, lambda path: self._open(path and Pick(path)))

    def _look_for_saves(self) -> None:
        if self._watching and not self.runs.starting and self.runs.saved():
            if self.runs.can_start_again:
                self.runs.starting = True
                self._start_again()
            else:
                self.action_run_selection()

    @work
    async def _start_again(self) -> None:
        """The highlighted case goes first, and the table stays as it is."""
        in_sight, current = self.watcher.session is self.runs.last, self.main.results.current
        in_sight &= self.runs.last is not None
        self.clear_notifications()
        try:
            session = await self.runs.start_again([current] if in_sight and current else [])
        except UserError as error:
            say(self, str(error), "error", _UNTIL_THE_NEXT_SAVE_S)
            self.main.top_bar.show_watching(True, broken=True)
        else:
            self.watcher.watch(session, keep_place=in_sight)
            self.main.top_bar.show_watching(self._watching)
        self.runs.starting = False

    def action_toggle_watch(self) -> None:
        if not self.runs.setup.chosen_files():
            say(self, "There is nothing to watch. Press a to add your own implementation.")
            return
        self._watching = not self._watching
        self.main.top_bar.show_watching(self._watching)

    async def action_add_file(self) -> None:
        def added(file: UserFile | None) -> None:
            if file:
                self._show_setup()
                say(
                    self,
                    f"Added {file.path.name}. Press r to run, and w to run again at each save.",
                )

        await self.push_screen(own_work.ask_for_file(self.runs), added)

    async def action_new_shapes(self) -> None:
        def given(suite: Suite | None) -> None:
            if suite:
                self._typed_line = suite.description if suite.name == inline.NAME else ""
                self.main.suites.put_first(suite)
                self._start(
                    lambda: self.runs.start(suite.cases, suite.libraries_only), suite.notices
                )

        await self.push_screen(own_work.ask_for_shapes(self._typed_line), given)

    async def action_save_preset(self) -> None:
        def saved(path: Path | None) -> None:
            if path:
                self.main.suites.put_first(load_file(path))
                say(self, f"Saved {path}")

        if self._typed_line:
            await self.push_screen(own_work.ask_for_preset_name(self._typed_line), saved)
        else:
            say(self, "Press n to type a line of shapes first.")

    def action_run_selection(self) -> None:
        if cases := self.main.suites.cases_to_run():
            self._start(lambda: self.runs.start(cases, self.main.suites.wants_libraries_only()))
        else:
            say(self, "This preset did not load, so there is nothing to run.", "warning")

    def action_stop_run(self) -> None:
        if self.watcher.running is None:
            say(self, "Nothing is running.")
            return
        with reporting_errors(self):
            if queued := requests.repeats(self.watcher.running.path):
                say(self, f"{count(len(queued), 'case')} will not be measured again.", "warning")
            requests.ask_to_stop(self.watcher.running.path)

    def _highlighted(self) -> tuple[Session, int] | None:
        session, index = self.watcher.session, self.main.results.current
        if session is None or index is None:
            say(self, "No case is highlighted. Press r to run a suite, or h to open a session.")
            return None
        return session, index

    def action_repeat(self) -> None:
        if found := self._highlighted():
            self.main.results.moved_by_user()
            self._repeat(found[0], [found[1]])

    @work
    async def _repeat(self, session: Session, cases: Sequence[int]) -> None:
        with reporting_errors(self):
            was_running = session.state == "running"
            if not (was_running or session.header.device.is_gpu or await self._may_start()):
                return
            await self.runs.repeat(session, cases)
            if was_running and (queued := requests.repeats(session.path)):
                self.clear_notifications()
                say(self, f"Waiting to be measured again: {count(len(queued), 'case')}.", seconds=2)
            self._poll()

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

    def _remember_export(self, message: str) -> None:
        self.farewell = message

    def action_export(self) -> None:
        export(self, self.watcher.session, self._remember_export)

    def action_history(self) -> None:
        self.push_screen(History(self._remember_export), self._open)

    def _open(self, pick: Pick | None) -> None:
        if pick and pick.resume:
            self._start(lambda: self.runs.resume(pick.path))
        elif pick:
            left = self.watcher.running
            with reporting_errors(self):
                self.watcher.watch(Session(pick.path))
                if left and left.path != pick.path:
                    say(self, "The other run goes on. Press h to return to it.")

    @work(exclusive=True, group="setup")
    async def action_set_up(self) -> None:
        with reporting_errors(self):
            if self.runs.offer is None:
                await self.runs.find_devices()
            run_now = await self.push_screen_wait(SetupDialog(self.runs))
            self._show_setup()
            if run_now:
                self.action_run_selection()
            elif self.watcher.session and self.runs.offer:
                say(self, f"Next run: {self.runs.setup.describe(self.runs.offer)}.")

    @work(exclusive=True, group="setup")
    async def action_choose_device(self) -> None:
        with reporting_errors(self):
            inventory = self.runs.inventory = await in_background(discovery.discover)
            ids, chosen = [each.device.id for each in inventory.offers], self.runs.setup.device
            question = prompts.choose_device(inventory, ids.index(chosen) if chosen in ids else 0)
            if (answer := await self.push_screen_wait(question)) is not None:
                self.runs.pick(ids[answer])
                self._show_setup()

    async def action_quit(self) -> None:
        session = self.watcher.running
        if session is None:
            if self._run_id and not self.farewell:
                self.farewell = f"To see the run again, run: gpudash open {self._run_id}"
            self.exit()
        elif not self.screen.has_class("-quitting"):
            question = prompts.quit_during_run().add_class("-quitting")
            self.push_screen(question, lambda answer: self._leave(session, answer))

    def _leave(self, session: Session, answer: int | None) -> None:
        with reporting_errors(self):
            if answer == prompts.STOP_AND_QUIT:
                requests.ask_to_stop(session.path)
                self.farewell = f"Stopped. To go on, run: {session.resume_command()}"
                self.exit()
            elif answer == prompts.LEAVE_RUNNING:
                self.farewell = (
                    f"The run goes on. To watch it, run: gpudash open {session.header.id}"
                )
                self.exit()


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
