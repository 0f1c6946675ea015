"""What nodes a call of a PyTorch function has, found by recording that call alone.

So a rule reaches the very ops that the explorer shows, also inside `cross_entropy` or attention.
"""

import contextvars
import warnings
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch

from graphlab.core.errors import UnsupportedOpError
from graphlab.core.graph import upstream
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import is_float
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import tensors_in, with_tensors
from graphlab.interop.torch.importer import model_call
from graphlab.interop.torch.options import torch_options
from graphlab.interop.torch.rules.swapped import compiled
from graphlab.interop.torch.rules.translation import expression, number_of
from graphlab.interop.torch.tensors import as_tensor
from graphlab.interop.torch.watching.writes import written_by

_HOLE = torch.empty(0)


def autocasts() -> tuple[tuple[str, torch.dtype], ...]:
    devices = ("cpu", "cuda", "mps", "xpu")
    return tuple((x, torch.get_autocast_dtype(x)) for x in devices if torch.is_autocast_enabled(x))


def signature(value: Any, exact: bool) -> Any:
    """Calls with one signature have the same op types; with `exact`, the very same nodes."""
    if isinstance(value, torch.Tensor):
        return value.dtype, value.device, value.shape if exact else value.ndim, value.requires_grad
    if isinstance(value, list | tuple):
        return tuple([signature(item, exact) for item in value])
    if isinstance(value, dict):
        return tuple([(name, signature(item, exact)) for name, item in value.items()])
    if isinstance(value, slice):
        return slice, signature((value.start, value.stop, value.step), exact)
    if isinstance(value, int | float):
        return type(value), value if exact or value in (0, 1) else None
    return value if isinstance(value, Hashable) else type(value)


