"""The layers of networks, by PyTorch in float64."""

import math

import numpy as np


def _torch():
    import torch  # slow to import, and most references do without

    return torch, torch.nn.functional


def _tensor(array):
    return _torch()[0].tensor(np.asarray(array, float))


def _floats(y, *like):
    dtype = np.result_type(*(np.asarray(a) if type(a) is not float else a for a in like))
    return y.detach().numpy().astype(np.result_type(dtype, np.float16))


def _each(value, rank):
    return tuple(value) if isinstance(value, tuple | list) else (value,) * rank


def _pairs(padding, sizes, window, stride, dilation):
    if not isinstance(padding, str):
        return [_each(pad, 2) for pad in _each(padding, len(sizes))]
    totals = [
        max((math.ceil(n / s) - 1) * s + (k - 1) * d + 1 - n, 0)
        for n, k, s, d in zip(sizes, window, stride, dilation, strict=True)
    ]
    return [(t // 2, t - t // 2)[:: 1 if padding == "same_upper" else -1] for t in totals]


def _padded(x, pairs, value=0.0):
    return _torch()[1].pad(x, [size for pair in reversed(pairs) for size in pair], value=value)


def _transpose_of(linear, shape, y):
    x = _tensor(np.zeros(shape)).requires_grad_()
    return _torch()[0].autograd.grad(linear(x), x, _tensor(y))[0]


def torch_conv(x, weight, stride=1, padding=0, dilation=1, groups=1, channels_last=False):
    if channels_last:
        x, weight = x.movedim(-1, 1), weight.movedim((-1, -2), (0, 1))
    rank = x.ndim - 2
    stride, dilation = _each(stride, rank), _each(dilation, rank)
    x = _padded(x, _pairs(padding, x.shape[2:], weight.shape[2:], stride, dilation))
    y = getattr(_torch()[1], f"conv{rank}d")(x, weight, None, stride, 0, dilation, groups)
    return y.movedim(1, -1) if channels_last else y


def _biased(y, bias, channels_last):
    return y + _tensor(bias).reshape(-1, *[1] * (0 if channels_last else y.ndim - 2))


def _conv(x, weight, bias=0.0, *settings, channels_last=False, **more):
    y = torch_conv(_tensor(x), _tensor(weight), *settings, channels_last=channels_last, **more)
    return _floats(_biased(y, bias, channels_last), x, weight, bias)


def _conv_input_grad(y, weight, like, *settings):
    x = _transpose_of(lambda x: torch_conv(x, _tensor(weight), *settings), like.shape, y)
    return _floats(x, y, weight)


def _conv_weight_grad(x, y, like, *settings):
    weight = _transpose_of(lambda w: torch_conv(_tensor(x), w, *settings), like.shape, y)
    return _floats(weight, x, y)


def _conv_transpose(
    x, weight, bias=0.0, stride=1, padding=0, dilation=1, groups=1, channels_last=False, **more
):
    rank = x.ndim - 2
    if channels_last:  # "same" padding only: the transpose of the conv from stride times the size
        shape = (len(x), *np.multiply(x.shape[1:-1], stride), weight.shape[-2] * groups)
        settings = (stride, padding, dilation, groups, True)
        y = _transpose_of(lambda y: torch_conv(y, _tensor(weight), *settings), shape, x)
    else:
        function = getattr(_torch()[1], f"conv_transpose{rank}d")
        settings = (stride, padding, more.get("output_padding", 0), groups, dilation)
        y = function(_tensor(x), _tensor(weight), None, *settings)
    return _floats(_biased(y, bias, channels_last), x, weight, bias)


def _windows(
    x, window, stride=None, padding=0, dilation=1, ceil_mode=False, channels_last=False, fill=0.0
):
    """(batch, channels, *stops, elements), with NaN for what sticks out past the padding."""
    x, rank = x.movedim(-1, 1) if channels_last else x, x.ndim - 2
    window, dilation = _each(window, rank), _each(dilation, rank)
    stride = _each(stride or window, rank)
    sizes, pairs = x.shape[2:], _pairs(padding, x.shape[2:], window, stride, dilation)
    x = _padded(_padded(x, pairs, fill), [(0, (s - 1) * ceil_mode) for s in stride], math.nan)
    for axis, (n, k, s, d) in enumerate(zip(sizes, window, stride, dilation, strict=True)):
        x = x.unfold(2 + axis, (k - 1) * d + 1, s)[..., ::d]
        if ceil_mode and (x.shape[2 + axis] - 1) * s >= n + pairs[axis][0]:
            x = x.narrow(2 + axis, 0, x.shape[2 + axis] - 1)
    x = x.flatten(2 + rank)
    return x.movedim(1, -2) if channels_last else x


def _pick(values, x, *settings, **more):
    scores = _windows(_tensor(x), *settings, fill=-math.inf, **more).nan_to_num(-math.inf)
    return _windows(values, *settings, **more).gather(-1, scores.argmax(-1, keepdim=True))[..., 0]


def _max_pool_pick(values, x, *settings, **more):
    return _pick(_tensor(values), x, *settings, **more).numpy().astype(values.dtype)


def _max_pool_indices(x, *settings, channels_last=False, **more):
    space = x.shape[1:-1] if channels_last else x.shape[2:]
    places = np.arange(math.prod(space)).reshape(*space, *[1] * channels_last)
    places = np.broadcast_to(places, x.shape)
    return _max_pool_pick(places, x, *settings, channels_last=channels_last, **more)


def _max_pool_grad(y, x, *settings):
    return _floats(_transpose_of(lambda values: _pick(values, x, *settings), x.shape, y), y)


def _mean(x, *settings, count_padding=True, **more):
    return _windows(x, *settings, fill=0.0 if count_padding else math.nan, **more).nanmean(-1)


def _avg_pool_grad(y, like, *settings, **more):
    return _floats(_transpose_of(lambda x: _mean(x, *settings, **more), like.shape, y), y)


def _batch_norm(x, scale=1.0, bias=0.0, mean=None, variance=None, axis=1, epsilon=1e-5):
    given = [] if mean is None else [mean, variance]
    per_channel = [_tensor(np.broadcast_to(v, x.shape[axis])) for v in (*given, scale, bias)]
    arguments = per_channel if given else [None, None, *per_channel]
    y = _torch()[1].batch_norm(_tensor(x).movedim(axis, 1), *arguments, not given, eps=epsilon)
    return _floats(y.movedim(1, axis), x, scale, bias, *given)


def _layer_norm(x, scale=1.0, bias=0.0, axis=-1, epsilon=1e-5):
    y = _torch()[1].layer_norm(_tensor(x), x.shape[np.min(axis) :], eps=epsilon)
    return _floats(y * _tensor(scale) + _tensor(bias), x, scale, bias)


def _on_axis(x, like, axis):
    others = tuple(other for other in range(like.ndim) if other != axis % like.ndim)
    return np.expand_dims(np.broadcast_to(x, like.shape[axis]), others)


def _linear(x, weight, bias=0.0):
    return _floats(_torch()[1].linear(_tensor(x), _tensor(weight)) + _tensor(bias), x, weight, bias)


def _embedding_grad(rows, ids, like):
    ids = _torch()[0].tensor(ids)
    return _floats(_transpose_of(lambda weight: weight[ids], like.shape, rows), rows)


def _nll_loss(log_p, labels, reduction="mean", ignored=-100):
    torch, functional = _torch()
    y = functional.nll_loss(
        _tensor(log_p), torch.tensor(labels), None, None, ignored, None, reduction
    )
    return _floats(y, log_p)


def _binary_cross_entropy(p, target):
    """PyTorch refuses a p outside [0, 1]."""
    x, y = _tensor(p), _tensor(target)
    return _floats(
        -y * x.log().clamp(min=-100) - (1 - y) * (1 - x).log().clamp(min=-100), p, target
    )


REFERENCES = {
    "linear": _linear,
    "as_rows": lambda x: x.reshape(-1, x.shape[-1]),
    "embedding": lambda weight, ids, padding_id=None: weight[np.array(ids)],
    "embedding_grad": _embedding_grad,
    "nll_loss": _nll_loss,
    "binary_cross_entropy": _binary_cross_entropy,
    "as_symmetric": lambda x: x,
    "overwrite": lambda x, value: value,
    "conv": _conv,
    "conv_input_grad": _conv_input_grad,
    "conv_weight_grad": _conv_weight_grad,
    "conv_transpose": _conv_transpose,
    "max_pool": lambda x, *settings, **more: _max_pool_pick(x, x, *settings, **more),
    "max_pool_indices": _max_pool_indices,
    "max_pool_grad": _max_pool_grad,
    "max_pool_pick": _max_pool_pick,
    "avg_pool": lambda x, *settings, **more: _floats(_mean(_tensor(x), *settings, **more), x),
    "avg_pool_grad": _avg_pool_grad,
    "batch_norm": _batch_norm,
    "layer_norm": _layer_norm,
    "on_axis": _on_axis,
}
