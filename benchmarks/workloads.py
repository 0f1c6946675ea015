"""The models that `speed.py` times, in float32.

Each loss is written once, over a library `lib`: graphlab, HIPS autograd, PyTorch or JAX. The first
three also have a value and gradient in hand-written NumPy, as the floor to compare with.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Workload(NamedTuple):
    loss: Callable
    """`loss(lib, parameters, *data)`; the gradient is by the parameters."""
    parameters: list
    data: list
    by_hand: Callable | None = None
    lacking: tuple[str, ...] = ()
    """The peers that cannot express it."""


def normal(*shapes, seed=0):
    """Matrices are scaled so that activations keep their size."""
    rng = np.random.default_rng(seed)
    return [np.float32(rng.normal(size=shape) / math.sqrt(shape[0])) for shape in shapes]


def batch(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def chain(length=1000):
    def loss(lib, parameters):
        (x,) = parameters
        for _ in range(length):
            x = lib.tanh(x * 1.001) + 0.00001
        return lib.sum(x)

    def by_hand(parameters):
        (x,), kept = parameters, []
        for _ in range(length):
            kept.append(t := np.tanh(x * 1.001))
            x = t + 0.00001
        grad = np.ones_like(x)
        for t in reversed(kept):
            grad = grad * (1 - t * t) * 1.001
        return x.sum(), [grad]

    return Workload(loss, [np.linspace(-1, 1, 16, dtype=np.float32)], [], by_hand)


def mlp(layers, width, rows):
    def loss(lib, parameters, x, target):
        for weight, bias in zip(parameters[::2], parameters[1::2], strict=True):
            x = lib.tanh(x @ weight + bias)
        return lib.mean(lib.square(x - target))

    def by_hand(parameters, x, target):
        weights, kept = parameters[::2], [x]
        for weight, bias in zip(weights, parameters[1::2], strict=True):
            kept.append(np.tanh(kept[-1] @ weight + bias))
        error = kept[-1] - target
        grad, grads = error * (2 / error.size), []
        for layer in reversed(range(layers)):
            y = kept[layer + 1]
            grad = grad * (1 - y * y)
            grads += [grad.sum(0), kept[layer].T @ grad]
            if layer:
                grad = grad @ weights[layer].T
        return np.mean(error * error), grads[::-1]

    parameters = normal(*[(width, width), (width,)] * layers)
    return Workload(loss, parameters, [batch(rows, width), batch(rows, width, seed=2)], by_hand)


def conv_net(rows=32):
    """Three 3 × 3 convolutions with ReLU and max pooling on 32 × 32 images, then ten classes."""
    channels = [(16, 3), (32, 16), (64, 32)]

    def loss(lib, parameters, x, labels):
        *filters, head = parameters
        for weight, bias in zip(filters[::2], filters[1::2], strict=True):
            x = lib.max_pool(lib.relu(lib.conv(x, weight, bias, padding=1)), (2, 2))
        return lib.cross_entropy(x.reshape(rows, -1) @ head, labels)

    shapes = [shape for out, inner in channels for shape in ((out, inner, 3, 3), (out,))]
    parameters = [array / 3 for array in normal(*shapes, (64 * 4 * 4, 10))]
    data = [batch(rows, 3, 32, 32), np.arange(rows) % 10]
    return Workload(loss, parameters, data, lacking=("HIPS autograd",))


def transformer_block(rows=8, length=128, width=256, heads=4):
    """Causal attention and a GELU layer four times as wide, each after a layer norm."""
    each = width // heads

    def split(x):
        return x.reshape(rows, length, heads, each).swapaxes(1, 2)

    def loss(lib, parameters, x, mask):
        query, key, value, out, up, down, *norms = parameters
        h = lib.layer_norm(x, *norms[:2])
        scores = split(h @ query) @ split(h @ key).swapaxes(2, 3) / math.sqrt(each) + mask
        mixed = lib.softmax(scores, -1) @ split(h @ value)
        x = x + mixed.swapaxes(1, 2).reshape(rows, length, width) @ out
        x = x + lib.gelu(lib.layer_norm(x, *norms[2:]) @ up) @ down
        return lib.mean(lib.square(x))

    parameters = normal(*[(width, width)] * 4, (width, 4 * width), (4 * width, width))
    parameters += [np.full(width, fill, np.float32) for fill in (1, 0, 1, 0)]
    mask = np.triu(np.full((length, length), -np.inf, np.float32), 1)
    data = [batch(rows, length, width), mask]
    return Workload(loss, parameters, data, lacking=("HIPS autograd",))


def mixture_of_experts(rows=512, width=64, experts=8):
    """Each row goes to one expert of two layers, and is weighted by the router's belief."""

    def loss(lib, parameters, x, target):
        router, *weights = parameters
        belief = lib.softmax(x @ router, -1)
        layers = list(zip(weights[::2], weights[1::2], strict=True))
        functions = [lambda part, a=a, b=b: lib.tanh(part @ a) @ b for a, b in layers]
        y = lib.routed(x, lib.argmax(belief, -1), functions)
        return lib.mean(lib.square(y * lib.amax(belief, -1)[:, None] - target))

    parameters = normal((width, experts), *[(width, 2 * width), (2 * width, width)] * experts)
    data = [batch(rows, width), batch(rows, width, seed=2)]
    return Workload(loss, parameters, data, lacking=("HIPS autograd", "jax.jit"))


def loop(steps=200, width=32):
    """A recurrent cell, as a loop in the graph and not unrolled."""

    def loss(lib, parameters, x):
        weight, bias = parameters
        return lib.mean(lib.square(lib.repeat(steps, lambda h: lib.tanh(h @ weight + bias + x), x)))

    return Workload(loss, normal((width, width), (width,)), [batch(8, width)])


WORKLOADS = {
    "chain": chain,
    "small MLP": lambda: mlp(8, 32, 32),
    "large MLP": lambda: mlp(4, 1024, 256),
    "conv net": conv_net,
    "transformer block": transformer_block,
    "mixture of experts": mixture_of_experts,
    "loop": loop,
}
