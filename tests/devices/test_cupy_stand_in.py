"""The stand-in must offer nothing that the real CuPy lacks, or it would hide a wrong call."""

import json
import operator
import os
import subprocess
import sys

import cupy
import pytest

from tests.support.machine import ROOT, STAND_INS

OWN_STATE = {"FROM_NUMPY", "pinned", "deferred", "sticky", "raise_sticky_error"}
LIST_NAMES = """
import cupy, inspect, json
from cupy._raw import RawKernel
def names(owner, prefix):
    for name, value in vars(owner).items():
        home = getattr(value, "__module__", None) or getattr(value, "__name__", "cupy")
        if name[0] != "_" and home.startswith("cupy"):
            yield prefix + name, value if isinstance(value, int) else None
            if inspect.isclass(value) or inspect.ismodule(value):
                yield from names(value, prefix + name + ".")
print(json.dumps(dict(names(cupy, "")) | dict.fromkeys(cupy.FROM_NUMPY)))
"""


def test_every_name_and_constant_is_cupys():
    path = {"PYTHONPATH": f"{STAND_INS / 'gpu'}:{ROOT}"}
    names = json.loads(
        subprocess.check_output([sys.executable, "-c", LIST_NAMES], env=os.environ | path)
    )
    assert len(names) > 30
    for name, constant in names.items():
        if (
            name.rpartition(".")[2] not in OWN_STATE and name != "cuda.Stream.ptr"
        ):  # that one is per instance
            real = operator.attrgetter(name)(cupy)
            assert constant is None or real == constant, name


@pytest.mark.parametrize(
    "name",
    [
        *("RawKernel.num_regs", "RawKernel.max_dynamic_shared_size_bytes"),
        *("cuda.device.get_cublas_handle", "cuda.MemoryPool.free_all_blocks"),
        *(f"_core._routines_linalg.{each}" for each in ("set_compute_type", "COMPUTE_TYPE_TF32")),
        *("random.default_rng", "random.Generator.random"),
        *(f"ndarray.{each}" for each in ("fill", "view", "swapaxes", "argmax", "all", "nbytes")),
    ],
)
def test_what_is_reached_through_objects_is_cupys_too(name):
    assert operator.attrgetter(name)(cupy) is not None
