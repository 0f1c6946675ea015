"""Seeded programs of nested branches and loops, against PyTorch running them as plain Python."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import graphlab as gl
from graphlab import ops


def python_while(test, body, variables):
    while test(*variables):
        variables = body(*variables)
    return variables


TORCH = SimpleNamespace(
    cond=lambda predicate, yes, no: yes() if predicate else no(),
    while_loop=python_while,
    **{name: getattr(torch, name) for name in ("sin", "tanh", "sum", "round", "sqrt", "flip")},
)


def expression(rng, known, depth):
    """A function of a library and a list of `known` vectors."""
    kinds = ["leaf", "sin", "add", "mul", "cond", "cond", "while", "while", "round", "root"]
    kind = rng.choice(kinds) if depth else "leaf"
    if kind == "leaf":
        which = rng.randrange(known)
        return lambda lib, xs: xs[which]
    a, b, c = (expression(rng, known, depth - 1) for _ in range(3))
    if kind == "while":
        bodies = [expression(rng, known + 2, depth - 1) for _ in range(2)]
        trips, limit, result = rng.randrange(4), rng.uniform(-1, 3), rng.randrange(1, 3)

        def loop(lib, xs):
            def body(i, u, v):
                return i + 1, *(lib.tanh(one(lib, [*xs, u, v])) for one in bodies)

            def test(i, u, v):
                return (lib.sum(u) < limit) & (i < trips)

            return lib.while_loop(test, body, (0, a(lib, xs), b(lib, xs)))[result]

        return loop

    def root(lib, xs):  # NaN, in value and slope, on the branch that is not taken
        x = a(lib, xs)
        outside = lib.sqrt(lib.sum(x))
        return lib.cond(lib.sum(x) > 0.1, lambda: outside * b(lib, xs), lambda: c(lib, xs))

    return {
        "sin": lambda lib, xs: lib.sin(a(lib, xs)),
        "add": lambda lib, xs: a(lib, xs) + 0.5 * b(lib, xs),
        "mul": lambda lib, xs: a(lib, xs) * b(lib, xs),
        "round": lambda lib, xs: lib.round(a(lib, xs)) * 0.3 + b(lib, xs),
        "cond": lambda lib, xs: lib.cond(
            lib.sum(a(lib, xs)) > 0.05, lambda: b(lib, xs), lambda: c(lib, xs)
        ),
        "root": root,
    }[kind]


def program(seed):
    rng = random.Random(seed)
    body = expression(rng, 3, rng.choice([1, 2, 3, 3]))
    return lambda lib, xs: lib.sum(lib.sin(body(lib, xs)))


def by_torch(loss, arrays, orders):
    """The loss, and for each order the gradients of a mix of the order before."""
    xs = [torch.tensor(array, requires_grad=True) for array in arrays]
    y = loss(TORCH, xs)
    results = [y]
    for _ in range(orders):
        y = y + 0 * xs[0][0]
        grads = torch.autograd.grad(y, xs, create_graph=True, materialize_grads=True)
        results += grads
        y = sum(torch.sum(torch.sin(grad)) for grad in grads)
    return [result.detach().numpy() for result in results]


def inputs(seed):
    return list(np.random.default_rng(seed).uniform(-1, 1, (3, 2)))


def assert_close(found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(0 * b if a is None else a, b, 1e-9, 1e-11, equal_nan=False)


@pytest.mark.parametrize("seed", range(60))
def test_two_derivatives_in_a_graph_and_in_the_debugger(seed):
    loss, graph = program(seed), gl.Graph()
    shape = [(2,), (None,), None][seed % 3]
    xs = [graph.placeholder(name, float, shape) for name in "abc"]
    y = loss(ops, xs)
    first = gl.gradients(y, xs, unconnected="zero")
    mix = sum(ops.sum(ops.sin(grad)) for grad in first)
    second = gl.gradients(mix, xs, unconnected="zero")
    session, debuggers = gl.Session(graph), {}
    for run in range(3):
        arrays = inputs([seed, run])
        feeds, expected = dict(zip(xs, arrays, strict=True)), by_torch(loss, arrays, 2)
        assert_close(session.run([y, *first, *second], feeds), expected)
        for of, wanted in ((y, expected[1:4]), (mix, expected[4:])):
            if of in debuggers:
                debuggers[of].feed(feeds)
            else:
                debuggers[of] = gl.Debugger(graph, of, feeds)
            assert_close([debuggers[of].grad(x) for x in xs], wanted)


@pytest.mark.parametrize("seed", range(100, 112))
def test_a_third_derivative(seed):
    loss, graph, arrays = program(seed), gl.Graph(), inputs(seed)
    xs = [graph.variable(name, array) for name, array in zip("abc", arrays, strict=True)]
    results = [y := loss(ops, xs)]
    for _ in range(3):
        results += gl.gradients(y, xs, unconnected="zero")
        y = sum(ops.sum(ops.sin(grad)) for grad in results[-3:])
    assert_close(gl.Session(graph).run(results), by_torch(loss, arrays, 3))


@pytest.mark.parametrize("seed", range(200, 230))
def test_traced_and_on_plain_arrays(seed):
    loss = program(seed)

    def function(xs):
        return loss(ops, xs)

    cached = gl.value_and_grad(function, cache=True)
    graph = gl.trace(function, inputs(seed))
    assert not graph.guards
    for run in range(3):
        arrays = inputs([seed, run])
        expected = by_torch(loss, arrays, 1)
        assert_close([function(arrays)], expected[:1])
        for derivative in (gl.value_and_grad(function), cached):
            value, grads = derivative(arrays)
            assert_close([value, *grads], expected)
        debugger = gl.Debugger(graph, feeds=dict(zip(graph.inputs, arrays, strict=True)))
        assert_close([debugger.value(debugger.loss), *map(debugger.grad, graph.inputs)], expected)
