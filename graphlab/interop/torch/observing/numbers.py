"""The samples of a run, as the observation of one finished graph."""

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from graphlab.core.observation import Observation
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.core.unkept import OUTSIDE, Unkept, is_unkept
from graphlab.interop.torch.observing.backward import BackwardPass
from graphlab.interop.torch.observing.failures import failure_of
from graphlab.interop.torch.observing.observer import Edge, Observer
from graphlab.interop.torch.observing.samples import Sample
from graphlab.interop.torch.recording.raw_graph import ALIAS, CallSite, FinalGraph
from graphlab.interop.torch.tensors import lacking_dtype


class Numbers:
    def __init__(
        self, observer: Observer, final: FinalGraph, keep_name: Callable[[CallSite], str]
    ) -> None:
        self.observer, self.final, self.observed = observer, final, Observation()
        self.copies = {x: y for x, y in final.copies.items() if x.operation.definition is not ALIAS}
        if observer.samples.is_over_budget:
            modules = self.observed.modules
            for raw, y in self.copies.items():
                modules[y.operation] = keep_name(final.site_of(raw))
            for node in reversed(final.graph.operations):  # a leaf is kept by its first user
                leaves = (x.operation for x in node.inputs if x.operation.is_leaf)
                modules.update(dict.fromkeys(leaves, modules[node]) if node in modules else {})

    def observation(self, backward: BackwardPass | None) -> Observation:
        observed = self.observed
        for raw, y in self.copies.items():
            sample = self.observer.values.get(raw)
            value = self._array([sample], y, y.label) if sample else None
            if sample and (dtype := lacking_dtype(sample.dtype)):
                observed.dtypes[y] = dtype
            if value is not None and y.operation.is_leaf:
                self.final.set_value(y, value)
            elif value is not None:
                observed.values[y] = value
        for raw, y in self.final.copies.items():
            if raw.operation.definition is ALIAS and is_unkept(observed.values.get(y)):
                self._take_from_alias(raw, y)
        if backward:
            observed.loss = self.final.counterparts[backward.loss]
            self._add_totals(backward)
            self._add_contributions(backward)
            # For a loss without a gradient, the diagnosis has more to say than PyTorch.
            if backward.error and "does not require grad" not in str(backward.error):
                observed.failure = failure_of(backward, self.final)
        return observed

    def _take_from_alias(self, raw: Output, y: Output) -> None:
        """A clone may have been kept where its original was not."""
        sample = self.observer.values.get(raw)
        if sample and lacking_dtype(sample.dtype) == self.observed.dtypes.get(y):
            value = self._array([sample], y, y.label)
            if value is not None and not is_unkept(value):
                self.observed.values[y] = value

    def _array(self, samples: Sequence[Sample], like: Output, name: str) -> Array | None:
        """Their sum, if it fits the tensor."""
        arrays = [self.observer.samples.array_of(sample) for sample in samples]
        if any(x is None or (x.dtype, x.shape) != (like.dtype, like.shape) for x in arrays):
            return None
        total: Array = functools.reduce(operator.add, arrays)
        if isinstance(total, Unkept):
            module = self.observed.modules.get(like.operation, OUTSIDE)
            return replace(total, name=name, module=module)
        return total if len(arrays) == 1 else total[...]  # the sum of 0-d arrays is a scalar

    def _is_comparable(self, raw: Output) -> bool:
        """Autograd sends a write through a view back by another way than our graph does."""
        memory = self.observer.memories.get(raw)
        is_plain = raw.operation.is_leaf or not (memory and memory.has_partial_write)
        return raw in self.copies and is_plain

    def _add_totals(self, backward: BackwardPass) -> None:
        edges: dict[Output, Edge] = {}
        for raw in self.copies:
            for edge in self.observer.edges_at.get(raw, ()):
                if next(y for y in edge.outputs if y in self.final.copies) is raw:
                    edges[raw] = edge if edge in backward.totals else edges.get(raw, edge)
        is_whole = backward.error is None and not backward.is_partial
        for raw, edge in edges.items():
            y, samples = self.copies[raw], backward.totals.get(edge)
            if not self._is_comparable(raw):
                continue
            if samples and (total := self._array(samples, y, _gradient_name(y))) is not None:
                self.observed.gradients[y] = total
            elif not samples and is_whole and raw not in self.observer.linked_outside:
                self.observed.gradients[y] = None

    def _add_contributions(self, backward: BackwardPass) -> None:
        """Autograd's nodes and ours match only call by call. So what a call sent to a tensor is
        taken where one of our nodes of that call reads the tensor."""
        uses: dict[tuple[CallSite, Output], list[tuple[Operation, int]]] = defaultdict(list)
        for node in dict.fromkeys(raw.operation for raw in self.final.copies):
            for slot, x in enumerate(node.inputs):
                uses[self.final.site_of(node.outputs[0]), x].append((node, slot))
        for (site, edge), samples in backward.sent.items():
            found = [use for x in edge.outputs for use in uses.get((site, x), ())]
            if len({node for node, _ in found}) != 1 or len(found) not in (1, len(samples)):
                continue
            shares = [[sample] for sample in samples] if found[1:] else [samples]
            for (node, slot), share in zip(found, shares, strict=True):
                memory = self.observer.memories.get(node.inputs[slot])
                if node.definition is not ALIAS and not (memory and memory.has_partial_write):
                    copy = self.copies[node.outputs[0]].operation
                    x = copy.inputs[slot]
                    if (sent := self._array(share, x, _gradient_name(x))) is not None:
                        self.observed.contributions[copy, slot] = sent


def _gradient_name(tensor: Output) -> str:
    return f"The gradient of {tensor.label}"
