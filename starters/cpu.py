"""`gpudash new --device cpu` copies one function from here, with what it uses."""

import numpy as np
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view

import gpudash


def wide(array):
    """Half types compute in float32."""
    return array.astype(np.float32) if array.itemsize == 2 else array


def windows(x, out, window, stride, pad_before, filler):
    """x as [batch, channel, *output position, *window position]."""
    padding = [(before, before + extent) for before, extent in zip(pad_before, window, strict=True)]
    padded = np.pad(wide(x), [(0, 0), (0, 0), *padding], constant_values=filler)
    every = sliding_window_view(padded, window, axis=tuple(range(2, x.ndim)))
    steps = zip(out.shape[2:], stride, strict=True)
    return every[:, :, *(slice(0, size * step, step) for size, step in steps)]


@gpudash.impl("gemm", device="cpu")
def gemm(a, b, out):
    out[...] = wide(a) @ wide(b)


@gpudash.impl("bmm", device="cpu")
def bmm(a, b, out):
    out[...] = wide(a) @ wide(b)


@gpudash.impl("conv", device="cpu")
def conv(x, weights, *rest, window, stride, pad_before):
    *bias, out = rest
    patches = windows(x, out, window, stride, pad_before, 0)
    summed = ([1, *range(x.ndim, patches.ndim)], range(1, x.ndim))
    result = np.tensordot(patches, wide(weights), summed) + sum(map(wide, bias))
    out[...] = np.moveaxis(result, -1, 1)


@gpudash.impl("pool", device="cpu")
def pool(x, out, *, fn, window, stride, pad_before):
    patches = windows(x, out, window, stride, pad_before, np.nan)
    combine = np.nanmax if fn == "max" else np.nanmean
    out[...] = combine(patches, axis=tuple(range(x.ndim, patches.ndim)))


@gpudash.impl("batchnorm", device="cpu")
def batchnorm(x, mean, variance, scale, offset, out):
    centred = wide(np.moveaxis(x, 1, -1)) - mean
    np.moveaxis(out, 1, -1)[...] = centred * (scale / np.sqrt(variance + 1e-5)) + offset


@gpudash.impl("layernorm", device="cpu")
def layernorm(x, scale, offset, out, *, axis):
    rows = wide(np.moveaxis(x, axis, -1))
    centred = rows - rows.mean(-1, keepdims=True)
    spread = np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
    np.moveaxis(out, axis, -1)[...] = centred / spread * wide(scale) + wide(offset)


@gpudash.impl("softmax", device="cpu")
def softmax(x, out, *, axis):
    powers = np.exp(wide(x) - wide(x).max(axis, keepdims=True))
    out[...] = powers / powers.sum(axis, keepdims=True)


@gpudash.impl("lstm", device="cpu")
def lstm(x, input_weights, recurrent_weights, bias, h0, c0, out):
    h, c, sigmoid = wide(h0), wide(c0), scipy.special.expit
    for step, gates in enumerate(wide(x) @ wide(input_weights).T + wide(bias)):
        i, f, g, o = np.split(gates + h @ wide(recurrent_weights).T, 4, axis=1)
        c = sigmoid(f + 1) * c + sigmoid(i) * np.tanh(g)
        out[step] = h = sigmoid(o) * np.tanh(c)


@gpudash.impl("scalar", device="cpu")
def scalar(x, out, *, fn, value):
    out[...] = getattr(np, fn)(wide(x), value)


@gpudash.impl("unary", device="cpu")
def unary(x, out, *, fn):
    if fn not in ("abs", "exp", "tanh"):
        raise gpudash.Declined(f"{fn} is not written yet")
    out[...] = getattr(np, fn)(wide(x))


@gpudash.impl("binary", device="cpu")
def binary(x, y, out, *, fn):
    out[...] = getattr(np, fn)(wide(x), wide(y))


@gpudash.impl("special", device="cpu")
def special(*arrays, fn):
    *inputs, out = arrays
    if fn == "polygamma":
        out[...] = scipy.special.polygamma(1, *map(wide, inputs))
    else:
        out[...] = scipy.special.betainc(*map(wide, inputs))


@gpudash.impl("reduce", device="cpu")
def reduce(x, out, *, fn, axis):
    out[...] = getattr(np, fn)(wide(x), axis=None if axis == "all" else axis)


@gpudash.impl("permute", device="cpu")
def permute(x, out, *, axes):
    out[...] = x.transpose(axes)


@gpudash.impl("gather", device="cpu")
def gather(x, indices, out):
    out[...] = x[indices]


@gpudash.impl("scatter", device="cpu")
def scatter(x, indices, out):
    out[indices] = x


@gpudash.impl("random", device="cpu")
def random(*arrays, fn):
    out, generator = arrays[-1], np.random.default_rng()
    if fn not in ("uniform", "normal"):
        raise gpudash.Declined(f"{fn} is not written yet")
    out[...] = getattr(generator, fn)(size=out.shape)
