"""A CUDA kernel whose tile is a macro, which the tuner chooses.

gpudash run "gemm m=256,1024,4096 n=m k=m" --impl examples/tiled_gemm.py
"""

import gpudash


@gpudash.impl("gemm", device="cuda", configs=[{"tile": 8}, {"tile": 16}, {"tile": 32}])
def tiled(a, b, out, *, m, n, dtype, tile):
    kernel = gpudash.cuda_kernel("tiled_gemm.cu", T=dtype, TILE=tile)
    tiles = -(-m // tile) * -(-n // tile)
    kernel(tiles, tile * tile, a, b, out, shared_bytes=2 * tile * tile * max(4, a.itemsize))
