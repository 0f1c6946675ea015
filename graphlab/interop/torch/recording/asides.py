"""Ops that are no part of a forward pass, and so become no nodes: initialisations, updates, work
on gradients, and the traffic between processes."""

import torch

from graphlab.interop.torch import internals
from graphlab.interop.torch.observing.history import History, kind_of_write
from graphlab.interop.torch.recording.aten_call import AtenCall
from graphlab.interop.torch.recording.bindings import Bindings
from graphlab.interop.torch.recording.sites import Sites


class Asides:
    def __init__(self, history: History, bindings: Bindings, sites: Sites, is_real: bool) -> None:
        self._history, self._bindings, self._sites = history, bindings, sites
        self._is_real = is_real
        self.in_optimizer = False

    def takes(self, call: AtenCall) -> bool:
        """Before an op runs. If it is one of these, its writes are noted."""
        is_tracked = torch.is_grad_enabled() and any(x.requires_grad for x in call.tensors)
        is_traffic = call.op.namespace == "c10d" or (not is_tracked and self._is_in_a_wrapper())
        if not (is_traffic or self._is_upkeep(call, is_tracked)):
            return False
        history, written = self._history, [] if call.changes_layout else call.written
        site = self._sites.current if written else self._sites.outside
        for tensor in written:
            if history.is_weight(tensor) and not is_traffic:
                history.before_update(tensor, site.source)
            elif history.is_gradient(tensor) and not self.in_optimizer:
                kind = kind_of_write(call.name, len(call.tensors), len(written))
                history.begin(kind, site.source)
            self._bindings.release(tensor, site)
        return True

    def _is_in_a_wrapper(self) -> bool:
        is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        return is_distributed and self._sites.is_under("torch.distributed.fsdp")

    def _is_upkeep(self, call: AtenCall, is_tracked: bool) -> bool:
        history, tensors = self._history, call.tensors
        if call.name.startswith("_amp_"):
            return True
        if self._is_real and any(map(torch.nn.parameter.is_lazy, tensors)):
            return True
        if is_tracked:
            self.in_optimizer = False  # its closure has begun
            return False
        if self.in_optimizer:
            return True
        if self._is_real:
            new = (x for x in call.written if isinstance(x, torch.nn.Parameter))
            is_odd = any(internals.is_shard(x) or x.is_nested for x in tensors)
            if is_odd or not all(map(self._bindings.known, new)):
                return True
        return bool(history.parameters) and (
            any(map(history.is_weight, call.written)) or any(map(history.is_gradient, tensors))
        )
