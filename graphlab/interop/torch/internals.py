"""Every use of PyTorch's private APIs. `make test-versions` tries them on the oldest and newest."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import wraps
from typing import Any, TypeVar, cast
from unittest.mock import patch

import torch
from torch._compile import _disable_dynamo
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

Function = TypeVar("Function", bound=Callable[..., Any])
_C: Any = torch._C
without_function_modes = _C.DisableTorchFunction
without_dispatch_modes = _disable_current_modes
in_functorch_transform = _C._are_functorch_transforms_active
next_node_number = _C._autograd._get_sequence_nr


class AtenMode(TorchDispatchMode):
    """Hands every ATen op to a function, which must run it."""

    def __init__(self, handle: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.handle = handle

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first op would import dynamo, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with without_function_modes():
            return self.handle(func, args, kwargs or {})


class _NotRecording:
    """A class, since @contextmanager is slow and this is entered three times for each op."""

    def __enter__(self) -> None:
        self._functions, self._ops = without_function_modes(), _C._DisableTorchDispatch()
        self._functions.__enter__()
        self._ops.__enter__()

    def __exit__(self, *exception: object) -> None:
        self._ops.__exit__(None, None, None)
        self._functions.__exit__(None, None, None)


def not_recording() -> AbstractContextManager[None]:
    """For our own work on tensors, which is no part of the run."""
    return _NotRecording()


def schema(op: Any) -> Any:
    return op._schema


def is_composite(op: Any) -> bool:
    """Whether autograd sees other ops in this one's place."""
    return bool(op._can_decompose())


def is_higher_order(op: Any) -> bool:
    """Whether it takes functions, as `torch.cond` does."""
    return isinstance(op, torch._ops.HigherOrderOperator)


def flex_attention(*args: Any, **kwargs: Any) -> Any:
    """In ordinary ops."""
    from torch._higher_order_ops.flex_attention import math_attention

    return math_attention(*args, **kwargs)


def storage_id(tensor: torch.Tensor) -> int:
    """The same for tensors that share memory. A sparse tensor shares none."""
    tensor = local_part(tensor)
    return int(tensor.untyped_storage()._cdata) if tensor.layout is torch.strided else id(tensor)


def local_part(tensor: torch.Tensor) -> torch.Tensor:
    """Of a DTensor, this rank's shard."""
    return tensor if type(tensor) is torch.Tensor else getattr(tensor, "_local_tensor", tensor)


def is_shard(tensor: torch.Tensor) -> bool:
    return local_part(tensor) is not tensor


def anchor(tensor: torch.Tensor) -> Any:
    """While this lives, no other storage gets this one's id. The memory can still be freed."""
    if tensor.layout is not torch.strided:
        return tensor
    return StorageWeakRef(local_part(tensor).untyped_storage())  # type: ignore[no-untyped-call]


def has_expired(anchor: Any) -> bool:
    return isinstance(anchor, StorageWeakRef) and bool(anchor.expired())  # type: ignore[no-untyped-call]


class WeakTensor:
    """Called, it gives a tensor in the same memory, or None once that has been freed."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._storage, self._dtype = anchor(tensor), tensor.dtype
        self._layout = tensor.storage_offset(), tensor.shape, tensor.stride()
        self._is_plain = not (tensor.is_conj() or tensor.is_neg())

    def __call__(self) -> torch.Tensor | None:
        storage: Any = torch.UntypedStorage._new_with_weak_ptr(self._storage.cdata)
        if storage is None or not storage.nbytes() or not self._is_plain:
            return None
        return torch.empty(0, dtype=self._dtype, device=storage.device).set_(storage, *self._layout)


def is_freed(tensor: torch.Tensor) -> bool:
    """FSDP frees the memory of tensors that are still in use."""
    is_strided = tensor.layout is torch.strided
    return is_strided and tensor.numel() > 0 and not tensor.untyped_storage().nbytes()


def is_from_optimised_script(tensor: torch.Tensor) -> bool:
    """After a few calls, TorchScript computes on detached tensors and has its own backward."""
    node = tensor.grad_fn if tensor.requires_grad and torch.is_grad_enabled() else None
    return node is not None and "DifferentiableGraphBackward" in node.name()


def has_own_dispatch(tensor: torch.Tensor) -> bool:
    """Whether it only wraps other tensors, as a DTensor does."""
    return hasattr(type(tensor), "__tensor_flatten__")


def version(tensor: torch.Tensor) -> int | None:
    """The count of writes, by which autograd tells that a saved tensor has changed."""
    return None if tensor.is_inference() else tensor._version


def set_version(tensor: torch.Tensor, count: int | None) -> None:
    if count is not None:
        _C._autograd._unsafe_set_version_counter((tensor,), (count,))


def hooks_of(tensor: torch.Tensor) -> dict[int, Any] | None:
    """The live table of a tensor's hooks."""
    return tensor._backward_hooks


