"""The backward pass: the chain rule, one node at a time, from the loss back to the inputs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from graphlab.core.tensor_type import Array, Tensor
from graphlab.runtime.visits import Visit

Gradients: TypeAlias = list[Array | None]
"""One for each input, or each output, of a node. None means that no gradient flows there."""


def walk_backward(
    visits: Iterable[Visit],
    gradients: dict[Any, Array],
    apply_rule: Callable[[Visit, Gradients], Gradients],
) -> Iterator[tuple[Visit, Gradients]]:
    """Fill `gradients`, which starts as {loss: 1}, and yield each node with what it sent.

    `visits` are those of the forward pass, last first. So when a node has its turn, all that
    used its outputs have had theirs, and its upstream gradient is complete. Its rule turns that
    into a contribution to each of its inputs.
    """
    for visit in visits:
        upstream = [*map(gradients.get, visit.outputs)]
        contributions = apply_rule(visit, upstream)
        accumulate(gradients, visit.inputs, contributions)
        yield visit, contributions


def accumulate(
    gradients: dict[Any, Tensor], inputs: Sequence[Any], contributions: Sequence[Tensor | None]
) -> None:
    """A tensor that is used several times gets the sum of what its users send.

    One that nothing has reached has no entry. Zeros would not do: 0 × inf is NaN.
    """
    for slot, tensor in enumerate(inputs):
        if (contribution := contributions[slot]) is not None:
            so_far = gradients.get(tensor)
            gradients[tensor] = contribution if so_far is None else so_far + contribution
