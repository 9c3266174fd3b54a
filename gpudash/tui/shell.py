"""What every screen of the dashboard gets: themes, --ascii, NO_COLOR, the palette and the help."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.command import CommandPalette
from textual.dom import DOMNode
from textual.filter import LineFilter
from textual.screen import ModalScreen, Screen

from gpudash.ascii import is_ascii_wanted
from gpudash.tui import themes
from gpudash.tui.keys import Bindings, action, actions_of, keys_of, more_about
from gpudash.tui.screens.help import help_note
from gpudash.tui.screens.text_prompt import Prompt
from gpudash.tui.widgets.table import Table

_ANYWHERE = ("help", "quit", "flip_theme", "change_theme")


class Shell(App[None]):
    TITLE = "gpudash"
    CSS_PATH = "app.tcss"
    ALLOW_SELECT = False
    BINDINGS: ClassVar[Bindings] = [
        action("question_mark", "help", "Help"),
        action("colon,ctrl+p", "command_palette", "Command palette"),
        action("t", "flip_theme", "Dark or light"),
        action("T", "change_theme", "Choose a theme", "The ansi ones use the terminal's colours"),
        action("q,ctrl+c", "quit", "Quit", "A run may be left going"),
    ]

    def __init__(self) -> None:
        # With the terminal's own colours, Textual sends none at all instead of greys.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.animation_level = "none"  # every frame of a scroll would cross the network
        self._ascii = [themes.AsciiFilter()] if is_ascii_wanted() else []
        self.set_reactive(App.ansi_theme_dark, themes.DARK_TONES)
        self.set_reactive(App.ansi_theme_light, themes.LIGHT_TONES)
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        wanted = "ansi-dark" if self.no_color else themes.remembered_theme()
        self.theme = self._first_theme = (
            wanted if wanted in self.available_themes else themes.DARK.name
        )

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    async def on_event(self, event: events.Event) -> None:
        """Act on each key before looking at the next.

        A slow link delivers several at once. Textual would send them all to the widget that has
        the focus now, and look up their bindings later.
        """
        if isinstance(event, events.Key) and not event.is_forwarded:
            typed_into = self.screen if isinstance(self.screen, Prompt) else self.focused
            if isinstance(typed_into, Table | Prompt) and typed_into.takes_as_text(event):
                return
            active = (
                None
                if isinstance(self.screen, CommandPalette)
                else self.active_bindings.get(event.key)
            )
            if active and await self.run_action(active.binding.action, active.node):
                return
        await super().on_event(event)

    def watch_theme(self, name: str) -> None:
        if self.is_running and not self.no_color and name != self._first_theme:
            self._first_theme = ""
            themes.remember_theme(name)

    def action_flip_theme(self) -> None:
        if not self.no_color:
            self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    def help_sections(self) -> Mapping[str, type[DOMNode]]:
        raise NotImplementedError

    def action_help(self) -> None:
        """The section of the screen in front comes first."""
        sections = sorted(
            self.help_sections().items(), key=lambda each: not self._is_in_front(each[1])
        )
        self.push_screen(help_note(dict(sections)))

    def _is_in_front(self, kind: type[DOMNode]) -> bool:
        return isinstance(self.screen, ModalScreen) and type(self.screen) is kind

    def get_system_commands(self, screen: Screen[Any]) -> Iterator[SystemCommand]:
        widgets = (each for each in screen.query("*") if each.can_focus)
        for node in (self, screen, *widgets):
            for each in actions_of(type(node), inherited=True):
                name = each.action.partition("(")[0]
                covered = node is self and screen.is_modal and name not in _ANYWHERE
                if name != "command_palette" and not covered and node.check_action(name, ()):
                    run = partial(self.run_action, each.action, node)
                    yield SystemCommand(
                        each.description, f"Key: {keys_of(each)}{more_about(each)}", run
                    )
