"""What a user's implementation file calls. docs/implementations.md is its contract."""

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from gpudash.errors import Declined

F = TypeVar("F", bound=Callable[..., object])
Extent = int | Sequence[int]


class Declaration(NamedTuple):
    function: Callable[..., object]
    ops: tuple[str, ...]
    device: str | None
    arrays: str | None
    configs: Sequence[object] | Callable[..., Iterable[object]] | None


declarations: list[Declaration] = []
"""Every use of `impl` in this process. The worker takes them after it has run a file."""


def impl(
    op: str | Sequence[str],
    *,
    device: Literal["cpu", "cuda"] | None = None,
    arrays: Literal["torch"] | None = None,
    configs: Iterable[object] | Callable[..., Iterable[object]] | None = None,
) -> Callable[[F], F]:
    """Race the decorated function, under its own name, on the cases of one or more operations.

    It gets the operation's inputs and then `out`, which it must fill. Any further parameter is
    given by name: a parameter of the case such as `m`, or `params`, `dtype`, `config`, or a key of
    the config. It may raise `gpudash.Declined`.

    `device` limits it to the CPU or to GPUs. `arrays="torch"` gives tensors instead of NumPy or
    CuPy arrays. `configs` lists what the tuner chooses among, or is a function that lists them.
    """
    if callable(op):
        raise TypeError('name the operation, as in @gpudash.impl("gemm")')
    if device not in ("cpu", "cuda", None):
        raise ValueError(f'device must be "cpu" or "cuda", not {device!r}')
    if arrays not in ("torch", None):
        raise ValueError(f'arrays must be "torch", or left out for NumPy and CuPy; not {arrays!r}')
    ops = (op,) if isinstance(op, str) else tuple(op)
    listed = configs if configs is None or callable(configs) else list(configs)

    def declare(function: F) -> F:
        declarations.append(Declaration(function, ops, device, arrays, listed))
        return function

    return declare


class CudaKernel(NamedTuple):
    path: Path
    name: str | None
    defines: tuple[tuple[str, str], ...]

    def __call__(self, grid: Extent, block: Extent, *args: Any, shared_bytes: int = 0) -> None:
        """Launch on the timed stream. Numbers take the types of the kernel's parameters."""
        if launch is None:
            raise Declined("a CUDA kernel runs only on a GPU, through gpudash's --impl")
        launch(self, grid, block, args, shared_bytes)


launch: Callable[[CudaKernel, Extent, Extent, Sequence[Any], int], None] | None = None
"""A worker on a GPU sets this."""


def cuda_kernel(file: str | Path, name: str | None = None, /, **defines: object) -> CudaKernel:
    """The kernel `name`, or the only one, in a .cu file, which is found from the caller's folder.

    Each keyword is a macro. NVRTC compiles it at its first launch, once for each set of macros.
    """
    folder = Path(sys._getframe(1).f_code.co_filename).parent
    spelt = ((key, str(int(v) if isinstance(v, bool) else v)) for key, v in defines.items())
    return CudaKernel(folder / file, name, tuple(spelt))
