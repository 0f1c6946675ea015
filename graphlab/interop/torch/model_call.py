"""A model and its example arguments, from the run to the finished graph."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import torch

from graphlab.backends import get_backend
from graphlab.core.collector import few_collections
from graphlab.core.errors import GraphError, GraphlabError
from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.observation import Passes, attach, passes_of
from graphlab.core.progress import progress_bar
from graphlab.core.source import user_source, warn
from graphlab.core.spec import PLACEHOLDER, VARIABLE
from graphlab.core.tensor_type import Array
from graphlab.core.unkept import is_unkept
from graphlab.interop.common.opening import open_fused_nodes
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import (
    map_tensors,
    model_arguments,
    reachable,
    results_in,
    stateful_helpers,
    within,
)
from graphlab.interop.torch.graphs import Graphs
from graphlab.interop.torch.options import Options, current_options, with_options
from graphlab.interop.torch.owner import Owner
from graphlab.interop.torch.real_run import only_recording
from graphlab.interop.torch.recording.function_mode import FunctionMode
from graphlab.interop.torch.recording.raw_graph import FinalGraph
from graphlab.interop.torch.recording.recorder import Leaf, Recorder
from graphlab.interop.torch.state import State, random_state_now
from graphlab.interop.torch.tensors import as_tensor, format_of, in_format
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
        self._last: tuple[Mapping[str, Array], Callable[[], None]] | None = None

    def record(self, replacements: Mapping[str, Array]) -> Graph:
        """The graph of a run with these values for the inputs of these names. A second run
        gets the weights of the first, whatever has become of the model since."""
        given = {self._arguments[name]: value for name, value in replacements.items()}
        self._last = given, random_state_now()
        options, self.options = self.options, self.options._replace(closes=False)
        try:
            graph, warnings = self._run(
                options._replace(closes=options.closes and not options.check)
            )
        except Exception as error:
            _open_all(passes_of(error))
            raise
        if passes := import_record(graph).passes:
            open_fused_nodes(graph)
            _open_all(passes)
        for message in warnings:
            warn(message)
        return graph

    def record_keeping(self, module: str) -> Graph:
        """The last run again, with this module's tensors kept too."""
        return self._run(self.options._replace(fetch=(module,), check=False))[0]

    @few_collections()
    def _run(self, options: Options) -> tuple[Graph, list[str]]:
        assert self._last
        given, restore_random_state = self._last
        with (
            only_recording(),
            self._owner.held_back(),
            not_tracing(),
            get_backend("numpy").computing(),
            State() as state,
        ):
            state.enter_context(with_options(options))
            state.enter_context(torch.inference_mode(False))
            state.enter_context(torch.enable_grad())
            state.enter_context(torch.autograd.set_detect_anomaly(False))  # NaNs are to be shown
            state.keep_random_state()
            restore_random_state()
            progress = state.enter_context(progress_bar("op", options.progress))
            recorder = Recorder(state, options, progress, self.source)
            recorder.sites.caller = inspect.currentframe()
            self._restore_first_run(state)
            state.callback(recorder.close)
            return self._record(FunctionMode(recorder, options.check), given)

    def _restore_first_run(self, state: State) -> None:
        for module, training in self._modes:
            state.keep_module(module)
            module.training = training
        for tensor, numbers in self._numbers:
            state.keep_tensor(tensor)
            tensor.data = in_format(as_tensor(numbers), format_of(tensor))

    def _record(self, mode: FunctionMode, replacements: Any) -> tuple[Graph, list[str]]:
        recorder, calls = mode.recorder, mode.backward_calls
        model = self._with_parameters(recorder)
        self._find_modules(model, mode)
        for helper in stateful_helpers(model, self.args, self.kwargs):
            recorder.state.keep_object(helper)
        args, kwargs = self._inputs(model, recorder, replacements)
        try:
            with _suggesting_a_loss_function(model), mode.watching():
                returned = model(*args, **kwargs)
        except Exception as error:
            if not isinstance(error, GraphlabError):
                with suppress(Exception):  # the user's exception matters more than ours
                    attach(Graphs(mode).of_run(error), error)
            raise
        recorder.sites.name_variables(None)
        results, is_step = results_in(returned), bool(calls.passes)
        if not (results or is_step):
            raise GraphError(f"The model returned {returned!r:.80}. It must return a tensor.")
        with recorder.sites.calling("return"):
            ends = [recorder.operand(result) for result in results]
        for parameter in recorder.modules.parameters():
            if not (is_step and any(leaf.tensor is parameter for leaf in recorder.leaves)):
                recorder.operand(parameter, recorder.sites.outside)
        if not is_step:
            calls.differentiate(results[0], mode.hooks.saw_any)
        recorder.keeping.check()
        graphs = Graphs(mode)
        final = graphs.of_call(ends, calls.passes[-1] if calls.passes else None)
        if calls.passes[1:]:
            final.record.passes = graphs.of_run(None)
            final.record.notes.append(
                f"This is the last of {len(calls.passes)} backward passes. To see them all, give "
                "the function itself to gl.explore, or use gl.record()."
            )
        self._remember(recorder, final)
        names = [leaf.name for leaf in recorder.leaves if _kind(leaf) is PLACEHOLDER]
        self._arguments = dict(zip((x.label for x in final.graph.inputs), names, strict=True))
        warnings = verify(final, recorder, results, current_options.get().check)
        if is_step and results and not results[0].requires_grad:  # such as `loss.detach()`
            loss = final.counterparts[calls.passes[-1].loss]
            final.graph.outputs = [loss, *(y for y in final.graph.outputs if y is not loss)]
        return final.graph, warnings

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
        given = model_arguments(model, self.args, self.kwargs)
        found = [item for name, _, value in given for item in within(name, value)]
        for name, value in (*found, *reachable(model)):
            if isinstance(value, torch.Tensor):
                recorder.sites.names.setdefault(id(value), name)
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

    def _remember(self, recorder: Recorder, final: FinalGraph) -> None:
        stored = final.graph.stored
        self._numbers = [
            (leaf.tensor, numbers)
            for leaf in reversed(recorder.leaves)  # so a weight that was updated ends as it began
            if not is_unkept(numbers := stored[final.copies[leaf.output]])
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


def _open_all(passes: Passes | None) -> None:
    """Only an explorer of one pass can wait with that."""
    for graph in passes.graphs if passes else ():
        open_fused_nodes(graph)


def _kind(leaf: Leaf) -> Any:
    return leaf.output.operation.definition
