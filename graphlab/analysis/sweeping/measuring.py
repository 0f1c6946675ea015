"""The few numbers that a sweep keeps of one batch's recording."""

import functools
import math
from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from graphlab.analysis.diagnosis.curves import curves_in
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.debug.debugger import Debugger, is_also_in
from graphlab.debug.statistics import Facts, Survey, norm_of, zeros_in
from graphlab.runtime.visits import tensor_of

UNSEEN, OFF, ON = range(3)
"""A unit's state. Over many examples it is the greatest; a NaN says nothing."""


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


def measure(debugger: Debugger, original: Graph, fed: Container[str]) -> Measures:
    """Of a graph that was traced again, only the nodes that the original has too."""
    recording = debugger.recording()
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
        for curve in curves_in(Evidence(debugger)):
            y, axis = curve.node.outputs[0], curve.unit_axis()
            if axis is not None and curve.can_be_off and (not retraced or is_also_in(original, y)):
                on, seen = curve.units(axis)
                add_units(measures.units, y.label, backend.to_host(on.astype("int8") + seen))
        survey.finish()
    return measures


def add_units(units: dict[str, Array], name: str, states: Array) -> None:
    """If their number varies, they are no units, and none is listed."""
    before: Array = units.get(name, states)
    units[name] = np.maximum(before, states) if before.shape == states.shape else before[:0]
