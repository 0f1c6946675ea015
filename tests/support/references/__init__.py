"""What each op's function should return, written without graphlab.

A function that NumPy lacks has an entry in the REFERENCES of one of the modules here.
"""

import importlib
import pkgutil

import numpy as np

_NOT_IN_NUMPY = {
    name: function
    for module in pkgutil.iter_modules(__path__)
    for name, function in importlib.import_module(f"{__name__}.{module.name}").REFERENCES.items()
}


def reference(name):
    """The reference for the function of this name in gl.ops."""
    return _NOT_IN_NUMPY.get(name) or getattr(np, name)
