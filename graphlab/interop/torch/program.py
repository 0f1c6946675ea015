"""A model and its example arguments, from the run to the finished graph."""

import copy
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from graphlab.backends import get_backend
from graphlab.core.errors import GraphError
from graphlab.core.graph import Graph, Guard
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import user_source, warn
from graphlab.core.spec import CONST, PLACEHOLDER, VARIABLE
from graphlab.core.tensor_type import Array
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import (
    map_tensors,
    named_arguments,
    reachable,
    results_in,
    within,
)
from graphlab.interop.torch.budget import Budget, Progress
from graphlab.interop.torch.foreign import make_known
from graphlab.interop.torch.options import current_options
from graphlab.interop.torch.recorder import Leaf, Recorder
from graphlab.interop.torch.state import State, one_at_a_time
from graphlab.interop.torch.tensors import as_tensor, form_of, in_form
from graphlab.interop.torch.verify import Recorded, verify
from graphlab.interop.torch.watcher import Watcher
from graphlab.ops.framework.dispatch import not_tracing


class ModelCall:
    def __init__(self, thing: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.thing, self.args, self.kwargs = thing, args, kwargs
        self.options, self.source = current_options.get(), user_source()
        self._numbers: list[tuple[torch.Tensor, Array]] = []
        self._arguments: dict[str, str] = {}  # by the names of their inputs
        self._modes: list[tuple[torch.nn.Module, bool]] = []

    def record(self, replacements: Mapping[str, Array]) -> Graph:
        """The graph of a run with these values for the inputs of these names. A second run
        gets the weights of the first, whatever has become of the model since."""
        with one_at_a_time, not_tracing(), get_backend("numpy").computing(), State() as state:
            state.callback(current_options.reset, current_options.set(self.options))
            state.enter_context(torch.inference_mode(False))
            state.enter_context(torch.enable_grad())
            state.enter_context(torch.autograd.set_detect_anomaly(False))  # NaNs are to be shown
            if "torch._dynamo" in sys.modules:  # else nothing is compiled
                state.enter_context(torch.compiler.set_stance("force_eager"))
            state.keep_random_state()
            progress = Progress(self.options.progress)
            state.callback(progress.close)
            recorder = Recorder(state, Budget(self.options.memory_budget), progress, self.source)
            self._turn_back(state)
            state.callback(recorder.close)
            given = {self._arguments[name]: value for name, value in replacements.items()}
            graph, warnings = self._record(recorder, given)
        for message in warnings:
            warn(message)
        return graph

    def _turn_back(self, state: State) -> None:
        for module, training in self._modes:
            state.keep_module(module)
            module.training = training
        for tensor, numbers in self._numbers:
            state.keep_tensor(tensor)
            tensor.data = in_form(as_tensor(numbers), form_of(tensor))

    def _record(self, recorder: Recorder, replacements: Any) -> tuple[Graph, list[str]]:
        watcher = Watcher(recorder)
        thing = self._with_parameters(recorder)
        self._meet_modules(thing, watcher)
        args, kwargs = self._inputs(thing, recorder, replacements)
        with _hinting_at_a_loss(thing), watcher.watching():
            returned = thing(*args, **kwargs)
        recorder.name_variables(None)
        for parameter in recorder.modules.parameters():
            recorder.count_leaf(parameter)
        recorder.budget.check()
        results = results_in(returned)
        if not results:
            raise GraphError(f"The model returned {returned!r:.80}. It must return a tensor.")
        ends = [recorder.bindings.operand(result) for result in results]
        for parameter in recorder.modules.parameters():
            recorder.bindings.find(parameter)
        for leaf in list(recorder.leaves):
            watcher.note_hooks(leaf.tensor, leaf.output, recorder.outside)
        watcher.add_hooks()
        recorder.modules.settle()
        graph, found = _finalize(recorder, [*ends, *watcher.kept])
        graph.outputs = [found[y] for y in ends]
        self._remember(recorder)
        names = [leaf.name for leaf in recorder.leaves if _kind(leaf) is PLACEHOLDER]
        self._arguments = dict(zip((x.label for x in graph.inputs), names, strict=True))
        recorded = Recorded(recorder, results, found)
        return graph, verify(graph, recorded, self.options.check)

    def _with_parameters(self, recorder: Recorder) -> Any:
        """A lazy module makes its parameters as it first runs, so a copy does that."""
        thing = self.thing
        if isinstance(thing, torch.nn.Module) and any(
            map(torch.nn.parameter.is_lazy, (*thing.parameters(), *thing.buffers()))
        ):
            thing = self.thing = copy.deepcopy(thing)
            args, kwargs = map_tensors(lambda _, x: x.clone(), (self.args, self.kwargs))
            thing(*args, **kwargs)
            recorder.conversions["The model is lazy, so the parameters are those of a copy."] = None
        return thing

    def _meet_modules(self, thing: Any, watcher: Watcher) -> None:
        recorder, model = watcher.recorder, getattr(thing, "__self__", thing)
        if isinstance(model, torch.nn.Module):
            recorder.modules.main = watcher.add_module(model, "model")
            recorder.modules.main.used = True
            for parameter in model.parameters():
                recorder.count_leaf(parameter)
        given = named_arguments(thing, self.args, self.kwargs)
        found = [item for name, _, value in given for item in within(name, value)]
        for name, value in (*found, *reachable(thing)):
            if isinstance(value, torch.Tensor):
                recorder.names.setdefault(id(value), name)
            elif not recorder.modules.knows(value):
                watcher.add_module(value, name)

    def _inputs(self, thing: Any, recorder: Recorder, replacements: Any) -> tuple[Any, Any]:
        """The arguments, with another tensor in the same memory for each of the user's."""

        def as_input(name: str, tensor: torch.Tensor) -> torch.Tensor:
            if isinstance(tensor, torch.nn.Parameter) and recorder.modules.owns(tensor):
                return tensor
            leaf = tensor.detach().clone() if tensor.is_inference() else tensor.data
            if name in replacements:
                leaf = in_form(as_tensor(replacements[name]), form_of(tensor))
            leaf.requires_grad_(tensor.requires_grad)
            for hook in (internals.hooks_of(tensor) or {}).values():
                leaf.register_hook(hook)  # type: ignore[no-untyped-call]
            if recorder.budget.is_spent:
                return leaf
            recorder.add_leaf(PLACEHOLDER, leaf, name)
            if tensor.is_leaf:
                return leaf
            with internals.AtenMode(recorder.on_op):
                return leaf.clone()  # what is no leaf may be written to

        args, kwargs = list(self.args), dict(self.kwargs)
        for name, key, value in named_arguments(thing, self.args, self.kwargs):
            holder: Any = kwargs if isinstance(key, str) else args
            holder[key] = map_tensors(as_input, value, name)
        return args, kwargs

    def _remember(self, recorder: Recorder) -> None:
        stored = recorder.draft.graph.stored
        self._numbers = [
            (leaf.tensor, stored[leaf.output])
            for leaf in recorder.leaves
            if recorder.modules.name_of(leaf.tensor) or _kind(leaf) is VARIABLE
            if leaf.tensor.is_leaf and _kind(leaf) is not PLACEHOLDER
        ]
        roots = recorder.modules.roots
        self._modes = [(part, part.training) for root in roots for part in root.module.modules()]


@contextmanager
def _hinting_at_a_loss(thing: Any) -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        if isinstance(thing, torch.nn.Module) and "positional arguments but" in str(error):
            error.add_note(
                "Every argument goes to the model. To add a loss, hand over a function: "
                "gl.explore(lambda x, y: loss(model(x), y), x, y)."
            )
        raise


def _kind(leaf: Leaf) -> Any:
    return leaf.output.operation.definition


def _finalize(recorder: Recorder, wanted: list[Output]) -> tuple[Graph, dict[Output, Output]]:
    modules = recorder.modules
    order = {id(tensor): place for place, tensor in enumerate(modules.parameters())}
    kinds = [PLACEHOLDER, VARIABLE, CONST]
    leaves = sorted(
        recorder.leaves,
        key=lambda leaf: (kinds.index(_kind(leaf)), order.get(id(leaf.tensor), len(order))),
    )
    reserved = {modules.name_of(leaf.tensor) for leaf in leaves}
    names: dict[Operation, str] = {
        leaf.output.operation: modules.name_of(leaf.tensor)
        or (f"{leaf.name}_1" if leaf.name in reserved else leaf.name)
        for leaf in leaves
    }
    wanted += [output for output, _, _ in recorder.guards]
    graph, found = recorder.draft.finalize(names, wanted, modules.scope_of)
    graph.on_device = current_options.get().backend == "cupy"
    for output, expected, source in recorder.guards:
        graph.guards.setdefault(found[output], Guard(np.asarray(expected), source))
    for operation in graph.operations:
        if operation.definition.foreign:
            make_known(operation.definition)
    return graph, found
