"""gl.check_backward, on two-layer networks with one mistake planted at a time."""

import runpy

import numpy as np
import pytest

import graphlab as gl

PROGRAM = """
import numpy as np

def loss(W1, b1, W2, x, y):
    z = x @ W1 + b1
    h = np.tanh(z)
    scores = h @ W2
    p = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    return -np.log(p[np.arange(len(x)), y]).mean() + 0.1 * (W2**2).sum()

def backward(W1, b1, W2, x, y):
    n = len(x)
    h = np.tanh(x @ W1 + b1)
    e = np.exp(h @ W2 - 1)
    d = e / e.sum(axis=1, keepdims=True)
    d[np.arange(n), y] -= 1
    d /= n
    slope = 1 - h**2
    dW2 = h.T @ d + 0.2 * W2
    dh = d @ W2.T
    dz = dh * slope
    db1 = dz.sum(axis=0)
    dW1 = x.T @ dz
    return dW1, db1, dW2
"""
LATE = (
    PROGRAM.replace("    d /= n\n", "")
    .replace("h.T @ d", "h.T @ d / n")
    .replace("(axis=0)", "(axis=0) / n")
    .replace("x.T @ dz", "x.T @ dz / n")
)


def checked(text, tmp_path):
    (path := tmp_path / "net.py").write_text(text)
    space, rng = runpy.run_path(str(path)), np.random.default_rng(0)
    args = [rng.standard_normal(shape) for shape in [(4, 4), 4, (4, 4), (7, 4)]]
    return gl.check_backward(space["loss"], space["backward"], *args, rng.integers(4, size=7))


@pytest.mark.parametrize("program", [PROGRAM, LATE])
def test_right(program, tmp_path):
    result = checked(program, tmp_path)
    assert result.passed and result.source is None and "none for x" in result.message


@pytest.mark.parametrize("program", [PROGRAM, LATE], ids=["early", "late"])
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("dh = d @ W2.T", "dh = -d @ W2.T", "sign"),
        ("dh = d @ W2.T", "dh = d @ W2", "transpose"),
        ("dh = d @ W2.T", "dh = d.T @ W2", "raises ValueError"),
        ("x.T @ dz", "dz.T @ x", "transpose"),
        ("dz.sum(axis=0)", "dz * 1", "sum is missing"),
        ("dz.sum(axis=0)", "dz.mean(axis=0)", "batch size"),
        ("dz.sum(axis=0)", "dz.sum(axis=1)", "shape"),
        ("dz = dh * slope", "dz = dh * (1 - h)", "local derivative"),
        ("dz = dh * slope", "dz = dh * slope / 2", "divided by 2"),
        (" + 0.2 * W2", " + 0", "only a part"),
    ],
)
def test_a_slip_is_found_at_its_line(program, old, new, said, tmp_path):
    result = checked(program.replace(old, new), tmp_path)
    assert not result.passed and new in result.source.text, result
    assert said in result.message or program is LATE, result


def test_a_missing_division(tmp_path):
    result = checked(PROGRAM.replace("    d /= n\n", ""), tmp_path)
    assert "-= 1" in result.source.text and "times 7" in result.message
    result = checked(LATE.replace("x.T @ dz / n", "x.T @ dz"), tmp_path)
    assert "dW1" in result.source.text and "batch size" in result.message


def test_dicts_scalars_and_bad_input():
    def loss(params, x):
        return (params["w"] * x + params["b"]) ** 2

    def backward(params, x):
        d = 2 * (params["w"] * x + params["b"])
        return {"b": d, "w": d * x}

    args = {"w": 0.3, "b": 0.4}, 1.5
    assert gl.check_backward(loss, backward, *args).passed
    assert "sign" in gl.check_backward(np.cos, lambda x: np.sin(x), 0.3).message
    assert not gl.check_backward(loss, lambda *_: None, *args).passed
    assert not gl.check_backward(np.cos, lambda x: np.nan, 0.3).passed
    with pytest.raises(gl.GraphError, match=r"gradients of params.w, params.b, x"):
        gl.check_backward(loss, lambda *_: {"c": 1.0}, *args)
    with pytest.raises(gl.ShapeError, match="one scalar"):
        gl.check_backward(np.sin, np.cos, np.ones(2))
