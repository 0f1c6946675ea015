"""Following a run at the level of ATen ops, below autograd, where nothing is hidden."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.progress import Progress
from graphlab.core.source import Source
from graphlab.core.spec import CONST, PLACEHOLDER, VARIABLE, OpDefinition
from graphlab.core.tensor_type import Array
from graphlab.interop.torch import internals
from graphlab.interop.torch.lowering import lower, lowering_for
from graphlab.interop.torch.observing.history import History
from graphlab.interop.torch.observing.keeping import Keeping
from graphlab.interop.torch.observing.observer import Observer
from graphlab.interop.torch.observing.samples import Samples
from graphlab.interop.torch.options import Options
from graphlab.interop.torch.recording.asides import Asides
from graphlab.interop.torch.recording.aten_call import AtenCall, results_of
from graphlab.interop.torch.recording.bindings import Bindings
from graphlab.interop.torch.recording.memory import Binding
from graphlab.interop.torch.recording.modules import Modules
from graphlab.interop.torch.recording.overlap import Layout, places_in, taken
from graphlab.interop.torch.recording.raw_graph import CallSite, RawGraph
from graphlab.interop.torch.recording.sites import Sites
from graphlab.interop.torch.state import NoState, State
from graphlab.interop.torch.tensors import (
    as_array,
    conversions,
    lacking_dtype,
    size_in_bytes,
    type_of,
)


class Leaf(NamedTuple):
    tensor: torch.Tensor
    output: Output
    name: str
    """Used if no module owns the tensor."""
    required: bool


@dataclass
class CustomForward:
    """The tensors that a custom Function's forward makes and reads. It all becomes one node."""

    made: dict[int, torch.Tensor] = field(default_factory=dict)
    captured: dict[int, tuple[torch.Tensor, Output]] = field(default_factory=dict)


class Guard(NamedTuple):
    output: Output
    expected: Array
    source: Source
    order: int
    """That of the first node that may depend on it."""


