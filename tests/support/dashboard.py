"""Driving the dashboard with no terminal."""

import asyncio
import contextlib
import functools
import time

from textual.events import Key

from gpudash.sessions.session import Session
from gpudash.tui.app import Dashboard


def asynchronous(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


def strips(app):
    return app.screen._compositor.render_strips()


def screen(app):
    return "\n".join(strip.text for strip in strips(app))


async def until(pilot, *conditions):
    """Each is a text that must be on the screen, or a function."""
    deadline = time.monotonic() + 150
    for condition in conditions:
        while not (condition in screen(pilot.app) if isinstance(condition, str) else condition()):
            assert time.monotonic() < deadline, f"{condition} never held:\n{screen(pilot.app)}"
            await pilot.pause(0.05)


@contextlib.asynccontextmanager
async def opened(path=None, size=(120, 40)):
    app = Dashboard(Session(path) if path else None)
    async with app.run_test(size=size, notifications=True) as pilot:
        if path:  # the table comes a moment after the first frame
            await until(pilot, lambda: app.focused is app.main.results, " Results  ")
            await pilot.pause()
        yield pilot


def send(pilot, *keys):
    """All at once, as a slow link delivers them."""
    for key in keys:
        pilot.app.post_message(
            Key({"/": "slash", " ": "space"}.get(key, key), key if len(key) == 1 else None)
        )
