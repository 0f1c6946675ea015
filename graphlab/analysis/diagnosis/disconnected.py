"""Parameters, and terms of the loss, that no gradient passes between."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.finding import Finding, Severity
from graphlab.analysis.diagnosis.flow import DRAWS, Cut, Flow
from graphlab.analysis.diagnosis.wording import also_at, placed
from graphlab.core.import_record import import_record
from graphlab.core.output import Output
from graphlab.core.source import Source, is_installed
from graphlab.core.spec import PLACEHOLDER
from graphlab.core.tensor_type import is_float
from graphlab.core.traits import Trait
from graphlab.explain.summary import function_of
from graphlab.runtime.visits import ValueKey, tensor_of

KIND = "disconnected"
_CHECKPOINT = "reentrant_checkpoint"  # what the recording calls such a cut


def find_disconnected(case: Case) -> Iterator[Finding]:
    evidence, flow = case.evidence, case.flow
    if not evidence.parameters:
        yield _nothing_trained(evidence)
        return
    unexplained = [
        x for x in evidence.parameters if x not in flow.live and not evidence.gradient_norm(x)
    ]
    unexplained = [x for x in unexplained if not _follows_others(evidence, flow, x)]
    untaught = [x for x in evidence.parameters if x in flow.live and x not in flow.taught]
    groups: dict[Hashable, list[Cut]] = defaultdict(list)
    for cut in sorted(flow.cuts, key=lambda cut: _rank(evidence, flow, cut)):
        is_read = any(y in evidence.graph.guards for y in cut.results)  # as by argmax().item()
        if cut.escaped or flow.any_matters(cut.results) or is_read:
            site = evidence.site(evidence.operation(cut.step))
            groups[_source(evidence, cut) if cut.escaped else site].append(cut)
    for cuts in groups.values():
        behind = 0
        for cut in cuts:
            behind |= flow.sources[cut.key]
        starved = [x for x in unexplained if flow.bits[x] & behind]
        unexplained = [x for x in unexplained if not flow.bits[x] & behind]
        after = evidence.descendants(y for cut in cuts for y in cut.results)
        is_fitted = any(y in flow.sees_data and y in flow.matters for y in after)
        decayed = [x for x in untaught if flow.bits[x] & behind and is_fitted]
        untaught = [x for x in untaught if not (flow.bits[x] & behind and is_fitted)]
        sampled = _only_regularised(case, cuts, behind, set(after))
        if finding := _of_cuts(evidence, flow, cuts, starved, decayed or sampled):
            yield finding
    yield from _unused(evidence, flow, unexplained)


def _follows_others(evidence: Evidence, flow: Flow, parameter: Output) -> bool:
    """Whether the step itself overwrites it with what other parameters give, as for a teacher."""
    writes = [
        step for step in evidence.uses(parameter) if evidence.operation(step).is_a("Overwrite")
    ]
    others = ~flow.bits[parameter]
    return any(flow.sources.get(evidence.input(step, 1), 0) & others for step in writes)


def _only_regularised(
    case: Case, cuts: list[Cut], behind: int, after: set[ValueKey]
) -> list[Output]:
    """The parameters behind a random draw that only terms without a target reach, as the encoder
    of a VAE that calls `sample()`. A policy gradient has a term that reaches them beside the
    draw."""
    evidence, flow = case.evidence, case.flow
    if evidence.operation(cuts[0].step).type not in (*DRAWS, "AtenMultinomial"):
        return []
    fitted = [term.key for term in case.terms.main if term.key in after]
    taught = 0
    for term in case.terms.all:
        taught |= (
            flow.sources.get(term.key, 0) if term.key in after or case.terms.has_target(term) else 0
        )
    return [
        x
        for x in evidence.parameters
        if fitted and flow.bits[x] & behind & ~taught and x in flow.live
    ]


def _source(evidence: Evidence, cut: Cut) -> Source:
    if cut.escaped:
        return evidence.graph.guards[tensor_of(cut.key)].source
    return evidence.operation(cut.step).source


def _is_discrete(evidence: Evidence, cut: Cut) -> bool:
    return not cut.escaped and not any(is_float(evidence.values[y]) for y in cut.results)


def _rank(evidence: Evidence, flow: Flow, cut: Cut) -> int:
    """Of several cuts behind one parameter, the likeliest mistake comes first."""
    if not flow.any_matters(cut.results):
        return 2 if cut.escaped else 3
    return int(_is_discrete(evidence, cut))


def _dead_part(evidence: Evidence, flow: Flow, cuts: list[Cut]) -> tuple[list[ValueKey], list[int]]:
    """What is computed from these cuts and carries no gradient, and the steps at which that
    joins something that does."""

    def is_dead(key: ValueKey) -> bool:
        return key in flow.matters and (key not in flow.live or key not in evidence.made_at)

    dead = evidence.descendants((y for cut in cuts for y in cut.results if is_dead(y)), is_dead)
    steps = dict.fromkeys(evidence.uses(*dead))
    return dead, [step for step in steps if not flow.live.isdisjoint(evidence.outputs(step))]


def _is_dead_term(evidence: Evidence, flow: Flow, cut: Cut) -> bool:
    """Whether it is added to the loss and does nothing else, and so only moves the number."""
    if _is_idiom(evidence, flow, cut):
        return False
    dead, joins = _dead_part(evidence, flow, [cut])
    if _is_discrete(evidence, cut):  # a piecewise formula has such terms, one per element
        joined = [key for step in joins for key in evidence.operands(step) if key in set(dead)]
        if any(evidence.values[key].size > 1 for key in joined):
            return False
    steers = any(evidence.operation(step).is_a("Mul", "Div", "Switch") for step in joins)
    return bool(joins) and not steers and all(map(flow.is_term, joins))


def _is_idiom(evidence: Evidence, flow: Flow, cut: Cut) -> bool:
    """`x + (y - x).detach()` and `x - x.max().detach()`: it cuts what goes by it anyway."""
    if cut.escaped:
        return False
    near = [cut.key]
    for _ in range(3):
        steps = [evidence.made_at[key] for key in near if evidence.made_by(key, "Sub", "Max")]
        near = [cut.key, *(key for step in steps for key in evidence.operands(step))]
    for step in evidence.uses(*cut.results):
        beside = flow.live.intersection(evidence.operands(step))
        if evidence.operation(step).is_a("Add", "Sub") and not beside.isdisjoint(near):
            return True
    # Rounding inside such an idiom is behind a second cut, which is the one that counts.
    onward = evidence.descendants(
        cut.results, lambda y: y not in flow.live and not evidence.made_by(y, "StopGradient")
    )
    users = evidence.uses(*onward)
    joins = any(not flow.live.isdisjoint(evidence.outputs(step)) for step in users)
    return bool(users) and not joins and evidence.loss not in set(onward)


def _is_target(evidence: Evidence, flow: Flow, cuts: list[Cut]) -> bool:
    """Whether a network's output is only what another's is compared with, as a teacher's is."""
    _, joins = _dead_part(evidence, flow, cuts)
    comparisons = [step for step in joins if not flow.is_term(step)]
    if not comparisons or not all(cut.key in flow.sees_data for cut in cuts):
        return False
    joined = (y for step in joins for y in evidence.outputs(step))
    later = evidence.descendants(joined, flow.matters.__contains__)
    feeds_a_layer = any(evidence.made_by(key, Trait.MATRIX_PRODUCT) for key in later)
    return not feeds_a_layer and all(_compares(evidence, step) for step in comparisons)


