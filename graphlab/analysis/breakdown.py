"""Where a gradient comes from: which term of the loss, which example, or which token."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.examples import Labels, batch_inputs
from graphlab.analysis.diagnosis.experiments.rerun import (
    Seeds,
    gradients_from,
    last_labelled,
    norms_by_label,
    part_of,
    seed_of,
)
from graphlab.analysis.gradcheck.differences import norm
from graphlab.backends import xp
from graphlab.core.errors import GraphError, unknown_name
from graphlab.core.graph import TensorRef
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.core.unkept import require_kept
from graphlab.debug.as_debugger import as_debugger
from graphlab.debug.debugger import Debugger
from graphlab.explain.summary import number
from graphlab.explain.tables import Table
from graphlab.ops.framework.dispatch import not_tracing
from graphlab.runtime.visits import ValueKey, tensor_of

By = Literal["term", "example", "token"]
REST = "the rest"


class Part(NamedTuple):
    name: str
    norm: float
    """Of the gradient that it supplies."""
    share: float
    """Its norm, as a share of the sum of all parts' norms."""
    cosine: float
    """To the whole gradient."""
    cosine_to_rest: float
    """To the sum of the other parts. Below 0, it pulls against them."""


class Breakdown(tuple[Part, ...]):
    """The parts of a gradient, in the order of the loss's terms or of the batch."""

    title = ""

    def _table(self) -> Table:
        head = ["part", "norm", "share", "cosine to the whole", "cosine to the rest"]
        rows = [
            [x.name, number(x.norm), f"{x.share:.1%}", f"{x.cosine:.2f}", f"{x.cosine_to_rest:.2f}"]
            for x in self
        ]
        return Table(self.title, head, rows, len(rows))

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def breakdown(
    thing: Any,
    /,
    *args: Any,
    by: By = "term",
    at: TensorRef | None = None,
    limit: int = 64,
    **kwargs: Any,
) -> Breakdown:
    """Split a gradient into the parts that add up to it. Each takes a backward pass.

    Args:
        thing: What `gl.diagnose` takes. The other arguments go to it.
        by: "term", "example" or "token". Examples lie along the inputs' first axis, and tokens
            along their second.
        at: A parameter, a layer, a scope or a node. By default, all parameters together.
        limit: With more parts than this, those with the smallest gradient at the model's output
            are joined as "the rest".
    """
    if by not in get_args(By):
        raise unknown_name("way to split a gradient", by, get_args(By))
    if not isinstance(limit, int) or limit < 1:
        raise GraphError(f"limit is a number of parts from 1, not {limit!r}.")
    debugger = as_debugger(thing.twin() if isinstance(thing, Debugger) else thing, *args, **kwargs)
    recording = debugger.recording()
    if recording.error:
        raise recording.error
    with debugger.graph.running(), recording.backend.computing(), not_tracing():
        case = Case(debugger)
        ends, whose = _ends(case, at)
        whole = {key: recording.gradients[key] for key in ends if key in recording.gradients}
        if not whole:
            raise GraphError(f"No gradient reaches {whose}.")
        require_kept(*whole.values())
        parts = _terms(case) if by == "term" else _rows(case, by == "token", limit)
        found = Breakdown(_measured(case, parts, whole))
    found.title = f"The gradient of {whose}, by {by}"
    return found


def _ends(case: Case, at: TensorRef | None) -> tuple[list[ValueKey], str]:
    evidence, graph = case.evidence, case.evidence.graph
    if at is None:
        weights = _weights(case)
        return [*weights], evidence.parameters_text(weights)
    if at in graph:
        node = graph.operation(at)
        used = {evidence.behind(x) for x in (graph[at], *node.inputs)}
        own = [x for x in _weights(case) if x in used]
        return ([*own], evidence.parameters_text(own)) if own else ([graph[at]], graph[at].label)
    scope = f"{at}/".replace(".", "/").replace("//", "/")
    nodes = [
        node for node in evidence.plan.operations if node.name.replace(".", "/").startswith(scope)
    ]
    used = {x for node in nodes for x in (*node.inputs, *node.outputs)}
    if not (own := [x for x in evidence.parameters if x in used]):
        scopes = {x.label.rpartition(".")[0] or x.label for x in evidence.parameters}
        raise unknown_name("node, or layer with parameters,", at, scopes)
    return [*own], evidence.parameters_text(own)


