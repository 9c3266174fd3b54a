"""What NVRTC makes of the kernels, through the product's own compile path."""

import collections
import functools
import os
import re
import subprocess
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

from gpudash.devices import nvrtc
from gpudash.devices.arguments import resolve
from gpudash.devices.launch import Kernel, Limits
from gpudash.devices.nvrtc import CompileError, compile_kernel
from gpudash.impls.plans import plans_for
from gpudash.ops.dtypes import DTYPES
from gpudash.suites.catalog import load_presets
from tests.emulator.launcher import H100
from tests.kernels.variants import variants
from tests.support.awkward import AWKWARD, awkward_plans

OTHER_GPUS = {
    "sm_75": Limits((7, 5), 40, 64 << 10),
    "sm_89": Limits((8, 9), 128, 99 << 10),
    "sm_100": Limits((10, 0), 148, 227 << 10),
    "sm_120": Limits((12, 0), 170, 99 << 10),
}


@functools.cache
def _cuobjdump(flag, cubin):
    tool = next(
        f for f in metadata.files("nvidia-cuda-cuobjdump") if f.name == "cuobjdump"
    ).locate()
    environment = os.environ | {"PATH": str(Path(tool).parent)}  # where nvdisasm is too
    return subprocess.check_output([tool, flag, cubin], text=True, env=environment)


def parameter_sizes(cubin):
    found = re.findall(
        r"Ordinal\s*: (0x\w+)\s+Offset\s*: \w+\s+Size\s*: (0x\w+)", _cuobjdump("-elf", cubin.path)
    )
    return [int(size, 16) for _, size in sorted(found, key=lambda each: int(each[0], 16))]


def check_launches(plans, arch):
    for launch in {launch.kernel: launch for plan in plans for launch in plan.launches}.values():
        cubin = compile_kernel(launch.kernel, arch)
        assert cubin.local_bytes == 0, f"{launch.kernel} spills on {arch}"
        assert 0 < cubin.registers * launch.threads <= 65536
        arrays = collections.defaultdict(lambda: np.uint64(0))
        planned = [value.nbytes for value in resolve(launch.args, arrays)]
        assert parameter_sizes(cubin) == planned


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_variant_has_no_spills_and_the_arguments_of_its_plans(variant, arch):
    check_launches([plan for _, plan in variant.awkward_cases()], arch)


def test_the_other_operations_have_no_spills_and_the_arguments_of_their_plans(awkward):
    for arch in ("sm_80", "sm_90a"):
        check_launches(awkward_plans(*awkward), arch)


@pytest.mark.parametrize("suite", load_presets()[0], ids=lambda suite: suite.name)
def test_nor_has_anything_that_a_preset_launches_on_an_h100(suite, request):
    cases = suite.cases[:: 1 if request.config.getoption("--all-variants") else 40]
    check_launches(
        [p for c in cases for p in plans_for(c.operation(), DTYPES[c.dtype], H100)], "sm_90a"
    )


@pytest.mark.parametrize("arch", OTHER_GPUS)
def test_a_sample_compiles_for_other_gpus(arch):
    limits = OTHER_GPUS[arch]
    assert limits.arch == arch
    plans = [v.case(33, 35, 700, slices=2, limits=limits)[1] for v in variants(False)[1::6]]
    for each in {each.name: each for each in AWKWARD}.values():
        plans += awkward_plans(each, "float16", limits)[-1:]
    usable = [plan for plan in plans if not plan.unfit]
    assert len(usable) >= 3
    check_launches(usable, arch)


def test_variant_uses_the_instructions_that_it_was_written_for(variant):
    (launch,) = variant.case(64, 64, 64)[1].launches
    machine_code = _cuobjdump("-sass", compile_kernel(launch.kernel, "sm_90a").path)
    wanted = {
        "float16": [r"HMMA\.16816\.F32 ", "LDSM", r"LDGSTS\S*\.128"],
        "bfloat16": [r"HMMA\.16816\.F32\.BF16", "LDSM", r"LDGSTS\S*\.128"],
        "tf32": [r"HMMA\.1688\.F32\.TF32", r"LDGSTS\S*\.128"],
        "float32": ["FFMA", r"LDG\.E\.128"],
        "float64": ["DFMA", r"LDG\.E\.128"],
    }
    for instruction in [*wanted[variant.dtype], r"LDS\.128", r"STG\.E\.128"]:
        assert re.search(instruction, machine_code), instruction


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a", *OTHER_GPUS])
def test_the_timer_kernels_take_the_arguments_that_they_are_given(arch):
    for name, sizes in (("gate", [8, 8, 8]), ("evict", [8, 8]), ("spin", [8])):
        assert parameter_sizes(compile_kernel(Kernel(f"timer/{name}.cu"), arch)) == sizes


def test_eviction_keeps_its_load():
    assert "LDG.E.128" in _cuobjdump(
        "-sass", compile_kernel(Kernel("timer/evict.cu"), "sm_90a").path
    )


def test_a_spill_is_noticed():
    variant = next(v for v in variants(False) if v.dtype == "float32" and v.tile.m == 256)
    kernel = variant.case(64, 64, 64)[1].launches[0].kernel
    starved = Kernel.of(kernel.file, kernel.dtype, **dict(kernel.constants) | {"BLOCKS_PER_SM": 2})
    assert compile_kernel(starved, "sm_80").local_bytes > 0


def test_a_compile_error_names_the_file_and_line():
    with pytest.raises(CompileError, match=r"pad_lines\.cu\(\d+\): error.*WIDTH"):
        compile_kernel(Kernel("gemm/pad_lines.cu"), "sm_80")


def test_a_cached_cubin_is_not_compiled_again(monkeypatch):
    first = compile_kernel(Kernel("timer/spin.cu"), "sm_80")
    monkeypatch.delattr("gpudash.devices.nvrtc._compile")
    assert compile_kernel(Kernel("timer/spin.cu"), "sm_80") == first


def test_an_edited_header_or_another_nvrtc_makes_another_cubin(monkeypatch):
    kernel, paths = Kernel("timer/spin.cu"), set()
    paths.add(compile_kernel(kernel, "sm_80").path)
    edited = nvrtc._headers() | {b"ptx/clock.cuh": nvrtc._headers()[b"ptx/clock.cuh"] + b"\n"}
    monkeypatch.setattr(nvrtc, "_headers", lambda: edited)
    paths.add(compile_kernel(kernel, "sm_80").path)
    monkeypatch.setattr(nvrtc, "version", lambda: (12, 1))
    paths.add(compile_kernel(kernel, "sm_80").path)
    assert len(paths) == 3