def _compares(evidence: Evidence, step: int) -> bool:
    operation = evidence.operation(step)
    if operation.is_a("Mul"):
        return any(evidence.made_by(key, "LogSoftmax", "Log") for key in evidence.operands(step))
    is_loss = operation.definition.foreign and operation.type.endswith("Loss")
    return bool(is_loss) or operation.is_a(Trait.TARGET_COMPARISON)


def _of_cuts(
    evidence: Evidence, flow: Flow, cuts: list[Cut], starved: list[Output], decayed: list[Output]
) -> Finding | None:
    dead_terms = [cut for cut in cuts if _is_dead_term(evidence, flow, cut)]
    harmed = [cut for cut in cuts if any(flow.sources[cut.key] & flow.bits[x] for x in starved)]
    cut = (harmed or dead_terms or cuts)[0]
    operation, source = evidence.operation(cut.step), _source(evidence, cut)
    (message, fix), is_discrete = _explain(evidence, cut), _is_discrete(evidence, cut)
    consequences = []
    if starved:
        consequences.append(f"No gradient reaches {evidence.parameters_text(starved)}.")
    if decayed:
        names = evidence.parameters_text(decayed)
        consequences.append(
            f"Only terms of the loss that have no target send a gradient to {names}."
        )
    if dead_terms:
        join = evidence.operation(_dead_part(evidence, flow, dead_terms[:1])[1][0])
        consequences.append(f"The term added at {placed(join)} moves the loss, but no gradient.")
    severity: Severity = "warning" if consequences else "note"
    is_stair = operation.is_a(Trait.PIECEWISE_CONSTANT) and not cut.escaped
    if not flow.live and flow.any_matters(cut.results):
        severity = "error"
        consequences.append("The loss has no gradient at all.")
    elif evidence.guessed and not dead_terms and not is_stair:
        severity = "note"  # an argument that is compared, or held fixed, is likely to be data
    elif evidence.plan.routed and is_discrete and not dead_terms:
        severity = "note"  # it chooses a branch
    elif (
        is_installed(source.file)
        and operation.is_a("StopGradient")
        and not _has_reason(evidence, cut)
    ):
        severity = "note"  # the library's authors have meant it
    elif starved and not dead_terms and not is_stair and _is_target(evidence, flow, cuts):
        severity = "note"
        fix = f"If it is a fixed target, freeze its parameters to say so. If not: {fix}"
    if severity == "note":
        is_plain = is_discrete or not flow.any_matters(cut.results)
        is_usual = is_plain or is_installed(source.file) or operation.is_a("Overwrite")
        is_harmless = not starved and (is_usual or _is_idiom(evidence, flow, cut))
        if is_harmless or (is_plain and evidence.guessed):
            return None
        message += " Is that meant?"
    label = tensor_of(cut.key).label
    behind = evidence.ancestors([c.key for c in cuts], lambda key: key in flow.sources)
    others = (evidence.operation(other.step) for other in cuts if not other.escaped)
    nodes = [evidence.operation(other.step) for other in cuts]
    return evidence.finding(
        KIND,
        severity,
        cut.step,
        source=source,
        title=f"The gradient stops at {label if cut.escaped else operation.name}",
        message=message,
        fix=fix,
        tensor=tensor_of(cut.key),
        consequences=[*consequences, *also_at(others, operation)],
        reached=[key for key in behind if key not in flow.live],
        remedy=None if cut.escaped or is_discrete else evidence.remedy(nodes, "straight_through"),
    )


