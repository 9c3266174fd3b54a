"""What the CuPy stand-in needs from inside a worker, and the faults that tests plant in it."""

import ctypes
import itertools
import os
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

compiled = {}
"""The kernel behind each cubin, since the emulator runs source."""


allocations = weakref.WeakValueDictionary()
"""All the device's memory, since a user's kernel gets bare addresses."""


def setting(name, default=""):
    path = Path(os.environ.get("STAND_IN_STATE", os.devnull), name)
    return path.read_text() if path.exists() else default


_card, _timings = [], itertools.count()


def use_card(index):
    _card[:] = [ctypes.CDLL("libcuda.so.1").stand_in_card(index)]
    assert _card != [-1], f"there is no cuda:{index}"


def is_card(name):
    return _card == [int(setting(name) or -1)]


def steady_ms():
    """With `steady_ms`, every sample takes that long, and half as long again on the hot card."""
    if not setting("steady_ms"):
        return None
    is_calibrating = next(_timings) < 51
    return 1e-30 if is_calibrating else float(setting("steady_ms")) * (1 + is_card("hot_card") / 2)


def install():
    from gpudash.devices import cuda_files, nvrtc

    real = nvrtc.compile_kernel

    def compile_and_note(kernel, arch):
        cubin = real(kernel, arch)
        compiled[str(cubin.path)] = kernel, cubin
        return cubin

    real_file = cuda_files.compile_file

    def compile_file_and_note(path, name, defines, arch):
        made = real_file(path, name, defines, arch)
        source = "".join(f"#define {key} {value}\n" for key, value in defines) + path.read_text()
        kernel = SimpleNamespace(source=lambda: source, name=made.symbol, is_users=True)
        compiled[str(made.cubin.path)] = kernel, made.cubin
        return made

    nvrtc.compile_kernel, cuda_files.compile_file = compile_and_note, compile_file_and_note
    if ceilings := sys.modules.get("gpudash.worker.ceilings"):
        ceilings.GPU_SIDES = (256,)


def join_process_list():
    if setting("cards"):  # the list is of every card, so the workers would see each other
        return
    with Path(os.environ["STAND_IN_STATE"], "processes").open("a") as file:
        print(-os.getpid() if setting("container") else os.getpid(), file=file)


def kernel_args(name, args):
    """With `illegal_address_at_m`, our GEMM kernels are handed too short an A."""
    if name.endswith("_gemm") and str(args[3]) == setting("illegal_address_at_m"):
        return (args[0].reshape(-1)[:1], *args[1:])
    return args


def before_cupy_matmul(a):
    from cupy.cuda import runtime

    if setting("cupy_synchronises"):
        runtime.deviceSynchronize()
