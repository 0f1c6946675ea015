"""Nodes that PyTorch runs and differentiates, by making a call of the recorded run again."""

import keyword
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import torch

from graphlab.core.errors import GuardError
from graphlab.core.output import Output
from graphlab.core.spec import Attribute, OpDefinition, OpSpec, Port
from graphlab.core.tensor_type import Array, Tensor, TensorType, is_float
from graphlab.interop.common.foreign import register_op_type
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import map_tensors
from graphlab.interop.torch.state import State, one_at_a_time
from graphlab.interop.torch.tensors import TensorFormat, as_array, as_tensor, in_format, plain
from graphlab.ops.framework.dispatch import apply

Function = Callable[..., Sequence[Any]]
"""From tensors to tensors, all in the form that `plain` gives."""


@dataclass(frozen=True, eq=False)
class TorchOp:
    """What one node computes."""

    op_type: str
    function: Function
    inputs: Mapping[str, TensorType]
    outputs: Sequence[TensorType]
    required: Sequence[int] = ()
    """The inputs that required grad in the run."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """For people and rules to read. The function has its own."""
    backward: Function | None = None
    """From the inputs and the upstream gradients to a gradient or None per input, where that is
    not autograd's answer."""

    def add(self, inputs: Sequence[Tensor], name: str | None = None) -> list[Output]:
        results = apply(self.definition, inputs, self.settings, name)
        return results if isinstance(results, list) else [results]

    @cached_property
    def definition(self) -> OpDefinition:
        several = len(self.outputs) > 1
        spec = OpSpec(
            self.op_type,
            tuple(map(Port, self.inputs)),
            tuple(Port(f"y{i}" if several else "y") for i in range(len(self.outputs))),
            tuple(map(Attribute, self.settings)),
            description="PyTorch runs and differentiates this op.",
        )

        def forward(*arrays: Array, **settings: Any) -> Any:
            results = _on_arrays(self.function, arrays)
            for result, (_, shape, _) in zip(results, self.outputs, strict=True):
                if result.shape != shape:
                    raise GuardError(
                        f"it gave shape {shape} when the model was recorded, but these feeds "
                        f"make it {result.shape}. Import the model again with them."
                    )
            return results if several else results[0]

        def by_pytorch(op: Any, grad: Tensor) -> Any:
            """Whatever PyTorch's own backward pass sends."""
            return self._send_back([*op.inputs, *(grad if several else [grad])])

        return OpDefinition(
            spec,
            forward,
            lambda *types, **settings: self.outputs if several else self.outputs[0],
            by_pytorch,
            builtin=False,
            foreign="PyTorch",
        )

    def _send_back(self, tensors: Sequence[Tensor]) -> list[Tensor | None]:
        backward, types = self.backward or self.by_autograd, list(self.inputs.values())
        if not any(isinstance(tensor, Output) for tensor in tensors):
            return _on_arrays(backward, tensors)

        def total(*given: torch.Tensor) -> list[torch.Tensor]:
            pairs = zip(backward(*given), given, strict=False)
            return [torch.zeros_like(x) if grad is None else grad for grad, x in pairs]

        ports = {f"x{i}": type_ for i, type_ in enumerate([*types, *self.outputs])}
        sent = TorchOp(f"{self.op_type}Backward", total, ports, types).add(tensors)
        register_op_type(sent[0].operation.definition)
        return [grad if is_float(grad) else None for grad in sent]

    def by_autograd(self, *tensors: torch.Tensor) -> list[torch.Tensor | None]:
        inputs, upstream = tensors[: len(self.inputs)], tensors[len(self.inputs) :]
        floats = [i for i, x in enumerate(inputs) if x.is_floating_point()]
        try:
            return _pull_back(self.function, inputs, upstream, floats)
        except RuntimeError:
            # Some floats, such as a running mean, cannot require grad.
            if list(self.required) == floats:
                raise
            return _pull_back(self.function, inputs, upstream, self.required)


def _on_arrays(function: Function, arrays: Sequence[Array]) -> list[Any]:
    with one_at_a_time, State() as state, torch.inference_mode(False):
        state.enter_context(torch.autograd.set_detect_anomaly(False))
        state.keep_random_state()
        results = function(*map(as_tensor, arrays))
    return [None if result is None else as_array(result).copy() for result in results]


