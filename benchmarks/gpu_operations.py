"""Our reductions and permutes on the GPU, against CuPy's."""

from benchmarks.report import Report, against, run_cases, scratch_home
from gpudash.suites.catalog import find_suite

OPS = ("reduce", "permute")


def main():
    cases = [case for name in ("megengine", "nd4j") for case in find_suite(name).cases]
    report, session = Report(), run_cases(case for case in cases if case.op in OPS)
    for op in OPS:
        members = [index for index, case in enumerate(session.cases) if case.op == op]
        against(report, session, members, "cupy", f"`{op}`", 1.5)
    report.exit()


if __name__ == "__main__":
    with scratch_home():
        main()
