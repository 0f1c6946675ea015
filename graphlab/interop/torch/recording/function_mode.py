"""Following a run above autograd: calls of PyTorch's functions, modules, Functions and hooks."""

import inspect
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.nn.modules import module as every_module
from torch.nn.parameter import is_lazy
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import CheckpointFunction

from graphlab.core.errors import GraphError, UnsupportedOpError
from graphlab.core.output import Output
from graphlab.interop.torch import internals, torch_op
from graphlab.interop.torch.arguments import map_tensors, reachable, tensors_in
from graphlab.interop.torch.lowering import CALLS, lower
from graphlab.interop.torch.recording import hooks
from graphlab.interop.torch.recording.custom_function import function_node, split_context, unaliased
from graphlab.interop.torch.recording.modules import Root
from graphlab.interop.torch.recording.raw_graph import CallSite
from graphlab.interop.torch.recording.recorder import CustomForward, Recorder
from graphlab.interop.torch.tensors import TensorFormat, format_of, type_of

_PRINTING = {"__repr__", "__str__", "__format__"}
_HANDING_OVER = {"tolist", "numpy", "__array__", "__dlpack__", "__deepcopy__", "__reduce_ex__"}
_AS_NUMBER = {"item", "__float__", "__int__", "__index__", "__bool__", "__complex__"}
_RECURRENT = {"lstm", "gru", "rnn_tanh", "rnn_relu"}
_READING_SIZES = {*_RECURRENT, "ctc_loss", "tensor_split", "_pad_packed_sequence"}
"""These read integer tensors straight from memory."""
_BACKWARD = {torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad}
_apply_checkpoint = CheckpointFunction.apply
_FROM_LISTS = {"tensor", "as_tensor", "asarray", "new_tensor"}


