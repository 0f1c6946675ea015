"""Comparing a graph's values and gradients with those of the run that it was recorded from.

Rounding alone can make two right answers differ, as when it flips the sign of a ReLU's input. So
where the results differ, each node is run again on PyTorch's own inputs, and must then agree.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from graphlab.autodiff.backward import Gradients, walk_backward
from graphlab.autodiff.dispatch import send_back
from graphlab.autodiff.rule_set import RuleSet
from graphlab.backends import get_backend
from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.progress import Progress
from graphlab.core.tensor_type import Array, is_float, on_host
from graphlab.ops.framework.kernel import compute
from graphlab.runtime.forward import walk_forward
from graphlab.runtime.visits import Visit, plain_visits

Values = dict[Any, Array]
CHUNK = 2**16


class Precision(NamedTuple):
    relative: float
    """How far an element may be off, as a share of its tensor's largest."""
    noise: float
    """A further allowance, as a share of the terms that it was computed from, which may cancel."""
    drift: float
    """How far rounding may carry a whole tensor, as a share of its norm. One flipped ReLU can
    move a ResNet's gradients by several percent. A hundredth of this is worth a note."""


PRECISIONS = {
    "bfloat16": Precision(1e-1, 2e-2, 0.5),
    "float16": Precision(1e-2, 2e-3, 0.2),
    "float32": Precision(1e-4, 1e-6, 0.1),
    "float64": Precision(1e-7, 1e-12, 1e-4),
}


class Backward(NamedTuple):
    """PyTorch's backward pass."""

    seeds: Values
    gradients: Values
    run: Callable[[Values], Values]
    """From other seeds to their gradients."""


class Difference(NamedTuple):
    """How two arrays differ."""

    largest: float
    """inf if NaNs and infs lie in other places."""
    size: float
    """PyTorch's largest finite element."""
    share: float
    """The norm of the difference, as a share of the norm of PyTorch's."""

    def exceeds(self, precision: Precision, scale: float) -> bool:
        return self.largest > precision.relative * self.size + precision.noise * scale

    def __str__(self) -> str:
        if math.isinf(self.largest):
            return "NaNs or infs lie in other places"
        return f"by up to {self.largest:.3g}, where PyTorch's largest element is {self.size:.3g}"


def _largest(array: Array) -> float:
    top = float(max(array.max(initial=0), -array.min(initial=0))) if is_float(array) else 0.0
    return top if math.isfinite(top) else _largest(array[np.isfinite(array)])


def _weight(x: Array, y: Output) -> float:
    """The size of what goes from an input into one element of a result."""
    shape: Any = y.shape
    total = np.abs(x[np.isfinite(x)]).sum(dtype=float) if is_float(x) else 0
    return max(_largest(x), total / max(math.prod(shape), 1))


def difference_between(ours: Array, theirs: Array) -> Difference:
    if not is_float(theirs):
        wrong = np.abs(ours.astype(float) - theirs)[ours != theirs]
        size = float(np.abs(theirs.astype(float)).max(initial=0))
        return Difference(
            max(wrong.max(), size) if wrong.size else 0, size, math.inf if wrong.size else 0
        )
    largest = size = error = total = 0.0
    flags: list[str] = ["external_loop", "buffered", "zerosize_ok"]
    dtype = np.result_type(theirs.dtype, np.float32)
    for a, b in np.nditer([ours, theirs], flags, op_dtypes=[dtype] * 2, buffersize=CHUNK):  # type: ignore[arg-type]
        difference = a - b
        if not math.isfinite(squares := float(difference @ difference)):
            finite = np.isfinite(a) & np.isfinite(b)
            if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
                return Difference(math.inf, size, math.inf)
            b, difference = b[finite].astype(float), difference[finite].astype(float)
            squares = float(difference @ difference)
        largest, size = max(largest, _largest(difference)), max(size, _largest(b))
        error, total = error + squares, total + float(b @ b)
    return Difference(
        largest, size, math.sqrt(error / total) if total else math.inf if error else 0
    )


