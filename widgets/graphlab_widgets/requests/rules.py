"""Choosing, writing and undoing gradient rules from the page."""

from collections.abc import Iterator
from contextlib import contextmanager

from graphlab.autodiff.rule_set import Layer, enclosing
from graphlab.core.errors import GraphlabError, MissingGradientError, RuleError
from graphlab.core.operation import Operation
from graphlab.debug.debugger import Debugger
from graphlab_widgets.requests.rule_editing import as_python, chosen_at, compile_rule
from graphlab_widgets.wire.schema import Problem


class RuleRequests:
    REQUESTS = ("use", "choose", "pin", "apply", "undo", "restore")

    def __init__(self, debugger: Debugger) -> None:
        self.debugger, self.rules = debugger, debugger.rules
        self.rejected: Problem | None = None
        """Why the editor's code could not be made a rule."""
        self._history: list[Layer] = [self.rules.layer]
        self.rules.listeners.add(self._remember)

    @property
    def can_undo(self) -> bool:
        return len(self._history) > 1

    def use(self, node: str, name: str) -> None:
        """Choose a rule wherever this node's present one was chosen."""
        operation = self.debugger.graph.operation(node)
        self.rules.use(operation.type, name, at=self._at(operation))

    def choose(self, op_type: str, name: str, at: str | None) -> None:
        """Choose a rule for every node of a type that lies in a scope, or anywhere."""
        scopes = {place.at for place in self.rules.layer.choices if place.op_type == op_type}
        with self._as_one_change():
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
            with self._as_one_change():
                self.rules.register(operation.type, function, activate=False)
                self.use(node, function.__name__)
        except GraphlabError as error:
            self.rejected = {"node": node, "message": str(error), "restorable": True}
            return str(error)
        return None

    def undo(self) -> None:
        """Take back the last change of rules, whether it was made here or in Python."""
        if self.can_undo:
            self._history.pop()
            self.rules.restore(self._history[-1])

    def restore(self) -> None:
        """Go back to a rule that works, at the node that has failed."""
        if self.rejected:  # that rule never came into force
            self.rejected = None
            return
        failed = self._failed()
        while failed and self.can_undo and self._failed() is failed:
            self.undo()
        if failed and self._failed() is failed and "default" in self.rules.names(failed.type):
            self.use(failed.name, "default")  # the broken rule is inherited

    def as_code(self, node: str, explorer_name: str) -> str:
        operation = self.debugger.graph.operation(node)
        rule = self.rules.snapshot().rule_for(operation)
        if rule is None:
            raise RuleError(f"{operation.type} has no rule to copy.")
        return as_python(rule, self._at(operation), f"{explorer_name}.rules")

    def _at(self, operation: Operation) -> str | None:
        return chosen_at(self.rules.snapshot(), operation)

    def _failed(self) -> Operation | None:
        """A node that waits for a rule has none to take back."""
        recording = self.debugger.recording()
        return None if isinstance(recording.error, MissingGradientError) else recording.failed

    def _remember(self, place: object) -> None:
        self.rejected = None
        if self.rules.layer != self._history[-1]:
            self._history.append(self.rules.layer)

    @contextmanager
    def _as_one_change(self) -> Iterator[None]:
        length = len(self._history)
        try:
            yield
        finally:
            del self._history[length:-1]
