"""Seeing inside a call that PyTorch runs as one piece, without changing what it returns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch

from graphlab import ops
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import map_tensors, tensors_in
from graphlab.interop.torch.recording.recorder import Recorder
from graphlab.interop.torch.state import random_state_now


@contextmanager
def _for_show(recorder: Recorder) -> Iterator[None]:
    """These ops become nodes, but autograd never goes back through them, and saves nothing."""
    with (
        torch.autograd.graph.saved_tensors_hooks(lambda x: None, lambda x: x),
        patch.object(recorder.observer, "unlinked_from", recorder.raw.graph.next_order),
    ):
        yield


def run_recurrent(recorder: Recorder, function: Any, args: Any, kwargs: Any) -> Any:
    """Step by step for the graph, and then fused for the results, whose last digits differ."""
    restore_random_state = random_state_now()
    with internals.no_fused_rnns(), _for_show(recorder):
        steps = function(*args, **kwargs)
    restore_random_state()
    with internals.without_dispatch_modes():
        results = function(*args, **kwargs)
    with recorder.bookkeeping():
        outputs = [recorder.bindings.value(inner) for inner in steps]
        for output in outputs:
            recorder.observer.values.pop(output, None)
        recorder.bind(results, outputs, [], required=any(y.requires_grad for y in results))
    return results


def cut_by_checkpoint(recorder: Recorder, returned: Any) -> Any:
    """Without an input that requires grad, the gradient stops at the checkpoint itself, and not at
    the last op inside it."""
    with recorder.bookkeeping():
        site = recorder.sites.new()
        for tensor in tensors_in(returned):
            if (binding := recorder.bindings.known(tensor)) and binding.detached:
                binding.site, binding.stopped = site, None
                node = recorder.bindings.operand(tensor).operation
                if node.is_a("StopGradient"):
                    recorder.raw.names[node] = "reentrant_checkpoint"
    return returned


def opened_checkpoint(recorder: Recorder, function: Callable[..., Any]) -> Callable[..., Any]:
    """A reentrant checkpoint's first pass has no grad mode, so nothing would tell a `detach` in
    it from any other op. It is run with grad mode on, and its results are detached again."""

    def result(name: str, inner: torch.Tensor) -> torch.Tensor:
        with internals.not_recording():
            outer = inner.detach()
        with recorder.bookkeeping(), recorder.raw.at(site := recorder.sites.new()):
            if inner.requires_grad:
                output = ops.identity(recorder.operand(inner, site))
                recorder.raw.names[output.operation] = "checkpoint"
                recorder.bind([outer], [output], [], required=True, site=site)
        return outer

    def run(*args: Any) -> Any:
        if torch.is_grad_enabled():  # the backward pass computes it again
            return function(*args)
        with torch.enable_grad(), _for_show(recorder):
            return map_tensors(result, function(*args))

    return run