@dataclass
class Check:
    graph: Graph
    precision: Precision
    progress: Progress

    def forward(self, given: Mapping[Output, Array] | None = None) -> Values:
        """Every value. With `given`, each node is run on those wherever they have its inputs."""
        values: Values = {leaf: on_host(array) for leaf, array in self.graph.stored.items()}
        visits = plain_visits(op for op in self.graph.operations if not op.is_leaf)
        backend = get_backend("numpy")

        def evaluate(visit: Visit) -> list[Array]:
            inputs = [(given or values).get(x, values[x]) for x in visit.operation.inputs]
            return compute(visit.operation, inputs, backend)

        for done, _ in enumerate(walk_forward(visits, values, evaluate)):
            self.progress("Checking values", done, len(visits))
        return values

    def backward(self, values: Values, seeds: Values) -> Iterator[tuple[Output, Array]]:
        """Each tensor's gradient by the default rules, as soon as it is complete."""
        operations, varying = self.graph.operations, set(import_record(self.graph).trained or ())
        first_use: dict[Output, Operation] = {}
        for operation in operations:
            if not varying.isdisjoint(operation.inputs):
                varying.update(filter(is_float, operation.outputs))
            for x in operation.inputs:
                first_use.setdefault(x, operation)

        def apply_rule(visit: Visit, upstream: Gradients) -> Gradients:
            node = visit.operation
            if varying.isdisjoint(node.inputs):
                return [None] * len(node.inputs)
            return send_back(RuleSet(()).rule_for(node), node, upstream, varying, values)

        gradients, visits = dict(seeds), plain_visits(reversed(operations))
        for done, (visit, _) in enumerate(walk_backward(visits, gradients, apply_rule)):
            self.progress("Checking gradients", done, len(visits))
            node = visit.operation
            # A parameter's gradient is large, and is given out as soon as it is complete.
            leaves = [x for x in node.inputs if x.operation.is_leaf and first_use[x] is node]
            yield from ((y, gradients.pop(y)) for y in (*node.outputs, *leaves) if y in gradients)

    def wrong_values(self, values: Values, eager: Values) -> dict[Output, Difference]:
        """In the order of the run."""
        wrong = {}
        for operation in self.graph.operations:
            for y in operation.outputs:
                gap = difference_between(values[y], eager[y]) if y in eager else None
                if gap and gap.exceeds(self.precision, 0):
                    scale = max((_weight(values[x], y) for x in operation.inputs), default=0)
                    if gap.exceeds(self.precision, scale * 4 if is_float(y) else 0):
                        wrong[y] = gap
        return wrong

    def wrong_gradients(
        self, values: Values, seeds: Values, eager: Values
    ) -> dict[Output, Difference]:
        """In the order of the backward pass."""
        gaps, scale, summed = {}, 0.0, dict[Output, float]()
        for y, gradient in self.backward(values, seeds) if seeds else ():
            if y in eager:
                gaps[y] = difference_between(gradient, eager[y])
                scale = max(scale, gaps[y].size)
                continue
            sizes = np.abs(gradient.ravel("K"), dtype=np.result_type(gradient.dtype, np.float32))
            sizes = sizes if math.isfinite(sizes.sum()) else sizes[np.isfinite(sizes)].astype(float)
            scale = max(scale, min(float(np.linalg.norm(sizes)), total := float(sizes.sum())))
            for x in y.operation.inputs:  # as a bias does, it may add up many terms that cancel
                summed[x] = summed.get(x, 0) + total / max(values[x].size, 1)
        for y in [y for y in eager if y not in gaps]:
            gaps[y] = difference_between(np.broadcast_to(y.dtype.type(0), eager[y].shape), eager[y])
        return {
            y: gap
            for y, gap in gaps.items()
            if gap.exceeds(self.precision, max(scale, 4 * summed.get(y, 0)))
        }

    def beyond_noise(
        self, wrong: dict[Output, Difference], values: Values, theirs: Backward
    ) -> dict[Output, Difference]:
        """Without the gradients that are rounding and nothing else, as those of the layers below
        a norm can be. A slightly larger seed rounds differently, and so shows how much."""
        factor = 1 + self.precision.relative / 7
        seeds, grads, run = theirs
        larger = {y: np.asarray(seed * y.dtype.type(factor)) for y, seed in seeds.items()}
        again = run(larger)
        noise = {y: _largest(grads[y] - again[y] / factor) for y in wrong}
        pairs = zip(self.backward(values, seeds), self.backward(values, larger), strict=False)
        for (y, first), (_, second) in pairs:
            if y in wrong:
                noise[y] = max(noise[y], _largest(first - second / factor))
        # A hook that is random, or counts its calls, would pass for any amount of noise.
        most = max(map(_largest, (*seeds.values(), *grads.values()))) / 1000
        return {y: gap for y, gap in wrong.items() if gap.largest > min(50 * noise[y], most)}

    def difference(
        self, values: Values, eager: Values, ends: set[Output], theirs: Backward
    ) -> tuple[str, bool] | None:
        """What differs first, and whether that is worth a warning or only a note."""
        seeds, grads, _ = theirs
        drifted = self.wrong_values(values, eager)
        if drifted:
            for y, gap in self.wrong_values(self.forward(eager), eager).items():
                return f"The value of {_named(y)} differs from PyTorch's: {gap}.", True
        drifted_gradients = self.wrong_gradients(values, seeds, grads)
        wrong = self.wrong_gradients(values | eager, seeds, grads) if drifted_gradients else {}
        if wrong or any(gap.share > self.precision.drift for gap in drifted_gradients.values()):
            drifted_gradients = self.beyond_noise(drifted_gradients, values, theirs)
        for y, gap in wrong.items():
            if y in drifted_gradients:
                return f"The gradient of {_named(y)} differs from PyTorch's: {gap}.", True
        found = [
            ("value", y, gap)
            for y, gap in drifted.items()
            # An end that is 0 by design, as the mean of a norm's result, is all rounding.
            if gap.largest == math.inf or (y in ends and gap.exceeds(self.precision, 10))
        ]
        found += [("gradient", y, gap) for y, gap in drifted_gradients.items()]
        if all(gap.share < self.precision.drift / 100 for _, _, gap in found):
            return None
        what, y, gap = max(found, key=lambda item: item[2].share)
        start = f" It first shows at {_named(next(iter(drifted)))}." if drifted else ""
        return (
            f"The {what} of {_named(y)} differs from PyTorch's: {gap}. Each op agrees by itself, "
            f"so this is rounding, which the model magnifies.{start}",
            gap.share > self.precision.drift,
        )


def _named(y: Output) -> str:
    return repr(y.label) if y.operation.is_leaf else y.operation.describe()
