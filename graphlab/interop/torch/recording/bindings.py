"""Which node each tensor of a run stands for.

A graph has no writes, so each storage keeps a log of them. A tensor that is read after a write
to its memory first catches up with the log.
"""

import weakref
from collections.abc import Callable, Sequence

import torch

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.spec import CONST, OpDefinition
from graphlab.core.tensor_type import is_float
from graphlab.interop.torch import internals
from graphlab.interop.torch.observing.observer import Observer
from graphlab.interop.torch.recording.memory import Binding, Memory, Write
from graphlab.interop.torch.recording.overlap import Layout, after_write
from graphlab.interop.torch.recording.raw_graph import CallSite
from graphlab.interop.torch.tensors import type_of


class Bindings:
    def __init__(self, observer: Observer, add_leaf: Callable[[torch.Tensor], Binding]) -> None:
        self.raw, self._observer, self._add_outside_tensor = observer.raw, observer, add_leaf
        self.pass_start = 0
        """The order of the first node after the last backward pass."""
        self._bindings: dict[int, tuple[weakref.ref[torch.Tensor], Binding]] = {}
        self._memories: dict[int, Memory] = {}

    def end_pass(self) -> None:
        """Constants are let go, and a buffer that was updated starts the next pass as a leaf."""
        self.pass_start = self.raw.graph.next_order
        for key, memory in list(self._memories.items()):
            is_buffer = memory.writes and not any(write.view_group for write in memory.writes)
            if memory.constant or (is_buffer and not memory.bindings[0].required):
                self._release(key)
            elif internals.has_expired(memory.anchor):
                del self._memories[key]

    def release(self, tensor: torch.Tensor, site: CallSite) -> None:
        """Before a write that is not recorded."""
        self._observer.samples.before_write(tensor)
        if memory := self._memories.get(key := internals.storage_id(tensor)):
            memory.overwrites.append((self.raw.graph.next_order, site))
            self._release(key)

    def _release(self, key: int) -> None:
        if memory := self._memories.pop(key, None):
            memory.is_released = True
            for binding in memory.bindings:
                binding.constant = None

    def known(self, tensor: torch.Tensor) -> Binding | None:
        reference, binding = self._bindings.get(id(tensor), (None, None))
        is_same = reference and binding and reference() is tensor
        return binding if is_same and binding and not binding.memory.is_released else None

    def find(self, tensor: torch.Tensor) -> Binding:
        """A tensor's binding. One from outside the run, or a new parameter, becomes a leaf."""
        binding = self.known(tensor)
        if binding and not binding.required and internals.is_from_optimised_script(tensor):
            return self._add_outside_tensor(tensor)
        if binding and not (binding.memory.constant and tensor.requires_grad and tensor.is_leaf):
            return binding
        memory = self._memories.get(internals.storage_id(tensor))
        is_trained = isinstance(tensor, torch.nn.Parameter) or (
            tensor.requires_grad and tensor.is_leaf
        )
        detached = not tensor.requires_grad
        # The same memory under another Python object, as `as_subclass` makes without an op.
        for twin in reversed(memory.bindings) if memory and not is_trained else ():
            alike = twin.layout == Layout.of(tensor) and twin.dtype == tensor.dtype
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
        memory = self._memory_of(tensor, constant=output is None)
        if output is None and not memory.constant:
            output = self._snapshot(tensor, memory, site)
        elif output is not None:
            self._make_varying(memory)
        constant, layout = tensor.detach() if memory.constant else None, Layout.of(tensor)
        binding = Binding(constant, tensor.dtype, memory, layout, site, output, len(memory.writes))
        binding.detached = detached
        for source in sources:
            if source.memory is memory and not detached:
                binding.view_group = source.view_group
        memory.bindings.append(binding)
        self._bindings[id(tensor)] = weakref.ref(tensor), binding
        return binding

    def _memory_of(self, tensor: torch.Tensor, constant: bool) -> Memory:
        if (key := internals.storage_id(tensor)) not in self._memories:
            self._memories[key] = Memory(constant, internals.anchor(tensor))
        return self._memories[key]

    def leaf(self, definition: OpDefinition, tensor: torch.Tensor, site: CallSite) -> Binding:
        output = self._snapshot(tensor, self._memory_of(tensor, False), site, definition)
        binding = self.bind(tensor, output, site)
        binding.seen = 0  # its numbers have the writes so far, but not where they came from
        return binding

    def redefine(self, tensor: torch.Tensor, output: Output) -> None:
        """Replace a tensor's node by one that computes the same, and reads better."""
        binding = self.find(tensor)
        self._make_varying(binding.memory)
        binding.output, binding.stopped = output, None

    def replace_node(self, tensor: torch.Tensor, output: Output) -> None:
        """Like `redefine`, also in the write that made it, if it was made in place."""
        binding = self.find(tensor)
        writes = binding.memory.writes
        if writes and writes[-1].value is binding.output:
            writes[-1] = writes[-1]._replace(value=output)
        self.redefine(tensor, output)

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
        origin = self.raw.origin(output).operation
        if stops and origin.order < self.pass_start and not origin.is_leaf:
            return self._carried_over(tensor, binding, self.raw.names.get(origin, "detached"))
        return self._stopped(binding) if stops else output

    def _carried_over(self, tensor: torch.Tensor, binding: Binding, name: str) -> Output:
        """A detached result of an earlier pass is a constant, or each pass would hold them all."""
        if binding.stopped is None or not binding.stopped.operation.is_leaf:
            binding.stopped = self._snapshot(tensor, binding.memory, binding.site)
            self.raw.names[binding.stopped.operation] = name
        return binding.stopped

    def before_write(self, tensor: torch.Tensor, constant: bool, site: CallSite) -> None:
        self._observer.samples.before_write(tensor)
        memory = self._memories.get(internals.storage_id(tensor))
        if memory is None:
            return
        memory.overwrites.append((self.raw.graph.next_order, site))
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
        groups = [other.view_group for other in binding.memory.bindings]
        binding.memory.has_partial_write |= len(set(groups)) < len(groups)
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
            assert binding.constant is not None
            binding.output = self._snapshot(binding.constant, binding.memory, binding.site)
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
                binding.constant = None
            memory.constant = False

    def _snapshot(
        self, tensor: torch.Tensor, memory: Memory, site: CallSite, kind: OpDefinition = CONST
    ) -> Output:
        output = self.raw.leaf(kind, type_of(tensor), site)
        self._observer.note(output, tensor, memory, site)
        return output