@contextmanager
def hooking(leaf: torch.Tensor, hook: Callable[[torch.Tensor], None]) -> Iterator[None]:
    """`register_hook` for a block, which leaves no empty table of hooks behind."""
    had_none = leaf._backward_hooks is None
    try:
        with leaf.register_hook(hook):  # type: ignore[no-untyped-call]
            yield
    finally:
        if had_none and not leaf._backward_hooks:
            with without_function_modes():
                leaf._backward_hooks = None


@contextmanager
def catching_backward(handle: Callable[..., Any]) -> Iterator[None]:
    """Call `handle(run, roots, their gradients, retain_graph, create_graph, inputs, ...)`
    in place of each run of autograd's engine on this thread, but for one inside another."""
    real = torch.autograd._engine_run_backward  # type: ignore[attr-defined]
    thread = threading.get_ident()

    @never_compiled
    def run(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():  # and tracing a backward pass of its own
            return real(*args, **kwargs)
        is_ours = threading.get_ident() == thread and _C._current_autograd_node() is None
        is_plain = is_ours and not in_functorch_transform()
        return handle(real, *args, **kwargs) if is_plain else real(*args, **kwargs)

    with patch.object(torch.autograd, "_engine_run_backward", run):
        yield


@contextmanager
def no_fused_rnns() -> Iterator[None]:
    """A context in which an LSTM runs step by step."""
    mkldnn, cudnn = _C._get_mkldnn_enabled(), _C._get_cudnn_enabled()
    _C._set_mkldnn_enabled(False)
    _C._set_cudnn_enabled(False)
    try:
        yield
    finally:
        _C._set_mkldnn_enabled(mkldnn)
        _C._set_cudnn_enabled(cudnn)


def redispatch(function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
    """Run the body of one of torch.nn.functional's functions, though a function mode is on."""
    if hasattr(torch.overrides, "redispatch_function"):  # from PyTorch 2.13
        return torch.overrides.redispatch_function(function, types, args, kwargs)  # type: ignore[no-untyped-call]
    skips = {threading.get_ident(): True}

    def skipping_once(check: Callable[..., bool]) -> Callable[..., bool]:
        return lambda *tensors: not skips.pop(threading.get_ident(), False) and check(*tensors)

    names = ("has_torch_function", "has_torch_function_unary", "has_torch_function_variadic")
    checks: Any = {name: skipping_once(getattr(torch.nn.functional, name)) for name in names}
    with patch.multiple(torch.nn.functional, **checks):
        return function(*args, **kwargs)


@contextmanager
def catching_functions(handle: Callable[..., Any]) -> Iterator[None]:
    """Call `handle(cls, real forward, args, kwargs, whether the caller had grad mode on)` in
    place of the forward of each custom autograd.Function that is applied.

    `apply` itself cannot be patched: it is compiled, and may have been bound to another name. But
    it asks the class first for its backward node, and then, without grad mode, for its forward.
    """
    grad_mode: dict[tuple[int, type], bool] = {}

    def attribute(cls: type, name: str) -> Any:
        value, key = type.__getattribute__(cls, name), (threading.get_ident(), cls)
        if name == "_backward_cls":
            grad_mode[key] = torch.is_grad_enabled()
        elif name == "forward" and key in grad_mode and not torch.is_grad_enabled():
            enabled = grad_mode.pop(key)
            return wraps(value)(lambda *args, **kwargs: handle(cls, value, args, kwargs, enabled))
        return value

    metaclass = torch.autograd.function.FunctionMeta
    with patch.object(metaclass, "__getattribute__", attribute):
        yield


@contextmanager
def catching_use(kind: type, handle: Callable[[Any], None]) -> Iterator[None]:
    """Call `handle(instance)` whenever a public attribute of one is read, as for a method call."""

    def attribute(instance: Any, name: str) -> Any:
        if not name.startswith("_"):
            handle(instance)
        return object.__getattribute__(instance, name)

    with patch.object(kind, "__getattribute__", attribute):
        yield


@contextmanager
def catching_module_hooks(handle: Callable[..., None]) -> Iterator[None]:
    """Call `handle(hook, values, the tensors' positions)` with the arguments, and later the
    results, of a module that has backward hooks."""
    owner: Any = torch.utils.hooks.BackwardHook
    real = owner._apply_on_tensors

    def apply_on_tensors(hook: Any, fn: Any, args: Any) -> Any:
        values, places = real(hook, fn, args)
        handle(hook, values, places)
        return values, places

    with patch.object(owner, "_apply_on_tensors", apply_on_tensors):
        yield


@contextmanager
def catching_parameters(handle: Callable[[torch.Tensor], None]) -> Iterator[None]:
    """Call `handle(tensor)` for each tensor that is made a Parameter, which takes no op."""
    real: Any = torch.nn.Parameter.__new__

    def new(cls: Any, data: Any = None, requires_grad: bool = True) -> Any:
        if data is not None:
            handle(data)
        return real(cls, data, requires_grad)

    with patch.object(torch.nn.Parameter, "__new__", staticmethod(new)):
        yield


def module_hooks(hook: Any) -> tuple[torch.nn.Module, list[Any], list[Any]]:
    """The module, its backward hooks and its backward pre-hooks."""
    return hook.module, list(hook.user_hooks), list(hook.user_pre_hooks)


def old_style_hooks(module: Any) -> list[Any]:
    """Those of `register_backward_hook`."""
    is_scripted = isinstance(module, torch.jit.ScriptModule)
    return [] if is_scripted else list(module._get_backward_hooks()[1])


def is_hook_marker(function: type) -> bool:
    """Whether this is an identity Function that carries a module's backward hooks, or tells DDP or
    FSDP how far the backward pass is. Those must never run again."""
    is_signal = function.__name__ in ("RegisterPostBackwardFunction", "_DDPSink")
    return is_signal or function is torch.nn.modules._functions.BackwardHookFunction


def only_saves_inputs(function: type) -> bool:
    """Whether this is the Function with which older versions of `checkpoint` keep their inputs."""
    return function.__name__ == "_NoopSaveInputs"


def never_compiled(function: Function) -> Function:
    """Also where compiled code falls back to calling it."""
    disabled = _disable_dynamo(function)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:  # the first use of `disabled` imports the compiler
        return (disabled if "torch._dynamo" in sys.modules else function)(*args, **kwargs)

    return cast(Function, call)


def running_eagerly() -> AbstractContextManager[Any]:
    is_possible = "torch._dynamo" in sys.modules  # else nothing is compiled
    return torch.compiler.set_stance("force_eager") if is_possible else nullcontext()


def number_of(node: Any) -> int:
    """An autograd node's place among those that its thread has made."""
    return int(node._sequence_nr())


def base_of(tensor: torch.Tensor) -> torch.Tensor | None:
    return tensor._base


def foreach_norm(tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    """In a few kernels, and in float32."""
    return list(torch._foreach_norm(tensors, 2, dtype=torch.float32))


def leave_mode(mode: Any) -> bool:
    """Take a function mode off the stack if it is the innermost, and say whether it was."""
    count = _C._len_torch_function_stack()
    is_innermost = bool(count) and _C._get_function_stack_at(count - 1) is mode
    return is_innermost and _C._pop_torch_function_stack() is mode


def has_mode(mode: Any) -> bool:
    """Whether it is on this thread's stack."""
    return any(_C._get_function_stack_at(i) is mode for i in range(_C._len_torch_function_stack()))


def enter_mode(mode: Any) -> None:
    _C._push_on_torch_function_stack(mode)


def loss_scale(scaler: Any) -> torch.Tensor:
    """Unlike `get_scale`, it does not wait for the device."""
    return scaler._scale.clone()  # type: ignore[no-any-return]


def acts_on_gradient(leaf: torch.Tensor) -> bool:
    """Whether it has a hook that runs once its gradient is complete."""
    return bool(leaf._post_accumulate_grad_hooks)


def has_own_hooks(module: torch.nn.Module) -> bool:
    """Whether it has backward hooks, or is sharded."""
    return bool(module._backward_hooks or module._backward_pre_hooks) or hasattr(module, "reshard")


def default_store() -> Any:
    return torch.distributed.distributed_c10d._get_default_store()
