"""Random programs of views, copies and writes give what NumPy gives."""

import random

import numpy as np
import pytest

import graphlab as gl

STARTS = [
    "np.zeros((4, 4))",
    "np.ones((4, 4)).T",
    "np.arange(8.0)",
    "np.zeros_like(x)",
    "x.T * y.T",
]
DERIVED = """{a}.T; {a}[0]; {a}[-1]; {a}[::-1]; {a}[1:]; {a}[::2]; {a}[..., 0]; {a}[..., :2]
{a}[None]; {a}[...]; {a}[[0, 0]]; {a}.reshape(-1); {a}.reshape(2, -1); {a}.ravel(); {a}.flatten()
{a}.copy(); np.copy({a}); np.array({a}); np.flip({a}); np.squeeze({a}); np.swapaxes({a}, 0, -1)
np.split({a}, 2)[1]; np.take({a}, 0, axis=0); np.diagonal({a}); np.expand_dims({a}, 1)
np.moveaxis({a}, 0, -1); np.ones_like({a}); {a}.astype(float); np.atleast_2d({a}); {a}
np.sin({a}); {a} * {b}; {a} + 1; np.roll({a}, 1); np.tile({a}, 1); np.cumsum({a}, axis=0)
np.tile({a}, 2); {a}.repeat(2, axis=-1); np.roll({a}, 1, -1); np.full_like({a}, y[0, 0])
np.diag({a})"""
WRITES = """{a} += {b}; {a} *= 0.5; {a} -= np.sin({b}).sum(); {a} *= np.cos({b}); {a}[0] = 2
{a}[0] = {b}[-1]; {a}[-1] += {b}.mean(); {a}[...] = {b}; {a}[1:] = {a}[:-1] * 2; {a}[0][1] = y[0, 0]
{a}[[0, 0]] += {b}.mean(); {a}[{a} > 0.3] = 0.1; {a}[{a} < -0.2] *= x[1, 1]; {a}.fill({b}.mean())
np.add({a}, {b}, out={a}); np.tanh({b}, out={a}); np.add.at({a}, [0, 0], {b}.mean())
{a}[..., 0] = {b}.mean(); {a}[::-1] += y[0, 1]"""


def templates(text):
    return [part.strip() for line in text.splitlines() for part in line.split(";")]


def compiled(lines, names):
    total = " + ".join(f"weighted({name})" for name in names)
    source = "\n    ".join(["def f(x, y):", *lines, f"return [{total}, {', '.join(names)}]"])
    namespace = {"np": np, "weighted": weighted}
    exec(source, namespace)
    return namespace["f"], source


def weighted(a):
    return np.sum(a * np.cos(np.arange(a.size)).reshape(a.shape))


def inputs(seed):
    return list(np.random.default_rng(seed).normal(size=(2, 4, 4)))


def random_program(seed):
    """Lines are drawn until NumPy itself has accepted enough of them."""
    rng, lines, names = random.Random(seed), [], ["x", "y"]
    for name in ("p", "q"):
        lines.append(f"{name} = {rng.choice(STARTS)}")
        names.append(name)
    while len(lines) < 14:
        operands = {"a": rng.choice(names[-5:]), "b": rng.choice(names)}
        if rng.random() < 0.5:
            new = [f"v{len(lines)}"]
            line = f"{new[0]} = {rng.choice(templates(DERIVED)).format(**operands)}"
        else:
            new, line = [], rng.choice(templates(WRITES)).format(**operands)
        try:
            results = compiled([*lines, line], names + new)[0](*inputs(0))
        except (ValueError, IndexError, TypeError, RuntimeWarning):
            continue
        if all(np.ndim(result) and np.size(result) for result in results[1:]):
            lines.append(line)
            names += new
    return compiled(lines, names)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(150))
def test_random_program(seed):
    function, source = random_program(seed)
    graph = gl.trace(function, *inputs(0))
    grads = gl.gradients(graph.outputs[0], graph.inputs, unconnected="zero")
    for point in (0, 1):
        x, y = inputs(point)
        values, (dx, dy) = gl.Session(graph).run([graph.outputs, grads], {"x": x, "y": y})
        for value, expected in zip(values, function(*inputs(point)), strict=True):
            np.testing.assert_allclose(value, expected, rtol=1e-11, atol=1e-12, err_msg=source)
        u, v = np.multiply(inputs(2), 1e-7)
        slope = (function(x + u, y + v)[0] - function(x - u, y - v)[0]) / 2e-7
        found = np.sum(dx * u + dy * v) / 1e-7
        np.testing.assert_allclose(found, slope, rtol=1e-5, atol=1e-5, err_msg=source)
