"""The command line. Scripts depend on it: docs/commands.md is its contract."""

import json
import math
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gpudash import __version__, paths
from gpudash.ascii import use_ascii
from gpudash.cli.comparing import show_comparison
from gpudash.cli.dashboard import open_dashboard
from gpudash.cli.doctor import Doctor
from gpudash.cli.follow import exit_status, follow
from gpudash.cli.output import notice, print_table
from gpudash.cli.starters import trial_command, write_starter
from gpudash.cli.watch import watch
from gpudash.errors import UserError
from gpudash.ops.dtypes import find_dtype
from gpudash.runner import control, discovery, user_files
from gpudash.runner.request import Request
from gpudash.sessions import requests, store
from gpudash.sessions.compare import LEAST_DIFFERENCE, Comparison
from gpudash.sessions.export import FORMATS
from gpudash.sessions.records import Options
from gpudash.sessions.saving import check_destination, save
from gpudash.sessions.session import Session
from gpudash.suites import catalog
from gpudash.suites.case_lines import case_line
from gpudash.suites.inline import join_unquoted
from gpudash.suites.suite import Suite, cheapest, select
from gpudash.text import count

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_STOP_PATIENCE_S = 60
STANDARD_OUTPUT = Path("-")

SessionName = Annotated[
    str, typer.Argument(metavar="[SESSION]", help="An id, a log's path, or latest.")
]


class CacheMode(StrEnum):
    cold = "cold"
    warm = "warm"


class Format(StrEnum):
    csv = "csv"
    json = "json"
    md = "md"
    telemetry = "telemetry"


def _percent(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (percent := float(text.removesuffix("%"))) < math.inf:
            return percent
    raise UserError(f"--fail-slower must be a percentage of 0 or more, not '{text}'")


Files = Annotated[
    list[str] | None,
    typer.Option("--impl", metavar="FILE", help="A file of your own implementations. Repeatable."),
]
Watch = Annotated[bool, typer.Option("--watch", help="Measure again when your code is saved.")]
Ascii = Annotated[bool, typer.Option("--ascii", help="Draw with ASCII characters only.")]


@app.callback(invoke_without_command=True)
def dashboard(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    ascii_only: Ascii = False,
    files: Files = None,
    watching: Watch = False,
) -> None:
    """Check and time GPU kernels against the vendor's libraries.

    With no command, opens the dashboard.
    """
    if version:
        print(f"gpudash {__version__}")
        raise typer.Exit
    if ascii_only:
        use_ascii()
    if context.invoked_subcommand is None:
        open_dashboard(None, _files(files or (), watching), watching)
    if files or watching:
        raise UserError(f"--impl and --watch go after the command {context.invoked_subcommand}")


def _files(names: Iterable[str], watching: bool = False) -> list[Path]:
    files = list(dict.fromkeys(map(user_files.checked_path, names)))
    if watching and not files:
        raise UserError("--watch needs a file to watch: add --impl FILE")
    return files


def _suites(names: Iterable[str]) -> Iterator[Suite]:
    for name in join_unquoted(names):
        suite = catalog.find_suite(name)
        for each in suite.notices:
            notice(f"{name}: {each}")
        yield suite


@app.command("list")
def list_(
    suite: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SUITE]", help="A preset's name, a file, or a line of shapes."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
) -> None:
    """List the suites, or one suite's cases."""
    if suite:
        cases = [case for each in _suites(suite) for case in each.cases]
        if as_json:
            print("\n".join(map(case_line, cases)))
        else:
            rows = [(c.group, c.op, c.dtype, c.shape, c.flops, c.bytes) for c in cases]
            print_table([("group", "op", "dtype", "shape", "flops", "bytes"), *rows], right=(4, 5))
        return
    suites, problems = catalog.load_presets()
    if as_json:
        for each in suites:
            groups = {name: len(cases) for name, cases in each.groups().items()}
            facts = {"cases": len(each.cases), "groups": groups, "description": each.description}
            print(json.dumps({"suite": each.name} | facts))
    else:
        lines = [(s.name, len(s.cases), ", ".join(s.groups()), s.description) for s in suites]
        print_table([("suite", "cases", "groups", "description"), *lines], right=(1,))
        notice(f"Your own presets go in {paths.user_presets_dir()}")
    for problem in problems:
        notice(f"Not loaded: {problem}")


