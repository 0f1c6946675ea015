"""A model and its example arguments, from the run to the finished graph."""

import copy
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from graphlab.backends import get_backend
from graphlab.core.errors import GraphError
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.progress import progress_bar
from graphlab.core.source import user_source, warn
from graphlab.core.spec import CONST, PLACEHOLDER, VARIABLE
from graphlab.core.tensor_type import Array
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import (
    map_tensors,
    model_arguments,
    reachable,
    results_in,
    stateful_helpers,
    within,
)
from graphlab.interop.torch.options import current_options
from graphlab.interop.torch.owner import Owner
from graphlab.interop.torch.recording.budget import Budget
from graphlab.interop.torch.recording.function_mode import FunctionMode
from graphlab.interop.torch.recording.raw_graph import FinalGraph
from graphlab.interop.torch.recording.recorder import Leaf, Recorder
from graphlab.interop.torch.state import State, one_at_a_time
from graphlab.interop.torch.tensors import as_tensor, format_of, in_format
from graphlab.interop.torch.torch_op import register_op_type
from graphlab.interop.torch.verify import verify
from graphlab.ops.framework.dispatch import not_tracing


class ModelCall:
    def __init__(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.model, self.args, self.kwargs = model, args, kwargs
        self.options, self.source = current_options.get(), user_source()
        self._numbers: list[tuple[torch.Tensor, Array]] = []
        self._arguments: dict[str, str] = {}  # by the names of their inputs
        self._modes: list[tuple[torch.nn.Module, bool]] = []
        self._owner = Owner()

    def record(self, replacements: Mapping[str, Array]) -> Graph:
        """The graph of a run with these values for the inputs of these names. A second run
        gets the weights of the first, whatever has become of the model since."""
        with (
            one_at_a_time,
            self._owner.held_back(),
            not_tracing(),
            get_backend("numpy").computing(),
            State() as state,
        ):
            state.callback(current_options.reset, current_options.set(self.options))
            state.enter_context(torch.inference_mode(False))
            state.enter_context(torch.enable_grad())
            state.enter_context(torch.autograd.set_detect_anomaly(False))  # NaNs are to be shown
            if "torch._dynamo" in sys.modules:  # else nothing is compiled
                state.enter_context(torch.compiler.set_stance("force_eager"))
            state.keep_random_state()
            progress = state.enter_context(progress_bar("op", self.options.progress))
            recorder = Recorder(state, Budget(self.options.memory_budget), progress, self.source)
            recorder.caller = inspect.currentframe()
            self._restore_first_run(state)
            state.callback(recorder.close)
            given = {self._arguments[name]: value for name, value in replacements.items()}
            graph, warnings = self._record(recorder, given)
        for message in warnings:
            warn(message)
        return graph

    def _restore_first_run(self, state: State) -> None:
        for module, training in self._modes:
            state.keep_module(module)
            module.training = training
        for tensor, numbers in self._numbers:
            state.keep_tensor(tensor)
            tensor.data = in_format(as_tensor(numbers), format_of(tensor))

    def _record(self, recorder: Recorder, replacements: Any) -> tuple[Graph, list[str]]:
        mode = FunctionMode(recorder)
        model = self._with_parameters(recorder)
        self._find_modules(model, mode)
        for helper in stateful_helpers(model, self.args, self.kwargs):
            recorder.state.keep_object(helper)
        args, kwargs = self._inputs(model, recorder, replacements)
        with _suggesting_a_loss_function(model), mode.watching():
            returned = model(*args, **kwargs)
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
            mode.note_hooks(leaf.tensor, leaf.output, recorder.outside)
        mode.add_hooks()
        recorder.modules.choose_main()
        final = _finalize(recorder, [*ends, *mode.kept])
        graph = final.graph
        graph.outputs = [final.counterparts[y] for y in ends]
        self._remember(recorder)
        names = [leaf.name for leaf in recorder.leaves if _kind(leaf) is PLACEHOLDER]
        self._arguments = dict(zip((x.label for x in graph.inputs), names, strict=True))
        return graph, verify(final, recorder, results, self.options.check)

    def _with_parameters(self, recorder: Recorder) -> Any:
        """A lazy module makes its parameters as it first runs, so a copy does that."""
        model = self.model
        if isinstance(model, torch.nn.Module) and any(
            map(torch.nn.parameter.is_lazy, (*model.parameters(), *model.buffers()))
        ):
            model = self.model = copy.deepcopy(model)
            args, kwargs = map_tensors(lambda _, x: x.clone(), (self.args, self.kwargs))
            model(*args, **kwargs)
            recorder.conversions["The model is lazy, so the parameters are those of a copy."] = None
        return model

    def _find_modules(self, model: Any, mode: FunctionMode) -> None:
        recorder, owner = mode.recorder, getattr(model, "__self__", model)
        if isinstance(owner, torch.nn.Module):
            recorder.modules.main = mode.add_module(owner, "model")
            recorder.modules.main.used = True
            for parameter in owner.parameters():
                recorder.count_leaf(parameter)
        given = model_arguments(model, self.args, self.kwargs)
        found = [item for name, _, value in given for item in within(name, value)]
        for name, value in (*found, *reachable(model)):
            if isinstance(value, torch.Tensor):
                recorder.names.setdefault(id(value), name)
            elif not recorder.modules.knows(value):
                mode.add_module(value, name)

    def _inputs(self, model: Any, recorder: Recorder, replacements: Any) -> tuple[Any, Any]:
        """The arguments, with another tensor in the same memory for each of the user's."""

        def as_input(name: str, tensor: torch.Tensor) -> torch.Tensor:
            if isinstance(tensor, torch.nn.Parameter) and recorder.modules.owns(tensor):
                return tensor
            leaf = tensor.detach().clone() if tensor.is_inference() else tensor.data
            if name in replacements:
                leaf = in_format(as_tensor(replacements[name]), format_of(tensor))
            leaf.requires_grad_(tensor.requires_grad)
            for hook in (internals.hooks_of(tensor) or {}).values():
                leaf.register_hook(hook)  # type: ignore[no-untyped-call]
            if recorder.budget.is_exceeded:
                return leaf
            recorder.add_leaf(PLACEHOLDER, leaf, name)
            if tensor.is_leaf:
                return leaf
            with internals.AtenMode(recorder.on_op):
                return leaf.clone()  # what is no leaf may be written to

        args, kwargs = list(self.args), dict(self.kwargs)
        for name, key, value in model_arguments(model, self.args, self.kwargs):
            holder: Any = kwargs if isinstance(key, str) else args
            holder[key] = map_tensors(as_input, value, name)
        return args, kwargs

    def _remember(self, recorder: Recorder) -> None:
        stored = recorder.raw.graph.stored
        self._numbers = [
            (leaf.tensor, stored[leaf.output])
            for leaf in recorder.leaves
            if recorder.modules.name_of(leaf.tensor) or _kind(leaf) is VARIABLE
            if leaf.tensor.is_leaf and _kind(leaf) is not PLACEHOLDER
        ]
        roots = recorder.modules.roots
        self._modes = [(part, part.training) for root in roots for part in root.module.modules()]


@contextmanager
def _suggesting_a_loss_function(model: Any) -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        if isinstance(model, torch.nn.Module) and "positional arguments but" in str(error):
            error.add_note(
                "Every argument goes to the model. To add a loss, pass a function: "
                "gl.explore(lambda x, y: loss(model(x), y), x, y)."
            )
        raise


def _kind(leaf: Leaf) -> Any:
    return leaf.output.operation.definition


def _finalize(recorder: Recorder, wanted: list[Output]) -> FinalGraph:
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
    final = recorder.raw.finalize(names, wanted, modules.scope_of)
    if current_options.get().backend == "cupy":
        final.use_gpu()
    for output, expected, source in recorder.guards:
        if (guarded := final.counterparts[output]) not in final.graph.guards:
            final.add_guard(guarded, np.asarray(expected), source)
    for operation in final.graph.operations:
        if operation.definition.foreign:
            register_op_type(operation.definition)
    return final
