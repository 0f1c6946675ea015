"""What the recorder does when autograd's engine is run."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import torch
from torch.autograd.function import BackwardCFunction

from graphlab import ops
from graphlab.core.output import Output
from graphlab.interop.torch import internals
from graphlab.interop.torch.observing.backward import BackwardPass, nodes_behind
from graphlab.interop.torch.recording.aten_call import AtenCall
from graphlab.interop.torch.recording.recorder import Recorder
from graphlab.interop.torch.tensors import type_of
from graphlab.ops.framework.opaque import opaque


class BackwardCalls:
    def __init__(self, recorder: Recorder, retain_graphs: bool) -> None:
        self.recorder, self._retain_graphs = recorder, retain_graphs
        self.passes: list[BackwardPass] = []
        self.is_hidden = False
        """Whether a backward pass is running whose ops are not recorded."""

    def on_engine(self, run: Any, *args: Any, **kw: Any) -> Any:
        """A `backward()` is a pass. An `autograd.grad` is only one more thing that the code does,
        whose ops are nodes if they can be differentiated again."""
        recorder, backward = self.recorder, None
        roots, seeds, retain, create, inputs = args[:5]
        is_plain = all(isinstance(root, torch.Tensor) for root in roots)
        if kw.get("accumulate_grad") and is_plain and not (recorder.problem or recorder.custom):
            with recorder.bookkeeping():
                backward = self._begin(roots, seeds)
                backward.is_partial = bool(inputs)
                trained = [x for x, _ in recorder.observer.leaf_edges.values() if x.requires_grad]
                shards = filter(internals.is_shard, recorder.modules.parameters())
                recorder.history.before_backward(backward.source, [*trained, *shards])
        with ExitStack() as stack:
            if backward and not recorder.problem:
                stack.callback(self._end, backward)
                stack.enter_context(backward.watching(roots))
            # Under any mode, PyTorch computes some gradients in another way, and so other bits.
            if not create and (recorder.is_real or backward):
                stack.enter_context(internals.without_dispatch_modes())
                stack.enter_context(patch.object(self, "is_hidden", True))
                if not recorder.is_real:
                    stack.enter_context(internals.AtenMode(self._saving_state))
            returned = run(roots, seeds, retain or self._retain_graphs, *args[3:], **kw)
            if (
                self.is_hidden
                and is_plain
                and returned
                and not (recorder.problem or recorder.custom)
            ):
                with recorder.bookkeeping():
                    self._add_gradients(roots, [grad for grad in returned if grad is not None])
            return returned

    def _add_gradients(self, roots: Sequence[torch.Tensor], grads: Sequence[torch.Tensor]) -> None:
        """The results of an `autograd.grad` depend on its roots, though no gradient goes back."""
        recorder = self.recorder
        new = list({id(grad): grad for grad in grads if not recorder.bindings.known(grad)}.values())
        if new:
            with recorder.raw.at(recorder.site):
                inputs, types = list(map(recorder.read, roots)), list(map(type_of, new))
                reason = "it is a backward pass that PyTorch ran"
                made = opaque(recorder.raw.graph, "AutogradGrad", inputs, types, {}, reason=reason)
            recorder.bind(new, made, [], required=True, detached=True)

    def _saving_state(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self.recorder.save_state(AtenCall(op, args, kwargs))
        return op(*args, **kwargs)

    def _begin(self, roots: Sequence[torch.Tensor], seeds: Sequence[Any]) -> BackwardPass:
        recorder = self.recorder
        with torch.enable_grad():
            trained = (x for x in recorder.modules.parameters() if x.requires_grad and _is_whole(x))
            parameters = [recorder.operand(x, recorder.sites.outside) for x in trained]
            loss = self._loss(roots, seeds)
        backward = BackwardPass(recorder.observer, loss, recorder.site.source, self._start)
        backward.parameters = parameters
        return backward

    @property
    def _start(self) -> int:
        return self.passes[-1].end if self.passes else 0

    def _loss(self, roots: Sequence[torch.Tensor], seeds: Sequence[Any]) -> Output:
        """Other seeds than ones, and several roots, are one weighted sum."""
        recorder = self.recorder
        outputs = list(map(recorder.operand, roots))
        if len(roots) == 1 and (seeds[0] is None or bool((seeds[0] == 1).all())):
            return outputs[0]
        with recorder.raw.at(recorder.site):
            weights = [ops.stop_gradient(recorder.read(seed)) for seed in seeds]
            terms = [ops.sum(y * weight) for y, weight in zip(outputs, weights, strict=True)]
            loss: Output = sum(terms[1:], terms[0])
        recorder.raw.names[loss.operation] = "weighted_sum"
        return loss

    def _end(self, backward: BackwardPass) -> None:
        recorder = self.recorder
        self.passes.append(backward)
        with recorder.bookkeeping():
            recorder.samples.look()
            recorder.history.after_backward()
            recorder.bindings.end_pass()

    def differentiate(self, result: torch.Tensor, has_hooks: bool) -> None:
        """For code that has no backward pass of its own. No `.grad` changes."""
        recorder = self.recorder
        sources = [leaf for leaf in recorder.leaves if leaf.tensor.requires_grad]
        made = [leaf for leaf, _ in recorder.observer.leaf_edges.values() if leaf.requires_grad]
        wrt = list({id(x): x for x in (*made, *(leaf.tensor for leaf in sources))}.values())
        if not (wrt and result.requires_grad and result.layout is torch.strided):
            return
        backward = BackwardPass(
            recorder.observer, recorder.operand(result), recorder.site.source, 0
        )
        seed: Any = torch.full_like(result, 1 + 1j if result.is_complex() else 1)
        # To check a seed's shape PyTorch imports SymPy, which takes seconds.
        root, seed = (result, seed) if result.is_complex() else ((result * seed).sum(), None)
        self.passes.append(backward)
        in_python = (isinstance(node, BackwardCFunction) for node in nodes_behind([result]))
        backward.may_be_overwritten = has_hooks or any(in_python)
        try:
            with backward.watching([result]):
                retain = self._retain_graphs
                grads = torch.autograd.grad(root, wrt, seed, retain, allow_unused=True)
        except Exception:
            return  # it is the pass's `error`, and becomes a finding
        finally:
            recorder.samples.look()
        found = dict(zip(map(id, wrt), grads, strict=True))
        for leaf in sources:  # the engine stops short of a tensor with a history of its own
            for edge in recorder.observer.edges_at.get(leaf.output, ()):
                if edge not in backward.totals:
                    backward.at_leaf(edge, found[id(leaf.tensor)])
        recorder.samples.look()


def _is_whole(parameter: torch.Tensor) -> bool:
    """Not a shard, nor what FSDP has gathered and freed again, nor still to be made."""
    is_odd = internals.has_own_dispatch(parameter) or torch.nn.parameter.is_lazy(parameter)
    return not (is_odd or internals.is_freed(parameter))