def _has_reason(evidence: Evidence, cut: Cut) -> bool:
    return _CHECKPOINT in evidence.operation(cut.step).name or _is_a_gradient(evidence, cut)


def _is_a_gradient(evidence: Evidence, cut: Cut) -> bool:
    node = tensor_of(evidence.behind(cut.key)).operation
    return node.type == "AutogradGrad" or bool(re.search(r"(^|/)grad(_\d+)?/[^/]+$", node.name))


def _explain(evidence: Evidence, cut: Cut) -> tuple[str, str]:
    """Why no gradient passes, and the fix."""
    operation, label = evidence.operation(cut.step), tensor_of(cut.key).label
    name, rule = function_of(operation), evidence.recording.rule_set.rule_for(operation)
    if cut.escaped:
        return _escape(label)
    if _is_discrete(evidence, cut):
        return (
            f"{name} turns {label} into {operation.outputs[0].dtype}, which has no gradient.",
            "Use a smooth form (softmax for argmax, sigmoid for a threshold), or pass the "
            "gradient straight through: soft + (hard - soft).detach().",
        )
    if _is_a_gradient(evidence, cut):
        return (
            f"{label} is a gradient that autograd.grad has computed without a graph of its own, so "
            "it cannot be differentiated again.",
            "Pass create_graph=True to torch.autograd.grad.",
        )
    if _CHECKPOINT in operation.name:
        return (
            "No input of this reentrant checkpoint requires grad, so PyTorch takes its result for "
            "a constant, whatever parameters are used inside.",
            "Pass use_reentrant=False. Or make an input require grad: for a Hugging Face model, "
            "call enable_input_require_grads().",
        )
    if operation.type in DRAWS:
        return (
            f"{name} draws at random, and sends 0 to {label}.",
            "Reparameterise: mean + std * noise, rsample(), or a Gumbel softmax.",
        )
    if rule and not (rule.builtin and rule.name == "default"):
        return (
            f"The rule {rule.name!r} of {name} sends nothing to {label}.",
            "Return a gradient for that input, or choose another rule.",
        )
    if operation.is_a(Trait.PIECEWISE_CONSTANT):
        return (
            f"{name} is flat between its steps, so it sends 0 to {label} whatever its value.",
            f"Pass the gradient straight through: x + ({name}(x) - x).detach().",
        )
    if evidence.made_by(cut.key, "Stack") and "tensor/" in operation.name:
        return (
            "A new tensor is made of a list of tensors here, which copies only their numbers.",
            "Join them with torch.stack.",
        )
    if import_record(evidence.graph).trained is None:
        return f"{label} is treated as a constant from here on.", "Remove the stop_gradient."
    return (
        f"{label} is treated as a constant from here on: it is detached, read through .data, "
        "wrapped in a new tensor, or computed without grad mode.",
        "Use the tensor itself, outside no_grad. To hold a layer fixed and still pass gradients "
        "through it, call requires_grad_(False) on its parameters.",
    )


def _escape(label: str) -> tuple[str, str]:
    return (
        f"The numbers of {label} are handed to Python, NumPy or a new Parameter here. What is made "
        "of them does not know where they came from.",
        "Keep it a tensor: use tensor ops in place of .item(), .numpy(), math or nn.Parameter(), "
        "and torch.stack in place of torch.tensor.",
    )


