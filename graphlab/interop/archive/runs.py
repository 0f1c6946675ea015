"""A recorded run as a .graphlab file: a graph for each pass, with the numbers that were seen."""

import zipfile
from dataclasses import replace
from typing import Any, BinaryIO, get_args

from graphlab.core.errors import FormatError, GraphlabError
from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.observation import Event, EventKind, Failure, Observation, Passes
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, TensorType
from graphlab.core.unkept import OUTSIDE, Unkept
from graphlab.interop.archive import RUN_VERSION, checks
from graphlab.interop.archive.container import Container
from graphlab.interop.archive.reading import Reader, Record
from graphlab.interop.archive.values import brief, decode, encode
from graphlab.interop.archive.writing import Writer, write_document

_RUN: checks.Fields = {
    **checks.HEAD,
    "passes": [dict],
    "events": [dict],
    "error": str,
    "problem": str,
}
_EVENT: checks.Fields = {"kind": str, "source": int, "norms": object, "updates": dict}
_OBSERVED: checks.Fields = {
    **{"loss?": str, "forward_only": bool, "values": dict, "gradients": dict, "sent": dict},
    **{"dtypes": dict, "modules": dict, "failure?": dict},
}
_FAILURE: checks.Fields = {"source": int} | dict.fromkeys(
    ("node", "kind", "title", "message", "fix"), str
)


def write_run(passes: Passes, file: BinaryIO) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        stored: dict[int, Any] = {}  # a weight is one array in all passes
        writers = [_PassWriter(graph, archive, stored) for graph in passes.graphs]
        events = [writers[0].event(event) for event in passes.events]
        error = passes.error and f"{type(passes.error).__name__}: {passes.error}"
        document = {"error": error or "", "problem": passes.problem, "events": events}
        write_document(archive, RUN_VERSION, document | {"passes": [w.whole() for w in writers]})


class _PassWriter(Writer):
    def __init__(self, graph: Graph, archive: zipfile.ZipFile, stored: dict[int, Any]) -> None:
        super().__init__(graph, archive)
        self.stored = stored

    def array(self, array: Array) -> Any:
        if isinstance(array, Unkept):
            numbers = [array.norm, array.zeros, *array.non_finite] if array.measured else []
            return {"unkept": encode(numbers, self.store)}
        if id(array) not in self.stored:
            self.stored[id(array)] = super().array(array)
        return self.stored[id(array)]

    def event(self, event: Event) -> dict[str, Any]:
        return {
            "kind": event.kind,
            "source": self.source(event.source),
            "norms": encode([event.before, event.after], self.store),
            "updates": {name: encode(float(x), self.store) for name, x in event.updates.items()},
        }

    def whole(self) -> dict[str, Any]:
        seen = import_record(self.graph).observed or Observation()
        sent = seen.contributions.items()
        observed = {
            "forward_only": seen.is_forward_only,
            "values": {y.name: self.array(x) for y, x in seen.values.items()},
            "gradients": {
                y.name: x if x is None else self.array(x) for y, x in seen.gradients.items()
            },
            "sent": {f"{node.name}:{slot}": self.array(x) for (node, slot), x in sent},
            "dtypes": {y.name: dtype for y, dtype in seen.dtypes.items()},
            "modules": {node.name: module for node, module in seen.modules.items()},
        }
        if seen.loss is not None:
            observed["loss"] = seen.loss.name
        if seen.failure:
            fields = seen.failure._asdict()
            node, source = fields.pop("operation").name, self.source(seen.failure.source)
            observed["failure"] = fields | {"node": node, "source": source}
        with self.graph.running(), self.graph.lock:
            return self.document() | {"observed": observed}


class RunReader:
    def __init__(self) -> None:
        self._readers: list[_PassReader] = []
        self._in_events = False

    @property
    def place(self) -> str:
        if self._in_events or not self._readers:
            return "events: " * self._in_events
        return f"pass {len(self._readers)}: {self._readers[-1].place}"

    def read(self, container: Container, document: Record) -> Graph:
        checks.check_record(document, _RUN)
        if not document["passes"]:
            raise FormatError("a run needs a pass")
        passes, arrays = Passes(problem=document["problem"]), dict[str, Array]()
        passes.error = GraphlabError(document["error"]) if document["error"] else None
        for record in document["passes"]:
            self._readers.append(reader := _PassReader(arrays))
            checks.check_record(record, {**checks.GRAPH, "observed": dict})
            passes.graphs.append(reader.read(container, record))
        self._in_events = True
        passes.events = list(map(self._readers[0].event, document["events"]))
        import_record(passes.graphs[-1]).passes = passes
        return passes.graphs[-1]


