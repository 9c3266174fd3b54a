"""What a competent NumPy or CuPy user would write. One recipe per operation serves both."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import ThreadpoolController

from gpudash.devices.base import Call, Device
from gpudash.impls.arrays import layers, simple
from gpudash.impls.arrays.job import Job
from gpudash.impls.base import Bound, Candidate, Implementation, Problem
from gpudash.ops.base import Operation
from gpudash.ops.dtypes import DType
from gpudash.ops.product import Gemm

_RECIPES: dict[str, Callable[[Job, Any], Call | Bound]] = {
    **dict.fromkeys(("gemm", "bmm"), layers.product),
    **dict.fromkeys(("scalar", "unary", "binary", "special"), simple.elementwise),
    "conv": layers.conv,
    "pool": layers.pool,
    "batchnorm": layers.batchnorm,
    "layernorm": layers.layernorm,
    "softmax": layers.softmax,
    "lstm": layers.lstm,
    "reduce": simple.reduce,
    "permute": simple.permute,
    "gather": simple.gather,
    "scatter": simple.scatter,
    "random": simple.random,
}
_MOVES = ("permute", "gather", "scatter")


class Numpy(Implementation):
    def __init__(self, device: Device) -> None:
        self._device = device

    def candidates(self, problem: Problem) -> list[Candidate]:
        operation, job = problem.operation, Job(self._device, problem)
        native = operation.name in _MOVES or (job.on_gpu and isinstance(operation, Gemm))
        config = "through float32" if problem.dtype.is_half and not native else ""
        if problem.dtype.name == "tf32" and not job.on_gpu:
            config = "in full float32"

        def bind() -> Bound:
            made = _RECIPES[operation.name](job, operation)
            return made if isinstance(made, Bound) else Bound(made)

        return [Candidate(config, bind)]

    def scratch_bytes(self, operation: Operation, dtype: DType) -> int:
        """These are widened or copied whole. The rest go in pieces."""
        wide_bytes = operation.bytes_moved(dtype.accumulator)
        if operation.name == "lstm":
            return 4 * wide_bytes  # the gates of every step
        widened_product = isinstance(operation, Gemm) and dtype.is_half
        return wide_bytes if widened_product or operation.name == "reduce" else 0


class NumpyOneThread(Numpy):
    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._pools = ThreadpoolController()
        self.slowdown = max((pool["num_threads"] for pool in self._pools.info()), default=1)

    def active(self) -> AbstractContextManager[object]:
        limiter: AbstractContextManager[object] = self._pools.limit(limits=1)
        return limiter


class Cupy(Numpy):
    def scratch_bytes(self, operation: Operation, dtype: DType) -> int:
        # Batched, CuPy copies transposed operands and widens half types. The rest has temporaries.
        return 0 if operation.name == "gemm" else 2 * operation.bytes_moved(dtype.accumulator)
