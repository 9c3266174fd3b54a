"""Stands in for CuPy in a worker, so that all of gpudash's CUDA code runs with no GPU.

Arrays are NumPy's, our kernels run in the emulator, and cuBLASLt's products are evaluated from
its real descriptors. Its times are the host's and mean nothing. test_cupy_stand_in.py holds every
name here against the real CuPy.
"""

from types import SimpleNamespace

import numpy as np

from cupy import cuda
from cupy._raw import RawModule
from tests.standins import cublaslt, worker_hooks

__all__ = ["RawModule", "cuda"]
__version__ = "stand-in"


class ndarray(np.ndarray):
    def __new__(cls, shape, dtype, memptr, strides):
        return np.ndarray(shape, dtype, memptr.array.view(np.uint8), strides=strides).view(cls)

    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data, array=self)


def empty(shape, dtype):
    memory = np.empty(shape, dtype)
    worker_hooks.allocations[id(memory)] = memory
    return memory.view(ndarray)


def zeros(shape, dtype):
    return np.zeros(shape, dtype).view(ndarray)


def matmul(a, b, out=None):
    worker_hooks.before_cupy_matmul(a)
    if a.dtype.name == "bfloat16" and a.ndim > 2:
        raise TypeError("data type 'E' not understood")
    wide = np.float64 if a.dtype == np.float64 else np.float32
    product = np.matmul(a.astype(wide), b.astype(wide))
    if out is not None:
        out[...] = product
    return product


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None)


FROM_NUMPY = (
    *("abs", "arange", "copysign", "copyto", "empty_like", "float64"),
    *("isnan", "random", "where", "add", "broadcast_to", "count_nonzero"),
    *("divide", "exp", "full", "full_like", "maximum", "moveaxis", "multiply", "ones", "power"),
    *("split", "sqrt", "tanh", "tensordot"),
)
globals().update({name: getattr(np, name) for name in FROM_NUMPY})

cublaslt.install()
worker_hooks.install()
