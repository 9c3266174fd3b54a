"""Everything that needs a GPU, in one command: `make gpu-check [PARTS="smoke timer"] [OUT=folder]`.

It works offline, with the Python that runs it. Packages that this Python lacks are taken from the
wheels in .whl/ (see `make wheels`), and nothing is installed into it. A part that fails or runs out
of time does not stop the next. The output folder gets report.md and sessions.tar.gz.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STATE = ROOT / "build" / "gpu-check"
"""Kept between calls, so that parts may be run one at a time."""
PART_SECONDS = 450

PYTHON = [sys.executable, "-m"]
PYTEST = [*PYTHON, "pytest", "-m", "gpu", "-q", "--tb=short", "-rs", "-p", "no:cacheprovider"]
KERNELS = "tests/gpu/test_kernels.py"
OUR_KERNELS = "|".join(
    path.stem for path in ROOT.glob("kernels/*/*.cu") if path.parent.name != "timer"
)
SANITIZER = [
    "compute-sanitizer",
    "--error-exitcode=9",
    "--kernel-name",
    f"regex=^({OUR_KERNELS})$",
]
CLASSIC = ("tensorflow-matmul", "isaac", "megengine", "nd4j")
TOOLS = ("memcheck", "racecheck")
PRODUCTS = [*PYTEST, KERNELS, "-k", "test_variant"]
OPERATIONS = [*PYTEST, KERNELS, "-k", "test_every_plan"]

PARTS = {
    "smoke": [
        [*PYTHON, "gpudash", "doctor"],
        [*PYTHON, "gpudash", "run", "quick", "--device=cuda:0"],
    ],
    "tests": [
        [*PYTEST, "tests/gpu", "--ignore=tests/gpu/test_libraries.py", "-k", "not an_awkward_case"]
    ],
    "operations": [[*PYTEST, KERNELS, "-k", "an_awkward_case"]],
    "libraries": [[*PYTEST, "tests/gpu/test_libraries.py"]],
    "sanitizer": [[*SANITIZER, f"--tool={tool}", *PRODUCTS] for tool in TOOLS],
    "sanitizer-operations": [[*SANITIZER, f"--tool={tool}", *OPERATIONS] for tool in TOOLS],
    "timer": [[*PYTHON, "benchmarks.gpu_timer"]],
    **{
        part: [[*PYTHON, "benchmarks.gpu_goals", part]]
        for part in ("gemm", "large", "products", "conv", "bandwidth", "exhaustive")
    },
    "gemm-time": [[*PYTHON, "benchmarks.gpu_gemm"]],
    "reductions": [[*PYTHON, "benchmarks.gpu_operations"]],
    "examples": [
        [*PYTHON, "gpudash", "run", shapes, "--device=cuda:0", f"--impl=examples/{name}.py"]
        for name, shapes in (
            ("tiled_gemm", "gemm m=33,512 n=m k=m dtype=fp32,bf16"),
            ("torch_gemm", "gemm m=33,512 n=m k=m dtype=fp32,tf32,bf16 trans=NN,NT"),
            ("triton_softmax", "softmax shape=512x1000 dtype=fp16"),
        )
    ],
    "variants": [[*PRODUCTS, "--all-variants"]],
    "dtypes": [[*OPERATIONS, "--all-variants"]],
    "suites": [[*PYTHON, "gpudash", "run", *CLASSIC, "--smallest=3", "--device=cuda:0"]],
    "host": [
        [*PYTHON, f"benchmarks.{name}"] for name in ("startup", "cpu_timing", "worker_memory")
    ],
}


def prepare_environment():
    packages, wheels = STATE / "packages", sorted((ROOT / ".whl").glob("*.whl"))
    for wheel in wheels:
        try:
            metadata.version(wheel.name.partition("-")[0])
        except metadata.PackageNotFoundError:
            shutil.unpack_archive(wheel, packages, "zip")
    search_path = filter(None, (str(ROOT), str(packages), os.environ.get("PYTHONPATH")))
    os.environ["PYTHONPATH"] = os.pathsep.join(search_path)
    os.environ |= {"GPUDASH_HOME": str(STATE / "home"), "PYTHONUNBUFFERED": "1"}


def run_command(command, seconds):
    """Its verdict and its output."""
    if not shutil.which(command[0]):
        return "skipped", f"{command[0]} is not installed\n"
    process = subprocess.Popen(
        command,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    )
    verdict = None
    for number in (signal.SIGINT, signal.SIGKILL):  # the first lets a run stop its runner
        try:
            output = process.communicate(timeout=seconds)[0]
            return verdict or ("FAILED" if process.returncode else "passed"), output
        except subprocess.TimeoutExpired:
            verdict, seconds = "TIMED OUT", 10
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)
    return verdict, process.communicate()[0]


def run_part(name):
    start, verdicts, sections = time.monotonic(), [], []
    for command in PARTS[name]:
        verdict, output = run_command(command, max(1, PART_SECONDS - (time.monotonic() - start)))
        shown = " ".join("python" if word == sys.executable else word for word in command)
        verdicts.append(verdict)
        sections.append(f"`{shown}`: {verdict}\n\n```\n{output.strip()}\n```\n")
    worst = min(verdicts, key=("TIMED OUT", "FAILED", "skipped", "passed").index)
    heading = f"## {name}: {worst} in {time.monotonic() - start:.0f} s"
    (STATE / f"{name}.md").write_text("\n".join([f"{heading}\n", *sections]))
    if worst != "passed":
        print("\n".join(section[-1500:] for section in sections))
    print(heading, flush=True)
    return worst in ("passed", "skipped")


def write_outputs(out):
    parts = [path.read_text() for name in PARTS if (path := STATE / f"{name}.md").exists()]
    summary = [f"- {part.splitlines()[0].removeprefix('## ')}" for part in parts]
    (out / "report.md").write_text("\n".join(["# GPU check\n", *summary, "", *parts]))
    with tarfile.open(out / "sessions.tar.gz", "w:gz") as archive:
        for log in sorted(STATE.glob("home/sessions/*.jsonl")):
            archive.add(log, f"sessions/{log.name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"default: all, in this order: {' '.join(PARTS)}")
    parser.add_argument("--out", type=Path, default=ROOT / "gpu-check")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    if not args.parts:
        shutil.rmtree(STATE, ignore_errors=True)
    for folder in (STATE, args.out):
        folder.mkdir(parents=True, exist_ok=True)
    prepare_environment()
    if not subprocess.check_output([*PYTHON, "gpudash.devices.driver"]).strip():
        sys.exit("There is no usable NVIDIA GPU here, so nothing was checked.")

    passed = True
    for name in args.parts or PARTS:
        passed &= run_part(name)
        write_outputs(args.out)  # after each part, in case the machine is taken away
    print(f"Wrote report.md and sessions.tar.gz in {args.out}")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
