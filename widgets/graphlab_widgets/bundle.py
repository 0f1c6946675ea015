"""The front end's code, sent once per kernel.

anywidget sends a widget's script with every instance. So an explorer carries only a small
loader, which takes the real code from one widget that is never displayed.
"""

from importlib.resources import files
from typing import Any, ClassVar

import ipywidgets
import traitlets

from graphlab.core.errors import GraphlabError
from graphlab_widgets.hosts import in_marimo


def read_static(name: str) -> str:
    file = files("graphlab_widgets") / "static" / name
    if not file.is_file():
        raise GraphlabError("The explorer's front end has not been built. Run `make build`.")
    return file.read_text(encoding="utf-8")


class Bundle(ipywidgets.Widget):  # type: ignore[misc]
    code = traitlets.Unicode().tag(sync=True)
    _shared: ClassVar["Bundle | None"] = None

    @classmethod
    def shared(cls) -> "Bundle":
        if in_marimo():  # which closes a widget when its cell runs again, and keeps visitors apart
            return cls(code=read_static("explorer.js"))
        if cls._shared is None or cls._shared.comm is None:
            cls._shared = cls(code=read_static("explorer.js"))
        return cls._shared


def bundle_trait() -> Any:
    """It holds the widget itself, so that ipywidgets' `dependency_state` finds it."""
    return traitlets.Instance(Bundle).tag(
        sync=True,
        to_json=lambda bundle, _: f"anywidget:{bundle.model_id}",
        from_json=lambda _, owner: owner.trait_values()["_bundle"],
    )
