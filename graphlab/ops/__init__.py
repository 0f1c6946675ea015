"""The ops. Given graph tensors they add nodes; given arrays they compute.

Each family's module defines its ops, and their functions appear here under their endpoints.
"""

from typing import Any

from graphlab.core.errors import unknown_name
from graphlab.ops import (  # noqa: F401 (importing a family defines its ops)
    _activations,
    _arithmetic,
    _composites,
    _cumulative,
    _einsum,
    _indexing,
    _joining,
    _like,
    _logic,
    _matmul,
    _numpy_protocol,
    _partition,
    _reductions,
    _rounding,
    _shaping,
    _softmax,
    _transcendental,
)
from graphlab.ops._define import functions as _functions

globals().update(_functions)
__all__ = sorted(_functions)  # noqa: PLE0605


def __getattr__(name: str) -> Any:
    raise AttributeError(str(unknown_name("function in gl.ops", name, _functions)))
