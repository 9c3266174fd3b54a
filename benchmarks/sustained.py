"""A sustained load: the runner's memory and the log's size. It takes an hour, or `TIME`.

It runs on the default device. `python -m benchmarks.sustained [TIME [SUITE]]`
"""

import statistics
import subprocess
import sys
import time

import psutil

from benchmarks.report import COMMAND, Report, scratch_home
from gpudash.sessions import store
from gpudash.sessions.session import Session
from gpudash.text import clock, read_seconds


def main(length="1h", suite="health"):
    seconds, resident = read_seconds(length, 1), []
    command = psutil.Popen(
        [*COMMAND, "run", suite, "--duration", length],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while command.poll() is None:
        time.sleep(min(5, seconds / 50))
        try:
            runners = (each for each in command.children() if "gpudash.runner" in each.cmdline())
            resident += [each.memory_info().rss for each in runners]
        except psutil.Error:
            break
    command.wait()

    report, session = Report(), Session(store.find_session(store.LATEST))
    fifth = len(resident) // 5
    growth = statistics.median(resident[-fifth:]) / statistics.median(resident[fifth : 2 * fifth])
    measured = f"{growth:.3f}× ({resident[-1] / 1e6:.0f} MB)"
    report.add(
        "Runner's memory in the last fifth, over the second", measured, "flat", growth < 1.02
    )
    megabytes = session.path.stat().st_size / 1e6
    hourly = megabytes * 3600 / seconds
    measured = f"{megabytes:.2f} MB in {clock(seconds)}, so {hourly:.1f} MB an hour"
    report.add("The log", measured, "< 20 MB an hour", hourly < 20 and session.state == "complete")
    report.exit()


if __name__ == "__main__":
    with scratch_home():
        main(*sys.argv[1:])
