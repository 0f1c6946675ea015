"""The ipywidgets side of graphlab: a debugger as view data, and gestures as calls."""

from graphlab_widgets.explorer import Explorer
from graphlab_widgets.training.watch import Watch

__all__ = ["Explorer", "Watch"]
