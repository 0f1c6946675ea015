"""Where in the user's code a run is, and what that code calls its tensors."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import torch

from graphlab.core.source import Source
from graphlab.interop.common.user_code import (
    is_users,
    local_variables,
    running_frames,
    visible_variables,
)
from graphlab.interop.torch.arguments import within
from graphlab.interop.torch.recording.bindings import Bindings
from graphlab.interop.torch.recording.modules import Modules
from graphlab.interop.torch.recording.raw_graph import CallSite

_BY_FX = "<eval_with_key>"  # the file name of code that torch.fx wrote


class Sites:
    def __init__(self, bindings: Bindings, modules: Modules, outside: Source) -> None:
        self._bindings, self._modules, self._raw = bindings, modules, bindings.raw
        self.outside = CallSite(None, outside)
        self.stand_in = outside
        """The line of an op that no code of the user's calls."""
        self.function = ""
        """The outermost PyTorch function that is running."""
        self.caller: FrameType | None = None
        """The frame that calls the model. The frames around it are no part of the run."""
        self.names: dict[int, str] = {}
        """What the code calls the tensors that it closes over."""
        self.saw_compiled = False
        self._site: CallSite | None = None
        self._frame: FrameType | None = None
        self._in_frame: dict[FrameType, list[CallSite]] = {}

    @property
    def current(self) -> CallSite:
        """All ops of one call share one site."""
        if self._site is None or not self.function:
            self._site = self.new()
        return self._site

    def new(self) -> CallSite:
        frame, in_layer = self._user_frame()
        self.name_variables(frame)
        source = Source(frame.f_code.co_filename, frame.f_lineno) if frame else self.stand_in
        site = CallSite(self._modules.current, source, self.function)
        if frame and not in_layer:
            site.frame = frame
            self._in_frame.setdefault(frame, []).append(site)
        return site

    @contextmanager
    def calling(self, function: str) -> Iterator[None]:
        self.function, self._site = function, None
        try:
            yield
        finally:
            self.function = ""

    def _user_frame(self) -> tuple[FrameType | None, bool]:
        """The innermost frame outside PyTorch, and whether a layer of PyTorch's lies between."""
        in_layer = False
        for frame in running_frames(self.caller):
            module = frame.f_globals.get("__name__") or ""
            is_torch = module.partition(".")[0] == "torch" or _BY_FX in frame.f_code.co_filename
            if not is_torch and is_users(frame):
                return frame, in_layer
            in_layer |= module.startswith("torch.nn.modules")
            self.saw_compiled |= frame.f_code.co_name == "compile_wrapper"
        return None, in_layer

    def is_under(self, package: str) -> bool:
        """Whether this package of PyTorch's, and not the user's code, asks for the running op."""
        for frame in running_frames(self.caller):
            module = frame.f_globals.get("__name__") or ""
            if module.startswith(package) or (is_users(frame) and not module.startswith("torch.")):
                return module.startswith(package)
        return False

    def name_variables(self, running: FrameType | None) -> None:
        """Name nodes after the variables that they have been assigned to since the last op."""
        for frame in {self._frame, running}:
            for name, value in local_variables(frame) if frame else ():
                binding = self._bindings.known(value)
                if binding and binding.output is not None:
                    node = binding.output.operation
                    if self._raw.sites[node].frame is frame and len(node.outputs) == 1:
                        self._raw.names.setdefault(node, name)
        if running is not self._frame:
            self._frame = running
            self._let_go(set(running_frames(self.caller)) if running else set())

    def _let_go(self, running: set[FrameType]) -> None:
        """Of the frames that have ended, since they hold their tensors."""
        self.saw_compiled |= any(f.f_code.co_name == "compile_wrapper" for f in running)
        for frame in self._in_frame.keys() - running:
            for site in self._in_frame.pop(frame):
                site.frame = None

    def name_in_code(self, thing: torch.Tensor | torch.nn.Module) -> str | None:
        if id(thing) in self.names:
            return self.names[id(thing)]
        if frame := self._user_frame()[0]:
            for item in visible_variables(frame):
                for name, held in within(*item):
                    if held is thing and not name.startswith("_"):
                        return name
        return None
