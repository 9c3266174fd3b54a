import numpy as np

from tests.standins import worker_hooks

hostAllocMapped = 2
cudaDevAttrMultiProcessorCount = 16
cudaDevAttrL2CacheSize = 38
cudaDevAttrMaxSharedMemoryPerBlockOptin = 97

# The stand-in's own state.
pinned, deferred, sticky = [], [], []


class CUDARuntimeError(RuntimeError):
    pass


def raise_sticky_error():
    if worker_hooks.is_card("lost_card"):
        raise CUDARuntimeError("cudaErrorUnknown: unknown error")
    if sticky:
        raise CUDARuntimeError(sticky[0])


def deviceGetAttribute(which, index):
    return {16: 4, 38: 4096, 97: 227 << 10}[which]


def deviceSynchronize():
    while deferred:
        deferred.pop(0)()
    raise_sticky_error()


def hostAlloc(size, flags):
    pinned.append(np.full(size, 0xFF, np.uint8))
    return pinned[-1].ctypes.data


def memGetInfo():
    return 256 << 20, 256 << 20


def runtimeGetVersion():
    return 13000