class FunctionMode(TorchFunctionMode):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder
        self.kept: list[Output] = []
        """What the code computed with a gradient, whether or not it went on to use it."""
        self._thread = threading.get_ident()
        self._hooked: dict[int, tuple[dict[int, Any], Output, TensorFormat, CallSite]] = {}
        self._arguments: dict[Any, hooks.HookedTensors] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(every_module.register_module_forward_pre_hook(self._enter))
            leaving = every_module.register_module_forward_hook(self._leave, always_call=True)
            stack.enter_context(leaving)
            stack.enter_context(register_optimizer_step_pre_hook(self._before_step))
            stack.enter_context(internals.catching_functions(self._on_function))
            stack.enter_context(patch.object(CheckpointFunction, "apply", self._on_checkpoint))
            for kind in (torch.optim.lr_scheduler.LRScheduler, torch.amp.GradScaler):
                stack.enter_context(internals.catching_use(kind, self._before_use))
            stack.enter_context(internals.catching_module_hooks(self._on_module_hook))
            stack.enter_context(internals.catching_parameters(self._on_parameter))
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", ".* when there are global hooks on modules")
            with self, internals.AtenMode(self.recorder.on_op):
                yield

    @property
    def _is_idle(self) -> bool:
        recorder = self.recorder
        return (
            threading.get_ident() != self._thread
            or recorder.custom is not None
            or recorder.budget.is_exceeded
            or internals.in_functorch_transform()
        )

    def add_module(self, module: torch.nn.Module, name: str) -> Root:
        for part in module.modules():
            self.recorder.state.keep_module(part)
        return self.recorder.modules.add(module, name)

    def _before_step(self, optimizer: torch.optim.Optimizer, args: Any, kwargs: Any) -> None:
        if threading.get_ident() == self._thread:
            self.recorder.state.keep_optimizer(optimizer)

    def _before_use(self, helper: Any) -> None:
        if threading.get_ident() == self._thread:
            self.recorder.state.keep_object(helper)

    def _enter(self, module: torch.nn.Module, args: Any) -> None:
        if threading.get_ident() == self._thread:
            with internals.not_recording():
                if any(map(is_lazy, module.parameters(recurse=False))):
                    kind = type(module).__name__
                    raise GraphError(f"A {kind} has no parameters yet. Run the model once first.")
                if not self.recorder.modules.knows(module):
                    self.add_module(module, type(module).__name__.lower())
                self.recorder.modules.enter(module)

    def _leave(self, module: torch.nn.Module, args: Any, result: Any) -> None:
        if not self._is_idle and (calls := internals.old_style_hooks(module)):
            with internals.not_recording():
                self._on_old_hooks(module, result, calls)
        if threading.get_ident() == self._thread:
            self.recorder.modules.leave(module)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        recorder, kwargs = self.recorder, kwargs or {}
        name = getattr(func, "__name__", "")
        if internals.is_higher_order(func):
            with self:
                return _run_higher_order(name, args, kwargs)
        if name == "__get__" or self._is_idle:
            return func(*args, **kwargs)
        if recorder.function or name == "multi_head_attention_forward":  # a model in itself
            return self._call(name, func, types, args, kwargs)
        with recorder.calling(name.strip("_").removeprefix("scaled_dot_product_") or "call"):
            returned = self._call(name, func, types, args, kwargs)
        with internals.without_function_modes():
            for result in tensors_in(returned) if name != "tolist" else ():
                binding = recorder.bindings.known(result)
                if binding and binding.output is not None and result.requires_grad:
                    self.kept.append(binding.output)
        return returned

    def _call(self, name: str, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        recorder = self.recorder
        if name in _PRINTING or name in _HANDING_OVER:
            with internals.not_recording():
                if name in _HANDING_OVER:
                    recorder.guard(args[0])
                return func(*args, **kwargs)
        if name == "__set__" and func.__self__.__name__ == "data":
            return self._set_data(*args)
        if name in ("__set__", "requires_grad_", "register_hook"):
            return self._change(name, func, args, kwargs)
        if name in _AS_NUMBER or name in _READING_SIZES:
            with internals.not_recording():
                for tensor in tensors_in((args, kwargs)):
                    if name in _AS_NUMBER or not tensor.is_floating_point():
                        recorder.guard(tensor)
        if func in _BACKWARD:  # the check goes backward over the same graph
            kwargs = {**kwargs, "retain_graph": True}
        if name in _RECURRENT:
            recorder.state.enter_context(internals.no_fused_rnns())
        if inspect.isfunction(func) and func.__module__ == "torch.nn.functional":
            with self:  # written in Python, with calls inside that we want to see
                return internals.redispatch(func, types, args, kwargs)
        guards, recorder.noise = len(recorder.guards), None
        returned = func(*args, **kwargs)
        if func in CALLS and not recorder.budget.is_exceeded:
            with internals.not_recording():
                self._lower_call(name, func, args, kwargs, returned, guards)
        return returned

    def _lower_call(
        self, name: str, func: Any, args: Any, kwargs: Any, y: Any, guards: int
    ) -> None:
        """Replace the ATen ops that a call was decomposed into by the call that the user wrote."""
        recorder, tensors = self.recorder, tensors_in((args, kwargs))
        if name in _FROM_LISTS:
            args, kwargs = [value for value in args if isinstance(value, list | tuple)], {}
            tensors = tensors_in(args)
        if recorder.is_constant(tensors) or any(x.is_complex() or x is y for x in tensors):
            return
        if name in _FROM_LISTS and y.requires_grad:  # a new leaf, which only has their numbers
            recorder.guard(*tensors)
            return
        with recorder.raw.at(recorder.site):
            args, kwargs = map_tensors(lambda _, x: recorder.operand(x), (args, kwargs))
            outputs = lower(recorder, CALLS[func], args, kwargs, [type_of(y)], exact=True)
        if outputs:
            recorder.bindings.redefine(y, outputs[0])
            del recorder.guards[guards:]
        elif name in _FROM_LISTS:
            recorder.guard(*tensors)

    def _set_data(self, tensor: torch.Tensor, data: torch.Tensor) -> None:
        recorder, bindings = self.recorder, self.recorder.bindings
        with internals.not_recording(), recorder.raw.at(recorder.site):
            bindings.value(tensor)
            old, value = bindings.find(tensor), bindings.value(data)
            tensor.data = data
            bindings.replace_data(tensor, old, value, recorder.site)

    def _change(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        """A call that changes something about a tensor other than its numbers."""
        recorder, tensor = self.recorder, args[0]
        with internals.not_recording():
            binding = recorder.bindings.find(tensor)
            returned = func(*args, **kwargs)
            if tensor.requires_grad and not binding.required and binding.output is not None:
                binding.required = True
                recorder.raw.unfreeze(binding.output)
            if name == "register_hook":
                self.note_hooks(tensor, recorder.bindings.value(tensor), recorder.site)
        return returned

    def note_hooks(self, tensor: torch.Tensor, output: Output, site: CallSite) -> None:
        if table := internals.hooks_of(tensor):
            self._hooked.setdefault(id(table), (table, output, format_of(tensor), site))

    def add_hooks(self) -> None:
        """Once the run is over, and it is known which hooks were not removed again."""
        bindings = self.recorder.bindings
        for table, output, form, site in self._hooked.values():
            found = [x for hook in table.values() for _, x in reachable(hook)]
            closed_over = [(x, bindings.value(x)) for x in found if isinstance(x, torch.Tensor)]
            leaves = {leaf.output for leaf in self.recorder.leaves}
            earlier = [
                (tensor, other)
                for tensor, other in closed_over
                if other in leaves
                or (output not in leaves and other.operation.order <= output.operation.order)
            ]
            if table:
                insert = hooks.tensor_hooks(output, form, list(table.values()), earlier, site)
                self.recorder.raw.inserts.append(insert)

    def _on_parameter(self, data: torch.Tensor) -> None:
        """The new leaf has these numbers, and would not follow if they changed."""
        if not self._is_idle and self.recorder.bindings.known(data):
            with internals.not_recording():
                self.recorder.guard(data)

    def _on_module_hook(self, hook: Any, values: Any, positions: list[int] | None) -> None:
        if self._is_idle:
            return
        recorder = self.recorder
        with internals.not_recording():
            tensors = [values[at] for at in positions or ()]
            outputs = [recorder.bindings.value(tensor) for tensor in tensors]
            side = hooks.HookedTensors(
                len(values), positions or (), list(map(format_of, tensors)), outputs
            )
            if hook not in self._arguments:
                self._arguments[hook] = side
            else:
                module, after, before = internals.module_hooks(hook)
                site, given = CallSite(module, recorder.site.source), self._arguments.pop(hook)
                inserts = hooks.module_hooks(module, after, before, given, side, site)
                recorder.raw.inserts += inserts

    def _on_old_hooks(self, module: torch.nn.Module, result: Any, calls: list[Any]) -> None:
        """`register_backward_hook` hooks only a module's last op. Where that is one node of one
        input, as a ReLU is, the hooks see what full ones would around that node."""
        raw, bindings = self.recorder.raw, self.recorder.bindings
        grad_fn = getattr(result, "grad_fn", None)
        if grad_fn is None or len(grad_fn.next_functions) != 1:
            return
        node = bindings.value(result).operation
        if len(node.inputs) != 1 or len(node.outputs) != 1:
            return
        site, (x,), (y,) = raw.sites[node], node.inputs, node.outputs
        if raw.sites[x.operation] is site:
            return
        with raw.at(site):
            x = raw.alias(x)  # the hooks are for this use of it alone
            y = raw.add(node.definition, [x], node.attrs, y.tensor_type)
        bindings.replace_node(result, y)
        self.kept = [y if old.operation is node else old for old in self.kept]
        given, made = (hooks.HookedTensors(1, [0], [format_of(result)], [end]) for end in (x, y))
        around = CallSite(module, site.source)
        raw.inserts += hooks.module_hooks(module, calls, [], given, made, around)

    def _on_checkpoint(self, function: Any, keeps_random_state: bool, *args: Any) -> Any:
        """It only saves memory, so the code inside is recorded as any other."""
        if self._is_idle:
            return _apply_checkpoint(function, keeps_random_state, *args)  # type: ignore[no-untyped-call]
        with internals.not_recording():
            required = any(isinstance(x, torch.Tensor) and x.requires_grad for x in args)
        with torch.set_grad_enabled(required and torch.is_grad_enabled()):
            return function(*args)

    def _on_function(
        self, function: Any, forward: Any, given: Any, kwargs: Any, grad_mode: bool
    ) -> Any:
        """A custom autograd.Function is one node, whatever its forward does."""
        if self._is_idle:
            return forward(*given, **kwargs)
        if internals.only_saves_inputs(function):
            with internals.not_recording():
                return forward(*given, **kwargs)
        recorder, (context, args) = self.recorder, split_context(function, given)
        with internals.not_recording(), torch.set_grad_enabled(grad_mode):
            tensors = [x for x in (*args, *kwargs.values()) if isinstance(x, torch.Tensor)]
            required = any(tensor.requires_grad for tensor in tensors)
            inputs = list(map(recorder.operand, tensors))
            random_state = torch_op.RandomState.now(tensors)
            custom = CustomForward({id(tensor): tensor for tensor in tensors})
            versions = list(map(internals.version, tensors))
        recorder.custom = custom
        try:
            returned = unaliased(forward(*given, **kwargs), tensors, versions, context)
        finally:
            recorder.custom = None
        with internals.not_recording(), recorder.calling(""), recorder.raw.at(recorder.site):
            results = tensors_in(returned)
            if recorder.budget.is_exceeded or not results or not (tensors or custom.captured):
                return returned
            if internals.is_hook_marker(function):
                outputs = [recorder.raw.alias(x) for x in inputs]
            else:
                outputs = function_node(
                    function, (args, kwargs), inputs, custom, results, random_state
                )
            dirty = [x for x in tensors if any(x is y for y in results)]
            with torch.set_grad_enabled(grad_mode):
                recorder.bind(results, outputs, dirty, required)
            self.kept += outputs if required else []
        return returned


def _run_higher_order(name: str, args: Any, kwargs: Any) -> Any:
    """Run an op that takes functions as the plain code that it stands for."""
    if name == "cond":
        predicate, if_true, if_false, operands = args
        return (if_true if predicate else if_false)(*operands)
    if name == "while_loop":
        goes_on, body, state, others = args
        while goes_on(*state, *others):
            state = body(*state, *others)
        return tuple(state)
    if name == "flex_attention":
        return internals.flex_attention(*args, **kwargs)
    raise UnsupportedOpError(
        f"graphlab cannot follow PyTorch's higher-order op {name}. Write it as plain Python."
    )
