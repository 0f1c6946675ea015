"""Which node each tensor of a run stands for.

A graph has no writes, so each storage keeps a log of them. A tensor that is read after a write
to its memory first catches up with the log.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from graphlab import ops
from graphlab.backends import get_backend
from graphlab.core.output import Output
from graphlab.core.spec import CONST, OpDefinition
from graphlab.core.tensor_type import is_float
from graphlab.interop.torch import internals
from graphlab.interop.torch.options import current_options
from graphlab.interop.torch.recording.overlap import Layout, after_write
from graphlab.interop.torch.recording.raw_graph import CallSite, RawGraph
from graphlab.interop.torch.tensors import as_array, type_of


class Write(NamedTuple):
    value: Output
    layout: Layout
    view_group: object
    """The tensors whose gradients follow the write; None if there are none."""
    site: CallSite


@dataclass(eq=False)
class Memory:
    """One storage."""

    constant: bool
    """Whether nothing in it depends on an input or a parameter. Then no write is logged."""
    writes: list[Write] = field(default_factory=list)
    bindings: list["Binding"] = field(default_factory=list)
    results: list[Output] = field(default_factory=list)
    """The nodes whose values in PyTorch are still to be found here."""
    label: str | None = None


@dataclass(eq=False)
class Binding:
    """One tensor."""

    tensor: torch.Tensor
    """It shares the storage, and so keeps it from being freed and its id from being reused."""
    memory: Memory
    layout: Layout
    site: CallSite
    output: Output | None
    """None for a constant that has no node yet."""
    seen: int
    """How many of the writes `output` has caught up with."""
    view_group: object = field(default_factory=object)
    """The same for a tensor and its views, but not for what is detached from it."""
    detached: bool = False
    """Whether it was detached, or made without grad mode."""
    required: bool = False
    """Whether it was computed from a tensor that requires grad."""
    stopped: Output | None = None


class Bindings:
    def __init__(self, raw: RawGraph, add_leaf: Callable[[torch.Tensor], Binding]) -> None:
        self.raw, self._add_outside_tensor = raw, add_leaf
        self.eager: dict[Output, torch.Tensor] = {}
        """What PyTorch computed, for the check."""
        self._bindings: dict[int, tuple[torch.Tensor, Binding]] = {}
        self._memories: dict[int, Memory] = {}

    def forget(self) -> None:
        """Let the run's tensors be freed."""
        for table in (self.eager, self._bindings, self._memories):
            table.clear()

    def known(self, tensor: torch.Tensor) -> Binding | None:
        found = self._bindings.get(id(tensor))
        return found[1] if found else None

    def find(self, tensor: torch.Tensor) -> Binding:
        """A tensor's binding. One from outside the run, or a new parameter, becomes a leaf."""
        binding = self.known(tensor)
        if binding and not (binding.memory.constant and tensor.requires_grad and tensor.is_leaf):
            return binding
        memory = self._memories.get(internals.storage_id(tensor))
        is_trained = isinstance(tensor, torch.nn.Parameter) or (
            tensor.requires_grad and tensor.is_leaf
        )
        detached = not tensor.requires_grad
        # The same memory under another Python object, as `as_subclass` makes without an op.
        for twin in reversed(memory.bindings) if memory and not is_trained else ():
            alike = twin.layout == Layout.of(tensor) and twin.tensor.dtype == tensor.dtype
            if alike and (detached or not twin.detached):
                output = None if twin.memory.constant else self._current(twin)
                return self.bind(tensor, output, twin.site, [twin], detached)
        return self._add_outside_tensor(tensor)

    def bind(
        self,
        tensor: torch.Tensor,
        output: Output | None,
        site: CallSite,
        sources: Sequence[Binding] = (),
        detached: bool = False,
    ) -> Binding:
        """Say that a tensor, made from these others, is this node; or with None, a constant."""
        memory = self._memories.setdefault(internals.storage_id(tensor), Memory(output is None))
        if output is None and not memory.constant:
            output = self._snapshot(tensor, site)
        elif output is not None:
            self._make_varying(memory)
        alias = tensor.detach()
        binding = Binding(alias, memory, Layout.of(tensor), site, output, len(memory.writes))
        binding.detached = detached
        for source in sources:
            if source.memory is memory and not detached:
                binding.view_group = source.view_group
        memory.bindings.append(binding)
        self._bindings[id(tensor)] = tensor, binding
        return binding

    def leaf(self, definition: OpDefinition, tensor: torch.Tensor, site: CallSite) -> Binding:
        binding = self.bind(tensor, self._snapshot(tensor, site, definition), site)
        binding.seen = 0  # its numbers have the writes so far, but not where they came from
        return binding

    def redefine(self, tensor: torch.Tensor, output: Output) -> None:
        """Replace a tensor's node by one that computes the same, and reads better."""
        binding = self.find(tensor)
        self._make_varying(binding.memory)
        binding.output, binding.stopped = output, None
        self.note_result(binding)

    def replace_node(self, tensor: torch.Tensor, output: Output) -> None:
        """Like `redefine`, also in the write that made it, if it was made in place."""
        binding = self.find(tensor)
        writes = binding.memory.writes
        if writes and writes[-1].value is binding.output:
            writes[-1] = writes[-1]._replace(value=output)
        self.redefine(tensor, output)

    def note_result(self, binding: Binding) -> None:
        if binding.output is not None:
            self.eager[binding.output] = binding.tensor
            binding.memory.results.append(binding.output)

    def value(self, tensor: torch.Tensor) -> Output:
        """A tensor's node, as its numbers are now."""
        return self._current(self.find(tensor))

    def operand(self, tensor: torch.Tensor) -> Output:
        """Its node for a use that is differentiated: behind a StopGradient if autograd would
        not go on from here. That a leaf does not require grad is no reason to stop."""
        binding = self.find(tensor)
        output = self._current(binding)
        if tensor.requires_grad:
            stops = binding.detached and tensor.grad_fn is None
        else:
            stops = binding.detached or binding.required
        return self._stopped(binding) if stops else output

    def before_write(self, tensor: torch.Tensor, constant: bool) -> None:
        memory = self._memories.get(internals.storage_id(tensor))
        if memory is None:
            return
        for output in memory.results:
            self.eager[output] = self.eager[output].clone()
        memory.results.clear()
        if not constant:
            self._make_varying(memory)
        elif memory.constant:
            for binding in memory.bindings:
                binding.output = None

    def write(self, tensor: torch.Tensor, value: Output, site: CallSite) -> Binding:
        """Say that a tensor's memory now holds this value."""
        binding, layout = self.find(tensor), Layout.of(tensor)
        if layout != binding.layout:  # it was resized to take a result
            binding = self.bind(tensor, value, site, detached=not torch.is_grad_enabled())
        view_group = binding.view_group if torch.is_grad_enabled() else None
        self._current(binding)
        binding.memory.writes.append(Write(value, layout, view_group, site))
        self._current(binding)
        return binding

    def replace_data(
        self, tensor: torch.Tensor, old: Binding, value: Output, site: CallSite
    ) -> None:
        """After `tensor.data = ...`: new numbers in new memory, and the old gradient."""
        binding = self.bind(
            tensor, self._after_hidden_write(old, value), site, detached=old.detached
        )
        binding.required = old.required

    def _current(self, binding: Binding) -> Output:
        if binding.output is None:
            binding.output = self._snapshot(binding.tensor, binding.site)
            if binding.memory.label:
                self.raw.names[binding.output.operation] = binding.memory.label
        for value, layout, view_group, site in binding.memory.writes[binding.seen :]:
            follows = view_group is binding.view_group
            old: Output = self._stopped(binding) if follows and binding.detached else binding.output
            with self.raw.at(site):
                new = after_write(old, binding.layout, value, layout)
                if new is not old:
                    binding.output = new if follows else self._after_hidden_write(binding, new)
                    binding.detached, binding.stopped = binding.detached and not follows, None
        binding.seen = len(binding.memory.writes)
        return binding.output

    def _after_hidden_write(self, binding: Binding, new: Output) -> Output:
        """After a write that autograd does not see, the gradient still goes to the old value."""
        old = binding.output
        if binding.detached or old is None or not is_float(new):
            return new
        if old.operation.definition is CONST or old.tensor_type != new.tensor_type:
            return new if new.operation.is_leaf else ops.stop_gradient(new)
        return ops.overwrite(old, new)

    def _stopped(self, binding: Binding) -> Output:
        output = binding.output
        assert output is not None
        if not is_float(output) or binding.memory.constant:
            return output
        if binding.stopped is None:
            with self.raw.at(binding.site):
                binding.stopped = ops.stop_gradient(output)
        return binding.stopped

    def _make_varying(self, memory: Memory) -> None:
        """Constant memory is about to get values that depend on the inputs."""
        if memory.constant:
            for binding in memory.bindings:
                self._current(binding)
            memory.constant = False

    def _snapshot(
        self, tensor: torch.Tensor, site: CallSite, definition: OpDefinition = CONST
    ) -> Output:
        with get_backend(current_options.get().backend).computing():
            array = as_array(tensor).copy("K")
        return self.raw.leaf(definition, type_of(tensor), array, site)
