"""Running an imported graph with our own ops and rules, to see where they differ from PyTorch."""

import warnings
from typing import Any

import numpy as np
import torch

from graphlab.core.errors import GraphlabError
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.core.tensor_type import on_host
from graphlab.interop.torch.compare import PRECISIONS, Backward, Check, Precision, Values
from graphlab.interop.torch.recording.raw_graph import FinalGraph
from graphlab.interop.torch.recording.recorder import Recorder
from graphlab.interop.torch.tensors import as_array, as_tensor, plain

_NO_BACKWARD = Backward({}, {}, lambda seeds: {})


def verify(final: FinalGraph, recorder: Recorder, results: list[Any], check: bool) -> list[str]:
    """Make the guards pass for our own kernels, and run the check. Returns the warnings."""
    graph, record = final.graph, final.record
    tensors = {final.copies[leaf.output]: leaf.tensor for leaf in recorder.leaves}
    trained = {leaf: tensors[leaf] for leaf in record.trained or ()}
    said: list[str] = []
    if not trained:
        record.notes.append("Nothing here requires grad. To see a gradient, name it in wrt=.")
    if recorder.samples.is_over_budget:
        return ["The run is past the memory budget, so it could not be checked."] * check
    if check or graph.guards:
        checker = Check(graph, _precision(recorder), recorder.progress)
        try:
            values, seen = checker.forward(), dict(graph.guards)
            for y, guard in seen.items():
                # Our floats differ from PyTorch's in the last digit, and the example must pass.
                final.add_guard(y, values[y].copy(), guard.source)
            if not check:
                return said
            eager = _eager_values(final) | {y: seen[y].expected for y in seen}
            eager.update(zip(graph.outputs, map(as_array, results), strict=False))
            differences = _compare(checker, values, eager, results, trained)
        except GraphlabError as error:
            differences = [(f"The graph cannot repeat PyTorch's run. {error}", True)]
        record.notes += [message for message, _ in differences]
        said += [message for message, serious in differences if serious]
    return said


def _precision(recorder: Recorder) -> Precision:
    """That of the coarsest floats in the run."""
    dtypes = [d.to_real() for d in recorder.dtypes if d.is_floating_point or d.is_complex]
    name = str(max(dtypes, key=lambda d: torch.finfo(d).eps, default=torch.float64))
    return PRECISIONS.get(name.removeprefix("torch."), PRECISIONS["bfloat16"])


def _eager_values(final: FinalGraph) -> Values:
    """What PyTorch computed, but for spare results that nothing uses: those may be scratch."""
    used = {x for operation in final.graph.operations for x in operation.inputs}
    assert final.record.observed
    return {y: on_host(value) for y, value in final.record.observed.values.items() if y in used}


def _compare(
    checker: Check, values: Values, eager: Values, results: list[Any], trained: dict[Output, Any]
) -> list[tuple[str, bool]]:
    """Each difference, and whether it is worth a warning."""
    graph, differences = checker.graph, []
    try:
        backward = _eager_backward(graph, results, trained)
    except Exception as error:
        backward = _NO_BACKWARD
        message = f"The gradients are unchecked: PyTorch's own backward pass failed. {error}"
        differences.append((message, True))
    difference = checker.difference(values, eager, {*graph.outputs, *graph.guards}, backward)
    return [difference, *differences] if difference else differences


def _eager_backward(
    graph: Graph, results: list[torch.Tensor], trained: dict[Output, torch.Tensor]
) -> Backward:
    """From random gradients for the outputs, but 1 for a scalar loss."""
    rng, ys, seeds = np.random.default_rng(0), list[torch.Tensor](), Values()
    for output, result in zip(graph.outputs, results, strict=False):
        if result.requires_grad and output not in seeds:
            ys.append(plain(result))
            weights = rng.uniform(0.5, 1.5, ys[-1].shape)
            # The first is close to a debugger's ones, and the others do not drown it.
            scaled = weights / weights.size if seeds else weights if weights.ndim else 1.0
            seeds[output] = np.asarray(scaled, output.dtype)
    if not ys or not trained:
        return _NO_BACKWARD
    leaves = [x.requires_grad_() if x.is_leaf else x for x in trained.values()]

    def run(seeds: Values) -> Values:
        for leaf in (x for x in leaves if x.is_leaf):
            leaf.grad = None
        with warnings.catch_warnings(action="ignore"):
            given = [as_tensor(seed) for seed in seeds.values()]
            grads = torch.autograd.grad(ys, leaves, given, retain_graph=True, allow_unused=True)
        found = {}
        for output, leaf, grad in zip(trained, leaves, grads, strict=True):
            if leaf.is_leaf and leaf.grad is not None:  # a custom backward has added to it
                grad = leaf.grad if grad is None else grad + leaf.grad
            zeros = np.broadcast_to(output.dtype.type(0), graph.stored[output].shape)
            found[output] = zeros if grad is None else as_array(grad)
        return found

    return Backward(seeds, run(seeds), run)
