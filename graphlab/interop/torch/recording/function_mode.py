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
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import CheckpointFunction

from graphlab.core.errors import GraphError, UnsupportedOpError
from graphlab.core.graph import upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.interop.torch import internals, torch_op
from graphlab.interop.torch.arguments import map_tensors, tensors_in
from graphlab.interop.torch.lowering import CALLS, lower
from graphlab.interop.torch.recording.backward_calls import BackwardCalls
from graphlab.interop.torch.recording.closed import may_close, run_closed
from graphlab.interop.torch.recording.custom_function import function_node, split_context, unaliased
from graphlab.interop.torch.recording.hook_watcher import HookWatcher
from graphlab.interop.torch.recording.insides import (
    cut_by_checkpoint,
    opened_checkpoint,
    run_recurrent,
)
from graphlab.interop.torch.recording.modules import Root
from graphlab.interop.torch.recording.overlap import Layout
from graphlab.interop.torch.recording.recorder import CustomForward, Recorder
from graphlab.interop.torch.tensors import type_of

_PRINTING = {"__repr__", "__str__", "__format__"}
_HANDING_OVER = {"tolist", "numpy", "__array__", "__dlpack__", "__deepcopy__", "__reduce_ex__"}
_AS_NUMBER = {"item", "__float__", "__int__", "__index__", "__bool__", "__complex__"}
_RECURRENT = {"lstm", "gru", "rnn_tanh", "rnn_relu"}
_READING_SIZES = {*_RECURRENT, "ctc_loss", "tensor_split", "_pad_packed_sequence"}
"""These read integer tensors straight from memory."""
_AS_PLAIN_CODE = ("cond", "while_loop", "flex_attention")
_WITH_FAST_PATH = (
    torch.nn.TransformerEncoder,
    torch.nn.TransformerEncoderLayer,
    torch.nn.MultiheadAttention,
)
_apply_checkpoint = CheckpointFunction.apply
_FROM_LISTS = {"tensor", "as_tensor", "asarray", "new_tensor"}


