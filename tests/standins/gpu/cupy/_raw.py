from pathlib import Path

import numpy as np

from cupy.cuda import runtime
from tests.emulator.launcher import Emulator, KernelFault, mapped_memory
from tests.standins import worker_hooks


class RawKernel:
    def __init__(self, kernel, cubin):
        self._kernel = kernel
        self.num_regs = cubin.registers
        self.max_dynamic_shared_size_bytes = 48 << 10

    def __call__(self, grid, block, args, shared_mem=0):
        runtime.raise_sticky_error()
        assert all(isinstance(arg, np.ndarray | np.generic) for arg in args), "an untyped argument"
        if shared_mem > self.max_dynamic_shared_size_bytes:
            raise runtime.CUDARuntimeError("CUDA_ERROR_INVALID_VALUE: invalid argument")
        source, name = self._kernel.source(), self._kernel.name

        def run():
            try:
                launch_args = worker_hooks.kernel_args(name, args)
                extra = [*runtime.pinned, *mapped_memory(args)]
                if hasattr(self._kernel, "is_users"):
                    extra += worker_hooks.allocations.values()
                Emulator().execute(source, name, grid, *block, launch_args, shared_mem, extra=extra)
            except KernelFault:
                runtime.sticky.append("cudaErrorIllegalAddress: an illegal memory access")

        # The gate would block this one thread, so it runs when the host next waits for the stream.
        runtime.deferred.append(run) if name == "gate" else run()


class RawModule:
    def __init__(self, *, path):
        assert Path(path).read_bytes().startswith(b"\x7fELF")
        self._kernel, self._cubin = worker_hooks.compiled[path]

    def get_function(self, name):
        assert f"\0{name}\0".encode() in self._cubin.path.read_bytes()
        return RawKernel(self._kernel, self._cubin)
