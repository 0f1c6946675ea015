"""Marking a backward pass that was written by hand.

Both functions are traced. Each line of the backward pass is then looked up among the true
gradients of the loss. A line that is none of them may be a helper, such as a mask, and then a
later one is. So the mistake is where the lines begin that never lead to a true gradient again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab.analysis.comparison.likeness import distance
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.gradcheck.slips import Truths
from graphlab.autodiff.registry import frozen
from graphlab.autodiff.rule_set import DEFAULTS
from graphlab.core.errors import GraphError, GraphlabError, ShapeError
from graphlab.core.nested import flatten, map_nested
from graphlab.core.source import Source, source_of
from graphlab.core.tensor_type import Array, is_float, on_host
from graphlab.debug.debugger import Debugger, ViewingDebugger
from graphlab.interop.common.user_code import named_arguments
from graphlab.interop.tracing.trace import is_traceable, trace
from graphlab.runtime.visits import ValueKey, tensor_of


@dataclass(frozen=True)
class BackwardCheck:
    passed: bool
    source: Source | None
    """The first line that is wrong; None if all is right, or if no line can be named."""
    message: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        line = f"{self.source}  {self.source.text}\n  " if self.source else ""
        return f"{'✓' if self.passed else '✗'} {line}{self.message}"


def check_backward(
    loss_fn: Callable[..., Any], backward_fn: Callable[..., Any], /, *args: Any
) -> BackwardCheck:
    """Check a backward pass that is written in NumPy, and name its first wrong line.

    Args:
        loss_fn: A NumPy function that returns a scalar.
        backward_fn: Takes the same arguments, and returns a gradient for each float argument,
        nested as that is. It may give None for one, or leave out the last ones, such as the data.
    """
    graph = trace(loss_fn, *_copied(args))
    if graph.outputs[1:] or graph.outputs[0].size != 1:
        raise ShapeError("check_backward needs a loss_fn that returns one scalar.")
    loss = Evidence(Debugger(graph, rules=frozen(DEFAULTS)))
    if loss.recording.error:
        raise loss.recording.error
    try:
        returned = backward_fn(*_copied(args))
    except Exception as error:
        hint = " Is a transpose missing, or a sum?" * isinstance(error, ValueError)
        return BackwardCheck(
            False, source_of(error), f"It raises {type(error).__name__}: {error}{hint}"
        )
    claims = _claims(loss_fn, args, returned)
    given = {name: np.asarray(on_host(x)) for name, x in claims.items() if x is not None}
    if not given:
        return BackwardCheck(False, None, "It returns no gradient.")
    truths = Truths(loss)
    wrong = {name: x for name, x in given.items() if not truths.is_gradient_of(name, x)}
    if not wrong:
        left = [name for name in _float_names(loss_fn, args) if name not in given]
        rest = f" It gives none for {', '.join(left)}." if left else ""
        return BackwardCheck(
            True, None, f"The gradients of {', '.join(given)} are right, at these arguments.{rest}"
        )
    try:
        own = Evidence(ViewingDebugger(trace(backward_fn, *_copied(args))))
    except GraphlabError as error:
        name, x = next(iter(wrong.items()))
        return BackwardCheck(
            False, None, f"{truths.about_result(name, x)} No line can be named: {error}"
        )
    return _first_wrong(truths, own, wrong)


def _copied(args: Any) -> Any:
    """Backward passes often work in place."""
    return map_nested(lambda _, x: x.copy() if isinstance(x, np.ndarray) else x, args)


def _paths(name: str, value: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    map_nested(lambda path, x: found.setdefault(".".join(map(str, (name, *path))), x), value)
    return found


def _has_gradient(x: Any) -> bool:
    return is_traceable(x) and np.asarray(on_host(x)).dtype.kind == "f"


def _float_names(function: Any, args: Any) -> list[str]:
    named = named_arguments(function, args, {})
    return [
        path
        for name, _, value in named
        for path, x in _paths(name, value).items()
        if _has_gradient(x)
    ]


def _claims(function: Any, args: Any, returned: Any) -> dict[str, Any]:
    """What was returned, by the name of the input that it is the gradient of."""
    names, flat = _float_names(function, args), flatten(returned)
    arguments = [
        name
        for name, _, value in named_arguments(function, args, {})
        if any(map(_has_gradient, flatten(value)))
    ]
    parts = returned if isinstance(returned, list | tuple) else [returned]
    by_argument = {
        path: x
        for name, part in zip(arguments, parts, strict=False)
        for path, x in _paths(name, part).items()
    }
    readings: list[dict[Any, Any]] = [by_argument]
    if isinstance(returned, dict):  # by name, also as "dW" for W
        short = {name.rpartition(".")[2]: name for name in names}
        readings.append(
            {
                short.get(str(k), short.get(str(k).removeprefix("d"), k)): x
                for k, x in returned.items()
            }
        )
    elif len(flat) <= len(names) and not any(isinstance(part, dict) for part in parts):
        readings.append(dict(zip(names, flat, strict=False)))
    for reading in readings:
        if len(reading) == len(flat) and all(
            name in names for name, x in reading.items() if x is not None
        ):
            return reading
    raise GraphError(
        f"backward_fn must return the gradients of {', '.join(names)}, in this order and nesting. "
        f"It returned {len(flat)} values that do not fit."
    )


def _first_wrong(truths: Truths, own: Evidence, wrong: dict[str, Array]) -> BackwardCheck:
    values = {x: on_host(own.values[x]) for x in own.made_at if is_float(own.values[x])}
    results: dict[ValueKey, str] = {
        y: name
        for name, x in wrong.items()
        for y in own.graph.outputs
        if y in values and values[y].shape == x.shape and distance(values[y], x) <= truths.tolerance
    }
    right = [x for x, value in values.items() if x not in results and truths.find(value)]
    right += [y for y in own.graph.outputs if y in values and y not in results]
    rejoining = {*right, *own.ancestors(right, lambda _: True)}
    # A factor such as 1 / n may be left for the end. A line that leads to a true gradient shows
    # that.
    carried = {
        truth.factor
        for x in rejoining
        if x in values and _ends_line(own, x) and (truth := truths.multiple(values[x]))
    }
    harming = {*results, *own.ancestors(results, lambda _: True)}
    flowing = set(
        own.descendants(x for x in rejoining if x in values and truths.multiple(values[x]))
    )
    suspects = [
        x
        for x in values
        if x in harming
        and (
            x in results
            or (x not in rejoining and _ends_line(own, x) and not truths.is_forward(values[x]))
        )
    ]
    unexplained = None
    for x in suspects:
        node, value = tensor_of(x).operation, values[x]
        truth = truths.multiple(value)
        if (
            x not in results
            and truth
            and any(np.isclose(truth.factor, factor) for factor in carried)
        ):
            continue
        said = (
            truths.about_result(results[x], value, only_slips=True)
            if x in results
            else truths.slip(value)
        )
        said = said or _other_product(truths, own, x)
        if said and unexplained is None:
            return BackwardCheck(False, node.source, said)
        if unexplained is None and (x in results or (x in flowing and truths.shaped_like(value))):
            unexplained = x
    if unexplained is None:
        name, x = next(iter(wrong.items()))
        return BackwardCheck(False, None, truths.about_result(name, x))
    value = values[unexplained]
    said = (
        truths.about_result(results[unexplained], value)
        if unexplained in results
        else truths.about_guess(value)
    )
    return BackwardCheck(False, tensor_of(unexplained).operation.source, said)


def _ends_line(own: Evidence, x: ValueKey) -> bool:
    source = tensor_of(x).operation.source
    return x in set(own.graph.outputs) or any(
        own.operation(step).source != source for step in own.uses(x)
    )


def _other_product(truths: Truths, own: Evidence, x: ValueKey) -> str | None:
    """A square matrix fits a product either way round."""
    if not own.made_by(x, "MatMul"):
        return None
    a, b = (on_host(own.values[key]) for key in own.operands(own.made_at[x]))
    for side, pair in (("left", (a.T, b)), ("right", (a, b.T))):
        if (
            np.shape(pair[0]) == a.shape
            and np.shape(pair[1]) == b.shape
            and (truth := truths.multiple(pair[0] @ pair[1]))
        ):
            return (
                f"This is not the gradient of {truth.name}. It would be with a transpose of the "
                f"product's {side} factor."
            )
    return None
