"""Running a backward pass and the calls behind it again, and taking back all that this does."""

import inspect
import math
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.overrides import TorchFunctionMode

from graphlab.core.errors import GraphError
from graphlab.core.observation import Passes
from graphlab.core.source import Source
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import tensors_in, with_tensors
from graphlab.interop.torch.observing.backward import nodes_behind
from graphlab.interop.torch.observing.measuring import measure
from graphlab.interop.torch.options import Options
from graphlab.interop.torch.real_run import recording_into
from graphlab.interop.torch.recording.recorder import Recorder
from graphlab.interop.torch.watching.parameters import Parameters, visible
from graphlab.interop.torch.watching.snapshot import Snapshot, has_non_finite
from graphlab.interop.torch.watching.tape import Argument, Call, results_of
from graphlab.interop.torch.watching.writes import written_by

TINY_SCALE = 2.0**-14
"""The smallest normal float16. What is not finite at this loss scale, no scaler will mend."""


@dataclass(eq=False)
class TapedPass:
    call: Call
    """That of the backward pass. It is given the roots and their seeds."""
    recent: list[Call] = field(default_factory=list)
    inputs: list[torch.Tensor] = field(default_factory=list)
    """If it was asked for only these gradients."""

    def differentiable_calls(self) -> list[Call]:
        calls = {self.call: None}
        for call in (found := [self.call]):  # it grows
            for argument in call.arguments:
                if argument.call and argument.call not in calls:
                    calls[argument.call] = None
                    found.append(argument.call)
        return sorted(calls, key=lambda call: call.order)


