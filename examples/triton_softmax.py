"""Triton, which takes PyTorch's tensors and launches on the timed stream.

gpudash run "softmax shape=4096x1024,4096x8192 dtype=fp16" --impl examples/triton_softmax.py
"""

import triton
import triton.language as tl

import gpudash


@triton.jit
def one_row(x, out, length, width: tl.constexpr):
    at = tl.arange(0, width)
    place, exists = tl.program_id(0).to(tl.int64) * length + at, at < length
    values = tl.load(x + place, exists, other=-float("inf")).to(tl.float32)
    powers = tl.exp(values - tl.max(values, 0))
    tl.store(out + place, powers / tl.sum(powers, 0), exists)


@gpudash.impl("softmax", arrays="torch", configs=[{"warps": 4}, {"warps": 8}, {"warps": 16}])
def row_softmax(x, out, *, axis, dtype, warps):
    length = x.shape[-1]
    if axis != x.ndim - 1 or length > 65536 or dtype == "float64":
        raise gpudash.Declined("it keeps one row of the last axis in float32 registers")
    one_row[(x.numel() // length,)](x, out, length, triton.next_power_of_2(length), num_warps=warps)
