"""Backward hooks, as nodes that pass values on unchanged and call the hooks on the way back."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from graphlab.core.output import Output
from graphlab.interop.torch.recording.raw_graph import CallSite, Insertion
from graphlab.interop.torch.tensors import TensorFormat, as_tensor, format_of, in_format, plain
from graphlab.interop.torch.torch_op import TorchOp, substituting

Find = Callable[[Output], Output]


def _ports(tensors: Sequence[Output]) -> dict[str, Any]:
    return {f"x{i}" if i else "x": tensor.tensor_type for i, tensor in enumerate(tensors)}


def tensor_hooks(
    output: Output,
    form: TensorFormat,
    hooks: Sequence[Callable[..., Any]],
    closed_over: Sequence[tuple[torch.Tensor, Output]],
    site: CallSite,
) -> Insertion:
    """The hooks of one tensor. The tensors that they close over are inputs too."""
    originals = [tensor for tensor, _ in closed_over]
    forms = [format_of(tensor) for tensor in originals]

    def backward(x: torch.Tensor, *rest: torch.Tensor) -> list[torch.Tensor | None]:
        *others, grad = map(in_format, rest, [*forms, form])
        with substituting(originals, others):
            for hook in hooks:
                grad = grad if (changed := hook(grad)) is None else changed
        return [plain(grad), *[None] * len(others)]

    def build(before: list[Output], find: Find) -> list[Output]:
        inputs = [*before, *map(find, needs)]
        node = TorchOp(
            "Hook", lambda x, *_: [x], _ports(inputs), [output.tensor_type], backward=backward
        )
        return node.add(inputs)

    needs = [other for _, other in closed_over]
    return Insertion([output], build, site, needs)


class HookedTensors(NamedTuple):
    """The arguments of a module, or its results."""

    length: int
    positions: Sequence[int]
    """Which of them are tensors; none if none requires grad."""
    forms: Sequence[TensorFormat]
    outputs: Sequence[Output]

    def packed(self, grads: Sequence[torch.Tensor]) -> tuple[Any, ...]:
        """As a hook gets them."""
        given = zip(self.positions, grads, self.forms, strict=True)
        found = {at: in_format(grad, form) for at, grad, form in given if form.requires_grad}
        return tuple(found.get(at) for at in range(self.length))

    def unpacked(self, grads: Sequence[Any]) -> list[torch.Tensor | None]:
        return [None if grads[at] is None else plain(grads[at]) for at in self.positions]


def module_hooks(
    module: Any,
    hooks: list[Any],
    pre_hooks: list[Any],
    given: HookedTensors,
    made: HookedTensors,
    site: CallSite,
) -> list[Insertion]:
    """The backward hooks of one call of a module.

    They get the gradients of its results too. So the node on its arguments has a spare output
    for each result, to which the node on the results sends a copy of that result's gradient.
    """
    count = len(given.outputs)
    types: list[Any] = [y.tensor_type for y in made.outputs]
    spares: list[Output] = []

    def at_arguments(*tensors: torch.Tensor) -> list[torch.Tensor | None]:
        grads, results = given.packed(tensors[count : 2 * count]), made.packed(tensors[2 * count :])
        for call in hooks:
            grads = call(module, grads, results) or grads
        return given.unpacked(grads)

    def on_arguments(before: list[Output], find: Find) -> list[Output]:
        def function(*xs: torch.Tensor) -> list[torch.Tensor]:
            return [*xs, *(as_tensor(np.zeros(t.shape, t.dtype)) for t in types)]

        outputs = [*(x.tensor_type for x in before), *types]
        node = TorchOp("Hook", function, _ports(before), outputs, backward=at_arguments)
        after = node.add(before)
        spares.extend(after[count:])
        return after[:count]

    def on_results(before: list[Output], find: Find) -> list[Output]:
        inputs = [*before, *spares]

        def backward(*tensors: torch.Tensor) -> list[torch.Tensor | None]:
            grads = made.packed(tensors[width:])
            for call in pre_hooks:
                grads = call(module, grads) or grads
            for call in () if count else hooks:
                call(module, (None,) * given.length, grads)
            return (made.unpacked(grads) * 2)[:width]

        width = len(inputs)
        node = TorchOp(
            "Hook", lambda *xs: xs[: len(types)], _ports(inputs), types, backward=backward
        )
        return node.add(inputs)

    if not made.outputs:
        return []
    return [Insertion(given.outputs, on_arguments, site), Insertion(made.outputs, on_results, site)]
