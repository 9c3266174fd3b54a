"""`python -m gpudash.runner LOG_FD LOCK_FD LOG DEVICE [NAME=FILE...]`: it owns a run."""

import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from gpudash.runner.supervisor import Supervisor
from gpudash.sessions import requests
from gpudash.sessions.log import LogWriter
from gpudash.sessions.session import Session

_RESERVE_BYTES = 64 << 10


def main() -> None:
    fd, lock_fd, path, device_id = (
        int(sys.argv[1]),
        int(sys.argv[2]),
        Path(sys.argv[3]),
        sys.argv[4],
    )
    signals: list[int] = []
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))

    def stop_reason() -> str | None:
        if signals:
            return f"it received {signal.Signals(signals[0]).name}"
        return "" if requests.is_stop_asked(path) else None

    session, writer = Session(path), LogWriter(fd)
    # CUDA may number the session's GPU differently by the time of a resume.
    device = msgspec.structs.replace(session.header.device, id=device_id)
    files = dict(each.split("=", 1) for each in sys.argv[5:])
    supervisor = Supervisor(session, device, writer, stop_reason, files)
    try:
        # If the disk fills, giving this space back leaves room to say so in the log.
        with tempfile.TemporaryFile(dir=path.parent, buffering=0) as reserve:
            reserve.write(os.urandom(_RESERVE_BYTES))
            end = supervisor.run()
    except OSError as error:
        end = supervisor.end("failed", f"cannot write {error.filename or path}: {error.strerror}")
    os.close(lock_fd)  # whoever sees the run end may start another at once
    if stop_reason() is not None:
        with suppress(OSError):
            requests.forget(path)
    try:
        writer.close_torn_line()
        writer.append(end, sync=True)
    except OSError as error:
        sys.exit(f"cannot write {path}: {error.strerror}")


main()
