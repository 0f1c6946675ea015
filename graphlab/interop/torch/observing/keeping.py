"""Which modules keep their tensors whole, in a run that is past the memory budget."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from graphlab.core.errors import unknown_name
from graphlab.core.unkept import OUTSIDE
from graphlab.interop.torch.recording.modules import Modules
from graphlab.interop.torch.recording.raw_graph import CallSite


class Keeping:
    def __init__(self, modules: Modules, patterns: Sequence[str]) -> None:
        self._modules, self._patterns = modules, patterns
        self._matched = {OUTSIDE}
        self._known: dict[int, bool] = {}

    def __call__(self, site: CallSite) -> bool:
        """Whether a call is in a module that is named, or in a part of one."""
        if not self._patterns or site.module is None:
            return OUTSIDE in self._patterns and bool(site.function)
        if id(site.module) not in self._known:
            names = [name.split(".") for name in self._modules.names_of(site.module)]
            around = [".".join(parts[:n]) for parts in names for n in range(1, len(parts) + 1)]
            matched = {p for p in self._patterns if any(fnmatchcase(name, p) for name in around)}
            self._matched |= matched
            self._known[id(site.module)] = bool(matched)
        return self._known[id(site.module)]

    def check(self) -> None:
        for pattern in self._patterns:
            if pattern not in self._matched:
                raise unknown_name("module in this run", pattern, self._modules.all_names())
