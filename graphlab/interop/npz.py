"""A graph's inputs, from the arrays in an .npz file."""

import zipfile
from pathlib import Path

import numpy as np

from graphlab.core.errors import FeedError, FormatError
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.core.source import warn
from graphlab.core.tensor_type import Array
from graphlab.interop.common.file_errors import MAX_BYTES
from graphlab.ops.framework.opaque import is_opaque


def read_inputs(path: Path, graph: Graph) -> dict[Output, Array]:
    """Feeds for the inputs, the variables, and the results of the nodes that cannot run.

    Arrays go by name. Those that `np.savez` got without one go to the inputs in order.
    """
    arrays = _arrays(path)
    unnamed = {f"arr_{position}": x for position, x in enumerate(graph.inputs)}
    given = {*graph.inputs, *graph.variables.values()}
    feeds, spare = {}, []
    for name, array in arrays.items():
        tensor = graph[name] if name in graph else unnamed.get(name)
        # Feeding any other tensor, such as a saved result, would cut the gradient there.
        if tensor is None or not (tensor in given or is_opaque(tensor.operation)):
            spare.append(name)
        elif tensor in feeds:
            raise FeedError(f"{path} holds two arrays for {tensor.label!r}.")
        else:
            feeds[tensor] = array
    if spare:
        surplus = f"{path} holds {_listed(spare)}, which the model does not take"
        if missing := [x.label for x in graph.inputs if x not in feeds]:  # so a misspelt name?
            raise FeedError(f"{surplus}, and nothing for {_listed(missing)}.")
        warn(f"{surplus}.")
    return feeds


def _arrays(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise FormatError(f"{path} is not a whole .npz file. Write one with np.savez.")
        try:
            with zipfile.ZipFile(file) as archive:
                members = archive.infolist()
                if sum(member.file_size for member in members) > MAX_BYTES:
                    raise FormatError(f"its arrays take more than {MAX_BYTES:,} bytes")
                return {m.filename.removesuffix(".npy"): _array(archive, m) for m in members}
        except Exception as error:  # zipfile, zlib and NumPy each have several kinds
            raise FormatError(f"{path}: {str(error).rstrip('.') or 'it is cut short'}.") from error


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    if not member.filename.endswith(".npy"):
        raise FormatError(f"it holds {member.filename!r}, so np.savez did not write it")
    with archive.open(member) as file:
        try:
            array = np.lib.format.read_array(file, allow_pickle=False)
        except ValueError as error:
            pickled = "allow_pickle" in str(error)
            cause = "holds pickled objects, which are never read" if pickled else "is damaged"
            raise FormatError(f"{member.filename[:-4]!r} {cause}") from error
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:8])) + f" and {len(names) - 8:,} more" * (len(names) > 8)
