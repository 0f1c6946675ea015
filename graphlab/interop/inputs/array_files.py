"""The arrays in NumPy's and PyTorch's files, by name or else by position. No code is unpickled."""

import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from graphlab.core.errors import FormatError
from graphlab.core.nested import map_nested
from graphlab.core.tensor_type import Array
from graphlab.interop.common.file_errors import MAX_BYTES
from graphlab.interop.torch.importer import require_torch

Arrays = dict[str | int, Array]


def read_npy(path: Path) -> Arrays:
    with path.open("rb") as file:
        return {0: _array(file, "it")}


def read_npz(path: Path) -> Arrays:
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise FormatError("it is not a whole .npz file. Write one with np.savez")
        _check_unpacked_size(path)
        arrays: Arrays = {}
        with zipfile.ZipFile(file) as archive:
            for member in archive.namelist():
                if (name := member.removesuffix(".npy")) == member:
                    raise FormatError(f"it holds {member!r}, so np.savez did not write it")
                with archive.open(member) as part:
                    arrays[name] = _array(part, repr(name))
        return arrays


def read_pt(path: Path) -> Arrays:
    """A tensor, or lists and dicts of them. An item of a dict in a dict is named "batch.ids"."""
    require_torch()
    import torch

    if zipfile.is_zipfile(path):
        _check_unpacked_size(path)
    try:
        held = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # its own message advises turning weights_only off
        raise FormatError(
            "it is damaged, or holds more than tensors in lists and dicts. Other pickled objects "
            "are never read"
        ) from error
    arrays: Arrays = {}

    def add(keys: tuple[Any, ...], item: Any) -> None:
        if isinstance(item, torch.Tensor):
            _check_size(item.numel() * item.element_size())
            is_short = item.is_floating_point() and item.element_size() < 4
            item = (item.float() if is_short else item).to_dense().numpy(force=True)
        by_position = len(keys) < 2 and not isinstance(held, dict)
        arrays[len(arrays) if by_position else ".".join(map(str, keys))] = np.asarray(item)

    map_nested(add, held)
    return arrays


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise FormatError(f"its arrays take more than {MAX_BYTES:,} bytes")


def _check_unpacked_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))


def _array(file: IO[bytes], subject: str) -> Array:
    try:
        array = np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        pickled = "allow_pickle" in str(error)
        cause = "holds pickled objects, which are never read" if pickled else "is damaged"
        raise FormatError(f"{subject} {cause}") from error
    return array.astype(array.dtype.newbyteorder("="), copy=False)
