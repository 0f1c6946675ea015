"""Libraries that only some features need."""

import importlib.util

from graphlab.core.errors import GraphlabError


class MissingExtraError(GraphlabError, ImportError):
    """A library is not installed, or is too old."""


def require_extra(extra: str, *modules: str) -> None:
    """Say which extra to install, if one of its modules is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise MissingExtraError(
                f"This needs {module}, which is not installed. Install graphlab with its "
                f'"{extra}" extra: in the checkout, pip install ".[{extra}]".'
            )
