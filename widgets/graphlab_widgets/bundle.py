"""The front end's code, sent once per kernel.

anywidget sends a widget's script with every instance. So an explorer carries only a small
loader, which takes the real code from one widget that is never displayed.
"""

from importlib.resources import files
from typing import ClassVar

import ipywidgets
import traitlets

from graphlab.core.errors import GraphlabError


def read_static(name: str) -> str:
    file = files("graphlab_widgets") / "static" / name
    if not file.is_file():
        raise GraphlabError("The explorer's front end has not been built. Run `make build`.")
    return file.read_text(encoding="utf-8")


class Bundle(ipywidgets.Widget):  # type: ignore[misc]
    code = traitlets.Unicode().tag(sync=True)
    _shared: ClassVar["Bundle | None"] = None

    @classmethod
    def reference(cls) -> str:
        """How the loader finds this kernel's bundle."""
        if cls._shared is None or cls._shared.comm is None:
            cls._shared = cls(code=read_static("explorer.js"))
        return f"anywidget:{cls._shared.model_id}"
