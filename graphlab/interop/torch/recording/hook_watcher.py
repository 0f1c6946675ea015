"""Finding the backward hooks of a run's tensors and modules. `hooks.py` makes their nodes."""

from typing import Any

import torch

from graphlab.core.output import Output
from graphlab.interop.torch import internals
from graphlab.interop.torch.arguments import reachable
from graphlab.interop.torch.recording import hooks
from graphlab.interop.torch.recording.raw_graph import CallSite
from graphlab.interop.torch.recording.recorder import Recorder
from graphlab.interop.torch.tensors import TensorFormat, format_of


class HookWatcher:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._hooked: dict[int, tuple[dict[int, Any], Output, TensorFormat, CallSite]] = {}
        self._arguments: dict[Any, hooks.HookedTensors] = {}

    @property
    def saw_any(self) -> bool:
        """Whether a tensor of the run has a hook."""
        return bool(self._hooked) or any(internals.hooks_of(x.tensor) for x in self.recorder.leaves)

    def note(self, tensor: torch.Tensor, output: Output, site: CallSite) -> None:
        if table := internals.hooks_of(tensor):
            self._hooked.setdefault(id(table), (table, output, format_of(tensor), site))

    def add_nodes(self) -> None:
        """Once the run is over, and it is known which hooks were not removed again."""
        bindings = self.recorder.bindings
        for table, output, form, site in self._hooked.values():
            calls = [hook for hook in table.values() if not _is_distributeds(hook)]
            found = [x for hook in calls for _, x in reachable(hook)]
            closed_over = [(x, bindings.value(x)) for x in found if isinstance(x, torch.Tensor)]
            leaves = {leaf.output for leaf in self.recorder.leaves}
            earlier = [
                (tensor, other)
                for tensor, other in closed_over
                if other in leaves
                or (output not in leaves and other.operation.order <= output.operation.order)
            ]
            if calls:
                insert = hooks.tensor_hooks(output, form, calls, earlier, site)
                self.recorder.raw.inserts.append(insert)

    def on_module_hook(self, hook: Any, values: Any, positions: list[int] | None) -> None:
        recorder = self.recorder
        with recorder.bookkeeping():
            tensors = [values[at] for at in positions or ()]
            outputs = [recorder.bindings.value(tensor) for tensor in tensors]
            side = hooks.HookedTensors(
                len(values), positions or (), list(map(format_of, tensors)), outputs
            )
            if hook not in self._arguments:
                self._arguments[hook] = side
            else:
                module, after, before = internals.module_hooks(hook)
                site, given = CallSite(module, recorder.site.source), self._arguments.pop(hook)
                inserts = hooks.module_hooks(module, after, before, given, side, site)
                recorder.raw.inserts += inserts

    def on_old_hooks(self, module: torch.nn.Module, result: Any, calls: list[Any]) -> None:
        """`register_backward_hook` hooks only a module's last op. Where that is one node of one
        input, as a ReLU is, the hooks see what full ones would around that node."""
        raw, bindings = self.recorder.raw, self.recorder.bindings
        grad_fn = getattr(result, "grad_fn", None)
        if grad_fn is None or len(grad_fn.next_functions) != 1:
            return
        node = bindings.value(result).operation
        if len(node.inputs) != 1 or len(node.outputs) != 1:
            return
        site, (x,), (y,) = raw.sites[node], node.inputs, node.outputs
        if raw.sites[x.operation] is site:
            return
        with raw.at(site):
            x = raw.alias(x)  # the hooks are for this use of it alone
            y = raw.add(node.definition, [x], node.attrs, y.tensor_type)
        bindings.replace_node(result, y)
        self.recorder.redefine(result, y)
        self.recorder.results = [
            y if old.operation is node else old for old in self.recorder.results
        ]
        self.recorder.kept = [y if old.operation is node else old for old in self.recorder.kept]
        given, made = (hooks.HookedTensors(1, [0], [format_of(result)], [end]) for end in (x, y))
        around = CallSite(module, site.source)
        raw.inserts += hooks.module_hooks(module, calls, [], given, made, around)


def _is_distributeds(hook: Any) -> bool:
    """Such a hook changes no gradient, and calling it again would wait for the other ranks."""
    module = getattr(getattr(hook, "func", hook), "__module__", None) or ""
    return module.startswith("torch.distributed")
