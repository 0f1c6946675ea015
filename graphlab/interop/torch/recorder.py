"""Following a run at the level of ATen ops, below autograd, where nothing is hidden."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
import torch

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.source import Source, is_library
from graphlab.core.spec import CONST, VARIABLE, OpDefinition
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import within
from graphlab.interop.torch.aten import AtenCall, results_of
from graphlab.interop.torch.bindings import Binding, Bindings
from graphlab.interop.torch.budget import Budget, Progress
from graphlab.interop.torch.draft import Draft, Place
from graphlab.interop.torch.lowering import lower, lowering_for
from graphlab.interop.torch.modules import Modules
from graphlab.interop.torch.overlap import Layout, places_in, taken
from graphlab.interop.torch.state import State
from graphlab.interop.torch.tensors import as_array, conversions, size_in_bytes, type_of

_BY_FX = "<eval_with_key>"  # the file name of code that torch.fx wrote


class Leaf(NamedTuple):
    tensor: torch.Tensor
    output: Output
    name: str
    """For one that no module has."""
    required: bool


@dataclass
class Sealed:
    """A stretch of the run that becomes one node: a custom Function's forward."""

    made: dict[int, torch.Tensor] = field(default_factory=dict)
    captured: dict[int, tuple[torch.Tensor, Output]] = field(default_factory=dict)