class Plan:
    def __init__(self, function: Any, args: Any, kwargs: Any) -> None:
        tensors = tensors_in((args, kwargs))
        self._function, self._device = function, tensors[0].device
        self._template = with_tensors((args, kwargs), [_HOLE] * len(tensors))
        self.obstacle = ""
        """Why its nodes cannot be run in its place, if they cannot."""
        self._returned: Any = None
        is_batched = internals.in_functorch_transform()  # whose tensors have no plain numbers
        kinds = [(x.shape, x.dtype, x.device, x.requires_grad or is_batched) for x in tensors]
        # A new thread has none of this one's modes, hooks and transforms.
        with ThreadPoolExecutor(1) as pool:
            job = partial(self._record, None if is_batched else tensors, kinds, autocasts())
            graph = pool.submit(contextvars.Context().run, job).result()
        self._inputs, self._outputs = list(graph.inputs), list(graph.outputs)
        observed = import_record(graph).observed
        self._dtypes = observed.dtypes if observed else {}
        import_record(graph).observed = None
        for x in self._inputs:
            del graph.stored[x]
        self.nodes = [
            node for node in upstream(y.operation for y in self._outputs) if not node.is_leaf
        ]
        self._is_whole = (
            sum(not node.is_a("Cast") for node in self.nodes) == 1 == len(self._outputs)
        )
        if graph.guards:
            self.obstacle = "what it does depends on the numbers"
        self._forwards: dict[Operation, Callable[..., Any]] = {}

    def _record(self, tensors: Any, kinds: Any, autocast: Any) -> Any:
        given = [
            (
                torch.full(shape, 0.5 * dtype.is_floating_point).to(device, dtype)
                if tensors is None
                else tensors[i].detach().clone()
            ).requires_grad_(required and dtype.is_floating_point)
            for i, (shape, dtype, device, required) in enumerate(kinds)
        ]

        def call(*inputs: torch.Tensor) -> list[torch.Tensor]:
            args, kwargs = with_tensors(self._template, inputs)
            written = written_by(self._function, args, kwargs)
            own = [x.clone() if any(x is y for y in written) else x for x in inputs]
            args, kwargs = with_tensors(self._template, own)
            with internals.not_recording():
                before = [x.clone() for x in inputs if not x.requires_grad]
            with ExitStack() as stack:
                for device, dtype in autocast:
                    stack.enter_context(torch.autocast(device, dtype))
                returned = self._function(*args, **kwargs)
            with internals.not_recording():
                after = [x for x in inputs if not x.requires_grad]
                if not all(
                    torch.allclose(a, b, 0, 0, True) for a, b in zip(before, after, strict=True)
                ):
                    self.obstacle = "it updates a buffer"
                self._returned = with_tensors(returned, [_HOLE] * len(tensors_in(returned)))
            return tensors_in(returned) or written_by(self._function, args, kwargs)

        with torch_options(progress=False, check=False), warnings.catch_warnings(action="ignore"):
            graph = model_call(call, tuple(given), {}).record({})
        if any(
            node.name.rpartition("/")[2].startswith(("mask", "noise")) or "Dropout" in node.type
            for node in graph.operations
        ):
            self.obstacle = "it draws random numbers"
        return graph

    def prepare(self) -> None:
        """Find a way to run each node, or else the obstacle."""
        try:
            for node in () if self.obstacle or self._forwards else self.nodes:
                is_native = (
                    self._is_whole and not node.is_a("Cast") and node.outputs[0] is self._outputs[0]
                )
                self._forwards[node] = self._natively(node) if is_native else self._translated(node)
        except UnsupportedOpError as error:
            self.obstacle = f"it has other ops beside it, and {str(error).rstrip('.')}"

    def _dtype_of(self, tensor: Output) -> str:
        return f"torch.{self._dtypes.get(tensor, tensor.dtype.name)}"

    def _translated(self, node: Operation) -> Callable[..., Any]:
        tensors = [x for x in node.inputs if number_of(x) is None]
        names = {x: f"x{i}" for i, x in enumerate(tensors)}
        given = ", ".join(f"x{i}" for i in range(len(tensors)))
        space = {"torch": torch, "device": self._device}
        exec(
            compiled(f"forward = lambda {given}: {expression(node, names, self._dtype_of)}"), space
        )
        return space["forward"]  # type: ignore[return-value]

    def _natively(self, node: Operation) -> Callable[..., Any]:
        """The function itself, where it is one node. That gives PyTorch's very bits."""
        tensors = [x for x in node.inputs if number_of(x) is None]
        origins = [x.operation.inputs[0] if x.operation.is_a("Cast") else x for x in tensors]
        places = {x: place for place, x in enumerate(origins)}
        if not all(x in places for x in self._inputs):
            return self._translated(node)

        def forward(*inputs: torch.Tensor) -> torch.Tensor:
            own = [inputs[places[x]] for x in self._inputs]
            written = written_by(self._function, *with_tensors(self._template, own))
            own = [x.clone() if any(x is y for y in written) else x for x in own]
            args, kwargs = with_tensors(self._template, own)
            returned = self._function(*args, **kwargs)
            return (tensors_in(returned) or written_by(self._function, args, kwargs))[0]

        return forward

    def forward_of(self, node: Operation) -> Callable[..., Any]:
        return self._forwards[node]

    def run(self, args: Any, kwargs: Any, functions: Sequence[Callable[..., Any]]) -> Any:
        """The call's result, with this function for each node."""
        values = dict(zip(self._inputs, tensors_in((args, kwargs)), strict=True))
        with ExitStack() as stack:
            for device, _ in autocasts():  # the casts are among the nodes
                stack.enter_context(torch.autocast(device, enabled=False))
            for node, function in zip(self.nodes, functions, strict=True):
                given = [self._value(x, values) for x in node.inputs if number_of(x) is None]
                made = function(*given)
                values.update(
                    zip(node.outputs, [made] if torch.is_tensor(made) else made, strict=True)
                )
        results = [self._value(y, values) for y in self._outputs]
        if written := written_by(self._function, args, kwargs):
            results = [target.copy_(new) for target, new in zip(written, results, strict=True)]
        return with_tensors(self._returned, results)

    def _value(self, tensor: Output, values: dict[Output, torch.Tensor]) -> torch.Tensor:
        if tensor in values:
            return values[tensor]
        dtype = (
            getattr(torch, self._dtype_of(tensor).removeprefix("torch."))
            if is_float(tensor)
            else None
        )
        return as_tensor(tensor.graph.stored[tensor]).to(self._device, dtype)
