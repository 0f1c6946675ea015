"""The modules that take part in a run, and from them the names of scopes and parameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import Module


@dataclass(eq=False)
class Root:
    """A module that is no part of another, as far as is known."""

    module: Module
    name: str
    caller: Module | None
    used: bool = False


def own_tensors(module: Module) -> Iterator[tuple[str, torch.Tensor]]:
    """The parameters, the buffers, and the tensors that are plain attributes."""
    yield from module.named_parameters()
    yield from module.named_buffers()
    for path, part in module.named_modules():
        for name, value in vars(part).items():
            if isinstance(value, torch.Tensor):
                yield f"{path}.{name}".removeprefix("."), value


class Modules:
    def __init__(self) -> None:
        self.roots: list[Root] = []
        self.running: list[Module] = []
        self.main: Root | None = None
        """The one whose names need no prefix."""
        self._paths: dict[int, tuple[Root, str]] = {}
        self._tensors: dict[int, tuple[Root, str, torch.Tensor]] = {}

    def knows(self, module: Module) -> bool:
        return id(module) in self._paths

    def add(self, module: Module, name: str) -> Root:
        """A new root, which takes over any that are its parts."""
        taken = {root.name for root in self.roots}
        names = (f"{name}_{i}" if i else name for i in range(len(taken) + 1))
        root = Root(module, next(n for n in names if n not in taken), self.current)
        parts = {id(part): path for path, part in module.named_modules()}
        inner = [old for old in self.roots if id(old.module) in parts and old is not self.main]
        self.roots = [old for old in self.roots if old not in inner] + [root]
        root.used = any(old.used for old in inner)
        self._paths = {key: at for key, at in self._paths.items() if at[0] not in inner}
        self._tensors = {key: at for key, at in self._tensors.items() if at[0] not in inner}
        for key, path in parts.items():
            self._paths.setdefault(key, (root, path))
        for path, tensor in own_tensors(module):
            self._tensors.setdefault(id(tensor), (root, path, tensor))
        return root

    @property
    def current(self) -> Module | None:
        return self.running[-1] if self.running else None

    def enter(self, module: Module) -> None:
        root, path = self._paths[id(module)]
        root.used = True
        for name, tensor in module.named_parameters(path, recurse=False):  # FSDP swaps them
            self._tensors.setdefault(id(tensor), (root, name, tensor))
        self.running.append(module)

    def leave(self, module: Module) -> None:
        if self.current is module:
            self.running.pop()

    def owns(self, tensor: torch.Tensor) -> bool:
        """Whether a module has this tensor. If so, that module counts as used."""
        if found := self._tensors.get(id(tensor)):
            found[0].used = True
        return found is not None

    def parameters(self) -> list[torch.Tensor]:
        """Those of the modules that were used, whether or not they were."""
        tensors = self._tensors.values()
        return [x for root, _, x in tensors if root.used and isinstance(x, torch.nn.Parameter)]

    def choose_main(self) -> None:
        """A function that uses one model has that model's names."""
        models = [r for r in self.roots if r.used and next(r.module.parameters(), None) is not None]
        if self.main is None and len(models) == 1:
            self.main = models[0]

    def name_of(self, tensor: torch.Tensor) -> str | None:
        if id(tensor) not in self._tensors:
            return None
        root, path, _ = self._tensors[id(tensor)]
        return self._prefix(root).replace("/", ".") + path

    def names_of(self, module: Module) -> list[str]:
        """Its name in `named_modules()`, if it has one; and that after its model's name."""
        root, path = self._paths[id(module)]
        return [path, f"{root.name}.{path}"] if path else [root.name]

    def all_names(self) -> list[str]:
        used = [root.module for root in self.roots if root.used]
        return [self.names_of(part)[0] for module in used for part in module.modules()]

    def root_of(self, tensor: torch.Tensor) -> Root | None:
        return self._tensors[id(tensor)][0] if id(tensor) in self._tensors else None

    def scope_of(self, module: Any) -> str:
        if module is None:
            return ""
        root, path = self._paths[id(module)]
        return self._prefix(root) + (path and path.replace(".", "/") + "/")

    def _prefix(self, root: Root) -> str:
        if root is self.main:
            return ""
        inside = root.caller is not None and self._paths[id(root.caller)][0] is not root
        return f"{self.scope_of(root.caller) if inside else ''}{root.name.replace('.', '/')}/"
