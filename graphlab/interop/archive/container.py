"""Reading the zip's members, without believing what they say of their sizes."""

import json
import math
import zipfile
from collections import Counter
from typing import Any, BinaryIO

import numpy as np

from graphlab.core.errors import FormatError
from graphlab.core.tensor_type import Array
from graphlab.interop.archive import DOCUMENT, FORMAT, RUN_VERSION
from graphlab.interop.archive.values import ARRAY_KINDS, brief

JSON_SHARE = 16
"""Parsed JSON takes many times its own size, so it gets this part of the limit, or 1 MiB."""
_HEADERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
}


class Container:
    """Gives out at most `max_bytes` in all, counting a member each time that it is read."""

    def __init__(self, file: BinaryIO, max_bytes: float) -> None:
        self.max_bytes, self.used = max_bytes, 0
        size = file.seek(0, 2)
        if not size:
            raise FormatError("the file is empty")
        self.check_size("the file", size)
        file.seek(0)
        starts_like_one = file.read(2) == b"PK"
        try:
            self.zip = zipfile.ZipFile(file)
        except zipfile.BadZipFile as error:
            cause = "it is cut short or damaged" if starts_like_one else "it is no zip archive"
            raise FormatError(f"this is not a whole .graphlab file: {cause}") from error
        _once_each(self.zip.namelist(), "the zip holds")

    def check_size(self, what: str, size: int) -> None:
        if size > self.max_bytes:
            raise FormatError(
                f"{what} would take {size:,} bytes, which is past the limit of {self.max_bytes:,}. "
                "If you trust the file, pass gl.load a larger max_bytes"
            )

    def member(self, name: str) -> zipfile.ZipInfo:
        if name not in self.zip.NameToInfo:
            foreign = ", so it is not a .graphlab file" if name == DOCUMENT else ""
            raise FormatError(f"the zip has no {brief(name)}{foreign}")
        info = self.zip.getinfo(name)
        # zipfile stops at the declared size only with these two.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError(f"{name} is packed with another method than deflate")
        self.used += info.file_size
        self.check_size(f"its contents, with {name},", self.used)
        return info

    def document(self) -> dict[str, Any]:
        info = self.member(DOCUMENT)
        if info.file_size > 2**20:
            self.check_size(f"parsing {DOCUMENT}", info.file_size * JSON_SHARE)
        with self.zip.open(info) as member:
            text = member.read(info.file_size + 1)
        try:
            document = json.loads(text, object_pairs_hook=_object, parse_constant=_no_constant)
        except RecursionError:
            raise FormatError(f"{DOCUMENT} is nested too deeply") from None
        except ValueError as error:
            raise FormatError(f"{DOCUMENT} is not valid JSON: {error}") from error
        if type(document) is not dict or document.get("format") != FORMAT:
            raise FormatError(f'{DOCUMENT} lacks "format": "{FORMAT}", so it is not a saved graph')
        version = document.get("version")
        if type(version) is not int or version < 1:
            raise FormatError(f"{brief(version)} is no format version")
        if version > RUN_VERSION:
            raise FormatError(
                f"it has format version {version}, which is newer than the version {RUN_VERSION} "
                "that this graphlab reads. Upgrade graphlab"
            )
        return document

    def array(self, name: str) -> Array:
        info = self.member(name)
        with self.zip.open(info) as member:
            read_header = _HEADERS.get(np.lib.format.read_magic(member))
            if read_header is None:
                raise FormatError(f"{name} is not in version 1 or 2 of the .npy format")
            shape, _, dtype = read_header(member)
            if dtype.kind not in ARRAY_KINDS or not dtype.itemsize:
                raise FormatError(f"{name} holds {dtype}; pickled objects are never read")
            declared, held = math.prod(shape) * dtype.itemsize, info.file_size - member.tell()
            if declared != held:
                raise FormatError(f"{name} declares {declared:,} bytes, but holds {held:,}")
            member.seek(0)
            array = np.lib.format.read_array(member, allow_pickle=False)
            member.read(1)  # the checksum is compared at the end
        array = array.astype(dtype.newbyteorder("="), copy=False)
        array.flags.writeable = False
        return array


def _once_each(names: list[str], where: str) -> None:
    if len(set(names)) < len(names):
        raise FormatError(f"{where} {brief(Counter(names).most_common(1)[0][0])} twice")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _once_each([key for key, _ in pairs], "an object has the key")
    return dict(pairs)


def _no_constant(name: str) -> None:
    raise FormatError(f'{name} must be written as {{"float": "{float(name)}"}}')
