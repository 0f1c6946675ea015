"""A machine with a GPU may lack SciPy. There, only the tests that call it are skipped."""

import pytest


def from_scipy(name):
    """Such as "special.erf"."""
    module, _, function = name.rpartition(".")
    return lambda *args: getattr(pytest.importorskip(f"scipy.{module}"), function)(*args)