class FunctionMode(TorchFunctionMode):
    def __init__(self, recorder: Recorder, retain_graphs: bool = False) -> None:
        super().__init__()
        self.recorder, self.backward_calls = recorder, BackwardCalls(recorder, retain_graphs)
        self._thread = threading.get_ident()
        self.hooks = HookWatcher(recorder)
        self._fast_path: tuple[torch.nn.Module, Any] | None = None
        self._in_step = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(every_module.register_module_forward_pre_hook(self._enter))
            leaving = every_module.register_module_forward_hook(self._leave, always_call=True)
            stack.enter_context(leaving)
            stack.enter_context(register_optimizer_step_pre_hook(self._before_step))
            stack.enter_context(register_optimizer_step_post_hook(self._after_step))
            stack.enter_context(internals.catching_backward(self._on_engine))
            stack.enter_context(internals.catching_functions(self._on_function))
            if not self.recorder.is_real:
                stack.enter_context(patch.object(CheckpointFunction, "apply", self._on_checkpoint))
                for kind in (torch.optim.lr_scheduler.LRScheduler, torch.amp.GradScaler):
                    stack.enter_context(internals.catching_use(kind, self._before_use))
            stack.enter_context(internals.catching_module_hooks(self._on_module_hook))
            stack.enter_context(internals.catching_parameters(self._on_parameter))
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", ".* when there are global hooks on modules")
            stack.enter_context(internals.running_eagerly())
            with self, internals.AtenMode(self.recorder.on_op):
                yield

    @property
    def _is_here(self) -> bool:
        """Not on another thread, nor in a checkpoint that the backward pass computes again."""
        return threading.get_ident() == self._thread and not self.backward_calls.is_hidden

    @property
    def _is_idle(self) -> bool:
        recorder = self.recorder
        return (
            not self._is_here
            or recorder.custom is not None
            or recorder.problem is not None
            or internals.in_functorch_transform()
        )

    def add_module(self, module: torch.nn.Module, name: str) -> Root:
        for part in module.modules():
            self.recorder.state.keep_module(part)
        return self.recorder.modules.add(module, name)

    def _before_step(self, optimizer: torch.optim.Optimizer, args: Any, kwargs: Any) -> None:
        if threading.get_ident() == self._thread:
            self.recorder.state.keep_optimizer(optimizer)
            self.recorder.asides.in_optimizer = self._in_step = True

    def _after_step(self, optimizer: torch.optim.Optimizer, args: Any, kwargs: Any) -> None:
        if threading.get_ident() == self._thread:
            self.recorder.asides.in_optimizer = self._in_step = False

    def _on_engine(self, *args: Any, **kwargs: Any) -> Any:
        returned = self.backward_calls.on_engine(*args, **kwargs)
        self.recorder.asides.in_optimizer = self._in_step  # its closure is about to end
        return returned

    def _before_use(self, helper: Any) -> None:
        if threading.get_ident() == self._thread:
            self.recorder.state.keep_object(helper)

    def _enter(self, module: torch.nn.Module, args: Any) -> None:
        recorder = self.recorder
        if not self._is_here:
            return
        with recorder.bookkeeping():
            if not recorder.is_real and any(map(is_lazy, module.parameters(recurse=False))):
                kind = type(module).__name__
                raise GraphError(f"A {kind} has no parameters yet. Run the model once first.")
            if not recorder.modules.knows(module):
                name = recorder.is_real and recorder.sites.name_in_code(module)
                self.add_module(module, name or type(module).__name__.lower())
            if recorder.modules.current is None:
                for parameter in (x for x in module.parameters() if not is_lazy(x)):
                    recorder.count_leaf(parameter)
            recorder.modules.enter(module)
            recorder.asides.in_optimizer = False
        if recorder.is_real and not self._fast_path and _may_take_fast_path(module):
            self._fast_path = module, internals.without_function_modes()
            self._fast_path[1].__enter__()

    def _leave(self, module: torch.nn.Module, args: Any, result: Any) -> None:
        if not self._is_idle and (calls := internals.old_style_hooks(module)):
            with self.recorder.bookkeeping():
                self.hooks.on_old_hooks(module, result, calls)
        if self._is_here:
            self.recorder.modules.leave(module)
            if hasattr(module, "reshard") and not self.recorder.problem:
                with self.recorder.bookkeeping():  # FSDP is about to free its weights
                    self.recorder.samples.look()
            if self._fast_path and self._fast_path[0] is module:
                self._fast_path[1].__exit__(None, None, None)
                self._fast_path = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        recorder, kwargs = self.recorder, kwargs or {}
        name = getattr(func, "__name__", "")
        if internals.is_higher_order(func) and not recorder.problem:
            if name in _AS_PLAIN_CODE:
                with self:
                    return _run_higher_order(name, args, kwargs)
            recorder.give_up(_cannot_follow(name))
        if recorder.problem and internals.is_higher_order(func):
            with internals.without_dispatch_modes():
                return func(*args, **kwargs)
        if name == "__get__" or self._is_idle:
            return func(*args, **kwargs)
        if recorder.sites.function or name == "multi_head_attention_forward":  # a model in itself
            return self._call(name, func, types, args, kwargs)
        with recorder.sites.calling(name.strip("_").removeprefix("scaled_dot_product_") or "call"):
            returned = self._call(name, func, types, args, kwargs)
        with internals.without_function_modes():
            for result in tensors_in(returned) if name != "tolist" else ():
                binding = recorder.bindings.known(result)
                if binding and binding.output is not None:
                    recorder.results.append(binding.output)
                    recorder.kept += [binding.output] * result.requires_grad
        return returned

    def _call(self, name: str, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        recorder = self.recorder
        if name in _PRINTING or name in _HANDING_OVER:
            with recorder.bookkeeping():
                recorder.guard(*args[: name in _HANDING_OVER])
            with internals.not_recording():
                return func(*args, **kwargs)
        if name == "__set__" and func.__self__.__name__ == "data":
            return self._set_data(*args)
        if name == "__set__" and func.__self__.__name__ in ("grad", "_grad"):
            with recorder.bookkeeping():
                recorder.state.keep_tensor(args[0])
                recorder.history.before_assigning(*args, recorder.site.source)  # type: ignore[call-arg]
            return func(*args)
        if name in ("__set__", "requires_grad_", "register_hook"):
            return self._change(name, func, args, kwargs)
        if name in _AS_NUMBER or name in _READING_SIZES:
            with recorder.bookkeeping():
                for tensor in tensors_in((args, kwargs)):
                    if name in _AS_NUMBER or not tensor.is_floating_point():
                        recorder.guard(tensor)
        if name in _RECURRENT and not kwargs and may_close(recorder, args):
            return run_closed(recorder, func, args)
        if name in _RECURRENT and (name == "lstm" or args[0].is_cuda) and recorder.opens_fused_ops:
            has_dropout = any(type(x) is float and x for x in args)
            if not (has_dropout and args[0].is_cuda):  # cuDNN draws other masks
                return run_recurrent(recorder, func, args, kwargs)
            if not recorder.is_real:
                recorder.state.enter_context(internals.no_fused_rnns())
        if inspect.isfunction(func) and func.__module__ == "torch.nn.functional":
            with self:  # written in Python, with calls inside that we want to see
                return internals.redispatch(func, types, args, kwargs)
        guards, recorder.noise = len(recorder.guards), None
        returned = func(*args, **kwargs)
        if func in CALLS and not (recorder.problem or recorder.asides.in_optimizer):
            with recorder.bookkeeping():
                self._lower_call(name, func, args, kwargs, returned, guards)
        return returned

    def _lower_call(
        self, name: str, func: Any, args: Any, kwargs: Any, returned: Any, guards: int
    ) -> None:
        """Replace the ATen ops that a call was decomposed into by the call that the user wrote."""
        recorder, tensors = self.recorder, tensors_in((args, kwargs))
        y, *_ = results = tensors_in(returned)
        if name in _FROM_LISTS:
            args, kwargs = [value for value in args if isinstance(value, list | tuple)], {}
            tensors = tensors_in(args)
        is_odd = any(x.is_complex() or x is y or internals.is_shard(x) for x in tensors)
        if is_odd or recorder.is_constant(tensors):
            return
        if name in _FROM_LISTS and y.requires_grad:  # a new leaf, which only has their numbers
            recorder.guard(*tensors)
            return

        def operand(name: str, tensor: torch.Tensor) -> Output:
            output = recorder.operand(tensor)
            is_autocast = tensor.dtype != y.dtype and torch.is_autocast_enabled(y.device.type)
            return recorder.casts.get((output, y.dtype), output) if is_autocast else output

        with recorder.raw.at(recorder.site):
            args, kwargs = map_tensors(operand, (args, kwargs))
            outputs = lower(
                recorder, CALLS[func], args, kwargs, [*map(type_of, results)], exact=True
            )
        if outputs:
            for result, output in zip(results, outputs, strict=True):
                self._forget_inside(result, output)
                recorder.redefine(result, output)
            del recorder.guards[guards:]
        elif name in _FROM_LISTS:
            recorder.guard(*tensors)

    def _forget_inside(self, y: torch.Tensor, whole: Output) -> None:
        """`autograd.grad` may still use a tensor from inside the call, such as a transposed weight.
        PyTorch's gradient of that includes the call's own, which `whole` now sends."""
        recorder = self.recorder
        if not y.requires_grad or recorder.bindings.find(y) is None:
            return

        def inside(last: Output) -> set[Operation]:
            sites = recorder.raw.sites
            return set(
                upstream(
                    [last.operation],
                    lambda x: x.operation.is_leaf or sites.get(x.operation) is not recorder.site,
                )
            )

        old = recorder.bindings.value(y)
        for node in inside(old) - inside(whole) - {old.operation}:
            for x in node.outputs:
                recorder.observer.edges_at.pop(x, None)

    def _set_data(self, tensor: torch.Tensor, data: torch.Tensor) -> None:
        recorder, bindings, before = self.recorder, self.recorder.bindings, None
        with recorder.bookkeeping(), recorder.raw.at(recorder.site):
            if is_lazy(tensor) or _is_same_memory(tensor, data):  # as in `model.to(its device)`
                pass
            elif recorder.history.is_weight(tensor):
                recorder.history.before_update(tensor, recorder.site.source)
                bindings.release(tensor, recorder.site)
            elif recorder.is_real and isinstance(tensor, torch.nn.Parameter):
                bindings.release(tensor, recorder.site)
            else:
                bindings.value(tensor)
                before = bindings.find(tensor), bindings.value(data)
        with internals.not_recording():
            tensor.data = data
        if before:
            with recorder.bookkeeping(), recorder.raw.at(recorder.site):
                bindings.replace_data(tensor, *before, recorder.site)

    def _change(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        """A call that changes something about a tensor other than its numbers."""
        recorder, tensor, binding = self.recorder, args[0], None
        with recorder.bookkeeping():
            is_news = recorder.is_real and name != "register_hook"  # a new leaf knows it anyway
            binding = (recorder.bindings.known if is_news else recorder.bindings.find)(tensor)
        with internals.not_recording():
            returned = func(*args, **kwargs)
        if binding:
            with recorder.bookkeeping():
                if tensor.requires_grad and not binding.required and binding.output is not None:
                    binding.required = True
                    recorder.raw.unfreeze(binding.output)
                if name == "register_hook":
                    self.hooks.note(tensor, recorder.bindings.value(tensor), recorder.site)
        return returned

    def _on_parameter(self, data: torch.Tensor) -> None:
        """The new leaf has these numbers, and would not follow if they changed."""
        if not self._is_idle and self.recorder.bindings.known(data):
            with self.recorder.bookkeeping():
                self.recorder.guard(data)

    def _on_module_hook(self, hook: Any, values: Any, positions: list[int] | None) -> None:
        if not self._is_idle:
            self.hooks.on_module_hook(hook, values, positions)

    def _on_checkpoint(self, function: Any, keeps_random_state: bool, *args: Any) -> Any:
        """It only saves memory, so the code inside is recorded as any other."""
        if self._is_idle:
            return _apply_checkpoint(function, keeps_random_state, *args)  # type: ignore[no-untyped-call]
        with internals.not_recording():
            required = any(isinstance(x, torch.Tensor) and x.requires_grad for x in args)
        grad_mode = torch.is_grad_enabled()
        with torch.set_grad_enabled(required and grad_mode):
            returned = function(*args)
        return (
            cut_by_checkpoint(self.recorder, returned) if grad_mode and not required else returned
        )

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
        tensors = [x for x in (*args, *kwargs.values()) if isinstance(x, torch.Tensor)]
        with recorder.bookkeeping(), torch.set_grad_enabled(grad_mode):
            site = recorder.sites.new()
            required = any(tensor.requires_grad for tensor in tensors)
            inputs = [recorder.operand(tensor, site) for tensor in tensors]
            random_state = torch_op.RandomState.now(tensors)
            versions = list(map(internals.version, tensors))
        if recorder.problem:
            return forward(*given, **kwargs)
        if function is CheckpointFunction:
            inner = opened_checkpoint(recorder, args[0]) if required and grad_mode else args[0]
            returned = forward(context, inner, *args[1:])
            return cut_by_checkpoint(recorder, returned) if grad_mode and not required else returned
        recorder.custom = custom = CustomForward({id(tensor): tensor for tensor in tensors})
        try:
            returned = unaliased(forward(*given, **kwargs), tensors, versions, context)
        finally:
            recorder.custom = None
        with recorder.bookkeeping(), recorder.raw.at(site):
            results = tensors_in(returned)
            if recorder.problem or not results or not (tensors or custom.captured):
                return returned
            if internals.is_hook_marker(function):
                outputs = [recorder.raw.alias(x) for x in inputs]
            else:
                outputs = function_node(
                    function, (args, kwargs), inputs, custom, results, random_state
                )
            for tensor, output in custom.captured.values():
                recorder.observer.note(output, tensor, recorder.observer.memories[output], site)
            dirty = [x for x in tensors if any(x is y for y in results)]
            with torch.set_grad_enabled(grad_mode):
                recorder.bind(results, outputs, dirty, required, site=site)
            recorder.kept += outputs if required else []
        return returned


def _is_same_memory(a: torch.Tensor, b: torch.Tensor) -> bool:
    first, second = ((internals.storage_id(x), Layout.of(x), x.dtype) for x in (a, b))
    return first == second


def _may_take_fast_path(module: torch.nn.Module) -> bool:
    """A function mode turns that path off, and the other one gives other bits."""
    if module.training or not isinstance(module, _WITH_FAST_PATH):
        return False
    return not (torch.is_grad_enabled() and any(x.requires_grad for x in module.parameters()))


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
    return internals.flex_attention(*args, **kwargs)


def _cannot_follow(name: str) -> UnsupportedOpError:
    return UnsupportedOpError(
        f"graphlab cannot follow PyTorch's higher-order op {name}. Write it as plain Python."
    )
