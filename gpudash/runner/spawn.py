"""How gpudash starts its own processes."""

import os
import sys


def python_module(module: str, *args: object) -> list[str]:
    # -P keeps a stray numpy.py in the working folder from being imported.
    return [sys.executable, "-P", "-m", module, *map(str, args)]


def seeing(device: str) -> dict[str, str] | None:
    """The environment of a process that is to see only this GPU; with none, our own."""
    return os.environ | {"CUDA_VISIBLE_DEVICES": device} if device else None
