"""Watching one real backward pass, through hooks on autograd's own nodes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch

from graphlab.core.output import Output
from graphlab.core.source import Source
from graphlab.interop.torch import internals
from graphlab.interop.torch.observing.observer import Edge, Observer
from graphlab.interop.torch.observing.samples import Sample
from graphlab.interop.torch.recording.raw_graph import CallSite

Grads = Sequence[torch.Tensor | None]


class BackwardPass:
    def __init__(self, observer: Observer, loss: Output, source: Source, start: int) -> None:
        self.observer, self.loss, self.source = observer, loss, source
        self.start, self.end = start, observer.raw.graph.next_order
        """The orders of the nodes that were made since the pass before."""
        self.totals: dict[Edge, list[Sample]] = defaultdict(list)
        """A leaf has several if a reentrant checkpoint runs a pass inside this one."""
        self.sent: dict[tuple[CallSite, Edge], list[Sample]] = defaultdict(list)
        self.parameters: list[Output] = []
        """Those of the modules that have run, whether or not the loss uses them."""
        self.is_partial = False
        """Whether it was asked for only some gradients, with `inputs=`."""
        self.may_be_overwritten = True
        """Whether code of the user's gets hold of its gradients, so that they must be copied."""
        self.error: Exception | None = None
        self.running: list[Edge] = []
        """The outputs of the node that is running, or that raised."""
        self._arrived: list[Sample] = []

    @contextmanager
    def watching(self, roots: Sequence[torch.Tensor]) -> Iterator[None]:
        observer = self.observer
        with ExitStack() as hooks:
            with internals.not_recording():
                for node in nodes_behind(roots):
                    if node.next_functions and (edges := observer.edges_of(node)):
                        targets = [
                            n and observer.edges_of(n).get(i) for n, i in node.next_functions
                        ]
                        hooks.enter_context(node.register_prehook(partial(self._before, edges)))
                        hooks.enter_context(node.register_hook(partial(self._after, targets)))
                for leaf, edge in observer.leaf_edges.values():
                    if leaf.requires_grad and leaf.is_leaf:
                        hooks.enter_context(internals.hooking(leaf, partial(self.at_leaf, edge)))
            try:
                yield
            except Exception as error:
                self.error = error
                raise

    def _sample(self, edge: Edge, grad: torch.Tensor) -> Sample:
        keep = not self.observer.kept.isdisjoint(edge.outputs)
        return self.observer.samples.gradient(grad, keep, self.may_be_overwritten)

    def _before(self, edges: dict[int, Edge], grads: Grads) -> None:
        """A node's upstream gradients are complete."""
        self.running, self._arrived = list(edges.values()), []
        with internals.not_recording():
            self.observer.samples.look_if_due()
            for number, edge in edges.items():
                if number < len(grads) and (grad := grads[number]) is not None:
                    self._arrived.append(self._sample(edge, grad))
                    self.totals[edge] = self._arrived[-1:]

    def _after(self, targets: list[Edge | None], grads: Grads, upstream: Grads) -> None:
        observer = self.observer
        if not self.running:
            return
        site = observer.site_of(self.running[0])
        read = observer.touched.get(site, [])
        with internals.not_recording():
            for sample in read if observer.samples.is_over_budget else ():
                observer.samples.hold(sample)  # autograd is about to free what it saved
            for edge, grad in zip(targets, grads, strict=False):
                if edge and grad is not None:
                    self.sent[site, edge].append(sample := self._sample(edge, grad))
                    if not sample.place:
                        sample.causes, sample.beside = self._arrived, read
                        sample.place = site.source, site.function, "backward"
        self.running = []

    def at_leaf(self, edge: Edge, grad: torch.Tensor | None) -> None:
        if grad is not None:
            with internals.not_recording():
                self.totals[edge].append(sample := self._sample(edge, grad))
            if self.running:  # the node that is running has a backward pass of its own
                self.sent[self.observer.site_of(self.running[0]), edge].append(sample)


def nodes_behind(roots: Sequence[torch.Tensor]) -> list[Any]:
    nodes = list(dict.fromkeys(root.grad_fn for root in roots if root.grad_fn))
    seen = set(nodes)
    for node in nodes:  # it grows
        for earlier, _ in node.next_functions:
            if earlier is not None and earlier not in seen:
                seen.add(earlier)
                nodes.append(earlier)
    return nodes