class Replay:
    def __init__(self, taped: TapedPass, parameters: Parameters) -> None:
        self._taped, self._parameters = taped, parameters
        self.doubts: dict[str, None] = {}
        """Why the replay may differ from what really ran."""
        self.names: dict[str, str] = {}
        """The roster's name of each parameter, by its label in the recording."""
        self._makers: dict[Argument, tuple[Call, int]] = {}
        self.calls = self._needed_calls()
        custom = (getattr(x.function, "__self__", x.function) for x in self.calls if x.is_custom)
        if any("CompiledFunction" in repr(function) for function in custom):
            self.doubts[
                "A compiled function is one node here. To see inside it, run without "
                "torch.compile, or compile only the model."
            ] = None
        self.modules = list(dict.fromkeys(x for call in self.calls for x in call.modules))

    def _needed_calls(self) -> list[Call]:
        """A call without a gradient is run again only if it explains something."""
        found = [self._taped.call]
        seen = set(found)
        for call in found:  # it grows
            for argument in call.arguments:
                maker = argument.call
                if not argument.node and (made := self._plain_maker(argument, call)):
                    held = argument.tensor if argument.copy is None else argument.copy
                    assert held is not None
                    is_cut = not argument.requires_grad and self._follows_gradient(made[0])
                    if is_cut or has_non_finite(held):
                        maker, self._makers[argument] = made[0], made
                if maker and not maker.is_closed and maker not in seen:
                    seen.add(maker)
                    found.append(maker)
        return sorted(found, key=lambda call: call.order)

    def _plain_maker(self, argument: Argument, user: Call) -> tuple[Call, int] | None:
        for call in reversed(self._taped.recent):
            for place, result in enumerate(call.results if call.order < user.order else ()):
                if id(result) == argument.identity:
                    return call, place
        return None

    def _follows_gradient(self, start: Call) -> bool:
        """Whether it has the detached result of a call that ran on today's weights."""
        found = [start]
        for call in found:  # it grows
            for argument in () if call.modules else call.arguments:
                if argument.call:
                    return argument.call.step == self._taped.call.step
                made = self._plain_maker(argument, call)
                found += [made[0]] if made and made[0] not in found else []
        return False

    @property
    def is_harmless(self) -> bool:
        """Whether a healthy run can bear it. Hooks may keep state that cannot be put back."""
        tensors = [x for x in self._parameters.tensors() if x is not None]
        is_hooked = any(internals.hooks_of(x) or internals.acts_on_gradient(x) for x in tensors)
        return not is_hooked and not any(map(internals.has_own_hooks, self.modules))

    def gradient_norm(self, scale: float) -> float:
        """Of this pass alone, at this loss scale."""
        with self._undone() as leaves:
            self._run(scale, leaves)
            grads = [
                x.grad for x in self._parameters.tensors() if getattr(x, "grad", None) is not None
            ]
            return math.hypot(*(x.norm for x in measure(grads)))

    def record(self, options: Options, scale: float = 1.0) -> Passes:
        passes, outside = Passes(), self._taped.call.source
        with self._undone() as leaves, recording_into(passes, options, outside) as mode:
            recorder, sites = mode.recorder, mode.recorder.sites
            with internals.not_recording():
                sites.names = {id(x): name for name, x in reversed(list(visible()))}
                for root, prefix in self._parameters.roots.items():
                    added = mode.add_module(root, prefix or "model")
                    recorder.modules.main = recorder.modules.main if prefix else added
                tensors = self._parameters.tensors()
                sites.names.update(
                    zip(map(id, tensors), self._parameters.roster.names, strict=True)
                )
            sites.caller = inspect.currentframe()
            self._run(scale, leaves, recorder)
        if passes.problem:
            raise GraphError(passes.problem)
        for tensor, name in zip(tensors, self._parameters.roster.names, strict=True):
            self.names[recorder.modules.name_of(tensor) or name] = name
        return passes

    @contextmanager
    def _undone(self) -> Iterator[Callable[[list[torch.Tensor]], None]]:
        """It gives a function that sets these leaves' gradients aside until the end."""
        aside: dict[int, tuple[torch.Tensor, Any]] = {}
        thread = threading.get_ident()

        def set_aside(leaves: list[torch.Tensor]) -> None:
            for leaf in leaves:
                if id(leaf) not in aside:
                    aside[id(leaf)], leaf.grad = (leaf, leaf.grad), None

        snapshots = [Snapshot(self.modules, [x for call in self.calls for x in call.others])]
        known = set(self.modules)

        def keep(module: torch.nn.Module, args: Any) -> None:
            """For one that is no registered part of the others."""
            if module not in known and threading.get_ident() == thread:
                known.add(module)
                with internals.not_recording():
                    snapshots.append(Snapshot([module], []))

        set_aside([x for x in self._parameters.tensors() if x is not None])
        try:
            with ExitStack() as stack:
                stack.enter_context(torch.autograd.set_detect_anomaly(False))
                stack.enter_context(warnings.catch_warnings(action="ignore"))  # said once already
                stack.enter_context(internals.running_eagerly())
                stack.enter_context(register_module_forward_pre_hook(keep))
                torch.clear_autocast_cache()
                yield set_aside
        finally:
            torch.clear_autocast_cache()
            for snapshot in reversed(snapshots):
                snapshot.undo()
            for leaf, grad in aside.values():
                leaf.grad = grad

    def _run(self, scale: float, set_aside: Any, recorder: Recorder | None = None) -> None:
        results: dict[Call, list[torch.Tensor]] = {}
        inner: dict[Argument, torch.Tensor] = {}
        start = internals.next_node_number()
        unreturned = [x for call in self.calls for x in call.arguments if x.place is None]
        for call in self.calls:
            with internals.not_recording():
                for restore in reversed(call.restorers):
                    restore()
            if recorder:
                recorder.sites.stand_in = call.source
            with ExitStack() as stack:
                stack.enter_context(torch.enable_grad())
                values = [self._value(x, results, inner, recorder) for x in call.arguments]
                args, kwargs = with_tensors(call.template, values)
                if call is self._taped.call:
                    self._backward(args[0], args[1], scale, set_aside, start)
                    continue
                stack.enter_context(torch.set_grad_enabled(call.grad_mode))
                for device in ("cpu", *(device for device, _ in call.autocast if device != "cpu")):
                    dtype = dict(call.autocast).get(device)
                    stack.enter_context(torch.autocast(device, dtype, enabled=dtype is not None))
                if sought := [x for x in unreturned if x.call is call]:
                    stack.enter_context(_Finding(sought, inner))
                returned = call.function(*args, **kwargs)
                results[call] = results_of(returned, written_by(call.function, args, kwargs))

    def _backward(self, roots: Any, seeds: Any, scale: float, set_aside: Any, start: int) -> None:
        with internals.not_recording():
            nodes = nodes_behind(roots)
            set_aside([node.variable for node in nodes if hasattr(node, "variable")])
        # A graph that the tape has missed is the user's own, and must not be freed.
        is_shared = any(internals.number_of(node) < start for node in nodes)
        roots = [root * scale for root in roots] if scale != 1 else roots
        torch.autograd.backward(
            roots, seeds, retain_graph=is_shared, inputs=self._taped.inputs or None
        )

    def _value(self, argument: Argument, results: Any, inner: Any, recorder: Any) -> Any:
        value: Any
        call, place = self._makers.get(argument, (argument.call, argument.place))
        if place is not None and call in results:
            value = results[call][place] if place >= 0 else internals.base_of(results[call][~place])
            if argument in self._makers:
                return value.requires_grad_() if argument.requires_grad else value
        elif argument in inner:
            value = inner[argument]
        elif argument.tensor is None:
            raise GraphError("The loss goes back through a forward pass of many steps ago.")
        else:
            value = self._held(argument, argument.tensor, recorder)
        return value.as_strided(*argument.layout) if argument.layout else value

    def _held(self, argument: Argument, tensor: torch.Tensor, recorder: Any) -> torch.Tensor:
        with internals.not_recording():
            is_changed = internals.version(tensor) != argument.version
            if argument.node:
                self.doubts[
                    f"The result of {argument.node} was made where the watch cannot see, such as "
                    "in a compiled function or on another thread. The replay starts from it."
                ] = None
                return tensor.detach().requires_grad_()
            if not is_changed:
                return tensor
            if argument.copy is None:
                what = "A weight" if tensor.requires_grad else "An input"
                self.doubts[f"{what} has been overwritten since the forward pass."] = None
            if tensor.requires_grad and tensor.is_leaf:
                return tensor
            copy = (tensor if argument.copy is None else argument.copy).detach().clone()
        if recorder and id(tensor) in recorder.sites.names:
            recorder.sites.names[id(copy)] = recorder.sites.names[id(tensor)]
        return copy


class _Finding(TorchFunctionMode):
    """Looks for tensors that a module made but did not return: an auxiliary loss kept in an
    attribute, or features that a hook took. They are known by their op and their numbers."""

    def __init__(self, sought: list[Argument], found: dict[Argument, torch.Tensor]) -> None:
        super().__init__()
        self._sought, self._found = sought, found

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        returned = func(*args, **(kwargs or {}))
        with internals.not_recording():
            for made in tensors_in(returned) if func.__name__ != "tolist" else ():
                for argument in self._sought:
                    if _is_like(made, argument):
                        self._found.setdefault(argument, made)
        return returned


def _is_like(made: torch.Tensor, argument: Argument) -> bool:
    old = argument.tensor
    if old is None or not made.grad_fn or made.grad_fn.name() != argument.node:
        return False
    is_same_type = (made.shape, made.dtype) == (old.shape, old.dtype)
    return is_same_type and torch.allclose(made.detach(), old, rtol=1e-3, equal_nan=True)


def backward_call(tape: Any, roots: Any, seeds: Any, source: Source) -> Call:
    return Call(tape, torch.autograd.backward, ((list(roots), list(seeds)), {}), source)
