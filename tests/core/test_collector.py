"""Building a graph leaves Python's garbage collector as the user had set it."""

import gc

import numpy as np
import pytest

import graphlab as gl


@pytest.mark.parametrize("first", [0, 123, 10**7])
def test_the_threshold_comes_back_also_after_an_error(first):
    before = gc.get_threshold()
    gc.set_threshold(first, 7, 5)
    try:
        gl.grad(gl.grad(np.sin))(1.0)
        with pytest.raises(ZeroDivisionError):
            gl.trace(lambda x: 1 / 0, 1.0)
        assert gc.get_threshold() == (first, 7, 5)
    finally:
        gc.set_threshold(*before)
