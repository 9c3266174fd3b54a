"""`gpudash new` copies one function from here, with what it uses, and its kernel from cuda.cu."""

import itertools

import cupy

import gpudash

THREADS = 256
calls = itertools.count()


def blocks(threads):
    return -(-threads // THREADS)


def three(sizes, filler):
    """So that one kernel serves images of two and of three axes."""
    return [filler] * (3 - len(sizes)) + sizes


def volumes(array):
    return array[:, :, None] if array.ndim == 4 else array


@gpudash.impl("gemm", device="cuda")
def gemm(a, b, out, *, dtype):
    kernel = gpudash.cuda_kernel("cuda.cu", "gemm", T=dtype)
    kernel(blocks(out.size), THREADS, a, b, out)


@gpudash.impl("bmm", device="cuda")
def bmm(a, b, out, *, dtype):
    kernel = gpudash.cuda_kernel("cuda.cu", "bmm", T=dtype)
    kernel(blocks(out.size), THREADS, *(x.reshape(-1, *x.shape[-2:]) for x in (a, b, out)))


@gpudash.impl("conv", device="cuda")
def conv(x, weights, *rest, dtype, stride, pad_before):
    *bias, out = rest
    kernel = gpudash.cuda_kernel("cuda.cu", "conv", T=dtype)
    geometry = (*three(stride, 1), *three(pad_before, 0))
    arrays = (volumes(x), volumes(weights), bias[0] if bias else 0, volumes(out))
    kernel(blocks(out.size), THREADS, *arrays, *geometry)


@gpudash.impl("pool", device="cuda")
def pool(x, out, *, dtype, fn, window, stride, pad_before):
    kernel = gpudash.cuda_kernel("cuda.cu", "pool", T=dtype)
    geometry = (*three(window, 1), *three(stride, 1), *three(pad_before, 0))
    kernel(blocks(out.size), THREADS, volumes(x), volumes(out), fn == "avg", *geometry)


@gpudash.impl("batchnorm", device="cuda")
def batchnorm(x, mean, variance, scale, offset, out, *, dtype):
    kernel = gpudash.cuda_kernel("cuda.cu", "batchnorm", T=dtype, AXES=x.ndim)
    kernel(blocks(out.size), THREADS, x, mean, variance, scale, offset, out)


@gpudash.impl("layernorm", device="cuda")
def layernorm(x, scale, offset, out, *, dtype, axis):
    x, out = (cupy.moveaxis(each, axis, -1) for each in (x, out))
    kernel = gpudash.cuda_kernel("cuda.cu", "layernorm", T=dtype, AXES=x.ndim)
    kernel(blocks(x.size // x.shape[-1]), THREADS, x, scale, offset, out)


@gpudash.impl("softmax", device="cuda")
def softmax(x, out, *, dtype, axis):
    x, out = (cupy.moveaxis(each, axis, -1) for each in (x, out))
    kernel = gpudash.cuda_kernel("cuda.cu", "softmax", T=dtype, AXES=x.ndim)
    kernel(blocks(x.size // x.shape[-1]), THREADS, x, out)


@gpudash.impl("lstm", device="cuda")
def lstm(x, input_weights, recurrent_weights, bias, h0, c0, out, *, dtype):
    kernel = gpudash.cuda_kernel("cuda.cu", "lstm", T=dtype)
    cells = cupy.empty(c0.shape, "float64")
    for step in range(len(x)):
        weights, h = (input_weights, recurrent_weights, bias), out[step - 1] if step else h0
        kernel(blocks(h0.size), THREADS, x[step], *weights, h, 0 if step else c0, cells, out[step])


@gpudash.impl("scalar", device="cuda")
def scalar(x, out, *, dtype, fn, value):
    kernel = gpudash.cuda_kernel("cuda.cu", "scalar", T=dtype, AXES=x.ndim)
    kernel(blocks(out.size), THREADS, x, out, ["add", "divide", "power"].index(fn), value)


@gpudash.impl("unary", device="cuda")
def unary(x, out, *, dtype, fn):
    if fn != "tanh":
        raise gpudash.Declined(f"{fn} is not written yet")
    kernel = gpudash.cuda_kernel("cuda.cu", "unary", T=dtype, AXES=x.ndim)
    kernel(blocks(out.size), THREADS, x, out)


@gpudash.impl("binary", device="cuda")
def binary(x, y, out, *, dtype, fn):
    kernel = gpudash.cuda_kernel("cuda.cu", "binary", T=dtype, AXES=x.ndim)
    kernel(blocks(out.size), THREADS, x, cupy.broadcast_to(y, x.shape), out, fn == "multiply")


@gpudash.impl("special", device="cuda")
def special(*arrays, dtype, fn):
    if fn != "polygamma":
        raise gpudash.Declined(f"{fn} is not written yet")
    x, out = arrays
    kernel = gpudash.cuda_kernel("cuda.cu", "special", T=dtype, AXES=x.ndim)
    kernel(blocks(out.size), THREADS, x, out)


@gpudash.impl("reduce", device="cuda")
def reduce(x, out, *, dtype, fn, axis):
    if fn != "sum":
        raise gpudash.Declined(f"{fn} is not written yet")
    rows = x if axis == "all" else cupy.moveaxis(x, axis, -1)
    kernel = gpudash.cuda_kernel("cuda.cu", "reduce", T=dtype, AXES=x.ndim)
    kernel(out.size, THREADS, rows, out, x.size // out.size, shared_bytes=8 * THREADS)


@gpudash.impl("permute", device="cuda")
def permute(x, out, *, dtype, axes):
    kernel = gpudash.cuda_kernel("cuda.cu", "permute", T=dtype, AXES=x.ndim)
    kernel(blocks(out.size), THREADS, x.transpose(axes), out)


@gpudash.impl("gather", device="cuda")
def gather(x, indices, out, *, dtype):
    kernel = gpudash.cuda_kernel("cuda.cu", "gather", T=dtype)
    kernel(blocks(out.size), THREADS, x, indices, out, len(x), x.size // len(x))


@gpudash.impl("scatter", device="cuda")
def scatter(x, indices, out, *, dtype):
    kernel = gpudash.cuda_kernel("cuda.cu", "scatter", T=dtype)
    kernel(blocks(out.size), THREADS, x, indices, out, len(x), x.size // len(x))


@gpudash.impl("random", device="cuda")
def random(*arrays, dtype, fn):
    if fn not in ("uniform", "normal"):
        raise gpudash.Declined(f"{fn} is not written yet")
    out, kernel = arrays[-1], gpudash.cuda_kernel("cuda.cu", "random", T=dtype)
    kernel(blocks(out.size), THREADS, out, out.size, next(calls), fn == "normal")
