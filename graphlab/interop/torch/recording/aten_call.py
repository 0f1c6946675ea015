"""One call of an ATen op: what it reads and writes, and how PyTorch can run it again."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from graphlab.core.output import Output
from graphlab.interop.torch import internals, torch_op
from graphlab.interop.torch.arguments import tensors_in, with_tensors
from graphlab.interop.torch.tensors import format_of, type_of

_SHAPE_ONLY = {
    *("empty_like", "zeros_like", "ones_like", "full_like", "rand_like", "randn_like"),
    *("randint_like", "new_empty", "new_empty_strided", "new_zeros", "new_ones", "new_full"),
    "is_same_size",
}
_BATCH_NORMS = ("native_batch_norm", "cudnn_batch_norm")


@functools.cache
def _signature(op: Any) -> tuple[str, str, list[str], set[str], frozenset[Any]]:
    """Its name and overload, its arguments, those that it writes to, and its tags."""
    (name, _, overload), arguments = op.__name__.partition("."), internals.schema(op).arguments
    name = name if op.namespace == "aten" else f"{op.namespace}_{name}"
    written = {a.name for a in arguments if a.alias_info and a.alias_info.is_write}
    return name, overload, [a.name for a in arguments], written, frozenset(op.tags)


class AtenCall:
    def __init__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.op, self.args, self.kwargs = op, args, kwargs
        self.name, self.overload, names, writes, self.tags = _signature(op)
        self.named = dict(zip(names, args, strict=False)) | kwargs
        self.ports = [(name, x) for name, v in self.named.items() for x in tensors_in(v)]
        self.tensors = [tensor for _, tensor in self.ports]
        if self.name in _BATCH_NORMS and self.named["training"]:  # their schemas do not say so
            writes = {"running_mean", "running_var"}
        self.writes = [slot for slot, (name, _) in enumerate(self.ports) if name in writes]
        self.written = [self.tensors[slot] for slot in self.writes]
        self.outs = [name for name in kwargs if name in writes]
        self.is_random = torch.Tag.nondeterministic_seeded in self.tags
        self.random_state = None
        if self.is_random:
            self.random_state = torch_op.RandomState.now(self.tensors, self.named.get("generator"))

    @property
    def reads_numbers(self) -> bool:
        return self.name not in _SHAPE_ONLY

    @property
    def changes_layout(self) -> bool:
        """Whether it makes its tensor another view, as `t_` does, and writes no numbers."""
        return torch.Tag.inplace_view in self.tags

    @property
    def shape_varies(self) -> bool:
        return torch.Tag.dynamic_output_shape in self.tags

    def arguments_with(self, inputs: Sequence[Output]) -> tuple[Any, dict[str, Any]]:
        if not self.kwargs and sum(isinstance(x, torch.Tensor) for x in self.args) == len(inputs):
            rest = iter(inputs)  # no tensor lies in a list
            return [next(rest) if isinstance(x, torch.Tensor) else x for x in self.args], {}
        args, kwargs = with_tensors((self.args, self.kwargs), inputs)
        return args, {name: value for name, value in kwargs.items() if name not in self.outs}

    def as_torch_op(
        self, inputs: Sequence[Output], results: Sequence[torch.Tensor]
    ) -> list[Output]:
        op, writes, outs = self.op, self.writes, self.outs
        arguments = torch_op.template((self.args, self.kwargs))
        if "generator" in self.kwargs:  # its state is kept, and given to the default one
            arguments = arguments[0], {**arguments[1], "generator": None}

        def run(*tensors: torch.Tensor) -> list[torch.Tensor]:
            args, kwargs = with_tensors(arguments, tensors)
            if outs:  # autograd cannot follow out=
                rest = {name: value for name, value in kwargs.items() if name not in outs}
                return tensors_in(op.overloadpacket(*args, **rest))
            return results_of(op(*args, **kwargs), [tensors[slot] for slot in writes])

        names = [name for name, _ in self.ports]
        words = self.name.split("_") if op.namespace != "aten" else ["aten", *self.name.split("_")]
        return torch_op.TorchOp(
            "".join(word[:1].upper() + word[1:] for word in words),
            torch_op.on_plain_tensors(run, [format_of(x) for x in self.tensors], self.random_state),
            dict(zip(torch_op.port_names(names), (x.tensor_type for x in inputs), strict=True)),
            [type_of(result) for result in results],
            [slot for slot, x in enumerate(self.tensors) if x.requires_grad],
            torch_op.readable({k: v for k, v in self.named.items() if k not in names}),
        ).add(inputs)


def results_of(returned: Any, written: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """What an op returns, a Python number too, and then what else it has written to."""
    if isinstance(returned, bool | int | float | complex):
        return [torch.tensor(returned, dtype=torch.float64 if type(returned) is float else None)]
    results = tensors_in(returned)
    return results + [x for x in written if not any(x is y for y in results)]
