"""The few numbers that a sweep keeps of one batch's recording."""

import functools
import math
from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.debug.debugger import is_also_in
from graphlab.debug.recording import Recording
from graphlab.debug.statistics import Facts, Survey, norm_of, zeros_in
from graphlab.runtime.visits import tensor_of

UNSEEN, OFF, ON = range(3)
"""A unit's state. Over many examples it is the greatest; a NaN says nothing."""
_LAYER_DEPTH = 16  # how many nodes before an activation its layer is looked for


class Gradient(NamedTuple):
    """Over all iterations, for a tensor in a loop."""

    norm: float
    zeros: int
    size: int


class Measures(NamedTuple):
    """By the tensors' names."""

    gradients: dict[str, Gradient]
    units: dict[str, Array]
    """For an activation, each unit's state."""
    reached: dict[str, Array]
    """For a parameter, where its gradient is not 0."""


def measure(recording: Recording, original: Graph, fed: Container[str]) -> Measures:
    """Of a graph that was traced again, only the nodes that the original has too."""
    backend, retraced = recording.backend, recording.plan.graph is not original
    gradients: dict[Output, list[Array]] = defaultdict(list)
    for key, gradient in recording.gradients.items():
        if not retraced or is_also_in(original, tensor_of(key)):
            gradients[tensor_of(key)].append(gradient)
    measures, survey = Measures({}, {}, {}), Survey(backend)

    def note(name: str, *grads: Array | Facts) -> None:
        norm, zeros = math.hypot(*map(norm_of, grads)), sum(map(zeros_in, grads))
        measures.gradients[name] = Gradient(norm, zeros, sum(grad.size for grad in grads))

    with backend.computing():
        for tensor, grads in gradients.items():
            survey.then(functools.partial(note, tensor.label), *grads)
            if tensor.operation.is_leaf and tensor.label not in fed and grads[0].ndim:
                measures.reached[tensor.label] = backend.to_host(grads[0] != 0)
        for visit in recording.steps[: recording.forward.length]:
            y, value = visit.operation.outputs[0], recording.values.get(visit.outputs[0])
            if value is None or not _is_relu(visit.operation):
                continue
            axis = _unit_axis(visit.operation, value.ndim)
            if axis is not None and (not retraced or is_also_in(original, y)):
                others = tuple(i for i in range(value.ndim) if i != axis)
                on, seen = (mask.any(axis=others) for mask in (value > 0, value >= 0))
                add_units(measures.units, y.label, backend.to_host(on.astype("int8") + seen))
        survey.finish()
    return measures


def add_units(units: dict[str, Array], name: str, states: Array) -> None:
    """If their number varies, they are no units, and none is listed."""
    before: Array = units.get(name, states)
    units[name] = np.maximum(before, states) if before.shape == states.shape else before[:0]


def _is_relu(operation: Operation) -> bool:
    if operation.is_a("Maximum"):
        constants = (x for x in operation.inputs if x.operation.definition is CONST)
        return any(not operation.graph.stored[x].any() for x in constants)
    return operation.is_a("Relu", "Relu6")


def _unit_axis(activation: Operation, rank: int) -> int | None:
    """The channels of the convolution or the batch norm before it; else the last axis."""
    node = activation
    for _ in range(_LAYER_DEPTH if rank else 0):
        if node.is_a("Conv", "ConvTranspose", "BatchNorm"):
            first = 1 if not node.attrs.get("channels_last", True) else -1
            same_rank = len(node.outputs[0].shape or range(rank)) == rank
            return int(node.attrs.get("axis", first) if same_rank else -1) % rank
        if node.is_a(Trait.MATRIX_PRODUCT, "Transpose", "SwapAxes"):
            return rank - 1
        sources = [x for x in node.inputs if not x.operation.is_leaf]
        if not sources:
            break
        node = max(sources, key=lambda x: math.prod(n or 2 for n in x.shape or ())).operation
    return rank - 1 if rank > 1 else None  # a vector with no layer behind it holds examples
