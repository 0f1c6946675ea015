"""PyTorch's value for each node, and which node each edge of autograd's graph stands for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from graphlab.core.graph import upstream
from graphlab.core.output import Output
from graphlab.interop.torch.observing.samples import Sample, Samples
from graphlab.interop.torch.recording.memory import Memory
from graphlab.interop.torch.recording.raw_graph import CallSite, RawGraph


@dataclass(eq=False)
class Edge:
    """A tensor as autograd sees it: one output of a `grad_fn`, or a leaf."""

    outputs: dict[Output, None] = field(default_factory=dict)
    """The nodes that it has been, in order. A write that autograd does not see makes a new one."""


class Observer:
    def __init__(self, raw: RawGraph, samples: Samples, keeps: Callable[[CallSite], bool]) -> None:
        self.raw, self.samples, self.keeps = raw, samples, keeps
        self.values: dict[Output, Sample] = {}
        self.memories: dict[Output, Memory] = {}
        self.touched: dict[CallSite, list[Sample]] = {}
        """The values that each call read and made."""
        self.kept: set[Output] = set()
        """The tensors that `keep=` asks for, whose gradients are kept too."""
        self.edges: list[Edge] = []
        self.edges_at: dict[Output, list[Edge]] = {}
        self.leaf_edges: dict[int, tuple[torch.Tensor, Edge]] = {}
        self.linked_outside: set[Output] = set()
        """Tensors that came with a `grad_fn` from before the run."""
        self.unlinked_from = math.inf
        """The order from which autograd's nodes are thrown away, and so have no gradients."""
        self._key = object()

    def note(self, output: Output, tensor: torch.Tensor, memory: Memory, site: CallSite) -> Sample:
        """Say that a call reads or makes this node, whose value the tensor now has."""
        keep = self.keeps(site)
        if output not in self.values:
            self.values[output] = self.samples.value(tensor, keep, copy=output.operation.is_leaf)
            self.memories[output] = memory
        self.samples.hold(sample := self.values[output], keep)
        self.touched.setdefault(site, []).append(sample)
        if keep:
            self.kept.add(output)
        return sample

    def made(self, output: Output, tensor: torch.Tensor, memory: Memory, site: CallSite) -> None:
        sample, node = self.note(output, tensor, memory, site), output.operation
        if self.samples.is_over_budget:
            inside = upstream([node], lambda x: x in self.values)
            given = [self.values[x] for op in inside for x in op.inputs if x in self.values]
            for cause in given:
                self.samples.hold(cause)
            sample.causes, sample.place = given, (site.source, node.type)

    def link(self, tensor: torch.Tensor, output: Output) -> None:
        """Say that the gradient of this tensor, as autograd now has it, is this node's."""
        if tensor.grad_fn is not None and output.operation.order >= self.unlinked_from:
            return
        if tensor.grad_fn is None:
            edge = self.leaf_edges.setdefault(id(tensor), (tensor, Edge()))[1]
            if output.operation.is_a("Overwrite") and output not in edge.outputs:
                first = output
                while first.operation.is_a("Overwrite"):  # it was written to before its first use
                    first = first.operation.inputs[0]
                self.link(tensor, first)
        else:
            # Only numbers are left on autograd's node, which must die when it would without us.
            numbers = tensor.grad_fn.metadata.setdefault(self._key, {})  # type: ignore[attr-defined]
            if numbers.setdefault(tensor.output_nr, len(self.edges)) == len(self.edges):
                self.edges.append(Edge())
            edge = self.edges[numbers[tensor.output_nr]]
            if output.operation.is_leaf:
                self.linked_outside.add(output)
        if output not in edge.outputs:
            edge.outputs[output] = None
            self.edges_at.setdefault(output, []).append(edge)

    def edges_of(self, node: torch.autograd.graph.Node) -> dict[int, Edge]:
        """By the number of the output."""
        if (leaf := getattr(node, "variable", None)) is not None and not node.next_functions:
            return {0: self.leaf_edges[id(leaf)][1]} if id(leaf) in self.leaf_edges else {}
        numbers = node.metadata.get(self._key, {})  # type: ignore[attr-defined]
        return {output: self.edges[number] for output, number in numbers.items()}

    def site_of(self, edge: Edge) -> CallSite:
        return self.raw.sites[next(iter(edge.outputs)).operation]
