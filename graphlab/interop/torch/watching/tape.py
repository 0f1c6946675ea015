"""The calls behind a loss, kept so that a step can be run again when it has gone wrong.

A call is that of an outermost module, or of a PyTorch function outside the modules. It holds its
arguments, but none that another call made. It hangs on the autograd node of its result, so it
holds no activations and is freed with the graph.
"""

import itertools
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from graphlab.core.source import Source
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import results_in, tensors_in, with_tensors
from graphlab.interop.torch.state import random_state_now
from graphlab.interop.torch.watching.snapshot import Snapshot, generator_now

LARGEST_COPY = 2**20
"""A larger input or buffer is not copied, and is taken to stay as it is. In elements."""
RECENT_CALLS, RECENT_BYTES = 256, 2**25
KEPT_STEPS = 8
"""A graph that the loop holds on to, as by `total += loss`, must not hold every batch too."""

_TAG = "graphlab"
_HOLE = torch.empty(0)
_RANDOM = ("dropout", "rand", "normal", "rrelu", "gumbel", "attention", "bernoulli", "multinomial")


class Argument:
    """A tensor that a call is given: the result of an earlier call, or else the tensor itself."""

    def __init__(
        self, tape: "Tape", tensor: torch.Tensor, may_be_written: bool, is_written: bool
    ) -> None:
        self.identity, self.version = id(tensor), internals.version(tensor)
        self.requires_grad = tensor.requires_grad
        self.call: Call | None = None
        self.place: int | None = None
        """Among that call's results; below 0, the base of one. None if it was not returned."""
        self.layout: tuple[Any, ...] | None = None
        """If it is a view of what the rest describes."""
        base = internals.base_of(tensor)
        if base is not None and not _tag_of(tensor):
            is_buffer = is_written and not base.requires_grad and base.numel() < LARGEST_COPY
            if is_buffer or _tag_of(base):
                self.layout, tensor = (tensor.shape, tensor.stride(), tensor.storage_offset()), base
        self.node = tensor.grad_fn.name() if tensor.grad_fn else None
        if self.node:
            self.call, self.place = _tag_of(tensor) or tape.maker_of(tensor)
        self.tensor = None if self.place is not None else tensor.detach() if self.node else tensor
        is_small = not tensor.requires_grad and tensor.numel() < LARGEST_COPY
        is_copied = is_small and (may_be_written or is_written)
        self.copy = tensor.clone() if is_copied else None


class Call:
    _orders = itertools.count()

    def __init__(
        self,
        tape: "Tape",
        function: Callable[..., Any],
        given: tuple[Any, Any],
        source: Source,
        written: Sequence[torch.Tensor] | None = (),
        grad_mode: bool = True,
    ) -> None:
        """With None for `written`, it may write to any argument. Each of those is copied."""
        self.function, self.source, self.order = function, source, next(self._orders)
        self.step, self.grad_mode = tape.step, grad_mode
        tensors = tensors_in(given)
        self.arguments = [
            Argument(tape, x, written is None, any(x is y for y in written or ())) for x in tensors
        ]
        self.template: Any = with_tensors(given, itertools.repeat(_HOLE))
        devices = ("cpu", "cuda", "mps", "xpu")
        self.autocast = [
            (x, torch.get_autocast_dtype(x)) for x in devices if torch.is_autocast_enabled(x)
        ]
        self.modules: list[torch.nn.Module] = []
        self.in_train_mode: list[torch.nn.Module] = []
        self.others = [x for x in (*given[0], *given[1].values()) if not torch.is_tensor(x)]
        """The arguments that may be random generators."""
        self.snapshots: list[Snapshot] = []
        self.is_custom = False
        """Whether it applies an autograd.Function."""
        self.restorers: list[Callable[[], None]] = []
        """They bring back the state in which it ran, the last one first."""
        if any(word in getattr(function, "__name__", "") for word in _RANDOM):
            private = [generator_now(x) for x in [given[1].get("generator")] if x is not None]
            self.restorers = [random_state_now(), *private]
        self.nodes = range(internals.next_node_number(), 0)
        """The numbers of the autograd nodes that it made."""
        self.results: list[torch.Tensor] = []
        """Only if they have no gradient, and so no node to hang on."""
        self.is_closed = False

    def keep_state(self, roots: list[torch.nn.Module], tensors: list[Any], largest: float) -> None:
        modules = list(dict.fromkeys(part for root in roots for part in root.modules()))
        self.modules += modules
        self.in_train_mode += [part for part in modules if part.training]
        self.snapshots.append(Snapshot(modules, [*self.others, *tensors], largest))
        self.restorers.append(self.snapshots[-1].restore)

    def close(self) -> None:
        self.is_closed, self.template, self.snapshots = True, None, []
        self.arguments, self.others, self.restorers = [], [], []
        self.function, self.modules, self.in_train_mode = _tensors_of, [], []


