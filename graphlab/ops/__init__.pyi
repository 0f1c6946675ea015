# The functions are made from the ops' specs on import, where a type checker cannot see them.
from collections.abc import Callable
from typing import Any

def __getattr__(name: str) -> Callable[..., Any]: ...
