"""Convolution, pooling and normalisation with random settings, against PyTorch's own."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import graphlab as gl
from graphlab import ops
from graphlab.backends import get_backend
from graphlab.ops.nn import conv_kernels as _conv_kernels
from graphlab.ops.nn import unfolding as _unfolding
from tests.support.checks import Built, assert_same, host, uniform


def assert_like_torch(ours, theirs, *arrays):
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    y = theirs(*tensors)
    seed = uniform(*y.shape, seed=9)
    expected = [y.detach(), *torch.autograd.grad(y, tensors, torch.tensor(seed))]
    built = Built(ours, list(arrays), "unknown sizes")
    found = built.run(built.ys + built.gradients(ops.sum(built.ys[0] * seed)))
    assert_same(found, [tensor.numpy() for tensor in expected])


def draws(seed):
    rng, rank = np.random.default_rng(seed), 1 + seed % 3
    return rank, lambda low, high: tuple(rng.integers(low, high + 1, rank).tolist())


@pytest.fixture(params=[0, 2**30], ids=["by slices", "by table"])
def unfolding(request, monkeypatch):
    monkeypatch.setattr(_unfolding, "LARGEST_TABLE", request.param)


@pytest.mark.parametrize("seed", range(18))
def test_convolutions(seed, monkeypatch, unfolding):
    monkeypatch.setattr(_conv_kernels, "MOST_AT_ONCE", 50 if seed % 2 else 2**23)
    rank, draw = draws(seed)
    stride, padding, dilation, groups = draw(1, 3), draw(0, 2), draw(1, 2), 1 + seed // 9
    x, window = uniform(3, 4, *draw(5, 7)), draw(1, 3)
    assert_like_torch(
        lambda *a: ops.conv(*a, stride, padding, dilation, groups),
        lambda *a: getattr(functional, f"conv{rank}d")(*a, stride, padding, dilation, groups),
        *(x, uniform(6, 4 // groups, *window), uniform(6)),
    )
    extra = tuple(max(pair) - 1 for pair in zip(stride, dilation, strict=True))
    transposed = getattr(functional, f"conv_transpose{rank}d")
    assert_like_torch(
        lambda *a: ops.conv_transpose(*a, stride, padding, dilation, groups, output_padding=extra),
        lambda *a: transposed(*a, stride, padding, extra, groups, dilation),
        *(x, uniform(4, 6 // groups, *window), uniform(6)),
    )


@pytest.mark.parametrize("seed", range(24))
def test_pooling_with_ties_nans_and_infs(seed, unfolding):
    rank, draw = draws(seed)
    settings, dilation, ceil = (draw(2, 3), draw(1, 3), draw(0, 1)), draw(1, 2), seed % 2 == 0
    x = np.round(uniform(2, 2, *draw(5, 8), seed=seed))
    counted = seed % 4 < 2
    assert_like_torch(
        lambda x: ops.avg_pool(x, *settings, ceil_mode=ceil, count_padding=counted),
        lambda x: getattr(functional, f"avg_pool{rank}d")(x, *settings, ceil, counted),
        x,
    )
    x[0, 0], x[1, 1][x[1, 1] == 1] = -np.inf, np.nan

    def theirs(x):
        return getattr(functional, f"max_pool{rank}d")(x, *settings, dilation, ceil, True)

    indices = theirs(torch.tensor(x))[1].numpy()
    assert_same(ops.max_pool_indices(x[1], *settings, dilation, ceil), indices[1])
    assert_same(ops.max_pool(x, *settings, dilation, ceil), theirs(torch.tensor(x))[0].numpy())
    assert_like_torch(
        lambda x: ops.max_pool(x, *settings, dilation, ceil), lambda x: theirs(x)[0], x[1:]
    )


def test_padding_never_takes_the_gradient_from_minus_infinity(unfolding):
    grad = gl.grad(lambda x: ops.sum(ops.max_pool(x, 3, 1, 1)))(np.full(3, -np.inf))
    assert grad.tolist() == [2, 1, 0]


def test_channels_last_is_channels_first_rearranged():
    x, weight = uniform(2, 5, 6, 4), uniform(3, 2, 2, 6)
    assert_like_torch(
        lambda x, w: ops.conv(x, w, padding="same_upper", groups=2, channels_last=True),
        lambda x, w: functional.conv2d(
            functional.pad(x.movedim(-1, 1), (0, 1, 1, 1)), w.permute(3, 2, 0, 1), groups=2
        ).movedim(1, -1),
        *(x, weight),
    )


def test_normalisation():
    x, scale, bias = uniform(4, 3, 5), uniform(3), uniform(3, seed=1)
    assert_like_torch(
        ops.batch_norm, lambda x, *a: functional.batch_norm(x, None, None, *a, True), x, scale, bias
    )
    assert_like_torch(
        lambda *a: ops.layer_norm(*a, axis=(1, 2)),
        lambda x, *a: functional.layer_norm(x, (3, 5), *a),
        *(x, uniform(3, 5), uniform(3, 5, seed=1)),
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: ops.conv(x, np.ones((2, 2, 3))), "x has 4 channels, but the weight is for 2"),
        (lambda x: ops.conv(x, np.ones((2, 4, 3, 3))), "need one rank"),
        (lambda x: ops.conv(x, np.ones((3, 2, 3)), groups=2), "2 equal groups"),
        (lambda x: ops.conv(x, np.ones((2, 4, 7))), "spans 7 does not fit in 5"),
        (lambda x: ops.conv(x, np.ones((2, 4, 3)), np.ones(3)), "each of the 2 channels"),
        (lambda x: ops.conv(x, np.ones((2, 4, 3)), stride=0), "stride is a number from 1 up"),
        (lambda x: ops.conv(x, np.ones((2, 4, 3)), padding="full"), "not 'full'"),
        (lambda x: ops.conv_transpose(x, np.ones((4, 1, 1)), padding=3), "leaves nothing"),
        (lambda x: ops.max_pool(x, (2, 2, 2, 2)), "too few axes"),
        (lambda x: ops.avg_pool(x, 2, padding=(1, 1)), "for each of 1 axes"),
        (lambda x: ops.batch_norm(x, np.ones(5)), "each of the 4 channels"),
        (lambda x: ops.batch_norm(x, mean=np.ones(4)), "both a mean and a variance"),
    ],
)
def test_bad_settings_are_named(build, message):
    with pytest.raises(gl.GraphlabError, match=message):
        build(gl.Graph().placeholder("x", "float64", (None, 4, 5)))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_large_choice_against_zero_keeps_every_bit(dtype, backend):
    rng, library = np.random.default_rng(0), get_backend(backend).library
    x = rng.choice(np.array([np.nan, np.inf, -np.inf, -0.0, -1.5, 2], dtype), (3, 1, 1100)).T
    condition = rng.random((1100, 2, 1)) < 0.5
    on_device = library.asarray(condition), library.asarray(x)
    for found, expected in [
        (ops.where(*on_device, 0), np.where(condition, x, 0)),
        (ops.where(on_device[0], 0, on_device[1]), np.where(condition, 0, x)),
    ]:
        assert_same(found, expected)
        assert host(found).tobytes() == expected.tobytes()