def _terms(case: Case) -> Iterator[tuple[str, Seeds]]:
    for term in case.terms.all:
        yield tensor_of(term.key).label, seed_of(case.evidence, term)


def _rows(case: Case, by_token: bool, limit: int) -> Iterator[tuple[str, Seeds]]:
    evidence, inputs = case.evidence, batch_inputs(case.evidence)
    if not inputs or (by_token and evidence.values[inputs[0]].ndim < 2):
        what = "a second axis, of tokens" if inputs else "a first axis, of examples"
        raise GraphError(f"No input has {what}. Pass the batch as an argument, beside its targets.")
    first = evidence.values[inputs[0]]
    labels = Labels(evidence, inputs[:1], (0, 1)) if by_token else case.examples
    seeds, _ = last_labelled(case, labels)
    sizes = norms_by_label(seeds, labels)
    if not sizes.any():
        raise GraphError(
            f"The loss is no sum over the {'tokens' if by_token else 'examples'} of "
            f"{inputs[0].label}."
        )
    at_output = norms_by_label(_at_last_layer(case, labels) or seeds, labels)
    chosen = np.argsort(-at_output * (sizes != 0), kind="stable")[:limit]
    for label in sorted(chosen[sizes[chosen] != 0] if by_token else chosen):
        name = f"example {label}"
        if by_token:
            place = divmod(int(label), first.shape[1])
            is_id = first.ndim == 2 and first.dtype.kind in "iu"
            name = "example {}, position {}".format(*place) + (
                f" (id {int(first[place])})" if is_id else ""
            )
        yield name, part_of(seeds, labels, label)


def _at_last_layer(case: Case, labels: Labels) -> Seeds:
    evidence, weights = case.evidence, set(_weights(case))
    for step in evidence.backward:
        y = evidence.outputs(step)[0]
        is_layer = not weights.isdisjoint(map(evidence.behind, evidence.operands(step)))
        if is_layer and y in evidence.gradients and labels.of(y) is not None:
            return {y: evidence.gradients[y]}
    return {}


def _weights(case: Case) -> list[Output]:
    """A plain function's data has a gradient too, but is no parameter."""
    data = set(batch_inputs(case.evidence))
    learned = [x for x in case.evidence.parameters if x in case.terms.learned]
    return [x for x in learned if x not in data] or learned


def _dot(a: Array, b: Array) -> float:
    return float((a.astype(float) * b).sum()) if a.size < 2**16 else float(xp.vdot(a, b))


def _measured(case: Case, parts: Iterator[tuple[str, Seeds]], whole: Seeds) -> list[Part]:
    """One part at a time, so that memory does not grow with their number."""
    rest, rows = {key: grad.astype(float) for key, grad in whole.items()}, []
    total = math.hypot(*map(norm, whole.values()))

    def row(name: str, own: Seeds) -> Part:
        size = math.hypot(*map(norm, own.values()))
        along = sum(_dot(grad, whole[key]) for key, grad in own.items())
        others = math.hypot(*(norm(grad - own.get(key, 0)) for key, grad in whole.items()))
        others = others if others > 1e-4 * total else 0  # else it is only rounding error
        return Part(
            name, size, 0, _cosine(along, size, total), _cosine(along - size**2, size, others)
        )

    for name, seeds in parts:
        own = {
            x: g for x, g in gradients_from(case.evidence, seeds, [*whole]).items() if x in whole
        }
        rows.append(row(name, own))
        for key, grad in own.items():
            rest[key] -= grad
    eps = 2**-7 if _is_short(case) else 1e-4
    if (left := row(REST, rest)).norm > 4 * eps * sum(x.norm for x in rows):
        rows.append(left)
    sizes = sum(x.norm for x in rows)
    sizes = sizes if math.isfinite(sizes) else math.nan
    return [x._replace(share=x.norm / sizes if sizes else 0.0) for x in rows]


def _is_short(case: Case) -> bool:
    evidence = case.evidence
    is_bfloat = bool(evidence.observed and evidence.observed.dtypes)
    return is_bfloat or any(grad.dtype == np.float16 for grad in evidence.gradients.values())


def _cosine(dot: float, a: float, b: float) -> float:
    return max(-1.0, min(dot / a / b, 1.0)) if a and b and math.isfinite(dot + a + b) else math.nan
