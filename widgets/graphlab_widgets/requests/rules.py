"""Choosing, writing and undoing gradient rules from the page."""

from typing import Any

from graphlab.autodiff.rule_set import Layer, Place, enclosing
from graphlab.core.errors import GraphlabError, RuleError
from graphlab.core.operation import Operation
from graphlab.debug.debugger import Debugger
from graphlab_widgets.rules.compiling import compile_rule
from graphlab_widgets.rules.copying import as_python
from graphlab_widgets.rules.history import History
from graphlab_widgets.rules.source import chosen_at
from graphlab_widgets.wire.schema import Problem, RuleCode


class RuleRequests:
    REQUESTS = ("use", "choose", "pin", "apply", "undo", "redo", "restore", "pytorch")

    def __init__(self, debugger: Debugger) -> None:
        self.debugger, self.rules = debugger, debugger.rules
        self.rejected: Problem | None = None
        """Why the editor's code could not be made a rule."""
        self.history = History(self.rules)
        self._failed: list[object] = []
        self.rules.listeners.add(self._changed)

    def use(self, node: str, name: str) -> None:
        """Choose a rule wherever this node's present one was chosen."""
        operation = self.debugger.graph.operation(node)
        self.rules.use(operation.type, name, at=self._at(operation))

    def choose(self, op_type: str, name: str, at: str | None) -> None:
        """Choose a rule for every node of a type that lies in a scope, or anywhere."""
        scopes = {place.at for place in self.rules.layer.choices if place.op_type == op_type}
        with self.history.one_change():
            for inner in scopes - {at}:  # or they would go on deciding for their nodes
                if at in enclosing(inner):
                    self.rules.reset(op_type, at=inner)
            self.rules.use(op_type, name, at=at)

    def pin(self, node: str, only_here: bool) -> None:
        """Give a node a choice of its own, or take that away."""
        op_type = self.debugger.graph.operation(node).type
        if only_here:
            self.rules.use(op_type, self.rules.active(op_type, at=node).name, at=node)
        else:
            self.rules.reset(op_type, at=node)

    def apply(self, node: str, code: str) -> str | None:
        """Make a rule of the editor's code. Returns why not, if that fails."""
        operation = self.debugger.graph.operation(node)
        try:
            function = compile_rule(code, self.rules.snapshot().rule_for(operation))
            with self.history.one_change():
                self.rules.register(operation.type, function, activate=False)
                self.use(node, function.__name__)
        except GraphlabError as error:
            self.rejected = {"node": node, "message": str(error), "restorable": True}
            return str(error)
        return None

    def undo(self) -> None:
        self.history.undo()

    def redo(self) -> None:
        self.history.redo()

    def restore(self) -> None:
        """Put back the last rule that worked in the failing one's place. The others stay."""
        if self.rejected:  # that rule never came into force
            self.rejected = None
            return
        if (place := self._failing()) is None:
            return
        with self.history.one_change():
            for layer in self.history.earlier_choices(place):
                if self._has_failed(layer, place):  # it may be one that never ends
                    continue
                self.rules.restore(layer)
                if self._failing() != place:
                    return
            if "default" in self.rules.names(place.op_type):  # the broken rule is inherited
                self.rules.use(place.op_type, "default", at=place.at)

    def pytorch(self, node: str) -> str:
        """This node's rule, as an `autograd.Function`."""
        return self.rules.as_pytorch(self.debugger.graph.operation(node))

    def as_code(self, node: str, explorer: Any) -> RuleCode:
        operation = self.debugger.graph.operation(node)
        rule = self.rules.snapshot().rule_for(operation)
        if rule is None:
            raise RuleError(f"{operation.type} has no rule to copy.")
        at = self._at(operation)
        return {"code": as_python(rule, at, explorer), "place": f"{operation.type} {at or ''}"}

    def _at(self, operation: Operation) -> str | None:
        return chosen_at(self.rules.snapshot(), operation)

    def _failing(self) -> Place | None:
        """Where the rule that fails was chosen. A node that waits for a rule has none."""
        recording = self.debugger.recording()
        if not (isinstance(recording.error, RuleError) and (node := recording.failed)):
            return None
        return Place(node.type, self._at(node))

    def _has_failed(self, layer: Layer, place: Place) -> bool:
        rule = layer.registered.get(place.op_type, {}).get(layer.choices.get(place, ""))
        return rule is not None and any(rule.function is failed for failed in self._failed)

    def _changed(self, place: object) -> None:
        self.rejected = None
        latest = self.debugger.latest
        if isinstance(latest.error, RuleError) and (node := latest.failed):
            self._failed += [rule.function] if (rule := latest.rules[node]) else []
