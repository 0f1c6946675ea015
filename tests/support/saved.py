"""Saving a graph and loading it again, and editing the file in between."""

import json
import zipfile

import numpy as np

import graphlab as gl
from graphlab.core.frames import Frame
from graphlab.core.import_record import import_record
from graphlab.core.source import Source

# All else that a graph or a node holds must survive, so new state fails the tests until it does.
NOT_SAVED = {"_nx", "context", "lock", "runs", "gradient_scopes", "next_order", "_last_suffix"}
NOT_SAVED.add("sessions")  # the sessions that run it
NOT_COMPARED = {"_graph", "order", "definition", "_outputs"}


def plain(value):
    """A form in which two values are equal only if their types and bits are."""
    if isinstance(value, gl.Output | gl.Operation | Frame):
        return value.name
    if isinstance(value, Source):
        return value.file, value.line, value.text, str(value)
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, repr(value.tolist())
    if isinstance(value, set):
        return sorted(map(plain, value))
    if isinstance(value, list | tuple):
        return type(value), [plain(item) for item in value]
    if hasattr(value, "items"):
        return {
            plain(key) if isinstance(key, gl.Output) else key: plain(v) for key, v in value.items()
        }
    return repr(value)


def description(graph):
    state = {key: plain(value) for key, value in vars(graph).items() if key not in NOT_SAVED}
    state["meta"] = plain({**graph.meta, "import": vars(import_record(graph))})
    state["frames"] = [plain([f, f.parent, f.mirrors]) for f in graph.frames.values()]
    state["edges"] = sorted(map(repr, graph.nx.edges(data=True)))
    nodes = [
        {slot: plain(getattr(node, slot)) for slot in node.__slots__ if slot not in NOT_COMPARED}
        | {"type": node.type, "types": [y.tensor_type for y in node.outputs]}
        for node in graph.operations
    ]
    return [state, *nodes]


def reloaded(graph, folder):
    """The graph after a save and a load, which must have changed nothing."""
    gl.save(graph, folder / "saved.graphlab")
    loaded = gl.load(folder / "saved.graphlab")
    for found, wanted in zip(description(loaded), description(graph), strict=True):
        assert found == wanted
    return loaded


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, contents, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def edited(path, edit):
    """A copy of a file, after `edit(document, nodes by name)`."""
    contents = members(path)
    document = json.loads(contents["graph.json"])
    edit(document, {node["name"]: node for node in document["nodes"]})
    return zipped(path.with_stem("edited"), {**contents, "graph.json": json.dumps(document)})