class Recorder:
    """With a `NoState` the run is real: it goes on unchanged, whatever becomes of the recording."""

    def __init__(self, state: State, options: Options, progress: Progress, outside: Source) -> None:
        self.state, self.progress, self.is_real = state, progress, isinstance(state, NoState)
        self.raw, self.modules, self.history = RawGraph(), Modules(), History()
        self.samples = Samples(options.memory_budget)
        self.keeping = Keeping(self.modules, options.keep)
        fetching = Keeping(self.modules, options.fetch)
        keeps = (lambda x: self.keeping(x) or fetching(x)) if options.fetch else self.keeping
        self.observer = Observer(self.raw, self.samples, keeps)
        self.bindings = Bindings(self.observer, self._add_outside_tensor)
        self.sites = Sites(self.bindings, self.modules, outside)
        self.asides = Asides(self.history, self.bindings, self.sites, self.is_real)
        self.leaves: list[Leaf] = []
        self.guards: list[Guard] = []
        self.kept: list[Output] = []
        """What the code computed with a gradient, whether or not it went on to use it."""
        self.results: list[Output] = []
        """Likewise, also without one."""
        self.dtypes: set[torch.dtype] = set()
        self.conversions: dict[str, None] = {}
        self.noise: torch.Tensor | None = None
        """The last random draw."""
        self.casts: dict[tuple[Output, torch.dtype], Output] = {}
        """The last of each, as autocast made or reused it."""
        self.custom: CustomForward | None = None
        self.problem: tuple[Exception, Source] | None = None
        """Why the recording of a real run ended early."""
        self._made: set[int] = set()  # storages that the run itself allocated
        self._counted: set[int] = set()
        self._returned: list[Any] = []  # by the op that is being recorded, once it has run
        self._is_running_op = False
        self._ops = 0

    @property
    def site(self) -> CallSite:
        return self.sites.current

    @property
    def opens_fused_ops(self) -> bool:
        """Without their inputs, nothing could be said of their insides."""
        return not self.samples.is_over_budget or self.keeping(self.site)

    def close(self) -> None:
        """Free the run's tensors now, and not when the garbage collector comes by."""
        self.sites.name_variables(None)
        self.noise = self.sites.caller = None
        for holder in (self.samples, self.observer, self.bindings, self.history):
            vars(holder).clear()
        self.leaves.clear()

    @contextmanager
    def bookkeeping(self) -> Iterator[None]:
        """For our own work, which is no part of the run and must not end a real one."""
        try:
            with internals.not_recording():
                yield
        except Exception as error:
            self.give_up(error)

    def give_up(self, error: Exception) -> None:
        if not self.is_real:
            raise error
        self.problem = self.problem or (error.with_traceback(None), self.site.source)

    def _add_outside_tensor(self, tensor: torch.Tensor) -> Binding:
        """A tensor that was there before the run, or that has changed unrecorded."""
        self.state.keep_tensor(tensor)
        is_owned = self.modules.owns(tensor)
        kind = PLACEHOLDER if self.is_real and not is_owned else CONST
        if tensor.requires_grad or isinstance(tensor, torch.nn.Parameter):
            kind = VARIABLE
        name = "" if is_owned else self.sites.name_in_code(tensor) or "tensor"
        return self.add_leaf(kind, tensor, name)

    def add_leaf(self, definition: OpDefinition, tensor: torch.Tensor, name: str) -> Binding:
        self._note_conversions(tensor)
        self.count_leaf(tensor)
        binding = self.bindings.leaf(definition, tensor, self.sites.outside)
        assert binding.output is not None
        binding.required = tensor.requires_grad
        self.leaves.append(Leaf(tensor, binding.output, name, tensor.requires_grad))
        self._counted.discard(id(tensor))  # after an update it is a new leaf
        return binding

    def count_leaf(self, tensor: torch.Tensor) -> None:
        """It may be counted ahead, so that a model past the budget is never copied."""
        if id(tensor) not in self._counted and not self.bindings.known(tensor):
            self._counted.add(id(tensor))
            self.samples.spent += size_in_bytes(tensor) * (1 + tensor.requires_grad)

    def _note_conversions(self, tensor: torch.Tensor) -> None:
        self.conversions.update(dict.fromkeys(conversions(tensor)))
        self.dtypes.add(tensor.dtype)

    def operand(self, tensor: torch.Tensor, site: CallSite | None = None) -> Output:
        """A tensor's node, for an op that runs now."""
        if not torch.is_grad_enabled():
            return self.read(tensor, site)
        value, output = self.read(tensor, site), self.bindings.operand(tensor)
        if tensor.requires_grad and output is value:
            self.observer.link(tensor, output)
        return output

    def read(self, tensor: torch.Tensor, site: CallSite | None = None) -> Output:
        """Likewise, whether or not a gradient could come back."""
        output = self.bindings.value(tensor)
        self.observer.note(output, tensor, self.bindings.find(tensor).memory, site or self.site)
        return output

    def made_constant(self, x: Output) -> Array | None:
        """The numbers of a constant that the run itself made, which so cannot be fed."""
        sample = self.observer.values.get(x)
        if x.operation.definition is not CONST or self.samples.is_over_budget or not sample:
            return None
        if self.raw.sites[x.operation] is self.sites.outside or sample.tensor is None:
            return None
        return as_array(sample.tensor) if sample.tensor.is_cpu else None

    def is_constant(self, tensors: Sequence[torch.Tensor]) -> bool:
        return all(self.bindings.find(tensor).memory.constant for tensor in tensors)

    def guard(self, *tensors: torch.Tensor) -> None:
        """Python has these tensors' numbers, and may do anything with them."""
        for tensor in () if self.asides.in_optimizer else tensors:
            if not internals.is_shard(tensor) and not self.is_constant([tensor]):
                self._add_guard(self.bindings.value(tensor), as_array(tensor).copy())

    def _add_guard(self, output: Output, expected: Array) -> None:
        self.guards.append(Guard(output, expected, self.site.source, self.raw.graph.next_order))

    def _guard_masks(self, call: AtenCall, inputs: list[Output]) -> None:
        """The shapes of the later nodes rely on how many elements a mask selects."""
        for mask, output in zip(call.tensors[1:], inputs[1:], strict=True):
            if mask.dtype == torch.bool and not self.is_constant([mask]):
                self._add_guard(ops.sum(output), as_array(mask.sum()))

    def on_op(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.problem:
            return op(*args, **kwargs)
        if not torch.is_grad_enabled() and internals.is_composite(op):
            with internals.AtenMode(self.on_op):  # inference mode hands them over whole
                return op.decompose(*args, **kwargs)
        self._is_running_op = False
        try:
            return self._on_call(AtenCall(op, args, kwargs))
        except Exception as error:
            if self._is_running_op:  # the error is the op's own
                raise
            self.give_up(error)
            return self._returned[0] if self._returned else op(*args, **kwargs)
        finally:
            self._returned.clear()

    def _on_call(self, call: AtenCall) -> Any:
        if call.name == "lift_fresh":  # a tensor from Python's or NumPy's numbers
            self._note_conversions(tensor := call.args[0])
            self.bindings.bind(tensor, None, self.site)
            if self.custom:
                self.custom.made[id(tensor)] = tensor
            return self._run(call)
        self._ops += 1
        self.progress("Recording ops", self._ops, None)
        self.save_state(call)
        if self.is_real and call.name == "_nested_tensor_from_mask":  # an encoder's fast path
            self.guard(*call.tensors)
            return self._run(call)
        if self.asides.takes(call):
            return self._run(call)
        self.samples.look_if_due()
        if self.custom:
            return self._run_in_custom(call, self.custom)
        return self._record(call)

    def save_state(self, call: AtenCall) -> None:
        if generator := call.named.get("generator"):
            self.state.keep_generator(generator)
        for tensor in () if self.is_real else call.written:
            if internals.storage_id(tensor) not in self._made:
                self.state.keep_tensor(tensor)
                self.state.keep_numbers(tensor)

    def _run(self, call: AtenCall) -> Any:
        self._is_running_op = True
        self._returned.append(returned := call.op(*call.args, **call.kwargs))
        self._is_running_op = False
        return returned

    def _run_and_count(self, call: AtenCall) -> Any:
        returned = self._run(call)
        given = {internals.storage_id(tensor) for tensor in call.tensors}
        for result in results_of(returned, ()):
            self._note_conversions(result)
            if (storage := internals.storage_id(result)) not in given:
                self._made.add(storage)
                self.samples.spent += size_in_bytes(result) * (1 + result.is_floating_point())
                if "empty" in call.name.split("_"):  # what was left there could pass for NaNs
                    result.zero_()
            elif call.name == "expand" and call.args[0].requires_grad:  # its gradient is whole
                self.samples.spent += size_in_bytes(result) - size_in_bytes(call.args[0])
        return returned

    def _run_in_custom(self, call: AtenCall, custom: CustomForward) -> Any:
        for tensor in call.tensors:
            if id(tensor) not in custom.made and id(tensor) not in custom.captured:
                custom.captured[id(tensor)] = tensor, (output := self.read(tensor))
                if (
                    tensor.requires_grad and tensor.is_leaf
                ):  # its backward may run a pass of its own
                    self.observer.link(tensor, output)
        for tensor in call.written:
            self.bindings.before_write(tensor, False, self.site)
        returned = self._run_and_count(call)
        custom.made.update((id(result), result) for result in results_of(returned, ()))
        return returned

    def _record(self, call: AtenCall) -> Any:
        site = self.site
        sources = [self.bindings.find(tensor) for tensor in call.tensors if call.reads_numbers]
        constant = all(source.memory.constant for source in sources)
        # Autograd detaches what it saves, and attaches it again: the use decides, not the detach.
        detached = call.name in ("detach", "detach_")
        read = self.read if detached else self.operand
        inputs = [] if constant else [read(tensor, site) for tensor in call.tensors]
        written = [] if call.changes_layout else call.written
        for tensor in written:
            self.bindings.before_write(tensor, constant, site)
        returned = self._run_and_count(call)
        results = results_of(returned, call.written)
        if constant:
            self._bind_constants(call, results, written, site)
        elif call.name == "_local_scalar_dense":
            self.guard(call.tensors[0])
        elif results:
            with self.raw.at(site):
                outputs = self._nodes(call, inputs, sources, results)
            if isinstance(returned, bool | int | float | complex):
                self._add_guard(outputs[0], as_array(results[0]))
            else:
                # PyTorch resolves a conjugate below autograd, with a copy that autograd skips.
                lazy = call.name == "clone" and (call.args[0].is_conj() or call.args[0].is_neg())
                required = not lazy and any(tensor.requires_grad for tensor in call.tensors)
                self.bind(results, outputs, written, required, sources, detached, site)
        return returned

    def _bind_constants(
        self,
        call: AtenCall,
        results: list[torch.Tensor],
        written: list[torch.Tensor],
        site: CallSite,
    ) -> None:
        for result in results:
            is_written = any(result is tensor for tensor in written)
            binding = self.bindings.find(result) if is_written else None
            if binding is None or binding.layout != Layout.of(result):
                sources = [known for x in call.tensors if (known := self.bindings.known(x))]
                detached = call.name == "detach"
                binding = self.bindings.bind(result, None, site, sources, detached)
            if call.is_random:
                self.noise, binding.site = result, site
                binding.memory.label = "mask" if "bernoulli" in call.name else "noise"

    def bind(
        self,
        results: Sequence[torch.Tensor],
        outputs: Sequence[Output],
        written: Sequence[torch.Tensor],
        required: bool,
        sources: Sequence[Binding] = (),
        detached: bool = False,
        site: CallSite | None = None,
    ) -> None:
        """Say which nodes the results of an op are."""
        enabled, site = torch.is_grad_enabled(), site or self.site
        for result, output in zip(results, outputs, strict=True):
            if any(result is tensor for tensor in written):
                binding = self.bindings.write(result, output, site)
            else:
                is_cut = detached or not enabled
                binding = self.bindings.bind(result, output, site, sources, is_cut)
            binding.required |= required and enabled and not detached
            self.observer.made(output, result, binding.memory, site)

    def redefine(self, tensor: torch.Tensor, output: Output) -> None:
        self.bindings.redefine(tensor, output)
        self.observer.made(output, tensor, self.bindings.find(tensor).memory, self.site)

    def _nodes(
        self, call: AtenCall, inputs: list[Output], sources: list[Binding], results: list[Any]
    ) -> list[Output]:
        """Our own ops where we have them. PyTorch gives the results that they leave out."""
        outputs: list[Output] = []
        if call.name == "index":
            self._guard_masks(call, inputs)
        if call.name in ("as_strided", "as_strided_"):
            layout = Layout.of(results[0])
            places = places_in(sources[0].layout, layout)
            if (places >= 0).all():
                return [self.raw.alias(taken(inputs[0], places, layout.shape))]
        elif call.name == "_to_copy" and _only_rounds(call.tensors[0], results[0]):
            outputs = [ops.cast(inputs[0], inputs[0].dtype)]
        elif lowering := lowering_for(call.name, call.overload):
            args, kwargs = call.arguments_with(inputs)
            if call.name.startswith("detach") or not any(
                x.is_complex() for x in (*call.tensors, *results)
            ):
                outputs = lower(self, lowering, args, kwargs, [type_of(y) for y in results])
        if len(outputs) < len(results):
            outputs += call.as_torch_op(inputs, results)[len(outputs) :]
            if call.shape_varies:  # even if only its shape is used
                size = np.asarray(as_array(results[0]).size)
                self._add_guard(ops.count(outputs[0]), size)
        if call.name == "_to_copy":
            self.casts[inputs[0], results[0].dtype] = outputs[0]
        return outputs


def _only_rounds(x: torch.Tensor, y: torch.Tensor) -> bool:
    """Whether a cast is between two dtypes that are both held as float32."""
    is_lacking = lacking_dtype(x.dtype) or lacking_dtype(y.dtype)
    return bool(is_lacking) and x.dtype != y.dtype and type_of(x) == type_of(y)
