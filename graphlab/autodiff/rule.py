"""A gradient rule, and what it is handed."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphlab.core.errors import MissingGradientError, unknown_name
from graphlab.core.operation import Operation
from graphlab.core.spec import by_port
from graphlab.core.tensor_type import Tensor


@dataclass(frozen=True, eq=False)
class Rule:
    """A named way to send gradients back through one op type."""

    name: str
    op_type: str
    function: Callable[..., Any] = field(repr=False)
    raw: bool = False
    surrogate: bool = False
    """Whether it differs from the true derivative on purpose."""
    inputs: Callable[[Any], Any] | None = field(default=None, repr=False)
    builtin: bool = field(default=False, repr=False)
    unaided: bool = field(default=False, repr=False)
    """Whether it answers an exercise, and so cannot call the built-in rule."""

    @functools.cached_property
    def source(self) -> str:
        """The function's code, or "" if Python cannot find it."""
        try:
            return textwrap.dedent(inspect.getsource(self.function))
        except (OSError, TypeError):
            return ""


class RawOp:
    """A node as a raw rule sees it. Its tensors are arrays in a debugger, else Outputs."""

    def __init__(
        self, operation: Operation, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> None:
        self._operation = operation
        self.name = operation.name
        self.type = operation.definition.spec.name
        self.attrs = operation.attrs
        self.inputs = inputs
        self.outputs = outputs

    def input_list_length(self, name: str) -> int:
        return self._operation.input_list_length(name)

    def output_list_length(self, name: str) -> int:
        return self._operation.output_list_length(name)


class TypedOp(RawOp):
    """A node as a typed rule sees it: with each port and attribute under its spec name too."""

    def __init__(
        self,
        operation: Operation,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        unaided: bool = False,
    ) -> None:
        RawOp.__init__(self, operation, inputs, outputs)
        self._unaided = unaided
        spec = operation.definition.spec
        if names := spec.plain_ports:
            tensors = (*inputs, *outputs)
        else:
            names = tuple(port.name for port in (*spec.inputs, *spec.outputs))
            tensors = (*by_port(spec.inputs, inputs), *by_port(spec.outputs, outputs))
        self._ports = names
        self.__dict__.update(zip(names, tensors))  # noqa: B905, since this runs for every node
        if operation.attrs:
            self.__dict__.update(operation.attrs.items())

    def default_rule(self, grad: Tensor) -> Any:
        """What this op's default rule would send."""
        definition = self._operation.definition
        if self._unaided:
            raise MissingGradientError(
                f"The built-in rule for {definition.spec.name} is withheld: write your own."
            )
        if (gradient := definition.default_rule(self._operation.attrs)) is None:
            raise missing_gradient(self._operation)
        sent = gradient(self, grad)
        ports = definition.spec.inputs
        bare = len(ports) == 1 and not ports[0].iterable
        return sent[0] if bare and isinstance(sent, tuple | list) and len(sent) == 1 else sent

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        what = f"port or attribute of {self._operation.type}"
        known = [*self._operation.attrs, *self._ports]
        raise AttributeError(str(unknown_name(what, name, known)))


def missing_gradient(operation: Operation) -> MissingGradientError:
    return MissingGradientError(
        f"There is no gradient rule for {operation.describe()}. Write one with "
        f"@rules.register({operation.type!r}), or send nothing with "
        f"rules.use({operation.type!r}, 'zero')."
    )
