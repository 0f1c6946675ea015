"""`rules.applied()`: each op whose rule is swapped becomes an `autograd.Function`."""

import functools
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import torch
from torch.nn.modules import module as every_module
from torch.overrides import TorchFunctionMode

from graphlab.autodiff.rule import Rule, missing_gradient
from graphlab.autodiff.rule_set import Place, RuleSet
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.source import warn
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import tensors_in
from graphlab.interop.torch.real_run import is_recording
from graphlab.interop.torch.rules.addresses import Addresses
from graphlab.interop.torch.rules.plans import Plan, autocasts, signature
from graphlab.interop.torch.rules.swapped import Swap
from graphlab.interop.torch.watching.lines import calling_line
from graphlab.interop.torch.watching.writes import operands_of, written_by

Kept = TypeVar("Kept")
MOST_PLANS = 1024
# Kept between blocks, since a loop may enter one for each step.
_op_types: dict[Hashable, set[str]] = {}
_plans: dict[Hashable, Plan] = {}
_NO_OPS = {
    "__get__",
    "__set__",
    "backward",
    "grad",
    "size",
    "dim",
    "register_hook",
    "requires_grad_",
}


@contextmanager
def applying(rule_set: RuleSet, graph: Graph | None) -> Iterator[None]:
    mode = _Applying(rule_set, graph)
    if "StopGradient" in mode.types:
        mode.warn_once("A rule for StopGradient reaches .detach(), but not no_grad or .data.")
    with ExitStack() as stack:
        if mode.types:
            stack.enter_context(every_module.register_module_forward_pre_hook(mode.enter))
            stack.enter_context(
                every_module.register_module_forward_hook(mode.leave, always_call=True)
            )
            stack.enter_context(internals.catching_backward(mode.on_engine))
            stack.enter_context(internals.running_eagerly())
            stack.enter_context(mode)
        yield
    for place in mode.unreached:
        where = "" if place.at is None else f" at {place.at!r}"
        mode.warn_once(f"The rule for {place.op_type}{where} reached no op of this block.")


