"""Choosing an array library, and moving arrays between them."""

import numpy as np
import pytest

import graphlab as gl
from graphlab.backends import get_backend, xp
from tests.support import stand_in_cupy
from tests.support.checks import assert_same

X = np.array([1.0, -2.0])


def library_of(array):
    return type(array).__module__.partition(".")[0]


def test_results_stay_where_they_were_computed(backend):
    graph = gl.Graph()
    y = gl.ops.relu(graph.constant(X))
    assert {library_of(r) for r in gl.Session(graph, backend).run([y, y.sum()])} == {backend}
    assert library_of(gl.ops.add(X, get_backend(backend).asarray(X))) == backend


@pytest.mark.parametrize("runs_on_numpy", [True, False])
def test_its_arrays_can_be_fed_and_stored(backend, runs_on_numpy):
    graph, array = gl.Graph(), get_backend(backend).asarray(X)
    y = gl.ops.add(graph.placeholder("x") * graph.variable("w", array), array)
    session = gl.Session(graph, "numpy" if runs_on_numpy else backend)
    assert_same(session.run(y, {"x": array}), np.array([2.0, 2.0]))


def test_xp_is_numpy_again_after_a_failure(backend):
    with pytest.raises(KeyError), get_backend(backend).computing():
        assert library_of(xp.zeros(1)) == backend
        raise KeyError
    assert xp.zeros is np.zeros


def test_a_backend_that_cannot_be_used_says_why():
    def no_device():
        raise RuntimeError("no driver")

    with pytest.raises(gl.UnknownNameError, match="Did you mean 'cupy'"):
        gl.Session(gl.Graph(), "cuppy")
    with stand_in_cupy.replacing({"cupy": None}), pytest.raises(gl.BackendError, match="cuda12"):
        gl.Session(gl.Graph(), "cupy")
    with stand_in_cupy.installed(no_device), pytest.raises(gl.BackendError, match="no driver"):
        gl.Session(gl.Graph(), "cupy")


def test_the_stand_in_is_as_strict_as_cupy():
    with stand_in_cupy.installed() as cupy:
        x = cupy.asarray(X)
        for slip in (np.asarray, lambda x: x + X, lambda x: X * x, lambda x: cupy.add(x, [1, 2])):
            with pytest.raises(TypeError):
                slip(x)
        assert isinstance(cupy.sum(x), cupy.ndarray) and x.sum().shape == ()
