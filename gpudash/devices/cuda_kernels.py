"""Loads our cubins into CuPy, and turns launch plans into calls."""

from collections.abc import Mapping
from typing import Any

import cupy
import numpy as np

from gpudash.devices.arguments import resolve
from gpudash.devices.base import Call
from gpudash.devices.launch import CallNumber, Kernel, Launch, LaunchPlan, Limits
from gpudash.devices.nvrtc import compile_kernel
from gpudash.ops.operand import Array

_SHARED_BYTES_WITHOUT_ASKING = 48 << 10


class Launcher:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._loaded: dict[Kernel, Any] = {}

    def load(self, kernel: Kernel) -> Any:
        if kernel not in self._loaded:
            cubin = compile_kernel(kernel, self.limits.arch)
            self._loaded[kernel] = cupy.RawModule(path=str(cubin.path)).get_function(kernel.name)
        return self._loaded[kernel]

    def bind_launch(self, launch: Launch, arrays: Mapping[str, Array]) -> Call:
        function = self.load(launch.kernel)
        if launch.shared_bytes > _SHARED_BYTES_WITHOUT_ASKING:
            function.max_dynamic_shared_size_bytes = launch.shared_bytes
        grid, block, shared = launch.grid, (launch.threads,), launch.shared_bytes
        if any(isinstance(arg, CallNumber) for arg in launch.args):
            return lambda: function(grid, block, resolve(launch.args, arrays), shared_mem=shared)
        args = resolve(launch.args, arrays)

        # A tensor map holds a bare address, so the call itself has to keep the arrays alive.
        def call(_arrays: Mapping[str, Array] = arrays) -> None:
            function(grid, block, args, shared_mem=shared)

        return call

    def bind(self, plan: LaunchPlan, operands: Mapping[str, Array]) -> tuple[Call, Call]:
        """The call, which owns its scratch memory, and another that fills that memory with NaN.

        Without the second, a read that comes too early would find the last call's right answer.
        """
        scratch = {
            name: (cupy.zeros if name in plan.zeroed else cupy.empty)(size, np.uint8)
            for name, size in plan.scratch_bytes.items()
        }
        calls = [self.bind_launch(launch, {**operands, **scratch}) for launch in plan.launches]

        def run() -> None:
            for call in calls:
                call()

        def poison() -> None:
            for name in scratch.keys() - set(plan.zeroed):
                scratch[name].fill(0xFF)

        return run, poison
