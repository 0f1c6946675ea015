"""The ops. Given graph tensors they add nodes; given arrays they compute.

Each family's module defines its ops, and their functions appear here under their endpoints.
"""

import importlib as _importlib
import pkgutil as _pkgutil
from typing import Any

from graphlab.core.errors import unknown_name
from graphlab.core.spec import built_in as _built_in
from graphlab.ops.framework.define import functions as _functions

for _family in _pkgutil.walk_packages(__path__, f"{__name__}."):
    _importlib.import_module(_family.name)

globals().update(_functions)
_hidden = {name for op in _built_in.values() if op.spec.hidden for name in op.spec.endpoints}
__all__ = sorted(_functions.keys() - _hidden)  # noqa: PLE0605


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    raise AttributeError(str(unknown_name("function in gl.ops", name, __all__)))