class Tape:
    def __init__(self) -> None:
        self.step = 0
        self._open: deque[list[weakref.ref[Call]]] = deque([[]])
        self._hosts: deque[Call] = deque(maxlen=16)
        """The last modules and Functions. A loss may use a tensor of theirs that has no tag."""
        self._recent: deque[tuple[Call, int]] = deque()
        self._recent_bytes = 0

    def of_module(self, module: torch.nn.Module, args: Any, kwargs: Any, source: Source) -> Call:
        call = Call(self, module, (args, kwargs), source, None)
        call.keep_state([module], [], LARGEST_COPY)
        return call

    def of_scaling(self, losses: Any, source: Source) -> Call:
        """A replay leaves the loss scale out, so that an overflow cannot pass for the cause."""
        return Call(self, _tensors_of, (tensors_in(losses), {}), source)

    def of_function(self, function: Any, args: Any, kwargs: Any, source: Source) -> Call:
        """A custom Function whose node has just been made, and whose forward is about to run."""
        passes_on = internals.is_hook_marker(function)
        call = Call(self, _tensors_of if passes_on else function.apply, (args, kwargs), source)
        call.nodes = range(call.nodes.start - 1, call.nodes.start)
        call.restorers, call.is_custom = [random_state_now()], True
        self._hosts.append(call)
        self._note_open(call)
        return call

    def add(self, call: Call, returned: Any, written: Sequence[torch.Tensor] = ()) -> None:
        call.nodes = range(call.nodes.start, internals.next_node_number())
        results = results_of(returned, written)
        for place, result in enumerate(results):
            if result.grad_fn:
                _tag(result, call, place)
                base = internals.base_of(result)
                if written and base is not None and base.grad_fn:
                    _tag(base, call, ~place)
        if call.nodes:
            self._note_open(call)
            self._hosts.extend([call] * bool(call.modules))
        elif any(result.is_floating_point() and not result.requires_grad for result in results):
            call.results = results
            self._note_recent(call)

    def _note_open(self, call: Call) -> None:
        self._open[-1].append(weakref.ref(call))
        if len(self._open[-1]) > 2**17:  # as in a loop that never takes a step
            self.next_step()

    def _note_recent(self, call: Call) -> None:
        held = [*call.results, *(x.tensor for x in call.arguments if x.tensor is not None)]
        if (size := sum(x.numel() * x.element_size() for x in held)) < RECENT_BYTES:
            self._recent.append((call, size))
            self._recent_bytes += size
        while len(self._recent) > RECENT_CALLS or self._recent_bytes > RECENT_BYTES:
            self._recent_bytes -= self._recent.popleft()[1]

    def recent_modules(self) -> list[Call]:
        """Also those whose results were detached."""
        return list(self._hosts)

    def maker_of(self, tensor: torch.Tensor) -> tuple[Call | None, int | None]:
        number = internals.number_of(tensor.grad_fn)
        host = next((call for call in reversed(self._hosts) if number in call.nodes), None)
        return host, tensor.output_nr if host and host.is_custom else None

    def take_recent(self) -> list[Call]:
        """The last calls without a gradient. One of them may have made a NaN of finite data."""
        calls = [call for call, _ in self._recent]
        self._recent, self._recent_bytes = deque(), 0
        return calls

    def next_step(self) -> None:
        self.step += 1
        self._hosts.clear()
        self._open.append([])
        if len(self._open) > KEPT_STEPS:
            _close(self._open.popleft())

    def close(self) -> None:
        self._hosts.clear()
        self.take_recent()
        _close(itertools.chain.from_iterable(self._open))
        self._open = deque([[]])


def results_of(returned: Any, written: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return results_in(returned) or list(written)


def _tensors_of(*args: Any) -> list[torch.Tensor]:
    return [x for x in args if isinstance(x, torch.Tensor)]


def _tag(tensor: Any, call: Call, place: int) -> None:
    """A call that hands a tensor on unchanged does not take it over."""
    tensor.grad_fn.metadata.setdefault((_TAG, tensor.output_nr), (call, place))


def _tag_of(tensor: torch.Tensor) -> tuple[Call, int] | None:
    node: Any = tensor.grad_fn
    return node.metadata.get((_TAG, tensor.output_nr)) if node else None


def _close(references: Iterable[weakref.ref[Call]]) -> None:
    for reference in references:
        if call := reference():
            call.close()
