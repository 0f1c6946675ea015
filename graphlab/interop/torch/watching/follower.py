"""What the watch does at a backward pass and at an update, however it has come to see them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from graphlab.core.source import Source
from graphlab.interop.torch import internals
from graphlab.interop.torch.observing.backward import nodes_behind
from graphlab.interop.torch.observing.history import kind_of_write
from graphlab.interop.torch.watching.events import Backward, Update
from graphlab.interop.torch.watching.journal import Journal, Pending
from graphlab.interop.torch.watching.lines import calling_line
from graphlab.interop.torch.watching.modes import in_eval_mode
from graphlab.interop.torch.watching.ranks import Ranks
from graphlab.interop.torch.watching.replay import TapedPass, backward_call
from graphlab.interop.torch.watching.tape import Call, Tape

_DIFFERENTIABLE = {"create_graph": True, "allow_unused": True}
WALKED_PASSES, WALK_EVERY = 8, 64
"""When the autograd graph is searched for parameters that no module lists."""


class Follower:
    def __init__(
        self, model: torch.nn.Module | None, on_problem: Callable[[Exception], None]
    ) -> None:
        self._on_problem = on_problem
        self.tape, self.journal, self.ranks = Tape(), Journal(model), Ranks()
        self.problem: Exception | None = None
        """A fault of our own. From then on the run is left alone."""
        self.is_busy = False
        """Whether what runs now is no part of the loop: our own work, or a backward pass."""
        self.passes = self.nodes = 0
        """How many backward passes there were; and the size of the last graph that was searched."""
        self.scale: torch.Tensor | None = None
        """That of a loss which has been scaled, and not yet sent back."""
        self._is_sharded = False
        self._only: torch.nn.Module | None = None
        """Where there are no hooks, no other model's gradients are watched."""
        self.eval_line: Source | None = None
        self.thread = threading.get_ident()
        self._last_grad: tuple[TapedPass, torch.Tensor, Source] | None = None

    @contextmanager
    def busy(self) -> Iterator[None]:
        was, self.is_busy = self.is_busy, True
        try:
            yield
        finally:
            self.is_busy = was

    @contextmanager
    def own_work(self) -> Iterator[None]:
        with self.busy(), internals.not_recording(), torch.no_grad():
            yield

    @contextmanager
    def bookkeeping(self) -> Iterator[None]:
        """Likewise, inside the user's call, which must not fail for it."""
        try:
            with self.own_work():
                yield
        except Exception as error:
            self.give_up(error)

    def give_up(self, error: Exception) -> None:
        if not self.problem:
            self.problem = error
            self.tape.close()
            self._on_problem(error)

    def leave_ranks(self) -> None:
        """After a problem, in place of the check for which the other ranks would wait forever."""
        self.ranks.join()
        if self.ranks.is_joined:
            tensors = [x for x in self.journal.parameters.tensors() if x is not None]
            self.ranks.leave(2 + sum(map(internals.is_shard, tensors)), tensors[0].device)

    def backward(
        self, run: Callable[[], Any], roots: Sequence[Any], seeds: Sequence[Any], inputs: Any = ()
    ) -> Any:
        journal, pending = self.journal, None
        with self.bookkeeping():
            source = calling_line(own=True)
            call = backward_call(self.tape, roots, seeds, source)
            leaves = [x for x in inputs if isinstance(x, torch.Tensor)]
            taped = TapedPass(call, self.tape.take_recent(), leaves)
            calls = taped.differentiable_calls()
            others = self._find_parameters(calls, roots)
            event, marks = journal.before_backward(source)
            event.trains_inputs = bool(others)
            self._note_modes(event, calls)
            scale = None if self.scale is None else journal.transfer.add(self.scale)
            pending = Pending(taped, event, event.reached, _total(roots, seeds), scale)
            self.scale, self._last_grad, self.passes = None, None, self.passes + 1
        with self.busy():
            returned = run()
        if pending and not self.problem:
            with self.bookkeeping():
                journal.after_backward(pending, marks)
        return returned

    def grad(
        self, run: Any, roots: Any, seeds: Any, inputs: Any, create_graph: bool, is_taping: bool
    ) -> Any:
        """For `torch.autograd.grad`. In a gradient penalty it is one more call of the forward pass.
        Otherwise it stands for the backward pass, if the loop assigns its results to `.grad`."""
        call, is_of_tensors = None, all(map(torch.is_tensor, inputs))
        with self.bookkeeping():
            source = calling_line(own=True)
            if create_graph and is_taping and is_of_tensors:
                given = (list(roots), list(inputs), list(seeds)), _DIFFERENTIABLE
                call = Call(self.tape, torch.autograd.grad, given, calling_line())
            elif not create_graph:
                taped = TapedPass(backward_call(self.tape, roots, seeds, source))
                self._last_grad = taped, _total(roots, seeds), source
        with self.busy():
            returned = run()
        if call:
            with self.bookkeeping():
                self.tape.add(call, returned)
        return returned

    @property
    def _assigns_gradients(self) -> bool:
        return bool(self._last_grad) and all(x.is_checked for x in self.journal.passes)

    def before_assigning(self, row: int, grad: torch.Tensor | None) -> None:
        self.journal.before_assigning(row, grad, calling_line(own=True), self._assigns_gradients)

    def _adopt_last_grad(self) -> None:
        if self._last_grad and self._assigns_gradients:
            (taped, loss, source), journal = self._last_grad, self.journal
            self._find_parameters(taped.differentiable_calls(), [])
            event, marks = journal.before_backward(source, is_past=True)
            journal.after_backward(Pending(taped, event, event.reached, loss, None), marks)
            self.passes += 1
        self._last_grad = None

    def before_module(self, call: Call) -> None:
        """A sharded model has its own parameters only until its forward pass begins."""
        shards = list(filter(internals.is_shard, call.snapshots[0].parameters))
        if shards and self.journal.parameters.lacks(shards):
            self._is_sharded = True
            self.ranks.announce(None)
            self.journal.include(call.modules[:1], shards)

    def _find_parameters(self, calls: list[Any], roots: Sequence[Any]) -> list[torch.Tensor]:
        """Add the new ones to the roster, and return the other leaves that get a gradient."""
        parameters = self.journal.parameters
        modules = [call for call in (*calls, *self.tape.recent_modules()) if call.modules]
        listed = [
            x for call in dict.fromkeys(modules) for kept in call.snapshots for x in kept.parameters
        ]
        leaves = [x.tensor for call in calls for x in call.arguments if x.tensor is not None]
        if self.passes < WALKED_PASSES or not self.passes % WALK_EVERY or parameters.lacks(listed):
            nodes = nodes_behind(roots)
            self.nodes = len(nodes)
            leaves += [node.variable for node in nodes if hasattr(node, "variable")]
        leaves = [x for x in leaves if x.requires_grad and x.is_leaf]
        if self._is_sharded:  # the rest are FSDP's gathered copies
            leaves, listed = [], list(filter(internals.is_shard, listed))
        trained = [x for x in leaves if isinstance(x, torch.nn.Parameter)]
        if not (trained or any(x.requires_grad for x in listed)):  # a model of bare tensors
            trained = leaves
        if self._only is not None:
            own = set(map(id, self._only.parameters()))
            listed, trained, modules = [x for x in listed if id(x) in own], [], []
        if parameters.lacks([*listed, *trained]):
            self.journal.include([call.modules[0] for call in modules], [*listed, *trained])
        return [x for x in leaves if parameters.row_of(x) is None]

    def _note_modes(self, event: Backward, calls: list[Any]) -> None:
        """A module that ran both ways in this pass is in train mode."""
        parameters = self.journal.parameters
        trained = {module for call in calls for module in call.in_train_mode}
        event.in_train_mode = set(map(id, trained))
        for call in calls:
            for module in in_eval_mode(x for x in call.modules if x not in trained):
                rows = self.journal.roster.none()
                rows[parameters.rows_among(module.parameters())] = True
                event.in_eval_mode[id(module)] = type(module).__name__, rows, self.eval_line

    def take_charge(self, optimizer: Any) -> list[int]:
        """An optimizer's rows. From now on, other writes to those weights are no updates."""
        journal = self.journal
        tensors = [x for group in optimizer.param_groups for x in group["params"]]
        if journal.parameters.lacks(tensors):
            journal.include([], tensors)
        rows = journal.parameters.rows_among(tensors)
        journal.held[rows] = True
        return rows

    def before_step(self, optimizer: Any) -> Update:
        self._adopt_last_grad()
        journal, rows = self.journal, self.take_charge(optimizer)
        update = journal.new_update(calling_line(own=True), optimizer)
        journal.before_updating(update, rows)
        for group in optimizer.param_groups:
            own = journal.parameters.rows_among(group["params"])
            rate = group.get("lr")
            rate = journal.transfer.add(rate.clone()) if torch.is_tensor(rate) else rate
            update.groups += [(own, rate)] * (rate is not None)
            update.epsilon = group["eps"] if isinstance(group.get("eps"), int | float) else None
        update.optimizer = hash((type(optimizer), *rows))
        is_pytorchs = type(optimizer).__module__.startswith("torch.optim")
        update.may_keep_remainder = not is_pytorchs and bool(getattr(optimizer, "state", None))
        return update

    def on_function(
        self, name: str, operands: list[Any], written: list[Any], grad_mode: bool
    ) -> Update | bool:
        """Note what a function is about to do to gradients and weights. It returns an update
        that begins with it; or else whether it is upkeep, and no part of a forward pass."""
        journal = self.journal
        gradients, weights = journal.rows_of(operands)
        if not (gradients or weights):
            return False
        changed, moved = journal.rows_of(written)
        if gradients and not changed:
            journal.note_read(gradients)
        if changed:
            kind = kind_of_write(name, len(operands), len(written))
            journal.before_write(kind, calling_line(own=True), changed)
        return (moved and self.on_weights(moved)) or bool(gradients or moved or not grad_mode)

    def on_weights(self, rows: list[int]) -> Update | None:
        """A write is an update by hand if the loop has read that gradient. A copy into a target
        network, or a clamp after an optimizer's step, is none."""
        journal = self.journal
        journal.overwritten[rows] |= journal.held[rows] | ~journal.read[rows]
        if not (rows := [row for row in rows if journal.read[row] and not journal.held[row]]):
            return None
        begun = journal.update_by_hand
        journal.before_updating(update := begun or journal.new_update(calling_line(own=True)), rows)
        return None if begun else update

    def backward_alone(self, model: Any, loss: torch.Tensor, scaler: Any) -> Update | None:
        """Where no hook would see an update. The weights will show if one took place."""
        self._only, source = model, calling_line(own=True)
        if isinstance(model, DistributedDataParallel):
            self.ranks.announce(model.process_group)
        if scaler:
            call, loss = self.tape.of_scaling(loss, source), scaler.scale(loss)
            self.tape.add(call, loss)
            self.scale = internals.loss_scale(scaler)
        self.backward(loss.backward, [loss], [None])
        with self.bookkeeping():
            update = self.journal.new_update(source, is_guessed=True)
            self.journal.before_updating(update, np.flatnonzero(self.journal.has_gradient()))
            return update
        return None

    def abandon_step(self) -> str:
        """Leave the model fit to go on with another batch, and say what that took."""
        journal = self.journal
        calls = [call for x in journal.passes for call in x.taped.differentiable_calls()]
        mended = sum(kept.mend() for call in calls for kept in call.snapshots)
        journal.close()
        journal.passes, journal.measured = [], []
        for tensor in filter(torch.is_tensor, journal.parameters.tensors()):
            tensor.grad = None
        buffers = ", and the buffers that it spoilt, such as batch norm's, are as before" * bool(
            mended
        )
        return f"This step's gradients are cleared{buffers}."


def _total(roots: Sequence[torch.Tensor], seeds: Sequence[Any]) -> torch.Tensor:
    """The number that is differentiated."""
    terms = []
    for root, seed in zip(roots, seeds, strict=True):
        root = internals.local_part(root).detach().real
        root = root.to(torch.promote_types(root.dtype, torch.float32))
        terms.append((root if seed is None else root * internals.local_part(seed).real).sum())
    return sum((term.to(terms[0].device) for term in terms[1:]), terms[0])
