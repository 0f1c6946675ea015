"""Telling whether an argument that is no array, such as a config, is as it was in a trace."""

import hashlib
import pickle
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

_PLAIN = (type(None), bool, int, float, str, bytes)


def fingerprint(value: Any) -> Any:
    """Equal for equal contents. An object that cannot be read is equal to nothing."""
    if type(value) in _PLAIN:
        return type(value), value
    digest = hashlib.blake2b()
    pickler = _Fingerprinter(SimpleNamespace(write=digest.update))
    try:
        pickler.dump(value)
    except Exception:
        return object()
    return digest.digest(), pickler.code


class _Fingerprinter(pickle.Pickler):
    """Code counts by its identity. A class or a module also counts by the settings in it."""

    def __init__(self, file: Any) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.code: list[Any] = []

    def persistent_id(self, value: Any) -> str | None:
        if not isinstance(value, type | ModuleType | FunctionType):
            return None
        self.code.append(value)
        holders = value.__mro__ if isinstance(value, type) else [value]
        held = (item for holder in holders for item in vars(holder).items())
        kinds = (*_PLAIN, tuple, list)
        return repr([(name, x) for name, x in held if type(x) in kinds and name[0] != "_"])