class _Applying(TorchFunctionMode):
    def __init__(self, rule_set: RuleSet, graph: Graph | None) -> None:
        super().__init__()
        self._rule_set, self._addresses = rule_set, Addresses(graph)
        chosen = {
            place: name for layer in rule_set.layers[::-1] for place, name in layer.choices.items()
        }
        self.unreached: dict[Place, None] = {
            p: None for p, name in chosen.items() if name != "default"
        }
        self.types = {place.op_type for place in self.unreached} | rule_set.withheld.keys()
        self._local = {place.op_type for place in chosen if place.at is not None}
        self._matters: dict[Hashable, bool] = {}
        self._swaps: dict[Hashable, Swap] = {}
        self._said: set[str] = set()
        self._thread = threading.get_ident()

    def warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            warn(message)

    def enter(self, module: torch.nn.Module, args: Any) -> None:
        if isinstance(module, torch.jit.ScriptModule):
            self.warn_once("Rules do not reach into TorchScript, which keeps PyTorch's own.")
        elif threading.get_ident() != self._thread and not internals.has_mode(self):
            if torch.is_grad_enabled():
                self.warn_once("Rules do not reach a model that runs on another thread.")
        else:
            self._addresses.enter(module, args)

    def leave(self, module: torch.nn.Module, args: Any, result: Any) -> None:
        self._addresses.leave(module, args, result)

    def on_engine(self, run: Any, *args: Any, **kwargs: Any) -> Any:
        """A checkpoint runs its forward pass again in there, and must get the same rules."""
        self._addresses.start_again()
        with ExitStack() as stack:
            stack.callback(self._addresses.start_again)
            if not internals.has_mode(self):
                stack.enter_context(self)
            return run(*args, **kwargs)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        is_transpose = name == "__get__" and func.__self__.__name__ in ("T", "mT")
        if not torch.is_grad_enabled() or (name in _NO_OPS and not is_transpose):
            return func(*args, **kwargs)
        is_batched = internals.in_functorch_transform()  # where requires_grad may be hidden
        if not any(x.requires_grad or is_batched for x in operands_of(args, kwargs)):
            return func(*args, **kwargs)
        if is_recording():
            self.warn_once("Rules are not applied inside a recording. Swap them in its explorer.")
            return func(*args, **kwargs)
        if name == "multi_head_attention_forward":  # a model in itself
            with self:
                return internals.redispatch(func, types, args, kwargs)
        function = func.__self__ if is_transpose else func
        key = function, autocasts(), signature((args, kwargs), exact=False)
        if key not in self._matters and (known := _op_types.get(key)) is not None:
            self._matters[key] = not known.isdisjoint(self.types)
        if self._matters.get(key) is False:
            return func(*args, **kwargs)
        if key in self._matters or name == "detach" or written_by(func, args, kwargs):
            return self._call(func, key, args, kwargs, functools.partial(func, *args, **kwargs))
        returned = func(*args, **kwargs)
        if not any(
            y.requires_grad or (is_batched and y.is_floating_point()) for y in _results(returned)
        ):
            self._matters[key] = False
            return returned
        return self._call(func, key, args, kwargs, lambda: returned)

    def _call(self, func: Any, key: Any, args: Any, kwargs: Any, plainly: Callable[[], Any]) -> Any:
        name, exact = (
            getattr(func, "__name__", "a function"),
            (*key[:2], signature((args, kwargs), True)),
        )
        if (plan := _plans.get(exact)) is None:
            try:
                with internals.without_function_modes():
                    plan = Plan(func, args, kwargs)
            except Exception as error:
                self._matters[key], returned = False, plainly()
                self.warn_once(
                    f"graphlab cannot see into {name}, so rules do not reach it. {error}"
                )
                return returned
            types = _remember(_op_types, key, {node.type for node in plan.nodes})
            self._matters[key] = not types.isdisjoint(self.types)
            if not self._matters[key]:
                return plainly()
            plan.prepare()
            _remember(_plans, exact, plan)
        rules = {node: rule for node in plan.nodes if (rule := self._rule_for(node))}
        obstacle = plan.obstacle or "it has several results" * any(
            node.outputs[1:] for node in rules
        )
        if rules and obstacle:
            named = " and ".join(sorted({node.type for node in rules}))
            self.warn_once(f"The rule for {named} does not reach into {name}, since {obstacle}.")
        if obstacle or not rules:
            return plainly()
        functions = [
            self._swap(plan, x, rules[x]) if x in rules else plan.forward_of(x) for x in plan.nodes
        ]
        return plan.run(args, kwargs, functions)

    def _swap(self, plan: Plan, node: Operation, rule: Rule) -> Swap:
        return self._swaps.get((node, rule)) or _remember(
            self._swaps, (node, rule), Swap(node, plan.forward_of(node), rule, self.warn_once)
        )

    def _rule_for(self, node: Operation) -> Any:
        """None where PyTorch's own holds."""
        if node.type not in self.types:
            return None
        is_local = node.type in self._local
        name = self._addresses.name_of(node.type, calling_line()) if is_local else None
        if choice := self._rule_set.choice(node.type, name):
            self.unreached.pop(choice[1], None)
        if (rule := self._rule_set.active(node.definition, name)) is None:
            raise missing_gradient(node)
        return None if rule.name == "default" else rule


def _remember(cache: dict[Hashable, Kept], key: Hashable, value: Kept) -> Kept:
    for oldest in list(cache)[:-MOST_PLANS]:
        cache.pop(oldest, None)
    cache[key] = value
    return value


def _results(returned: Any) -> list[torch.Tensor]:
    is_listed = isinstance(returned, list) and returned and not torch.is_tensor(returned[0])
    return [] if is_listed else tensors_in(returned)