def _handed_over(evidence: Evidence, leaf: Output) -> Finding:
    """A parameter that only Python reads."""
    message, fix = _escape(leaf.label)
    return Finding(
        KIND,
        "note" if evidence.guessed else "warning",
        leaf.operation,
        evidence.graph.guards[leaf].source,
        title=f"The gradient stops at {leaf.label}",
        message=message + " Is that meant?" * evidence.guessed,
        fix=fix,
        tensor=leaf,
        consequences=(f"No gradient reaches {leaf.label}.",),
    )


def _nothing_trained(evidence: Evidence) -> Finding:
    loss = evidence.loss.operation
    return Finding(
        KIND,
        "warning",
        loss,
        loss.source,
        title="Nothing asks for a gradient",
        message="No parameter or input requires a gradient, so there is no backward pass.",
        fix="Call requires_grad_() on what should learn, or name it in the Debugger's wrt=.",
        tensor=evidence.loss,
    )


def _unused(evidence: Evidence, flow: Flow, parameters: list[Output]) -> Iterator[Finding]:
    """Parameters that the loss does not depend on at all."""
    groups: dict[ValueKey | None, list[Output]] = defaultdict(list)
    ends = [key for key in flow.sources if key in evidence.made_at and key not in flow.matters]
    ends.sort(key=lambda key: (key not in evidence.graph.outputs, -evidence.made_at[key]))
    for x in parameters:
        if x in evidence.graph.guards:
            yield _handed_over(evidence, x)
            continue
        groups[next((key for key in ends if flow.sources[key] & flow.bits[x]), None)].append(x)
    for end, group in groups.items():
        yield (
            _never_used(evidence, flow, group)
            if end is None
            else _dropped(evidence, flow, end, group)
        )


def _never_used(evidence: Evidence, flow: Flow, parameters: list[Output]) -> Finding:
    leaf, names = parameters[0].operation, evidence.parameters_text(parameters)
    message = f"The loss does not depend on {names}, so no gradient arrives there."
    fix = "Use it in the forward pass: is another layer called in its place? Else remove it."
    if is_routed := all(x in evidence.plan.route.tensors for x in parameters):
        message = f"For these inputs no branch that uses {names} is taken."
        fix = "If it should learn, check that some inputs take that branch."
    elif is_routed := _are_idle_experts(evidence, flow, parameters):
        message = f"The code chooses among layers by the data, and for this batch not {names}."
        fix = "If they should learn, check that other batches are sent there."
    harmless = is_routed or (evidence.guessed and leaf.definition is PLACEHOLDER)
    return Finding(
        KIND,
        "note" if harmless else "warning",
        leaf,
        leaf.source,
        title=f"{leaf.name} is not used",
        message=message + " Is that meant?" * harmless,
        fix=fix,
        tensor=parameters[0],
        reached=tuple(x.operation for x in parameters[1:]),
    )


def _are_idle_experts(evidence: Evidence, flow: Flow, parameters: list[Output]) -> bool:
    """Whether Python has branched on a choice that the data makes, and each has a twin that is
    used."""
    choices = evidence.descendants(evidence.graph.inputs)
    is_routed = any(
        y in evidence.graph.guards and not is_float(evidence.values[y]) for y in choices
    )

    def form(x: Output) -> Hashable:
        return re.sub(r"\d+", "", x.label), x.shape

    used = {form(x) for x in evidence.parameters if x in flow.live}
    return is_routed and all(form(x) in used for x in parameters)


def _dropped(evidence: Evidence, flow: Flow, end: ValueKey, parameters: list[Output]) -> Finding:
    step, label = evidence.made_at[end], tensor_of(end).label
    is_returned = end in evidence.graph.outputs
    is_routed = all(x in evidence.plan.route.tensors for x in parameters)
    harmless = is_returned or is_routed or is_installed(evidence.operation(step).source.file)
    message = f"{label} is computed here, but the loss does not depend on it."
    if is_returned:
        message = f"{label} is an output, but the loss, {evidence.loss.label}, does not use it."
    elif is_routed:
        message = f"For these inputs no branch that uses {label} is taken."
    return evidence.finding(
        KIND,
        "note" if harmless else "warning",
        step,
        title=f"{label} does not reach the loss",
        message=message + " Is that meant?" * harmless,
        fix="Pass the result on, or add it to the loss. If it is not needed, freeze or remove it.",
        tensor=tensor_of(end),
        consequences=[f"No gradient reaches {evidence.parameters_text(parameters)}."],
        reached=evidence.ancestors([end], lambda key: key in flow.sources and key not in flow.live),
    )
