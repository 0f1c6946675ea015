"""Finding a run's parameters, and what its code calls them."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import Module, Parameter

from graphlab.interop.common.user_code import is_users, running_frames, visible_variables
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import within
from graphlab.interop.torch.watching.events import Roster, layer_of


def visible() -> Iterator[tuple[str, Any]]:
    """The tensors and modules that the running code has names for, from the innermost frame."""
    for frame in running_frames():
        if is_users(frame) and not (frame.f_globals.get("__name__") or "").startswith("torch."):
            variables = [(name, x) for name, x in visible_variables(frame) if name[0] not in "_."]
            found = [item for variable in variables for item in within(*variable)]
            yield from sorted(found, key=lambda item: item[0].count("."))


class Parameters:
    """It keeps no model alive: a block may train several in turn."""

    def __init__(self, model: Module | None) -> None:
        self.roots: weakref.WeakKeyDictionary[Module, str] = weakref.WeakKeyDictionary()
        """The outermost modules, with the prefix of their parameters' names."""
        if model is not None:
            self.roots[model] = ""
        self._rows: dict[int, int] = {}
        self._references: list[Callable[[], torch.Tensor | None]] = []
        self._names: list[str] = []
        self.roster = self._new_roster([], {}, {})

    def tensors(self) -> list[Any]:
        """By row, with None for one that is gone."""
        return [reference() for reference in self._references]

    def tensor(self, row: int) -> Any:
        return self._references[row]()

    def row_of(self, tensor: torch.Tensor) -> int | None:
        row = self._rows.get(id(tensor))
        return row if row is not None and self._references[row]() is tensor else None

    def rows_among(self, tensors: Iterable[torch.Tensor]) -> list[int]:
        return [row for row in map(self.row_of, tensors) if row is not None]

    def lacks(self, tensors: Iterable[torch.Tensor]) -> bool:
        return any(x.requires_grad and self.row_of(x) is None for x in tensors)

    def add(self, modules: list[Module], tensors: list[torch.Tensor]) -> None:
        """Make a new roster, with the parameters of these modules and these other tensors."""
        seen = list(visible())
        models = [item for item in seen if isinstance(item[1], Module)]
        self._add_roots(modules, models)
        # No module is seen to be called inside a compiled function.
        strays = set(map(id, tensors)) - {id(x) for _, x in self.named()}
        owners = [x for _, x in models if strays and strays.intersection(map(id, x.parameters()))]
        self._add_roots(owners if not self.roots else [], models)
        registered = {id(x): name for name, x in self.named()}
        loose = {id(x): name for root in self.roots for name, x in self._loose_in(root)}
        old = {id(x): name for x, name in zip(self.tensors(), self._names, strict=True)}
        names = {id(x): name for name, x in reversed(seen)} | old | loose | registered
        every = [x for _, x in self.named()] + self.tensors() + tensors
        trained = {id(x): x for x in every if x is not None and (x.requires_grad or id(x) in old)}
        taken, self._names = set(registered.values()), []
        for row, key in enumerate(trained):
            name = names.get(key, f"parameter_{row}")
            self._names.append(f"{name}_{row}" if key not in registered and name in taken else name)
            taken.add(name)
        self._rows = {key: row for row, key in enumerate(trained)}
        self._references = list(map(_reference, trained.values()))
        self.roster = self._new_roster(list(trained.values()), registered, loose)

    def named(self) -> Iterator[tuple[str, torch.Tensor]]:
        """All that the modules have, frozen ones too."""
        pairs = zip(self._names, self.tensors(), strict=True)
        shards = {name: x for name, x in pairs if x is not None and internals.is_shard(x)}
        for root, prefix in list(self.roots.items()):
            for name, parameter in root.named_parameters(prefix):
                if not torch.nn.parameter.is_lazy(parameter):
                    name = name.replace("_orig_mod.", "")
                    yield name, shards.get(name, parameter)  # not FSDP's gathered copy

    def _add_roots(self, called: list[Module], seen: list[tuple[str, Module]]) -> None:
        """A called module may be a part of a model that the code only has a name for."""
        known = {part for root in self.roots for part in root.modules()}
        new: dict[Module, str] = {}
        for module in called:
            if module not in known and next(module.parameters(), None) is not None:
                owners = [item for item in seen if any(x is module for x in item[1].modules())]
                name, root = max(owners, key=_extent, default=(type(module).__name__, module))
                known.update(root.modules())
                new[root] = name if owners else name.lower()
        is_alone = len(new) == 1 and not self.roots
        for root, name in new.items():
            for inner in set(root.modules()).intersection(self.roots):
                del self.roots[inner]
            taken = set(self.roots.values())
            free = (f"{name}_{i}" if i else name for i in range(len(taken) + 1))
            self.roots[root] = "" if is_alone else next(x for x in free if x not in taken)

    def _loose_in(self, root: Module) -> Iterator[tuple[str, torch.Tensor]]:
        """Those in a plain list or dict."""
        for path, part in root.named_modules(prefix=self.roots[root]):
            attributes = ((name, x) for name, x in vars(part).items() if not name.startswith("_"))
            for name, found in (item for pair in attributes for item in within(*pair)):
                name = f"{path}.{name}".removeprefix(".")
                yield from found.named_parameters(name) if isinstance(found, Module) else ()
                yield from [(name, found)] * isinstance(found, Parameter)

    def _new_roster(self, tensors: list[torch.Tensor], registered: Any, loose: Any) -> Roster:
        names = [name for name, _ in self.named()] + self._names
        return Roster(
            self._names,
            np.array([internals.local_part(x).numel() for x in tensors], int),
            [str(x.dtype).removeprefix("torch.") for x in tensors],
            np.array([x.ndim > 1 for x in tensors], bool),
            np.array([id(x) in loose and id(x) not in registered for x in tensors], bool),
            np.array([id(x) not in loose and id(x) not in registered for x in tensors], bool),
            list(dict.fromkeys(map(layer_of, names))),
        )


def _extent(item: tuple[str, Module]) -> tuple[int, int]:
    """The most parameters, and then the fewest wrappers."""
    return len(list(item[1].parameters())), -len(list(item[1].modules()))


def _reference(tensor: torch.Tensor) -> Callable[[], torch.Tensor | None]:
    """`module.to` swaps the contents of a subclass, which a weak reference would forbid."""
    return weakref.ref(tensor) if type(tensor) in (torch.Tensor, Parameter) else lambda: tensor
