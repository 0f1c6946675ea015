"""Which node of a recorded graph an op of a live run is, so that a choice `at=` can find it."""

import re
import weakref
from collections import Counter, defaultdict
from typing import Any

from torch.nn import Module

from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.source import Source


class Addresses:
    """A node is known by its module, its line, and how many of its kind have come before."""

    def __init__(self, graph: Graph | None) -> None:
        self._recorded = import_record(graph).scopes if graph else {}
        self._scopes = weakref.WeakKeyDictionary[Module, str]()
        self._running: list[Module] = []
        self._seen: Counter[Any] = Counter()
        self._nodes: dict[str, list[Operation]] = defaultdict(list)
        self._candidates: dict[Any, list[Operation]] = {}
        self._known = set(self._recorded.values())
        for node in graph.operations if graph else ():
            self._nodes[node.type].append(node)

    def enter(self, module: Module, args: Any) -> None:
        if not self._running and module not in self._scopes:  # a copy of the model has its names
            for path, part in module.named_modules():
                self._scopes.setdefault(part, path and f"{path.replace('.', '/')}/")
        self._running.append(module)

    def leave(self, module: Module, args: Any, result: Any) -> None:
        if self._running and self._running[-1] is module:
            self._running.pop()

    def start_again(self) -> None:
        self._seen.clear()

    def name_of(self, op_type: str, source: Source) -> str:
        """That of the next node of this type. Without one, a name in the running module's scope."""
        module = self._running[-1] if self._running else None
        scope = "" if module is None else self._recorded.get(module, self._scopes.get(module, ""))
        key = op_type, scope, source
        if key not in self._candidates:
            own = [node for node in self._nodes[op_type] if self._scope_of(node) == scope]
            same_line = [node for node in own if node.source == source]
            same_text = [node for node in own if node.source.text == source.text]
            # A layer of PyTorch's has the line of whoever calls it, which may be another now.
            is_layer = module is not None and type(module).__module__.startswith("torch.")
            self._candidates[key] = same_line or same_text or (own if is_layer else [])
        if not (nodes := self._candidates[key]):
            return f"{scope}{op_type.lower()} at {source}"
        self._seen[key] += 1
        return nodes[(self._seen[key] - 1) % len(nodes)].name

    def _scope_of(self, node: Operation) -> str:
        """That of its module, without the function's that it may be a part of."""
        scope = node.name[: node.name.rfind("/") + 1]
        return scope if scope in self._known else re.sub("[^/]*/$", "", scope)
