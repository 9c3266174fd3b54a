"""`gpudash run --watch`: a new session at each save, with the times before beside it."""

import signal
import time
from pathlib import Path
from typing import NoReturn

from gpudash.cli.follow import follow
from gpudash.cli.output import notice
from gpudash.errors import UserError
from gpudash.runner.request import Request
from gpudash.runner.user_files import BrokenFile, SaveWatcher
from gpudash.sessions.session import Session

_POLL_S = 0.1


def watch(request: Request, csv: Path | None) -> NoReturn:
    """It ends only on a signal. A save in mid-run stops that run."""
    watcher, saves = SaveWatcher(), list[str]()
    last: Session | None = None

    def is_saved() -> bool:
        watcher.know(last.sources if last else {})
        saves.extend(watcher.saved())
        return bool(saves)

    while True:
        try:
            run = request.start(after=last)
            last = run.session
            outcome = follow(run, csv, is_saved)
            if outcome.signalled:
                raise SystemExit(outcome.status)
        except UserError as error:
            if isinstance(error, BrokenFile):
                watcher.know(error.sources)
            elif last is None:
                raise
            notice(f"gpudash: {error}")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        if not saves:
            notice("Waiting for a save. Ctrl+C ends.")
        while not is_saved():
            time.sleep(_POLL_S)
        notice(f"Saved: {', '.join(dict.fromkeys(saves))}")
        saves.clear()
