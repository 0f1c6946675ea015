"""Reading OpList and ApiDefs files, and laying one API definition over another."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graphlab.core.errors import FormatError

MAX_BYTES = 64 * 2**20  # TensorFlow's own registry and API take about 1 MiB each
TEXT_SUFFIXES = (".pbtxt", ".txt", ".txtpb", ".textproto", ".prototxt")
_OPENING = re.compile(r"([^#\"'<]*:)\s*<<(\w+)\s*")


def files_in(path: Path) -> list[Path]:
    """A file, or a folder's files of definitions in the order of their names."""
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in (".pb", ".pbtxt") and not file.name.startswith(".")
    ]
    if not found:
        raise FormatError(f"{path}: this folder holds no .pbtxt or .pb file.")
    return found


def read_ops(path: Path, message: Any) -> Any:
    """The entries of an OpList or ApiDefs file. Its extension says whether it is text."""
    from google.protobuf import text_format
    from google.protobuf.message import DecodeError

    is_text = path.suffix.lower() in TEXT_SUFFIXES
    what = f"a {'text' if is_text else 'binary'} {message.DESCRIPTOR.name}"
    if path.stat().st_size > MAX_BYTES:
        raise FormatError(f"{path}: it is larger than the {MAX_BYTES:,} bytes allowed for {what}.")
    try:
        if is_text:
            lines = _plain_lines(path.read_text(encoding="utf-8-sig"))
            text_format.Parse("\n".join(lines), message)
        else:
            message.ParseFromString(path.read_bytes())
    except (text_format.ParseError, DecodeError, ValueError, RecursionError) as error:
        hint = "Text must be UTF-8." if is_text else "Text needs the extension .pbtxt."
        hint = "" if isinstance(error, text_format.ParseError | FormatError) else f" {hint}"
        raise FormatError(f"{path}: this is not {what}: {str(error)[:300]}.{hint}") from error
    if not message.op:
        raise FormatError(f"{path}: it defines no op; it is empty, or not {what}.")
    return message.op


def _plain_lines(text: str) -> Iterator[str]:
    """Protobuf text, with each `<<END` string turned into a quoted one on as many lines."""
    from google.protobuf.text_encoding import CEscape

    lines = enumerate(text.split("\n"), start=1)
    for number, line in lines:
        if not (opening := _OPENING.fullmatch(line)):
            yield line
            continue
        field, mark = opening.groups()
        inside: list[str] = []
        for _, line in lines:
            if re.match(rf"{mark}\b", line):
                break
            inside.append(line)
        else:
            raise FormatError(f"the <<{mark} of line {number} has no line that starts with {mark}")
        yield f'{field} "{CEscape(chr(10).join(inside).encode(), as_utf8=False)}"'
        yield from [""] * len(inside)  # so that an error names the right line
        yield line.removeprefix(mark)


def own_api(op: Any, api: Any) -> Any:
    """Fill an empty ApiDef with what an op's own definition says."""
    api.graph_op_name, api.summary, api.description = op.name, op.summary, op.description
    api.visibility = api.VISIBLE
    api.endpoint.add(name=op.name)
    api.arg_order.extend(argument.name for argument in op.input_arg)
    if op.HasField("deprecation"):
        since = f"since version {op.deprecation.version} of the GraphDef format."
        api.deprecation_message = op.deprecation.explanation or since
    pairs = ((api.in_arg, op.input_arg), (api.out_arg, op.output_arg), (api.attr, op.attr))
    for entries, declared in pairs:
        for item in declared:
            entries.add(name=item.name, rename_to=item.name, description=item.description)
    for entry, attribute in zip(api.attr, op.attr, strict=True):
        if attribute.HasField("default_value"):
            entry.default_value.CopyFrom(attribute.default_value)
    return api


def override(api: Any, later: Any) -> None:
    """Replace what `later` sets, and keep the rest. Both go by the op's original names."""
    for field in ("visibility", "summary", "description", "deprecation_message"):
        setattr(api, field, getattr(later, field) or getattr(api, field))
    if later.deprecation_version and not api.deprecation_message:
        api.deprecation_message = f"since version {later.deprecation_version} of the API."
    parts = (later.description_prefix, api.description, later.description_suffix)
    api.description = "\n".join(filter(None, parts))
    if later.endpoint:
        if not all(endpoint.name for endpoint in later.endpoint):
            raise FormatError("an endpoint has no name")
        del api.endpoint[:]
        api.endpoint.extend(later.endpoint)
    if later.arg_order:
        if sorted(later.arg_order) != sorted(api.arg_order):
            raise FormatError(f"arg_order must name each of {list(api.arg_order)} once")
        api.arg_order[:] = later.arg_order
    for group in ("in_arg", "out_arg", "attr"):
        known = {entry.name: entry for entry in getattr(api, group)}
        for change in getattr(later, group):
            if change.name not in known:
                raise FormatError(f"there is no {group} {change.name!r}, only {list(known)}")
            entry = known[change.name]
            entry.rename_to = change.rename_to or entry.rename_to
            entry.description = change.description or entry.description
            if group == "attr" and change.HasField("default_value"):
                entry.default_value.CopyFrom(change.default_value)
