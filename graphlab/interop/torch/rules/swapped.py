"""One node of a PyTorch call, whose backward step is a rule of graphlab's."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from graphlab.autodiff.dispatch import send_back
from graphlab.autodiff.rule import Rule
from graphlab.backends import get_backend
from graphlab.core.errors import GraphlabError, UnsupportedOpError
from graphlab.core.operation import Operation
from graphlab.core.tensor_type import is_float
from graphlab.interop.torch import internals
from graphlab.interop.torch.rules.tracing import Backward, traced
from graphlab.interop.torch.rules.translation import number_of
from graphlab.interop.torch.tensors import as_array, as_tensor

Tensors = Sequence[torch.Tensor]


@functools.lru_cache(maxsize=1024)
def compiled(source: str) -> Any:
    """Only the translation writes this source, from op types and numbers."""
    return compile(source, "<graphlab rule>", "exec")


class Swap:
    def __init__(
        self, node: Operation, forward: Callable[..., Any], rule: Rule, warn: Callable[[str], None]
    ) -> None:
        """`forward` takes the inputs that are no constant numbers."""
        self.node, self.forward, self.rule, self._warn = node, forward, rule, warn
        self._slots = [slot for slot, x in enumerate(node.inputs) if number_of(x) is None]
        self._known: dict[tuple[int, ...], Backward] = {}
        self._asks_pytorch, self._why_on_host = False, ""

    def __call__(self, *inputs: torch.Tensor) -> Any:
        # The op's own backward may not need an input, and so the code is free to overwrite it.
        kept = [x if x.is_leaf and x.requires_grad else x.clone() for x in inputs]
        return _Swapped.apply(self, *kept)  # type: ignore[no-untyped-call]

    def backward(self, inputs: Tensors, grad: torch.Tensor, needed: Sequence[bool]) -> list[Any]:
        slots = tuple(slot for slot, flag in zip(self._slots, needed, strict=True) if flag)
        backward = None if self._why_on_host else self._known.get(slots) or self._traced(slots)
        sent = self._in_pytorch(backward, inputs, grad) if backward else self._on_host(inputs, grad)
        if self._why_on_host:  # only now, since a rule that raises has failed to trace too
            self._warn(
                f"The rule {self.rule.name!r} for {self.node.type} runs in NumPy on the CPU, which "
                f"is slow, and cannot be differentiated again. {self._why_on_host}"
            )
        pairs = zip((sent[slot] for slot in self._slots), inputs, needed, strict=True)
        return [g.to(x.device, x.dtype) if flag and g is not None else None for g, x, flag in pairs]

    def _traced(self, slots: tuple[int, ...]) -> Backward | None:
        """A user's rule is traced each time, since it may draw numbers or read a variable."""
        try:
            backward = traced(self.rule, self.node, slots, asks_pytorch=self._asks_pytorch)
        except GraphlabError as error:
            if not self._asks_pytorch:
                self._asks_pytorch = True
                return self._traced(slots)
            is_unsupported = isinstance(error, UnsupportedOpError)
            self._why_on_host = str(error) if is_unsupported else "It needs real numbers."
            return None
        if self.rule.builtin:
            self._known[slots] = backward
        return backward

    def _in_pytorch(self, backward: Backward, inputs: Tensors, grad: torch.Tensor) -> Any:
        source = "\n".join([*backward.lines, f"sent = [{', '.join(backward.results)}]"])
        names = (backward.names[backward.node.inputs[slot]] for slot in self._slots)
        space: dict[str, Any] = dict(zip(names, inputs, strict=True))
        space |= {"torch": torch, "grad": grad, "dtype": grad.dtype, "device": grad.device}
        space["default"] = functools.partial(self._default, inputs)
        if re.search(r"\by\b", source):
            space["y"] = self.forward(*inputs)
        for name, array in backward.arrays.items():
            dtype = grad.dtype if is_float(array) else None
            space[name] = as_tensor(array.graph.stored[array]).to(grad.device, dtype)
        exec(compiled(source), space)
        return space["sent"]

    def _default(self, inputs: Tensors, grad: torch.Tensor, slot: int) -> torch.Tensor:
        place = self._slots.index(slot)
        y, pull_back = torch.func.vjp(  # type: ignore[misc]
            lambda x: self.forward(*inputs[:place], x, *inputs[place + 1 :]), inputs[place]
        )
        return pull_back(grad.to(y.dtype))[0]  # type: ignore[no-any-return]

    def _on_host(self, inputs: Tensors, grad: torch.Tensor) -> list[Any]:
        node = self.node
        with get_backend("numpy").computing():
            values = {x: x.graph.stored[x] for x in node.inputs if number_of(x) is not None}
            values |= {
                node.inputs[i]: as_array(x) for i, x in zip(self._slots, inputs, strict=True)
            }
            values[node.outputs[0]] = as_array(self.forward(*inputs))
            wanted = set(filter(is_float, node.inputs))
            sent = send_back(self.rule, node, [as_array(grad)], wanted, values)
        return [None if array is None else as_tensor(array) for array in sent]


class _Swapped(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(swap: Swap, *inputs: torch.Tensor) -> torch.Tensor:
        with internals.without_function_modes():
            y: torch.Tensor = swap.forward(*inputs)
            is_view = internals.base_of(y) is not None or any(y is x for x in inputs)
            return y.clone() if is_view or swap.node.is_a("StopGradient") else y

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.swap = inputs[0]
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[Any, ...]:
        inputs = ctx.saved_tensors  # which a checkpoint computes again, under the rules
        with internals.without_function_modes():
            return None, *ctx.swap.backward(inputs, grad, ctx.needs_input_grad[1:])
