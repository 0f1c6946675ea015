"""The chain rule at one element of an elementwise op."""

from collections.abc import Sequence

from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.debug.recording import Recording
from graphlab.explain.local import Index, formula_for, index_in, local_factor
from graphlab.explain.steps import Term, term
from graphlab.explain.substitution import Symbols
from graphlab.explain.typeset import plain
from graphlab.ops.framework.dispatch import not_tracing
from graphlab.runtime.visits import Visit


def chain_rule(
    recording: Recording, tensor: Output, position: int, index: Sequence[int]
) -> list[list[Term]]:
    """A line for each input that takes a gradient; or a note on why there is none."""
    operation, forward = tensor.operation, recording.forward
    position = min(position, recording.completed)
    computed_at = forward.computed_at.get(forward.key_at(tensor, position))
    if operation.is_leaf or not computed_at:
        return []
    if not operation.definition.elementwise:
        return _note(f"{operation.type} is not elementwise, so it has no single local derivative.")
    visit = recording.steps[computed_at - 1]
    backward = range(forward.length, len(recording.steps))
    step = next((i for i in backward if recording.steps[i] is visit), None)
    if step is None:
        return _note("The backward pass does not go through this node.")
    if position <= step:
        return _note("The chain rule shows here once this node's backward step is done.")
    rule, upstream = recording.rules[operation], recording.upstream(visit)[0]
    if rule is None or upstream is None:
        return _note("No gradient reaches this node, so it passes none back.")
    sent = recording.contributions(step)
    with recording.backend.computing(), not_tracing():
        return [
            _line(recording, visit, slot, sent[slot], tuple(index))
            for slot, key in enumerate(visit.inputs)
            if key in forward.senders
        ]


def _line(
    recording: Recording, visit: Visit, slot: int, sent: Array | None, index: Index
) -> list[Term]:
    """upstream × local = sent; or upstream → rule → sent, where it is no such product."""
    operation, values = visit.operation, recording.forward.values_at(visit)
    rule, source = recording.rules[operation], operation.inputs[slot]
    (gradient,) = recording.upstream(visit)
    assert rule and gradient is not None
    symbols = Symbols(operation, values, [gradient], index)
    place = index_in(values[source].shape, index)
    arrived = gradient[index].item()
    upstream = term(arrived, "upstream", "gradient")
    caption = f"sent to {plain(symbols.tensor(source, False))}{list(place) if place else ''}"
    formula = formula_for(operation, rule, slot, values)
    by_rule = Term(rule.name, symbols.rule(rule, formula), "local")
    through = [upstream, Term("→"), by_rule, Term("→")]
    if sent is None:
        return [*through, Term("nothing", caption, "note")]
    shared = gradient.size // sent.size  # the elements that this one was broadcast to
    summed = f", the sum of {shared:,} such terms" if shared > 1 else ""
    result = term(sent[place].item(), caption + summed, "gradient")
    factor = local_factor(recording, visit, slot, formula, sent, index) if formula else None
    if factor is None or formula is None:
        return [*through, result]
    local = term(factor, symbols.factor(formula, rule, factor), "local")
    share = [term(arrived * factor, "this element's term", "gradient"), Term("→")]
    return [upstream, Term("×"), local, Term("="), *(share if shared > 1 else []), result]


def _note(text: str) -> list[list[Term]]:
    return [[Term(text, role="note")]]
