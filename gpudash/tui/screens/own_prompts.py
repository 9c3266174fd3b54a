"""The questions by which a person brings their own code and shapes into the dashboard."""

from pathlib import Path

from gpudash.runner.user_files import UserFile
from gpudash.suites import inline
from gpudash.suites.catalog import find_suite, preset_files
from gpudash.suites.suite import Suite
from gpudash.tui.process import in_background
from gpudash.tui.runs import Runs
from gpudash.tui.screens.text_prompt import Prompt


def ask_for_file(runs: Runs) -> Prompt[UserFile]:
    body = (
        "The path of a Python file with functions marked @gpudash.impl. It will be run.\n"
        "To get one, run: gpudash new gemm NAME"
    )
    return Prompt("Add your implementation", body, runs.add_file)


def ask_for_shapes(last_line: str) -> Prompt[Suite]:
    async def read(text: str) -> Suite:
        return await in_background(lambda: find_suite(text))

    body = (
        "A line such as: gemm m=1,16,256 n=4096 k=4096 dtype=bf16\n"
        "Or the path of a CSV of shapes, a model's config.json, or a preset."
    )
    return Prompt("Run your shapes", body, read, last_line)


def ask_for_preset_name(line: str) -> Prompt[Path]:
    async def save(name: str) -> Path:
        return inline.save_as_preset(line, name, preset_files())

    return Prompt("Save as a preset", f"A name for: {line}", save)