@app.command()
def run(
    suites: Annotated[
        list[str],
        typer.Argument(
            metavar="SUITE...", help='Presets, files, or lines like "gemm m=1,16 n=64 k=64".'
        ),
    ],
    device: Annotated[
        str | None,
        typer.Option(metavar="cpu|cuda:N", help="Default: the first idle GPU, else the CPU."),
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this group. Repeatable.")
    ] = None,
    text: Annotated[
        str, typer.Option("--filter", metavar="TEXT", help="Only cases that match every word.")
    ] = "",
    dtype: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run the shapes in this dtype. Repeatable."),
    ] = None,
    smallest: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only each group's N cheapest cases.")
    ] = None,
    impl: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE", help="Only this one and the libraries. Repeatable."),
    ] = None,
    watching: Watch = False,
    cache: Annotated[
        CacheMode | None, typer.Option(help="Default: cold on a GPU, warm on the CPU.")
    ] = None,
    warmup: Annotated[
        int | None, typer.Option(min=0, max=10**9, metavar="N", help="Warm-up calls.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(min=1, max=10**6, metavar="N", help="Exactly this many samples.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="Per implementation and case.")
    ] = control.DEFAULT_TIMEOUT_S,
    retune: Annotated[bool, typer.Option("--retune", help="Ignore what the tuner knows.")] = False,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Time all our variants, not the likeliest eight.")
    ] = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Export here at the end.")
    ] = None,
) -> None:
    """Measure suites with no dashboard."""

    if not 0 < timeout < math.inf:
        raise UserError(f"--timeout must be a positive number of seconds, not {timeout:g}")
    dtypes = [find_dtype(name).name for name in dtype or ()]
    cases = select(_suites(suites), group or (), text, dtypes)
    if smallest:
        cases = cheapest(cases, smallest)
    if csv == STANDARD_OUTPUT:
        raise UserError("--csv needs a file; for standard output, run: gpudash export")
    if csv:
        check_destination(csv)
    files = _files(filter(user_files.is_file_name, impl or ()), watching)
    names = [each for each in impl or () if not user_files.is_file_name(each)]
    inventory = discovery.discover(cpu_only=device == "cpu")
    offer = discovery.choose(inventory, device)
    mode = cache.value if cache else control.default_cache(offer)
    options = Options(mode, timeout, warmup, samples, retune, exhaustive)
    request = Request(cases, inventory, offer, options, names, files)
    started = None if watching else request.start()
    if device is None and not offer.device.is_gpu:
        notice(discovery.why_cpu(inventory))
    if offer.sensor_problem:
        notice(f"No clocks or temperature will be recorded: {offer.sensor_problem}")
    if started is None:
        watch(request, csv)
    raise typer.Exit(follow(started, csv).status)


@app.command()
def new(
    op: Annotated[str, typer.Argument(help="An operation, such as gemm.")],
    name: Annotated[str, typer.Argument(help="Of the function, and of its files.")],
    device: Annotated[
        str, typer.Option(metavar="cuda|cpu", help="cpu writes one NumPy file.")
    ] = "cuda",
) -> None:
    """Write a small working implementation to start from."""
    kind = device.lower().partition(":")[0]
    if kind not in ("cpu", "cuda"):
        raise UserError(f"unknown device '{device}'; write cpu or cuda")
    written = write_starter(op, name, kind)
    print(*written, sep="\n")
    notice(f"Try it: {trial_command(op, written[0], kind)}")


