"""How long `openai-gemm` takes on the GPU, once it has been tuned."""

import time

from benchmarks.report import Report, run_suite, scratch_home
from gpudash import paths

SUITE = ("openai-gemm", "--device", "cuda:0")


def main():
    if not (paths.cache_dir() / "tuning").exists():
        run_suite(*SUITE, "--samples", 3)
    start = time.perf_counter()
    session = run_suite(*SUITE)
    seconds = time.perf_counter() - start

    print(f"{session.header.device.name}, driver {session.header.device.driver}\n")
    report = Report()
    whole = session.state == "complete" and not session.failures()
    measured = f"{seconds:.0f} s, {session.state}, {session.failures()} rows failed"
    report.add("`openai-gemm`, once tuned", measured, "< 180 s", whole and seconds < 180)
    report.exit()


if __name__ == "__main__":
    with scratch_home():
        main()
