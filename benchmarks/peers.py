"""Each library's way to a workload's value and gradient, as a function without arguments."""

import functools
from types import SimpleNamespace

import numpy as np

import graphlab as gl


def library(module, **others):
    shared = ("tanh", "sum", "mean", "square", "argmax", "amax")
    return SimpleNamespace(**{name: getattr(module, name) for name in shared}, **others)


def python_loop(steps, body, x):
    for _ in range(steps):
        x = body(x)
    return x


def graphlab_library():
    ops = gl.ops

    def routed(x, choice, experts):
        parts = ops.dynamic_partition(x, choice, len(experts))
        places = ops.dynamic_partition(np.arange(x.shape[0]), choice, len(experts))
        return ops.dynamic_stitch(places, [f(part) for f, part in zip(experts, parts, strict=True)])

    def repeat(steps, body, x):
        return ops.while_loop(lambda i, _: i < steps, lambda i, h: (i + 1, body(h)), (0, x))[1]

    layers = ("conv", "relu", "max_pool", "cross_entropy", "layer_norm", "softmax", "gelu")
    return library(
        ops, routed=routed, repeat=repeat, **{name: getattr(ops, name) for name in layers}
    )


def graph_of(workload):
    """The loss, its parameters, and the feeds. Nothing is stored, so nothing can be folded."""
    graph, arrays = gl.Graph(), [*workload.parameters, *workload.data]
    inputs = [graph.placeholder(f"x{i}", a.dtype, a.shape) for i, a in enumerate(arrays)]
    parameters, data = inputs[: len(workload.parameters)], inputs[len(workload.parameters) :]
    loss = workload.loss(graphlab_library(), parameters, *data)
    return loss, parameters, dict(zip(inputs, arrays, strict=True))


def session(workload, optimize=True):
    loss, parameters, feeds = graph_of(workload)
    fetches = loss, gl.gradients(loss, parameters)
    return functools.partial(gl.Session(loss.graph, optimize=optimize).run, fetches, feeds)


def cached(workload):
    both = gl.value_and_grad(functools.partial(workload.loss, graphlab_library()), cache=True)
    return functools.partial(both, workload.parameters, *workload.data)


def by_hand(workload):
    return functools.partial(workload.by_hand, workload.parameters, *workload.data)


def hips_autograd(workload):
    import autograd
    import autograd.numpy

    lib = library(autograd.numpy, repeat=python_loop)
    both = autograd.value_and_grad(lambda *arguments: workload.loss(lib, *arguments))
    return functools.partial(both, workload.parameters, *workload.data)


def pytorch(workload):
    import torch
    from torch.nn import functional

    def routed(x, choice, experts):
        y = torch.zeros_like(x)
        for number, expert in enumerate(experts):
            (rows,) = torch.nonzero(choice == number, as_tuple=True)
            y[rows] = expert(x[rows])
        return y

    lib = library(
        torch,
        conv=functional.conv2d,
        max_pool=functional.max_pool2d,
        layer_norm=lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias),
        routed=routed,
        repeat=python_loop,
        **{n: getattr(functional, n) for n in ("relu", "cross_entropy", "softmax", "gelu")},
    )
    torch.set_num_threads(1)
    parameters = [torch.tensor(array, requires_grad=True) for array in workload.parameters]
    data = [torch.tensor(array) for array in workload.data]

    def run():
        loss = workload.loss(lib, parameters, *data)
        return loss.detach(), torch.autograd.grad(loss, parameters)

    return run


def jax_jit(workload):
    import jax
    from jax import lax, nn
    from jax import numpy as jnp

    def max_pool(x, window):
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, *window), (1, 1, *window), "VALID")

    def cross_entropy(logits, labels):
        return -jnp.take_along_axis(nn.log_softmax(logits), labels[:, None], -1).mean()

    lib = library(
        jnp,
        conv=lambda x, w, bias, padding: lax.conv(x, w, (1, 1), "SAME") + bias[:, None, None],
        relu=nn.relu,
        max_pool=max_pool,
        cross_entropy=cross_entropy,
        layer_norm=lambda x, scale, bias: nn.standardize(x) * scale + bias,
        softmax=nn.softmax,
        gelu=functools.partial(nn.gelu, approximate=False),
        repeat=lambda steps, body, x: lax.fori_loop(0, steps, lambda _, h: body(h), x),
    )
    both = jax.jit(jax.value_and_grad(lambda *arguments: workload.loss(lib, *arguments)))
    arguments = jax.device_put([workload.parameters, *workload.data])
    return lambda: jax.block_until_ready(both(*arguments))


WAYS = {
    "hand-written NumPy": by_hand,
    "HIPS autograd": hips_autograd,
    "PyTorch eager": pytorch,
    "jax.jit": jax_jit,
    "Session, plain": functools.partial(session, optimize=False),
    "Session": session,
    "value_and_grad": cached,
}
