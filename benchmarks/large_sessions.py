"""How long large sessions and a long history take to open.

The logs hold the classic suites' real cases, with the records of one short real run copied to each.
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
from gpudash.sessions.records import Ceiling, End, Plan, Summary, Telemetry
from gpudash.suites.catalog import load_presets

CLASSIC = ("isaac", "megengine", "nd4j", "openai-gemm", "tensorflow-matmul")


def write_copy(real, name, cases):
    header = replace(real.header, id=name, case_count=len(cases))
    with LogWriter.acquire(store.log_path(name)) as log:
        log.append(header, Plan(cases), *(Ceiling(*each) for each in real.ceilings.items()))
        results, readings = itertools.cycle(real.results.values()), itertools.cycle(real.readings)
        for index in range(len(cases)):
            at = header.started_at + index
            trace = (Telemetry(replace(next(readings), at=at + half)) for half in (0, 0.5))
            log.append(*trace, replace(next(results), case=index, at=at + 1), Summary(at, index, 0))
        log.append(End(at + 1, len(cases), 0, "complete"))


def opening(name):
    """Seconds from the command to the table and its chart, and the memory then held."""
    start = time.perf_counter()
    with Terminal([*COMMAND, "open", name]) as terminal:
        terminal.wait_for("geomean")
        terminal.wait_for(" along ")
        return time.perf_counter() - start, psutil.Process(terminal.process.pid).memory_info().rss


def history_s():
    with Terminal(COMMAND) as terminal:
        terminal.wait_for("measuring the CPU")
        start = time.perf_counter()
        terminal.type("h")
        terminal.wait_for("row 1 of 1,000")
        return time.perf_counter() - start


def main():
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    real = run_suite("quick", "--group", "square")
    cases = [case for suite in load_presets()[0] if suite.name in CLASSIC for case in suite.cases]
    write_copy(real, "once", cases)
    write_copy(
        real, "tenfold", [replace(c, suite=f"{c.suite}-{n}") for n in range(10) for c in cases]
    )
    turns = [(*opening("once"), *opening("tenfold")) for _ in range(5)]
    seconds, memory, tenfold_s, tenfold_memory = map(statistics.median, zip(*turns, strict=True))

    report = Report()
    measured = f"{seconds:.2f} s ({memory / 1e6:.0f} MB)"
    report.add(f"Opening a session of {len(cases):,} cases", measured, "≤ 2 s", seconds <= 2)
    for what, ratio in (("time", tenfold_s / seconds), ("memory", tenfold_memory / memory)):
        report.add(f"Ten times the cases: {what}", f"{ratio:.1f}×", "≤ 10×", ratio <= 10)
    for number in range(1000 - len(store.list_sessions()[0])):
        write_copy(real, f"copy-{number}", real.cases)
    seconds = statistics.median(history_s() for _ in range(5))
    report.add("History of 1,000 sessions", f"{seconds:.2f} s", "≤ 1 s", seconds <= 1)
    report.exit()


if __name__ == "__main__":
    with scratch_home():
        main()
