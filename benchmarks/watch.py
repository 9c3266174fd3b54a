"""From saving a file to its first new number, in the dashboard."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.report import COMMAND, Report, scratch_home
from benchmarks.terminal import Terminal
from gpudash.cli.starters import trial_suite, write_starter


def main(folder):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    (file,), times = write_starter("gemm", str(Path(folder, "mine")), "cpu"), []
    with Terminal([*COMMAND, "--impl", file, "--watch"]) as terminal:
        terminal.wait_for("Next run")
        terminal.type(f"n{trial_suite('gemm')}\r")
        for _ in range(7):
            terminal.wait_for("4/4  complete")
            terminal.read_for(0.5)
            terminal.type("")
            start = time.perf_counter()
            file.write_text(file.read_text() + "# saved\n")
            terminal.wait_for(", was ")
            times.append(time.perf_counter() - start)
    report, seconds = Report(), statistics.median(times)
    report.add("From a save to the first new number", f"{seconds:.1f} s", "< 3 s", seconds < 3)
    report.exit()


if __name__ == "__main__":
    with scratch_home(), tempfile.TemporaryDirectory() as scratch:
        main(scratch)
