"""Our memory-bound kernels and convolutions on the GPU, against the copy and the libraries.

Name the parts to run (bandwidth, libraries, conv), or none for all.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.report import Report, against, run_suite, scratch_home
from gpudash.sessions.records import COPY
from gpudash.suites.case_lines import case_line
from gpudash.suites.catalog import find_suite

LARGE_BYTES = 256e6


def run_cases(cases, *options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chosen.jsonl")
        path.write_text("\n".join(map(case_line, cases)))
        return run_suite(path, "--device", "cuda:0", *options)


def classic_cases():
    return [case for name in ("megengine", "nd4j") for case in find_suite(name).cases]


def bandwidth(report):
    def is_chosen(case):
        return not case.flops and case.bytes >= LARGE_BYTES and not case.params.get("strides")

    session = run_cases(filter(is_chosen, classic_cases()))
    shares = {}
    for row in (row for row in session.all_rows() if row.impl == "gpudash"):
        shares.setdefault(row.case.op, []).append((row.rate or 0) / session.ceilings[COPY])
    for op, each in shares.items():
        measured = f"{min(each):.0%} to {max(each):.0%} over {len(each)} cases"
        met = min(each) >= 0.85 and session.state == "complete"
        report.add(f"`{op}` of 256 MB or more, over the copy", measured, "≥ 85%", met)


def libraries(report):
    session = run_cases(case for case in classic_cases() if case.op in ("reduce", "permute"))
    for op in ("reduce", "permute"):
        members = [index for index, case in enumerate(session.cases) if case.op == op]
        against(report, session, members, "cupy", f"`{op}`", 1.5)


def conv(report):
    for dtype in ("float32", "float16"):
        cases = [case for case in find_suite("isaac").cases if case.op == "conv"]
        session = run_cases(cases, "--dtype", dtype)
        against(
            report, session, range(len(cases)), "cudnn", f"`isaac` convolutions in {dtype}", 0.7
        )


def main():
    parts, report = {part.__name__: part for part in (bandwidth, libraries, conv)}, Report()
    for name in sys.argv[1:] or parts:
        parts[name](report)
    report.exit()


if __name__ == "__main__":
    with scratch_home():
        main()
