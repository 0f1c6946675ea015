"""A job as bytes for another process, with the code of the user's ops and rules.

This is cloudpickle, for a user's own cluster. A saved graph is another thing, and holds no code.
"""

import inspect
import io
import marshal
import operator
import os
import pickle
import sys
import uuid
from collections import deque
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from graphlab.analysis.sweeping.job import Job, failed
from graphlab.core.errors import GraphError
from graphlab.core.frames import ROOT
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.source import Source
from graphlab.core.spec import LEAVES, OpDefinition, built_in, definitions
from graphlab.core.tensor_type import on_host
from graphlab.ops.framework.define import function_for, user_implementations

_OF_THIS_PROCESS = {"_nx", "context", "lock", "runs", "gradient_scopes", "sessions"}
_OP_FUNCTION = function_for(built_in["Add"]).__code__
_IMPORT = uuid.uuid4()


def pack(job: Job) -> bytes:
    """Raises `GraphError`, naming the op or the rule that cannot travel."""
    file = io.BytesIO()
    packer, graph = _Packer(file), job.loss.graph
    for layer in job.rule_set.layers:
        for rules in layer.registered.values():
            for rule in rules.values():
                packer.send(f"The rule {rule.name!r} for {rule.op_type}", rule)
    for operation in graph.operations:
        if not operation.definition.builtin:
            packer.send(operation.describe(), operation.definition)
            packer.note(operation.definition)
    if job.retrace:
        what = "The function or the model, which is traced again where a batch needs that,"
        packer.send(what, (job.retrace, user_implementations), " Or sweep the debugger's .graph.")
    packer.send("The graph", job)
    # Nodes are sent empty at first, and filled in here: a long chain would overflow the stack.
    while packer.unfilled:
        thing = packer.unfilled.popleft()
        packer.send(repr(thing), (thing, _state(thing)))
    implementations = user_implementations if job.retrace else {}
    packer.send("An op", _End(job, _process(), packer.op_types, implementations))
    return file.getvalue()


def unpack(packed: bytes) -> Job:
    unpickler = pickle.Unpickler(io.BytesIO(packed))
    while not isinstance(item := unpickler.load(), _End):
        if isinstance(item, tuple) and isinstance(item[0], Graph | Operation):
            for name, value in item[1].items():
                setattr(item[0], name, value)
    if item.process != _process():  # a worker in the user's own process has the originals
        definitions.update(item.op_types)
        user_implementations.update(item.implementations)
    return item.job


class _End:
    def __init__(
        self, job: Job, process: Any, op_types: dict[str, OpDefinition], implementations: Any
    ) -> None:
        self.job, self.process = job, process
        self.op_types, self.implementations = dict(op_types), implementations


def _process() -> Any:
    return _IMPORT, os.getpid()


def _state(thing: Graph | Operation) -> dict[str, Any]:
    if isinstance(thing, Operation):
        return {name: getattr(thing, name) for name in Operation.__slots__}
    with thing.lock:
        state = {key: value for key, value in vars(thing).items() if key not in _OF_THIS_PROCESS}
        stored = {leaf: on_host(array) for leaf, array in thing.stored.items()}
        return state | {"operations_by_name": dict(thing.operations_by_name), "stored": stored}


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """What is told apart by identity goes by name."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.unfilled: deque[Graph | Operation] = deque()
        self.op_types: dict[str, OpDefinition] = {}
        """What `gl.define_op` has put under the names that the job uses."""

    def send(self, what: str, thing: Any, hint: str = "") -> None:
        try:
            self.dump(thing)
        except Exception as error:
            raise GraphError(
                f"{what} cannot be sent to the workers. {failed(error).rstrip('.')}. Code takes "
                "along the variables that it uses: leave out files, locks and widgets, or sweep "
                f"without an executor.{hint}"
            ) from error

    def note(self, definition: OpDefinition) -> None:
        newest = definitions.get(name := definition.spec.name)
        if newest and not (newest.builtin or newest.foreign):
            self.op_types[name] = newest

    def reducer_override(self, thing: Any) -> Any:
        kind = type(thing)
        if kind is Operation or kind is Graph:
            self.unfilled.append(thing)
            return (Graph, ()) if kind is Graph else (object.__new__, (Operation,))
        if kind is Source:  # only this process can read a notebook's cells
            return Source, (thing.file, thing.line, thing.text, str(thing))
        if kind is CodeType:  # cloudpickle would drop its file's name, which nodes are known by
            return marshal.loads, (marshal.dumps(thing),)
        if thing is ROOT:
            return _root, ()
        if kind is OpDefinition and thing.builtin:
            return _our_op, (thing.spec.name,)
        if kind is FunctionType and thing.__code__ is _OP_FUNCTION:
            self.note(definition := inspect.getclosurevars(thing).nonlocals["definition"])
            return function_for, (definition,)
        if torch := sys.modules.get("torch"):
            if kind.__module__ == "torch._ops" and kind.__name__.endswith(("Overload", "Packet")):
                return _of_torch, (f"ops.{thing}",)
            if thing is torch.default_generator:
                return _of_torch, ("default_generator",)
        return super().reducer_override(thing)


def _root() -> Any:
    return ROOT


def _our_op(name: str) -> OpDefinition:
    return built_in.get(name) or next(leaf for leaf in LEAVES if leaf.spec.name == name)


def _of_torch(path: str) -> Any:
    import torch

    return operator.attrgetter(path)(torch)