def _pull_back(
    function: Function,
    inputs: Sequence[torch.Tensor],
    upstream: Sequence[torch.Tensor],
    slots: Sequence[int],
) -> list[torch.Tensor | None]:
    if not slots:
        return [None] * len(inputs)
    again = any(tensor.requires_grad for tensor in (*inputs, *upstream))
    xs = [
        x.detach().requires_grad_() if i in slots and not x.requires_grad else x
        for i, x in enumerate(inputs)
    ]
    with torch.enable_grad():
        pairs = [
            pair for pair in zip(function(*xs), upstream, strict=True) if pair[0].requires_grad
        ]
        # An unused result arrives as zeros, which could make NaN where autograd would skip it.
        pairs = [(y, grad) for y, grad in pairs if grad.requires_grad or grad.any()] or pairs[:1]
        if not pairs:
            return [None] * len(xs)
        ys, grads = [y for y, _ in pairs], [grad.to(y.device) for y, grad in pairs]
        wrt = [xs[i] for i in slots]
        sent = torch.autograd.grad(ys, wrt, grads, allow_unused=True, create_graph=again)
    by_slot = dict(zip(slots, sent, strict=True))
    return [by_slot.get(i) for i in range(len(xs))]


_TAKEN = {"name", "type", "attrs", "inputs", "outputs", "y", "default_rule"}
_SLOT = torch.empty(0)


class RandomState(NamedTuple):
    """The random numbers that a call was about to get."""

    generator: torch.Generator
    """The default one of its device."""
    state: torch.Tensor

    @classmethod
    def now(
        cls, tensors: Sequence[torch.Tensor], given: torch.Generator | None = None
    ) -> "RandomState":
        on_gpu = [torch.cuda.default_generators[x.device.index] for x in tensors if x.is_cuda]
        default = on_gpu[0] if on_gpu else torch.default_generator
        return cls(default, (given or default).get_state())


def free_name(name: str) -> str:
    """A name for a port or an attribute."""
    name = "".join(c if c.isalnum() else "_" for c in name)
    return f"{name}_" if name in _TAKEN or keyword.iskeyword(name) else name


def port_names(names: Sequence[str]) -> list[str]:
    ports: list[str] = []
    for name in names:
        name = "x" if name == "self" or len(names) == 1 else free_name(name)
        ports.append(f"{name}_{len(ports)}" if name in ports else name)
    return ports


def readable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a call that are no tensors, as plain data."""

    def data(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(map(data, value))
        if isinstance(value, torch.dtype):
            return str(value).removeprefix("torch.")
        is_plain = value is None or type(value) in (bool, int, float, str)
        return value if is_plain else type(value).__name__

    return {free_name(name): data(value) for name, value in settings.items()}


def template(value: Any) -> Any:
    """Arguments without their tensors, for `with_tensors` to fill in."""
    return map_tensors(lambda name, tensor: _SLOT, value)


def on_plain_tensors(
    run: Function, forms: Sequence[TensorFormat], random_state: RandomState | None
) -> Function:
    """A function of tensors as they were in the run, as one of plain tensors."""

    def function(*tensors: torch.Tensor) -> list[torch.Tensor]:
        if random_state:
            random_state.generator.set_state(random_state.state)
        # Copies, since an op may write, and autograd lets nobody write to a leaf.
        given = [in_format(x.clone(), form) for x, form in zip(tensors, forms, strict=True)]
        return [plain(result) for result in run(*given)]

    return function


def substituting(originals: Sequence[torch.Tensor], replacements: Sequence[torch.Tensor]) -> Any:
    """A context in which code that reaches for these tensors gets the others."""
    by_id = {id(old): new.detach() for old, new in zip(originals, replacements, strict=True)}

    def run(op: Any, args: Any, kwargs: Any) -> Any:
        args, kwargs = map_tensors(lambda _, x: by_id.get(id(x), x), (args, kwargs))
        return op(*args, **kwargs)

    return internals.AtenMode(run) if by_id else nullcontext()
