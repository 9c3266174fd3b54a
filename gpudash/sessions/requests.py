"""What can be asked of a session's runner. Unlike a signal, a file reaches another node."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpudash.errors import UserError


def _stop_file(log: Path) -> Path:
    return log.resolve().with_suffix(".stop")


def _repeats_folder(log: Path) -> Path:
    """It holds an empty file for each case, named by its number, so askers need no lock."""
    return log.resolve().with_suffix(".again")


@contextmanager
def _asking(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"cannot ask the run to {what}: {error.filename}: {error.strerror}"
        ) from None


def ask_to_stop(log: Path) -> None:
    with _asking("stop"):
        _stop_file(log).touch()


def is_stop_asked(log: Path) -> bool:
    return _stop_file(log).exists()


def ask_to_repeat(log: Path, cases: Iterable[int]) -> None:
    folder = _repeats_folder(log)
    with _asking("measure again"):
        for index in cases:
            folder.mkdir(exist_ok=True)
            (folder / str(index)).touch()


def repeats(log: Path) -> list[int]:
    return sorted(
        int(each.name) for each in _repeats_folder(log).glob("*") if each.name.isdecimal()
    )


def take_repeat(log: Path) -> int | None:
    """The next case that was asked for again, which is then no longer asked for."""
    folder = _repeats_folder(log)
    for index in repeats(log)[:1]:
        (folder / str(index)).unlink()
        with suppress(OSError):  # it goes with its last request
            folder.rmdir()
        return index
    return None


def forget(log: Path) -> None:
    _stop_file(log).unlink(missing_ok=True)
    shutil.rmtree(_repeats_folder(log), ignore_errors=True)