@app.command()
def compare(
    a: Annotated[str, typer.Argument(help="The session to hold against: an id, a path or latest.")],
    b: Annotated[str, typer.Argument(help="The session to judge.")],
    fail_slower: Annotated[
        float | None,
        typer.Option(
            parser=_percent,
            metavar="PERCENT",
            help="Exit with 1 if B is clearly slower, fails or lacks.",
        ),
    ] = None,
    impl: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this one's rows. Repeatable.")
    ] = None,
) -> None:
    """Compare two sessions, case by case."""
    least = LEAST_DIFFERENCE if fail_slower is None else min(LEAST_DIFFERENCE, fail_slower / 100)
    first, second = (Session(store.find_session(each)) for each in (a, b))
    raise typer.Exit(show_comparison(Comparison(first, second, impl or (), least), fail_slower))


@app.command()
def sessions() -> None:
    """List the stored sessions, newest first."""
    listings, problems = store.list_sessions()
    rows = [
        (
            *(each.header.id, each.state, f"{each.done}/{each.header.case_count}", each.failures),
            *(each.header.host, each.header.device.id, each.header.device.name),
            ", ".join(each.header.suites),
        )
        for each in listings
    ]
    if rows:
        heading = ("session", "state", "cases", "failed", "host", "device", "name", "suites")
        print_table([heading, *rows], right=(2, 3))
    elif not problems:
        notice(f"No sessions in {paths.sessions_dir()} yet; try: gpudash run quick")
    for problem in problems.values():
        notice(f"Not listed: {problem}")


@app.command("open")
def open_(
    session: SessionName = store.LATEST, ascii_only: Ascii = False, files: Files = None
) -> None:
    """Open the dashboard on a finished or running session."""
    if ascii_only:
        use_ascii()
    open_dashboard(store.find_session(session), _files(files or ()))


@app.command()
def stop(session: SessionName = store.LATEST) -> None:
    """Stop a run. What it has measured is kept."""
    running = Session(store.find_session(session))
    if running.state != "running":
        notice(f"Session {running.header.id} is not running; it is {running.state}.")
        for other in store.list_sessions()[0]:
            if other.state == "running":
                notice(f"One that is running stops with: gpudash stop {other.header.id}")
        return
    requests.ask_to_stop(running.path)
    deadline = time.monotonic() + _STOP_PATIENCE_S
    while running.state == "running":
        if time.monotonic() > deadline:
            notice(f"The run on {running.header.host} has not answered yet; the request stands.")
            raise typer.Exit(1)
        time.sleep(0.1)
        running.poll()
    notice(running.ending() or "The run had just completed.")


@app.command()
def resume(session: SessionName = store.LATEST, files: Files = None) -> None:
    """Measure what a session still lacks, into the same log."""

    stored = Session(store.find_session(session))
    if stored.state == "complete":
        notice(f"Session {stored.header.id} is complete; there is nothing to resume.")
        raise typer.Exit(exit_status(stored))
    inventory = discovery.discover(cpu_only=not stored.header.device.is_gpu)
    raise typer.Exit(
        follow(control.resume(stored.path, inventory, named=_files(files or ()))).status
    )


@app.command()
def export(
    session: SessionName = store.LATEST,
    format_: Annotated[
        Format | None, typer.Option("--format", help="Default: as FILE ends, else csv.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: standard output."),
    ] = None,
) -> None:
    """Export a session's results."""

    stored = Session(store.find_session(session))
    suffix = output.suffix.lower().removeprefix(".") if output else ""
    name = format_.value if format_ else suffix if suffix in ("json", "md") else "csv"
    if output and output != STANDARD_OUTPUT:
        save(stored, output, name)
        notice(f"Wrote {output.absolute()}")
    else:
        sys.stdout.write(FORMATS[name].write(stored))
    if stored.pending():
        done = f"{len(stored.results)} of {len(stored.cases)} cases"
        notice(f"Session {stored.header.id} is {stored.state}: this is {done}.")
    if stored.skipped_lines:
        notice(f"Skipped {count(stored.skipped_lines, 'unreadable line')} of the log.")


@app.command()
def doctor() -> None:
    """Say what was found, try each part, and give the command that mends what is missing."""

    examiner = Doctor()
    examiner.examine()
    raise typer.Exit(1 if examiner.problems else 0)
