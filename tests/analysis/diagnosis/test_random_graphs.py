"""Random programs on awkward numbers: a NaN or an inf is reported if and only if it arrives."""

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops

STEPS = [
    *(lambda a, b, f=f: f(a) for f in (np.sqrt, np.log, np.exp, np.tanh, np.abs, np.round)),
    *(lambda a, b, f=f: f(a) for f in (ops.relu, ops.softmax, ops.log_softmax, ops.stop_gradient)),
    *(np.add, np.subtract, np.multiply, np.divide, np.power, np.maximum, np.matmul),
    lambda a, b: np.where(b > 0, a, b),
    lambda a, b: np.where(b > 0, a, -np.inf),
    lambda a, b: a / b.sum(1),
    lambda a, b: a * b.max(0),
    lambda a, b: a.sum(1, keepdims=True) - b[0],
    lambda a, b: np.concatenate([a[:1], b[1:]]),
    lambda a, b: a[[0, 0, 2]].T,
    lambda a, b: a * np.linalg.norm(b, axis=0) + a.std(),
    lambda a, b: np.cumsum(a, 0) * b.prod(),
    lambda a, b: ops.layer_norm(a, b[0], 0.0),
    lambda a, b: (a * 300).astype("float16").astype(a.dtype),
    lambda a, b: ops.cond(b[0, 0] > 0, lambda: np.sqrt(a), lambda: a * b),
    lambda a, b: ops.while_loop(lambda i, h: i < 2, lambda i, h: (i + 1, h / b), [0, a])[1],
]
NUMBERS = [0, 0, 1, -1, 0.5, 2, 2, 3, -3, 1e-3, 200]


def random_debugger(seed, backend="numpy"):
    rng, graph = np.random.default_rng(seed), gl.Graph()
    dtype = rng.choice(["float16", "float32", "float64"])
    numbers = NUMBERS + [np.nan, np.inf, -np.inf] * (seed % 7 == 0)
    tensors = [graph.variable(name, rng.choice(numbers, (3, 3)), dtype) for name in "uv"]
    tensors.append(graph.placeholder("x", dtype, value=rng.choice(numbers, (3, 3))))
    for _ in range(rng.integers(1, 7)):
        a, b = tensors[rng.integers(-2, 0)], tensors[rng.integers(len(tensors))]
        tensors.append(STEPS[rng.integers(len(STEPS))](a, b))
    graph.outputs = [tensors[-1][: rng.integers(1, 4)].sum()]
    return gl.Debugger(graph, backend=backend)


def check(debugger):
    findings = gl.diagnose(debugger).findings
    errors = {f.kind for f in findings if f.severity == "error" and f.kind.startswith("non-finite")}
    grads = [debugger.grad(name) for name in "uv"]
    if not np.isfinite(float(debugger.value(debugger.loss))):
        assert findings[0].kind == "non-finite-value"
    elif any(grad is not None and not np.isfinite(grad.tolist()).all() for grad in grads):
        assert findings[0].kind == "non-finite-gradient"
    else:
        assert not errors
    for finding in findings:
        assert finding.message and finding.fix
        if finding.position is not None:
            assert debugger.steps[finding.position - 1].operation is finding.operation
        if finding.element is not None:
            assert np.zeros(finding.tensor.shape or ())[finding.element].ndim == 0


@pytest.mark.parametrize("first", [0, pytest.param(1000, marks=pytest.mark.slow)])
def test_random_programs(first):
    for seed in range(first, 3 * first + 80):
        print("seed", seed)
        check(random_debugger(seed))


def test_random_programs_on_each_backend(backend):
    for seed in range(12):
        check(random_debugger(seed, backend))