class Recorder:
    def __init__(self, state: State, budget: Budget, progress: Progress, outside: Source) -> None:
        self.state, self.budget, self.progress = state, budget, progress
        self.outside = Place(None, outside)
        self.draft, self.modules = Draft(), Modules()
        self.bindings = Bindings(self.draft, self._meet)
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
        self.sealed: Sealed | None = None
        self._place: Place | None = None
        self._frame: FrameType | None = None
        self._top: FrameType | None = sys._getframe(1)
        self._made: set[int] = set()  # storages that the run itself allocated
        self._counted: set[int] = set()
        self._ops = 0

    @property
    def place(self) -> Place:
        """Where the run is. All ops of one call share one place."""
        if self._place is None or not self.function:
            frame, in_layer = self._user_frame()
            self.name_variables(frame)
            source = Source(frame.f_code.co_filename, frame.f_lineno) if frame else None
            self._place = Place(
                self.modules.current,
                source or self.outside.source,
                self.function,
                None if in_layer else frame,
            )
        return self._place

    def close(self) -> None:
        """Free the run's tensors now, and not when the garbage collector comes by."""
        self.bindings.forget()
        self.draft.places.clear()
        self._place = self._frame = self.noise = self._top = None

    @contextmanager
    def calling(self, function: str) -> Iterator[None]:
        self.function, self._place = function, None
        try:
            yield
        finally:
            self.function = ""

    def _user_frame(self) -> tuple[FrameType | None, bool]:
        """The innermost frame outside PyTorch, and whether a layer of PyTorch's lies between."""
        frame: FrameType | None = sys._getframe(1)
        in_layer = False
        while frame and frame is not self._top:
            module = frame.f_globals.get("__name__") or ""
            is_torch = module.partition(".")[0] == "torch" or _BY_FX in frame.f_code.co_filename
            if not is_torch and not is_library(module):
                return frame, in_layer
            frame, in_layer = frame.f_back, in_layer or module.startswith("torch.nn.modules")
        return None, in_layer

    def name_variables(self, running: FrameType | None) -> None:
        """Name nodes after the variables that they have been assigned to since the last op."""
        for frame in {self._frame, running}:
            for name, value in frame.f_locals.items() if frame else ():
                binding = self.bindings.known(value)
                if binding and binding.output is not None and name.isidentifier() and name != "_":
                    node = binding.output.operation
                    if self.draft.places[node].frame is frame and len(node.outputs) == 1:
                        self.draft.names.setdefault(node, name)
        self._frame = running

    def _meet(self, tensor: torch.Tensor) -> Binding:
        """A tensor that was there before the run."""
        self.state.keep_tensor(tensor)
        trained = tensor.requires_grad or isinstance(tensor, torch.nn.Parameter)
        name = "" if self.modules.owns(tensor) else self._name_in_code(tensor)
        return self.add_leaf(VARIABLE if trained else CONST, tensor, name)

    def _name_in_code(self, tensor: torch.Tensor) -> str:
        if id(tensor) in self.names:
            return self.names[id(tensor)]
        if frame := self._user_frame()[0]:
            used = {name: frame.f_globals.get(name) for name in frame.f_code.co_names}
            for item in (*frame.f_locals.items(), *used.items()):
                for name, held in within(*item):
                    if held is tensor:
                        return name
        return "tensor"

    def add_leaf(self, definition: OpDefinition, tensor: torch.Tensor, name: str) -> Binding:
        self._look_at(tensor)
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

    def _look_at(self, tensor: torch.Tensor) -> None:
        self.dtypes.add(tensor.dtype)
        self.conversions.update(dict.fromkeys(conversions(tensor)))

    def operand(self, tensor: torch.Tensor) -> Output:
        """A tensor's node, for an op that runs now."""
        read = self.bindings.operand if torch.is_grad_enabled() else self.bindings.value
        return read(tensor)

    def is_constant(self, tensors: Sequence[torch.Tensor]) -> bool:
        return all(self.bindings.find(tensor).memory.constant for tensor in tensors)

    def guard(self, tensor: torch.Tensor) -> None:
        """Python has this tensor's numbers, and may do anything with them."""
        if not self.is_constant([tensor]):
            output = self.bindings.value(tensor)
            self.guards.append((output, as_array(tensor).copy(), self.place.source))

    def _guard_masks(self, call: AtenCall, inputs: list[Output]) -> None:
        """The shapes of the later nodes rely on how many elements a mask selects."""
        for mask, output in zip(call.tensors[1:], inputs[1:], strict=True):
            if mask.dtype == torch.bool and not self.is_constant([mask]):
                self.guards.append((ops.sum(output), as_array(mask.sum()), self.place.source))

    def on_op(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not torch.is_grad_enabled() and internals.is_composite(op):
            with internals.AtenMode(self.on_op):  # inference mode hands them over whole
                return op.decompose(*args, **kwargs)
        if op is torch.ops.aten.lift_fresh.default:  # a tensor from Python's or NumPy's numbers
            if not self.budget.is_spent:
                self._look_at(args[0])
                self.bindings.bind(args[0], None, self.place)
            if self.sealed:
                self.sealed.made[id(args[0])] = args[0]
            return op(*args)
        call = AtenCall(op, args, kwargs)
        self._ops += 1
        self.progress.say("op", self._ops)
        self.budget.check_early(call.bytes_made)
        self._protect(call)
        if self.budget.is_spent:  # only the estimate is still wanted
            self.bindings.forget()
            return self._run(call)
        if self.sealed:
            return self._run_sealed(call, self.sealed)
        return self._record(call)

    def _protect(self, call: AtenCall) -> None:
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
            self._look_at(result)
            if (storage := internals.storage_id(result)) not in given:
                self._made.add(storage)
                self.budget.results += size_in_bytes(result) * (1 + result.is_floating_point())
                if "empty" in call.name.split("_"):  # what was left there could pass for NaNs
                    result.zero_()
            elif call.name == "expand" and call.args[0].requires_grad:  # its gradient is whole
                self.budget.results += size_in_bytes(result) - size_in_bytes(call.args[0])
        return returned

    def _run_sealed(self, call: AtenCall, sealed: Sealed) -> Any:
        for tensor in call.tensors:
            if id(tensor) not in sealed.made and id(tensor) not in sealed.captured:
                sealed.captured[id(tensor)] = tensor, self.bindings.value(tensor)
        for tensor in call.written:
            self.bindings.before_write(tensor, constant=False)
        returned = self._run(call)
        sealed.made.update((id(result), result) for result in results_of(returned, ()))
        return returned

    def _record(self, call: AtenCall) -> Any:
        place = self.place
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
            self._bind_constants(call, results, written, place)
        elif call.name == "_local_scalar_dense":
            self.guard(call.tensors[0])
        elif results:
            with self.draft.at(place):
                outputs = self._nodes(call, inputs, sources, results)
            if isinstance(returned, bool | int | float | complex):
                self.guards.append((outputs[0], as_array(results[0]), place.source))
            else:
                # PyTorch resolves a conjugate below autograd, with a copy that autograd skips.
                lazy = call.name == "clone" and (call.args[0].is_conj() or call.args[0].is_neg())
                required = not lazy and any(tensor.requires_grad for tensor in call.tensors)
                self.bind(results, outputs, written, required, sources, detached)
        return returned

    def _bind_constants(
        self, call: AtenCall, results: list[torch.Tensor], written: list[torch.Tensor], place: Place
    ) -> None:
        for result in results:
            is_written = any(result is tensor for tensor in written)
            binding = self.bindings.find(result) if is_written else None
            if binding is None or binding.layout != Layout.of(result):
                sources = [known for x in call.tensors if (known := self.bindings.known(x))]
                cut = call.name == "detach"
                binding = self.bindings.bind(result, None, place, sources, cut)
            if call.is_random:
                self.noise, binding.place = result, place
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
                binding = self.bindings.write(result, output, self.place)
            else:
                cut = detached or not enabled
                binding = self.bindings.bind(result, output, self.place, sources, cut)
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
                return [self.draft.alias(taken(inputs[0], places, layout.shape))]
        elif lowering := lowering_for(call.name, call.overload):
            args, kwargs = call.arguments_with(inputs)
            if call.name.startswith("detach") or not any(
                x.is_complex() for x in (*call.tensors, *results)
            ):
                outputs = lower(self, lowering, args, kwargs, [type_of(y) for y in results])
        if len(outputs) < len(results):
            outputs += call.as_foreign(inputs, results)[len(outputs) :]
            if call.shape_varies:  # even if only its shape is used
                size = np.asarray(as_array(results[0]).size)
                self.guards.append((ops.count(outputs[0]), size, self.place.source))
        return outputs
