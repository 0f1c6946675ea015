"""TensorFlow's op registry as OpSpecs."""

import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from graphlab.core.errors import FormatError
from graphlab.core.extras import require_extra
from graphlab.core.spec import Attribute, OpSpec, Port
from graphlab.interop.common.file_errors import errors_prefixed
from graphlab.interop.tensorflow.api_defs import files_in, override, own_api, read_ops
from graphlab.interop.tensorflow.attrs import as_shape

MAX_DEFAULT_SIZE = 10_000
_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"}  # of an AttrValue, by type
_FIELDS |= {kind: kind for kind in ("type", "shape", "tensor", "func")}
_NUMPY_NAMES = {"half": "float16", "float": "float32", "double": "float64"}


def read_op_specs(
    op_list_path: str | os.PathLike[str], *api_def_paths: str | os.PathLike[str]
) -> dict[str, OpSpec]:
    """The spec of each op type in a TensorFlow OpList file.

    Args:
        op_list_path: An OpList: text if it ends in .pbtxt, else binary.
        api_def_paths: ApiDefs files, or folders of them. A later one overrides an earlier one's
            names, argument order, endpoints, visibility, deprecation and descriptions.
    """
    require_extra("tensorflow", "tensorboard")
    from tensorboard.compat.proto import api_def_pb2, op_def_pb2

    ops, apis, specs = {}, {}, {}
    for op in read_ops(Path(op_list_path), op_def_pb2.OpList()):
        with errors_prefixed(f"{op_list_path}: op {op.name!r}", ValueError, TypeError):
            if not op.name or op.name in ops:
                raise FormatError("every op needs a name of its own")
            ops[op.name], apis[op.name] = op, own_api(op, api_def_pb2.ApiDef())
            specs[op.name] = _spec(op, apis[op.name])
    for file in (file for path in api_def_paths for file in files_in(Path(path))):
        for later in read_ops(file, api_def_pb2.ApiDefs()):
            name = later.graph_op_name
            with errors_prefixed(f"{file}: op {name!r}", ValueError, TypeError):
                if not name:
                    raise FormatError("it has no graph_op_name")
                if name in ops:  # an API also covers ops that a build of TensorFlow leaves out
                    override(apis[name], later)
                    specs[name] = _spec(ops[name], apis[name])
    return specs


def _spec(op: Any, api: Any) -> OpSpec:
    entries = (*api.in_arg, *api.out_arg, *api.attr)
    renamed = {entry.name: entry.rename_to for entry in entries if entry.rename_to != entry.name}
    attribute_names = {entry.name: entry.rename_to for entry in api.attr}

    def prose(text: str) -> str:
        return re.sub(r"`(\w+)`", lambda m: f"`{renamed.get(m[1], m[1])}`", text).strip()

    def port(argument: Any, entry: Any) -> Port:
        variable = argument.type_attr or argument.type_list_attr
        if not entry.name or not (argument.type or variable in attribute_names):
            raise FormatError(f"its argument {entry.name!r} needs a name and a declared type")
        dtype = attribute_names[variable] if variable else _dtype_name(argument.type)
        iterable = bool(argument.number_attr or argument.type_list_attr)
        return Port(entry.rename_to, dtype, iterable, prose(entry.description))

    inputs = {a.name: port(a, entry) for a, entry in zip(op.input_arg, api.in_arg, strict=True)}
    # What the inputs themselves tell, such as their dtype T and their number N, is not asked for.
    implied = {n for a in op.input_arg for n in (a.type_attr, a.number_attr, a.type_list_attr)}
    required: list[Attribute] = []
    optional: list[Attribute] = []
    for declared, entry in zip(op.attr, api.attr, strict=True):
        kind = declared.type.removeprefix("list(").removesuffix(")")
        if kind not in _FIELDS:
            raise FormatError(f"its attribute {entry.name!r} has the unknown type {kind!r}")
        if declared.name not in implied:
            is_list, has_default = kind != declared.type, entry.HasField("default_value")
            default = _default(entry, kind, is_list) if has_default else None
            kind = "dtype" if kind == "type" else kind
            attribute = Attribute(entry.rename_to, kind, default, is_list, prose(entry.description))
            (optional if has_default else required).append(attribute)
    return OpSpec(
        op.name,
        tuple(inputs[name] for name in api.arg_order),
        tuple(map(port, op.output_arg, api.out_arg)),
        tuple(required),
        tuple(optional),
        endpoints=tuple(endpoint.name for endpoint in api.endpoint),
        hidden=api.visibility != api.VISIBLE,
        deprecation=api.deprecation_message or None,
        description=prose(f"{api.summary.strip()}\n\n{api.description}"),
        deprecated_endpoints=tuple(
            e.name for e in api.endpoint if e.deprecated or e.deprecation_version
        ),
    )


def _dtype_name(number: int) -> str:
    from tensorboard.compat.proto.types_pb2 import DataType

    if number not in DataType.values():  # newer than the protobuf classes
        return f"dtype {number}"
    name: str = DataType.Name(number).removeprefix("DT_").lower()
    return _NUMPY_NAMES.get(name, name)


def _default(entry: Any, kind: str, is_list: bool) -> Any:
    value, field = entry.default_value, _FIELDS[kind]
    holder = value.list if value.HasField("list") else value
    found = {descriptor.name for descriptor, _ in holder.ListFields()}
    if found - {field} or (value.WhichOneof("value") == field) == is_list:
        raise FormatError(f"the default of {entry.name!r} is no {'list of ' * is_list}{kind}")
    if is_list:
        return tuple(_plain(item, kind) for item in getattr(holder, field))
    return _plain(getattr(value, field), kind)


def _plain(value: Any, kind: str) -> Any:
    """One value of an attribute, as a person would write it in Python."""
    match kind:
        case "string":
            return value.decode(errors="surrogateescape")
        case "float":
            return float(str(np.float32(value)))  # 0.2, not 0.20000000298
        case "type":
            return _dtype_name(value)
        case "func":
            return value.name
        case "shape":
            return as_shape(value)
        case "tensor":
            from tensorboard.util.tensor_util import make_ndarray

            if not 0 <= math.prod(d.size or 1 for d in value.tensor_shape.dim) <= MAX_DEFAULT_SIZE:
                raise FormatError(f"a default may have at most {MAX_DEFAULT_SIZE:,} elements")
            return _tuples(make_ndarray(value).tolist())
    return value


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
