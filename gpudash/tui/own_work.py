"""The part of the dashboard that takes a person's own code and shapes."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from textual import work

from gpudash import paths
from gpudash.errors import UserError
from gpudash.runner.user_files import UserFile
from gpudash.suites import inline
from gpudash.suites.catalog import load_file
from gpudash.suites.suite import Suite
from gpudash.tui.keys import Bindings, action
from gpudash.tui.measuring import Measuring
from gpudash.tui.notices import say
from gpudash.tui.screens import own_prompts

_SAVES_POLL_S = 0.1
_UNTIL_THE_NEXT_SAVE_S = 3600


class OwnWork(Measuring):
    BINDINGS: ClassVar[Bindings] = [
        action("n", "new_shapes", "Run your own shapes", "A typed line, a CSV or a config.json"),
        action("p", "save_preset", "Save the typed shapes as a preset"),
        action("a", "add_file", "Add your own implementation"),
        action("w", "toggle_watch", "Watch your code", "Each save measures the selection again"),
    ]

    def __init__(self, files: Sequence[Path], watch: bool, fleet: str | None) -> None:
        super().__init__(fleet)
        self._watching, self._typed_line = watch, ""
        for path in files:
            self.runs.setup.add_file(path)
            self.runs.saves.know({str(path): paths.digest(path)})

    def on_mount(self) -> None:
        self.set_interval(_SAVES_POLL_S, self._look_for_saves)
        self.main.top_bar.show_watching(self._watching)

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

        await self.push_screen(own_prompts.ask_for_file(self.runs), added)

    async def action_new_shapes(self) -> None:
        def given(suite: Suite | None) -> None:
            if suite:
                self._typed_line = suite.description if suite.name == inline.NAME else ""
                self.main.suites.put_first(suite)
                self._start(
                    lambda: self.runs.start(suite.cases, suite.libraries_only), suite.notices
                )

        await self.push_screen(own_prompts.ask_for_shapes(self._typed_line), given)

    async def action_save_preset(self) -> None:
        def saved(path: Path | None) -> None:
            if path:
                self.main.suites.put_first(load_file(path))
                say(self, f"Saved {path}")

        if self._typed_line:
            await self.push_screen(own_prompts.ask_for_preset_name(self._typed_line), saved)
        else:
            say(self, "Press n to type a line of shapes first.")
