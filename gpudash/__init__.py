"""Check and time GPU kernels against the vendor's libraries, from a terminal."""

from gpudash.api import cuda_kernel, impl
from gpudash.errors import Declined

__all__ = ["Declined", "cuda_kernel", "impl"]
__version__ = "0.1.0"
