"""Which array of a file goes to which of a graph's tensors."""

from collections.abc import Sequence
from pathlib import Path

from graphlab.core.errors import FeedError, FormatError
from graphlab.core.extras import MissingExtraError
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.core.source import warn
from graphlab.core.tensor_type import Array
from graphlab.interop.inputs.array_files import Arrays, read_npy, read_npz, read_pt
from graphlab.interop.inputs.table import read_table, shaped_for
from graphlab.ops.framework.opaque import is_opaque

_READERS = {".npz": read_npz, ".npy": read_npy, ".pt": read_pt, ".pth": read_pt}
_TABLES = (".csv", ".tsv")


def read_inputs(files: Sequence[tuple[str | None, Path]], graph: Graph) -> dict[Output, Array]:
    """Feeds for the inputs, the variables, and the results of the nodes that cannot run.

    Each file may come with the name of the tensor that it is for. Arrays go by name; a file's
    only array goes by the file's name; and the rest go to the remaining inputs, in order.
    """
    feeds: dict[Output, Array] = {}
    unnamed: list[tuple[Path, Array]] = []
    spare: list[tuple[Path, str]] = []

    def feed(tensor: Output, path: Path, array: Array) -> None:
        if tensor in feeds:
            raise FeedError(f"There are two arrays for {tensor.label!r}, the second in {path}.")
        feeds[tensor] = shaped_for(tensor, array) if path.suffix.lower() in _TABLES else array

    for wanted, path in files:
        arrays = _read(path, graph, by_column=wanted is None)
        if wanted is not None and len(arrays) != 1:
            raise FeedError(f"{path} holds {len(arrays)} arrays, so it cannot be {wanted!r}.")
        for key, array in arrays.items():
            name = wanted or (path.stem if key == 0 and len(arrays) == 1 else str(key))
            if (tensor := _fed_by_name(graph, name)) is not None:
                feed(tensor, path, array)
            elif not wanted and (isinstance(key, int) or key.removeprefix("arr_").isdigit()):
                unnamed.append((path, array))
            else:
                spare.append((path, name))
    missing = [x for x in graph.inputs if x not in feeds]
    for place, (path, array) in enumerate(unnamed):
        if missing:
            feed(missing.pop(0), path, array)
        else:
            spare.append((path, f"arr_{place}"))
    for path in dict.fromkeys(path for path, _ in spare):
        names = [name for holder, name in spare if holder is path]
        surplus = f"{path} holds {_listed(names)}, which the model does not take"
        if missing:  # so a misspelt name?
            raise FeedError(f"{surplus}, and nothing for {_listed([x.label for x in missing])}.")
        warn(f"{surplus}.")
    return feeds


def _fed_by_name(graph: Graph, name: str) -> Output | None:
    """Feeding any other tensor, such as a saved result, would cut the gradient there."""
    if name not in graph:
        return None
    tensor = graph[name]
    is_given = tensor in graph.inputs or tensor.label in graph.variables
    return tensor if is_given or is_opaque(tensor.operation) else None


def _read(path: Path, graph: Graph, by_column: bool) -> Arrays:
    suffix = path.suffix.lower()
    if suffix not in (*_READERS, *_TABLES):
        raise FormatError(f"{path}: inputs are read from .npz, .npy, .pt and .csv files.")
    path.stat()  # for the usual error, if it is not there
    try:
        if suffix in _READERS:
            return _READERS[suffix](path)
        headings, numbers = read_table(path)
    except MissingExtraError:
        raise
    except Exception as error:  # zipfile, zlib, csv and NumPy each have several kinds
        raise FormatError(f"{path}: {str(error).rstrip('.') or 'it is cut short'}.") from error
    inputs = {x.label.casefold(): x.label for x in graph.inputs}
    names = [name if name in graph else inputs.get(name.casefold(), name) for name in headings]
    if by_column and inputs and set(inputs.values()) <= set(names):
        if len(set(names)) < len(names):
            raise FormatError(f"{path}: two columns have the same name.")
        return {name: numbers[:, [column]] for column, name in enumerate(names)}
    return {0: numbers}


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:8])) + f" and {len(names) - 8:,} more" * (len(names) > 8)
