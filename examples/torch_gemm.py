"""PyTorch, on the CPU or a GPU.

gpudash run quick --filter gemm --impl examples/torch_gemm.py
"""

import torch

import gpudash


@gpudash.impl(["gemm", "bmm"], arrays="torch")
def pytorch(a, b, out):
    if out.is_contiguous():
        torch.matmul(a, b, out=out)
    else:
        torch.matmul(b.mT, a.mT, out=out.mT)
