"""What every benchmark prints: a Markdown table of goals, and what was measured."""

import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from gpudash.sessions import store
from gpudash.sessions.session import Session
from gpudash.suites.case_lines import case_line

COMMAND = [sys.executable, "-m", "gpudash"]


class Report:
    def __init__(self):
        self.missed = 0
        print("| What | Measured | Goal | |\n| --- | --- | --- | --- |")

    def add(self, what, measured, goal, met):
        self.missed += not met
        print(f"| {what} | {measured} | {goal} | {'met' if met else 'MISSED'} |", flush=True)

    def exit(self):
        sys.exit(1 if self.missed else 0)


def against(report, session, indices, library, what, goal):
    """Our geometric-mean speedup over one library. A case that either lacks misses the goal."""
    times = [{row.impl: row.median_us for row in session.rows(index)} for index in indices]
    ratios = [t[library] / t["gpudash"] for t in times if t.get(library) and t.get("gpudash")]
    mean = statistics.geometric_mean(ratios) if ratios else 0.0
    measured = f"{mean:.2f}× over {len(ratios)} of {len(times)} cases"
    met = mean >= goal and len(ratios) == len(times)
    report.add(f"`gpudash` against `{library}`, {what}", measured, f"≥ {goal}×", met)


@contextmanager
def scratch_home():
    """Keep a benchmark's sessions out of the user's history, unless a home was chosen."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("GPUDASH_HOME", folder)
        os.environ.setdefault("SLURM_JOB_ID", "0")  # so that the dashboard asks no question
        yield


def run_suite(*args):
    """Run the real command, and return its session. Rows that fail are shown, not fatal."""
    done = subprocess.run([*COMMAND, "run", *map(str, args)], capture_output=True, text=True)
    if done.returncode == 2:
        sys.exit(done.stderr)
    if done.returncode:
        print(done.stderr, file=sys.stderr)
    return Session(store.find_session(store.LATEST))


def run_cases(cases, *options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chosen.jsonl")
        path.write_text("\n".join(map(case_line, cases)))
        return run_suite(path, "--device", "cuda:0", *options)
