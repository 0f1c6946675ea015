"""Following NaN and inf, element by element, from a symptom back to where they were born.

Only what reaches a symptom is followed, so a number that is thrown away is never blamed.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Literal, NamedTuple

from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.autodiff.dispatch import send_back
from graphlab.autodiff.library import library
from graphlab.backends import xp
from graphlab.core.errors import GraphlabError
from graphlab.core.spec import CONST
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.ops.framework.formulas import broadcast_axes
from graphlab.ops.framework.kernel import compute
from graphlab.runtime.visits import ValueKey, tensor_of

Masks = dict[ValueKey, Array]
"""For some values, or for their gradients, the elements that are to blame."""


class Origin(NamedTuple):
    how: Literal["given", "computed", "sent", "summed"]
    """A leaf holds it, an op computes it, a rule sends it, or a sum of gradients overflows."""
    step: int
    """Of a leaf, the first step that it harms."""
    key: ValueKey
    """The leaf, the op's result, or the input whose gradient it is."""
    mask: Array
    """The elements of that; for an elementwise op, of its result."""


class Blame:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.values = evidence, evidence.values
        self.meant: dict[ValueKey, ValueKey] = {}
        """Values whose only non-finite numbers are infs that the user wrote, as in a mask; each
        with the value at which they entered."""
        for key in self.values:
            if key is not None and key not in evidence.made_at and self._is_mask(key):
                self.meant[key] = key
        for step in range(len(evidence.visits)) if self.meant else ():
            sources = [key for key in evidence.operands(step) if not self._is_finite(key)]
            if sources and all(key in self.meant for key in sources):
                entry = self.meant[sources[0]]
                for key in evidence.outputs(step):
                    if self._has_only_their_infs(step, key):
                        self.meant[key] = entry if entry in evidence.made_at else key

    def _is_finite(self, key: ValueKey) -> bool:
        return self.evidence.is_finite(self.values[key])

    def _is_mask(self, leaf: ValueKey) -> bool:
        value = self.values[leaf]
        if self._is_finite(leaf) or bool(xp.isnan(value).any()):
            return False
        is_literal = tensor_of(leaf).operation.definition is CONST and value.size == 1
        is_additive = bool((xp.isneginf(value) | (value == 0)).all())
        return is_literal or is_additive

    def _has_only_their_infs(self, step: int, key: ValueKey) -> bool:
        value = self.values[key]
        if self._is_finite(key) or bool(xp.isnan(value).any()):
            return False
        if not self.evidence.operation(step).definition.elementwise:
            return True
        given = [bad(self.values[source]) for source in self.evidence.operands(step)]
        return not bool((bad(value) & ~reduce(xp.logical_or, given)).any())

    def _suspects(self, step: int) -> list[tuple[int, ValueKey]]:
        """A step's inputs that hold a NaN or an inf that nobody asked for."""
        inputs = self.evidence.inputs(step)
        return [(slot, x) for slot, x in inputs if not self._is_finite(x) and x not in self.meant]

    def of_values(self, symptoms: Masks, users: Mapping[ValueKey, int]) -> list[Origin]:
        """Where these elements of values were born, earliest first. `users` gives a step that
        each of them harms."""
        evidence, origins = self.evidence, []
        guilty: Masks = {}
        first_use = dict(users)
        for key, mask in symptoms.items():
            if key in self.meant:  # it never became NaN, so the fault is that it was put in
                key = self.meant[key]
                mask = bad(self.values[key])
            _add(guilty, key, mask)
        for step in reversed(range(len(evidence.visits))):
            moves = evidence.operation(step).is_a("GetItem", Trait.PASS_THROUGH)
            for key in evidence.outputs(step):
                if key in guilty:
                    mask = guilty.pop(key)
                    inherited, own = self._value_sources(step, key, mask)
                    for source, part in inherited:
                        if _add(guilty, source, part):
                            harmed = first_use.get(key, step) if moves else step
                            first_use[source] = min(harmed, first_use.get(source, harmed))
                    if own is not None and bool(own.any()):
                        origins.append(Origin("computed", step, key, own))
        origins += [Origin("given", first_use.get(x, -1), x, mask) for x, mask in guilty.items()]
        return sorted(origins, key=lambda origin: (origin.step, origin.how != "given"))

    def _value_sources(
        self, step: int, key: ValueKey, mask: Array
    ) -> tuple[list[tuple[ValueKey, Array]], Array | None]:
        """The inputs' elements behind these of a result, and those that the op made itself."""
        operation, suspects = self.evidence.operation(step), self._suspects(step)
        if not suspects:
            return [], mask
        if operation.is_a(Trait.ROUTING):
            return [(suspects[0][1], mask)], None
        if operation.definition.elementwise:
            parts = [(x, mask & self._passing(step, slot, x)) for slot, x in suspects]
            inherited = reduce(xp.logical_or, (part for _, part in parts))
            return [(x, _narrowed(part, self.values[x])) for x, part in parts], mask & ~inherited
        if operation.is_a(Trait.SOFTMAX):
            x, axis = self.values[suspects[0][1]], operation.attrs["axis"]
            spoiling = xp.isnan(x) | xp.isposinf(x)  # a -inf spoils only a row of its like
            spoilt = spoiling.any(axis=axis, keepdims=True)
            rows = mask.any(axis=axis, keepdims=True)
            return [(suspects[0][1], xp.where(spoilt, rows & spoiling, mask & bad(x)))], None
        everything = [(x, bad(self.values[x])) for _, x in suspects]
        if operation.is_a(Trait.MATRIX_PRODUCT) and bool((mask == bad(self.values[key])).all()):
            return everything, None
        try:
            read = self._read_by(step, key, mask)
            parts = [(x, read[slot] & bad(self.values[x])) for slot, x in suspects if slot in read]
            if any(bool(part.any()) for _, part in parts):
                return parts, None
            inputs = [_cleaned(self.values[x], 1) for x in self.evidence.operands(step)]
            results = compute(operation, inputs, self.evidence.recording.backend)
        except GraphlabError:  # it has no rule, or refuses made-up numbers
            return everything, None
        again = results[tensor_of(key).index]
        stays = again.shape == mask.shape and bool((mask & bad(again)).any())
        return ([], mask) if stays else (everything, None)

    def _passing(self, step: int, slot: int, key: ValueKey) -> Array:
        """The non-finite elements of an elementwise op's input that it does not pass over."""
        found = bad(self.values[key])
        if self.evidence.operation(step).is_a("Where") and slot:
            taken = self.values[self.evidence.input(step)].astype(bool)
            return found & (taken if slot == 1 else ~taken)
        return found

    def _read_by(self, step: int, key: ValueKey, mask: Array) -> dict[int, Array]:
        """Which elements of each input these of a result depend on: send NaN back from them."""
        visit = self.evidence.visits[step]
        operation, forward = visit.operation, self.evidence.recording.forward
        if not operation.definition.builtin:
            return {}
        dye = xp.where(mask, float("nan"), 0).astype(self.values[key].dtype)
        upstream = [dye if y is tensor_of(key) else None for y in operation.outputs]
        values = {x: _cleaned(value, 1) for x, value in forward.values_at(visit).items()}
        floats = {x for x in operation.inputs if is_float(x)}
        rule = library(operation.definition).get("default")
        sent = send_back(rule, operation, upstream, floats, values)
        return {slot: xp.isnan(grad) for slot, grad in enumerate(sent) if grad is not None}

    def of_gradients(self, symptoms: Masks) -> tuple[list[Origin], Masks, dict[ValueKey, int]]:
        """Where these elements of gradients were born, in the order of the backward pass. Then
        the elements of values that spoilt a rule's result, and a step that each spoilt."""
        evidence, guilty = self.evidence, dict(symptoms)
        origins: list[Origin] = []
        values: Masks = {}
        users: dict[ValueKey, int] = {}
        explained: set[ValueKey] = {evidence.loss}
        for step in reversed(evidence.backward):
            if not any(key in guilty for key in evidence.operands(step)):
                continue
            sent, masks = evidence.sent(step), {}
            for slot, key in evidence.inputs(step):
                is_suspect = key in guilty and sent[slot] is not None
                if is_suspect and bool((mask := guilty[key] & bad(sent[slot])).any()):
                    masks[slot] = mask
                    explained.add(key)
            if not masks:
                continue
            wide = evidence.operation(step).definition.elementwise
            trace = self._elementwise_rule if wide else self._any_rule
            origins += trace(step, masks, guilty, values)
            for key in evidence.operands(step):
                if key in values:
                    users.setdefault(key, step)
        for key, mask in guilty.items():
            if key not in explained and (uses := evidence.users.get(key)):
                origins.append(Origin("summed", uses[0], key, mask))
        return sorted(origins, key=lambda origin: -origin.step), values, users

    def _elementwise_rule(
        self, step: int, masks: dict[int, Array], gradients: Masks, values: Masks
    ) -> Iterator[Origin]:
        """Add what is to blame for these elements of what a step sent, or yield it."""
        evidence, result = self.evidence, self.evidence.visits[step].outputs[0]
        y, upstream = self.values[result], evidence.upstream(step)[0]
        if upstream is None:
            return
        resent = self._resend(step, y.shape)
        for slot, mask in masks.items():
            key, wide = evidence.input(step, slot), xp.broadcast_to(mask, y.shape)
            arrived = _add(gradients, result, wide & bad(upstream))
            own = wide & bad(resent[slot]) if resent[slot] is not None else xp.zeros_like(wide)
            if evidence.recording.is_observed(evidence.operation(step)) and mask.shape == y.shape:
                own = own | (wide & ~bad(upstream))  # PyTorch's rule may be less careful than ours
            if not bool(own.any()):
                yield from () if arrived else [Origin("summed", step, key, mask)]
                continue
            for _, source in self._suspects(step):
                found = own & bad(self.values[source])
                _add(values, source, _narrowed(found, self.values[source]))
                own = own & ~found
            if result not in self.meant:
                _add(values, result, own & bad(y))
                own = own & ~bad(y)
            if bool(own.any()):
                yield Origin("sent", step, key, own)

    def _any_rule(
        self, step: int, masks: dict[int, Array], gradients: Masks, values: Masks
    ) -> Iterator[Origin]:
        evidence, visit = self.evidence, self.evidence.visits[step]
        arrived = False
        for key, grad in zip(visit.outputs, evidence.upstream(step), strict=True):
            if not evidence.is_finite(grad):
                arrived = _add(gradients, key, bad(grad))
        is_product = visit.operation.is_a(Trait.MATRIX_PRODUCT)
        if arrived and (is_product or visit.operation.is_a(Trait.ROUTING)):  # never singular
            masks = masks if is_product and self._suspects(step) else {}
        elif arrived:
            resent = self._resend(step, None)
            masks = {i: mask & bad(resent[i]) for i, mask in masks.items() if resent[i] is not None}
            masks = {slot: mask for slot, mask in masks.items() if bool(mask.any())}
        if not masks:
            return
        results = [y for y in evidence.outputs(step) if not self._is_finite(y)]
        spoilt = [y for y in results if y not in self.meant] or [x for _, x in self._suspects(step)]
        for key in spoilt:
            _add(values, key, bad(self.values[key]))
        if not spoilt:
            slot = next(iter(masks))
            yield Origin("sent", step, evidence.input(step, slot), masks[slot])

    def _resend(self, step: int, shape: tuple[int, ...] | None) -> Sequence[Array | None]:
        """What a rule sends if only finite numbers arrive; with a shape, before any summing."""
        recording, visit = self.evidence.recording, self.evidence.visits[step]
        operation, values = visit.operation, recording.forward.values_at(visit)
        if shape is not None:
            values = {x: xp.broadcast_to(value, shape) for x, value in values.items()}
        upstream = [None if g is None else _cleaned(g, 0) for g in self.evidence.upstream(step)]
        rule, wanted = recording.rules[operation], recording.plan.route.tensors
        try:
            return send_back(rule, operation, upstream, wanted, values)
        except GraphlabError:  # a user's rule, which takes only what it was really given
            return [None] * len(visit.inputs)


def bad(array: Array) -> Array:
    """Which elements are NaN or inf. A tensor that was not kept stands for its own mask."""
    if is_unkept(array):
        return array
    return xp.asarray(~xp.isfinite(array))


def _cleaned(array: Array, fill: int) -> Array:
    if not is_float(array):
        return array
    return xp.where(xp.isfinite(array), array, fill).astype(array.dtype)


def _narrowed(mask: Array, value: Array) -> Array:
    """A mask in the shape of an input that was broadcast."""
    axes = broadcast_axes(mask.shape, value.shape)
    return xp.asarray(mask.any(axis=axes, keepdims=True)).reshape(value.shape)


def _add(masks: Masks, key: ValueKey, mask: Array) -> bool:
    """Blame these elements too, and say whether there are any."""
    if not bool(mask.any()):
        return False
    masks[key] = xp.asarray(masks[key] | mask if key in masks else mask)
    return True
