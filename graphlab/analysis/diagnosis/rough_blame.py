"""Following NaN and inf tensor by tensor, where a recording has statistics and not elements."""

from collections.abc import Mapping

from graphlab.analysis.diagnosis.blame import Blame, Masks, Origin, bad
from graphlab.core.spec import CONST, PLACEHOLDER
from graphlab.core.unkept import is_unkept
from graphlab.debug.statistics import non_finite
from graphlab.runtime.visits import ValueKey, tensor_of


class RoughBlame(Blame):
    """It cannot tell that a NaN was thrown away on its way, and so may blame one that was."""

    def _has_only_minus_inf(self, key: ValueKey) -> bool:
        nans, infs, negative = non_finite(self.values[key])
        return bool(negative and not nans and not infs)

    def _is_mask(self, leaf: ValueKey) -> bool:
        if not is_unkept(self.values[leaf]):
            return super()._is_mask(leaf)
        is_given = tensor_of(leaf).operation.definition in (CONST, PLACEHOLDER)
        return is_given and self._has_only_minus_inf(leaf)

    def _has_only_their_infs(self, step: int, key: ValueKey) -> bool:
        return not self._is_finite(key) and self._has_only_minus_inf(key)

    def of_values(self, symptoms: Masks, users: Mapping[ValueKey, int]) -> list[Origin]:
        evidence, origins = self.evidence, []
        guilty = {self.meant.get(key, key): users.get(key, -1) for key in symptoms}
        for step in reversed(range(len(evidence.visits))):
            for key in evidence.outputs(step):
                if guilty.pop(key, None) is None:
                    continue
                suspects = self._suspects(step)
                guilty.update((source, step) for _, source in suspects)
                if not suspects:
                    origins.append(Origin("computed", step, key, bad(self.values[key])))
        origins += [Origin("given", step, x, bad(self.values[x])) for x, step in guilty.items()]
        return sorted(origins, key=lambda origin: (origin.step, origin.how != "given"))

    def of_gradients(self, symptoms: Masks) -> tuple[list[Origin], Masks, dict[ValueKey, int]]:
        evidence, guilty = self.evidence, set(symptoms)
        origins: list[Origin] = []
        values: Masks = {}
        users: dict[ValueKey, int] = {}
        for step in reversed(evidence.backward):
            sent = evidence.sent(step)
            hit = [(slot, x) for slot, x in evidence.inputs(step) if x in guilty]
            if not (hit := [(slot, x) for slot, x in hit if not evidence.is_finite(sent[slot])]):
                continue
            outputs = evidence.outputs(step)
            arrived = [y for y in outputs if not evidence.is_finite(evidence.gradients.get(y))]
            read = [x for _, x in self._suspects(step)]
            read += [y for y in outputs if not self._is_finite(y) and y not in self.meant]
            guilty.update(arrived)
            for key in () if arrived else read:
                values[key] = bad(self.values[key])
                users.setdefault(key, step)
            if not (arrived or read):
                slot, key = hit[0]
                origins.append(Origin("sent", step, key, bad(sent[slot])))
        return sorted(origins, key=lambda origin: -origin.step), values, users
