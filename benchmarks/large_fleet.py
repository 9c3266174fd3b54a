"""How long the fleet view of many devices takes to open, and its memory.

Each log is a ten-minute sustained `health` session, made of one short real run's records.
"""

import itertools
import os
import statistics
import time

import psutil
from msgspec.structs import replace

from benchmarks.report import COMMAND, Report, run_suite, scratch_home
from benchmarks.terminal import Terminal
from gpudash.sessions import store
from gpudash.sessions.log import LogWriter
from gpudash.sessions.records import Activity, End, Lap, Plan, Telemetry
from gpudash.suites.catalog import find_suite

SECONDS = 600


def write_run(real, devices):
    cases, start = find_suite("health").cases, real.header.started_at
    results, readings = itertools.cycle(real.results.values()), itertools.cycle(real.readings)
    records = [Plan(cases), *(replace(next(results), case=at) for at in range(len(cases)))]
    for half in range(2 * SECONDS):
        records.append(Telemetry(replace(next(readings), at=start + half / 2)))
        if half % 4 == 0:
            index, rows = half // 4 % len(cases), next(results).measurements
            medians = {each.impl: each.timing.median_us for each in rows}
            records += [Activity(index, "measuring"), Lap(index, start + half / 2, medians)]
    records.append(End(start + SECONDS, len(cases), 0, "complete"))
    for number in range(devices):
        names = {"id": f"of{devices}-{number}", "run": f"of{devices}", "host": f"node{number // 8}"}
        with LogWriter.acquire(store.log_path(names["id"])) as log:
            log.append(replace(real.header, case_count=len(cases), **names), *records)


def opening(devices):
    start = time.perf_counter()
    with Terminal([*COMMAND, "open", f"of{devices}"]) as terminal:
        terminal.wait_for(f"{devices:,} complete")
        return time.perf_counter() - start, psutil.Process(terminal.process.pid).memory_info().rss


def main():
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    real = run_suite("quick", "--group", "batched")
    for devices in (256, 1024):
        write_run(real, devices)
    turns = [(*opening(256), *opening(1024)) for _ in range(3)]
    quarter_s, quarter_memory, seconds, memory = map(statistics.median, zip(*turns, strict=True))
    report = Report()
    report.add("Opening the fleet of 1,024 devices", f"{seconds:.1f} s", "≤ 5 s", seconds <= 5)
    report.add("Its memory", f"{memory / 1e6:.0f} MB", "≤ 500 MB", memory <= 500e6)
    for what, ratio in (("time", seconds / quarter_s), ("memory", memory / quarter_memory)):
        report.add(f"Over a quarter as many: {what}", f"{ratio:.1f}×", "≤ 4×", ratio <= 4)
    report.exit()


if __name__ == "__main__":
    with scratch_home():
        main()