class _PassReader(Reader):
    def __init__(self, arrays: dict[str, Array]) -> None:
        super().__init__()
        self.arrays, self.observed = arrays, Observation()

    def read(self, container: Container, document: Record) -> Graph:
        self.seen = seen = document["observed"]
        checks.check_record(seen, _OBSERVED)
        graph, observed = super().read(container, document), self.observed
        self.place, self.record.observed = "observed: ", observed
        observed.loss = self.tensor(seen["loss"]) if "loss" in seen else None
        observed.is_forward_only = seen["forward_only"]
        observed.dtypes = {self.tensor(y): str(dtype) for y, dtype in seen["dtypes"].items()}
        observed.modules = {self.operation(node): str(x) for node, x in seen["modules"].items()}
        for y, data in zip(map(self.tensor, seen["values"]), seen["values"].values(), strict=True):
            observed.values[y] = self.array(y, data)
        for name, data in seen["gradients"].items():
            y = self.tensor(name)
            observed.gradients[y] = None if data is None else self.gradient(y, data)
        for name, data in seen["sent"].items():
            node, slot = self.operation(name.rpartition(":")[0]), int(name.rpartition(":")[2])
            observed.contributions[node, slot] = self.gradient(node.inputs[slot], data)
        if failure := seen.get("failure"):
            checks.check_record(failure, _FAILURE)
            if failure["kind"] not in ("in-place", "wrong-rule"):
                raise FormatError(f"{brief(failure['kind'])} is no kind of failure")
            texts = (failure[key] for key in ("title", "message", "fix"))
            node, source = self.operation(failure["node"]), self.source(failure["source"])
            observed.failure = Failure(node, failure["kind"], source, *texts)
        return graph

    def read_node(self, record: Record) -> None:
        seen = self.seen["values"].get(f"{record['name']}:0") or record.get("value")
        self.is_unkept = type(seen) is dict and "unkept" in seen and len(record["outputs"]) == 1
        super().read_node(record)

    def tensor_type(self, record: Record) -> TensorType:
        """A tensor that has only statistics takes no memory, whatever its size."""
        return checks.tensor_type(record) if self.is_unkept else super().tensor_type(record)

    def array(self, tensor: Output, data: Any) -> Array:
        match data:
            case {"unkept": list(numbers)}:
                module = str(self.seen["modules"].get(tensor.operation.name, OUTSIDE))
                unkept = Unkept.like(tensor, 1.0, module)
                if not numbers:
                    return unkept
                norm, zeros, nans, infs, negative = decode(numbers, self.container.array)
                counts = int(nans), int(infs), int(negative)
                return replace(
                    unkept, norm=float(norm), zeros=int(zeros), non_finite=counts, measured=True
                )
            case {"array": str(name)}:
                if name not in self.arrays:
                    self.arrays[name] = self.container.array(name)
                checks.check_holds(tensor.tensor_type, self.arrays[name])
                return self.arrays[name]
        return super().array(tensor, data)

    def gradient(self, tensor: Output, data: Any) -> Array:
        array = self.array(tensor, data)
        is_unkept = isinstance(array, Unkept)
        return replace(array, name=f"The gradient of {tensor.label}") if is_unkept else array

    def event(self, record: Record) -> Event:
        checks.check_record(record, _EVENT)
        if record["kind"] not in get_args(EventKind):
            raise FormatError(f"{brief(record['kind'])} is no kind of event")
        norms = decode(record["norms"], self.container.array)
        before, after = (norm if norm is None else float(norm) for norm in norms)
        updates = {k: float(decode(x, self.container.array)) for k, x in record["updates"].items()}
        return Event(record["kind"], self.source(record["source"]), before, after, updates)
