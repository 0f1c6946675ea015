"""Following a run at the level of ATen ops, below autograd, where nothing is hidden."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
import torch

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.progress import Progress
from graphlab.core.source import Source
from graphlab.core.spec import CONST, VARIABLE, OpDefinition
from graphlab.interop.common.user_code import (
    is_users,
    local_variables,
    running_frames,
    visible_variables,
)
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import within
from graphlab.interop.torch.lowering import lower, lowering_for
from graphlab.interop.torch.recording.aten_call import AtenCall, results_of
from graphlab.interop.torch.recording.bindings import Binding, Bindings
from graphlab.interop.torch.recording.budget import Budget
from graphlab.interop.torch.recording.modules import Modules
from graphlab.interop.torch.recording.overlap import Layout, places_in, taken
from graphlab.interop.torch.recording.raw_graph import CallSite, RawGraph
from graphlab.interop.torch.state import State
from graphlab.interop.torch.tensors import as_array, conversions, size_in_bytes, type_of

_BY_FX = "<eval_with_key>"  # the file name of code that torch.fx wrote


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


class Recorder:
    def __init__(self, state: State, budget: Budget, progress: Progress, outside: Source) -> None:
        self.state, self.budget, self.progress = state, budget, progress
        self.outside = CallSite(None, outside)
        self.raw, self.modules = RawGraph(), Modules()
        self.bindings = Bindings(self.raw, self._add_outside_tensor)
        self.leaves: list[Leaf] = []
        self.guards: list[tuple[Output, Any, Source]] = []
        self.dtypes: set[torch.dtype] = set()
        self.conversions: dict[str, None] = {}
        self.names: dict[int, str] = {}
        """What the code calls the tensors that it closes over."""
        self.function = ""
        """The outermost PyTorch function that is running."""
        self.noise: torch.Tensor | None = None
        """The last random draw."""
        self.custom: CustomForward | None = None
        self._site: CallSite | None = None
        self._frame: FrameType | None = None
        self.caller: FrameType | None = None
        """The frame that calls the model. The frames around it are no part of the run."""
        self._made: set[int] = set()  # storages that the run itself allocated
        self._counted: set[int] = set()
        self._ops = 0

    @property
    def site(self) -> CallSite:
        """Where the run is. All ops of one call share one site."""
        if self._site is None or not self.function:
            frame, in_layer = self._user_frame()
            self.name_variables(frame)
            source = Source(frame.f_code.co_filename, frame.f_lineno) if frame else None
            source = source or self.outside.source
            assigning = None if in_layer else frame
            self._site = CallSite(self.modules.current, source, self.function, assigning)
        return self._site

    def close(self) -> None:
        """Free the run's tensors now, and not when the garbage collector comes by."""
        self.bindings.forget()
        self.raw.sites.clear()
        self._site = self._frame = self.noise = self.caller = None

    @contextmanager
    def calling(self, function: str) -> Iterator[None]:
        self.function, self._site = function, None
        try:
            yield
        finally:
            self.function = ""

    def _user_frame(self) -> tuple[FrameType | None, bool]:
        """The innermost frame outside PyTorch, and whether a layer of PyTorch's lies between."""
        in_layer = False
        for frame in running_frames(self.caller):
            module = frame.f_globals.get("__name__") or ""
            is_torch = module.partition(".")[0] == "torch" or _BY_FX in frame.f_code.co_filename
            if not is_torch and is_users(frame):
                return frame, in_layer
            in_layer |= module.startswith("torch.nn.modules")
        return None, in_layer

    def name_variables(self, running: FrameType | None) -> None:
        """Name nodes after the variables that they have been assigned to since the last op."""
        for frame in {self._frame, running}:
            for name, value in local_variables(frame) if frame else ():
                binding = self.bindings.known(value)
                if binding and binding.output is not None:
                    node = binding.output.operation
                    if self.raw.sites[node].frame is frame and len(node.outputs) == 1:
                        self.raw.names.setdefault(node, name)
        self._frame = running

    def _add_outside_tensor(self, tensor: torch.Tensor) -> Binding:
        """A tensor that was there before the run."""
        self.state.keep_tensor(tensor)
        trained = tensor.requires_grad or isinstance(tensor, torch.nn.Parameter)
        name = "" if self.modules.owns(tensor) else self._name_in_code(tensor)
        return self.add_leaf(VARIABLE if trained else CONST, tensor, name)

    def _name_in_code(self, tensor: torch.Tensor) -> str:
        if id(tensor) in self.names:
            return self.names[id(tensor)]
        if frame := self._user_frame()[0]:
            for item in visible_variables(frame):
                for name, held in within(*item):
                    if held is tensor:
                        return name
        return "tensor"

    def add_leaf(self, definition: OpDefinition, tensor: torch.Tensor, name: str) -> Binding:
        self._note_conversions(tensor)
        self.count_leaf(tensor)
        binding = self.bindings.leaf(definition, tensor, self.outside)
        assert binding.output is not None
        binding.required = tensor.requires_grad
        self.leaves.append(Leaf(tensor, binding.output, name, tensor.requires_grad))
        return binding

    def count_leaf(self, tensor: torch.Tensor) -> None:
        if id(tensor) not in self._counted:
            self._counted.add(id(tensor))
            self.budget.leaves += size_in_bytes(tensor) * (1 + tensor.requires_grad)
            self.budget.check_early()

    def _note_conversions(self, tensor: torch.Tensor) -> None:
        self.dtypes.add(tensor.dtype)
        self.conversions.update(dict.fromkeys(conversions(tensor)))

    def operand(self, tensor: torch.Tensor) -> Output:
        """A tensor's node, for an op that runs now."""
        read = self.bindings.operand if torch.is_grad_enabled() else self.bindings.value
        return read(tensor)

    def is_constant(self, tensors: Sequence[torch.Tensor]) -> bool:
        return all(self.bindings.find(tensor).memory.constant for tensor in tensors)

    def guard(self, *tensors: torch.Tensor) -> None:
        """Python has these tensors' numbers, and may do anything with them."""
        for tensor in tensors:
            if not self.is_constant([tensor]):
                output = self.bindings.value(tensor)
                self.guards.append((output, as_array(tensor).copy(), self.site.source))

    def _guard_masks(self, call: AtenCall, inputs: list[Output]) -> None:
        """The shapes of the later nodes rely on how many elements a mask selects."""
        for mask, output in zip(call.tensors[1:], inputs[1:], strict=True):
            if mask.dtype == torch.bool and not self.is_constant([mask]):
                self.guards.append((ops.sum(output), as_array(mask.sum()), self.site.source))

    def on_op(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not torch.is_grad_enabled() and internals.is_composite(op):
            with internals.AtenMode(self.on_op):  # inference mode hands them over whole
                return op.decompose(*args, **kwargs)
        if op is torch.ops.aten.lift_fresh.default:  # a tensor from Python's or NumPy's numbers
            if not self.budget.is_exceeded:
                self._note_conversions(args[0])
                self.bindings.bind(args[0], None, self.site)
            if self.custom:
                self.custom.made[id(args[0])] = args[0]
            return op(*args)
        call = AtenCall(op, args, kwargs)
        self._ops += 1
        self.progress("Recording ops", self._ops, None)
        self.budget.check_early(call.bytes_made)
        self._save_state(call)
        if self.budget.is_exceeded:  # only the estimate is still wanted
            self.bindings.forget()
            return self._run(call)
        if self.custom:
            return self._run_in_custom(call, self.custom)
        return self._record(call)

    def _save_state(self, call: AtenCall) -> None:
        if generator := call.named.get("generator"):
            self.state.keep_generator(generator)
        for tensor in call.written:
            if internals.storage_id(tensor) not in self._made:
                self.state.keep_tensor(tensor)
                self.state.keep_numbers(tensor)

    def _run(self, call: AtenCall) -> Any:
        returned = call.op(*call.args, **call.kwargs)
        given = {internals.storage_id(tensor) for tensor in call.tensors}
        for result in results_of(returned, ()):
            self._note_conversions(result)
            if (storage := internals.storage_id(result)) not in given:
                self._made.add(storage)
                self.budget.results += size_in_bytes(result) * (1 + result.is_floating_point())
                if "empty" in call.name.split("_"):  # what was left there could pass for NaNs
                    result.zero_()
            elif call.name == "expand" and call.args[0].requires_grad:  # its gradient is whole
                self.budget.results += size_in_bytes(result) - size_in_bytes(call.args[0])
        return returned

    def _run_in_custom(self, call: AtenCall, custom: CustomForward) -> Any:
        for tensor in call.tensors:
            if id(tensor) not in custom.made and id(tensor) not in custom.captured:
                custom.captured[id(tensor)] = tensor, self.bindings.value(tensor)
        for tensor in call.written:
            self.bindings.before_write(tensor, constant=False)
        returned = self._run(call)
        custom.made.update((id(result), result) for result in results_of(returned, ()))
        return returned

    def _record(self, call: AtenCall) -> Any:
        site = self.site
        sources = [self.bindings.find(tensor) for tensor in call.tensors if call.reads_numbers]
        constant = all(source.memory.constant for source in sources)
        # Autograd detaches what it saves, and attaches it again: the use decides, not the detach.
        detached = call.name in ("detach", "detach_")
        read = self.bindings.value if detached else self.operand
        inputs = [] if constant else list(map(read, call.tensors))
        written = [] if call.changes_layout else call.written
        for tensor in written:
            self.bindings.before_write(tensor, constant)
        returned = self._run(call)
        results = results_of(returned, call.written)
        if constant:
            self._bind_constants(call, results, written, site)
        elif call.name == "_local_scalar_dense":
            self.guard(call.tensors[0])
        elif results:
            with self.raw.at(site):
                outputs = self._nodes(call, inputs, sources, results)
            if isinstance(returned, bool | int | float | complex):
                self.guards.append((outputs[0], as_array(results[0]), site.source))
            else:
                # PyTorch resolves a conjugate below autograd, with a copy that autograd skips.
                lazy = call.name == "clone" and (call.args[0].is_conj() or call.args[0].is_neg())
                required = not lazy and any(tensor.requires_grad for tensor in call.tensors)
                self.bind(results, outputs, written, required, sources, detached)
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
    ) -> None:
        """Say which nodes the results of an op are."""
        enabled = torch.is_grad_enabled()
        for result, output in zip(results, outputs, strict=True):
            if any(result is tensor for tensor in written):
                binding = self.bindings.write(result, output, self.site)
            else:
                is_cut = detached or not enabled
                binding = self.bindings.bind(result, output, self.site, sources, is_cut)
            binding.required |= required and enabled and not detached
            self.bindings.note_result(binding)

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
                self.guards.append((ops.count(outputs[0]), size, self.site.source))
        return outputs
