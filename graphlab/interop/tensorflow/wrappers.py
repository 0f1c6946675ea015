"""A module of typed Python functions for ops that graphlab knows only by their specs."""

import keyword
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from graphlab.core.errors import UnsupportedOpError
from graphlab.core.source import user_source, warn_deprecated
from graphlab.core.spec import OpDefinition, OpSpec, Port, definitions
from graphlab.ops.framework.define import function_for
from graphlab.ops.framework.signatures import (
    annotations_of,
    docstring,
    function_source,
    signature_of,
)

HEADER = '''"""Op wrappers, written by graphlab.interop.tensorflow.render_wrappers."""

from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

from numpy.typing import ArrayLike, DTypeLike

from graphlab.core.tensor_type import Tensor
from graphlab.interop.tensorflow.wrappers import call_wrapped as _call_wrapped
'''
_USED = {"bool", "float", "int", "list", "staticmethod", "str", "_call_wrapped"}
"""The lower-case names that the module's own code needs."""


@dataclass
class _Names:
    """Hands out identifiers, each once."""

    taken: set[str]
    repeats: dict[str, int] = field(default_factory=dict)

    def new(self, wanted: str) -> str:
        base = re.sub(r"^_+", "_", re.sub(r"\W", "_", wanted, flags=re.ASCII)) or "_"
        base = f"n{base}" if base[0].isdigit() else base
        name = f"{base}_" if keyword.iskeyword(base) or base in self.taken else base
        while name in self.taken or name.startswith("__"):
            self.repeats[base] = self.repeats.get(base, 1) + 1
            name = f"{base.rstrip('_')}_{self.repeats[base]}"
        self.taken.add(name)
        return name


class _Namespace:
    """The module, or a class that holds the functions of dotted endpoints."""

    def __init__(self, name: str = "") -> None:
        self.name, self.names = name, _Names(set(_USED))
        self.inner: dict[str, _Namespace] = {}
        self.functions: dict[str, str] = {}

    def find(self, path: Iterable[str]) -> "_Namespace":
        space = self
        for part in map(_snake_case, path):
            if part not in space.inner:
                space.inner[part] = _Namespace(space.names.new(part))
            space = space.inner[part]
        return space

    def members(self) -> dict[str, str]:
        mark = "@staticmethod\n" if self.name else ""
        found = {name: mark + source for name, source in sorted(self.functions.items())}
        for space in self.inner.values():
            body = textwrap.indent("\n".join(space.members().values()), "    ")
            found[space.name] = f"class {space.name}:\n{body}"
        return found


def render_wrappers(specs: Mapping[str, OpSpec] | Iterable[OpSpec]) -> str:
    """The source of a Python module with a typed, documented function for each endpoint.

    The endpoint `math.AddV2` becomes `math.add_v2`. A hidden op's function starts with an
    underscore, and a name that is a keyword or is taken ends with one. A function builds its op
    if the type has been defined, as with `gl.define_op`, and else raises UnsupportedOpError.
    """
    module = _Namespace()
    endpoints = [
        (spec, endpoint, module.find(endpoint.split(".", 8)[:-1]))
        for spec in (specs.values() if isinstance(specs, Mapping) else specs)
        for endpoint in spec.endpoints or (spec.name,)
    ]
    # Of two that want one name, the one that people should use gets it.
    endpoints.sort(key=lambda item: bool(_deprecation(*item[:2])))
    for spec, endpoint, space in endpoints:
        name = space.names.new("_" * spec.hidden + _snake_case(endpoint.rpartition(".")[2]))
        spec = replace(spec, deprecation=_deprecation(spec, endpoint))
        space.functions[name] = _wrapper(name, _with_python_names(spec))
    members = module.members()
    listed = "".join(f"    {name!r},\n" for name in sorted(members) if not name.startswith("_"))
    return "\n\n".join([f"{HEADER}\n__all__: list[str] = [\n{listed}]\n", *members.values()])


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", "_", name).lower()


def _deprecation(spec: OpSpec, endpoint: str) -> str | None:
    if spec.deprecation or endpoint not in spec.deprecated_endpoints:
        return spec.deprecation
    current = [name for name in spec.endpoints if name not in spec.deprecated_endpoints]
    return f"Use {current[0]} in place of {endpoint}." if current else f"Do not use {endpoint}."


def _with_python_names(spec: OpSpec) -> OpSpec:
    names = _Names({"name", "self", "_call_wrapped", "list"})
    groups: dict[str, Any] = {
        group: tuple(replace(item, name=names.new(item.name)) for item in getattr(spec, group))
        for group in ("inputs", "attributes", "optional_attributes", "outputs")
    }
    return replace(spec, **groups)


def _starred(ports: Iterable[Port]) -> tuple[str, ...]:
    return tuple("*" * port.iterable + port.name for port in ports)


def _wrapper(name: str, spec: OpSpec) -> str:
    attributes = (*spec.attributes, *spec.optional_attributes)
    inputs = (f"{port!r}: {port.lstrip('*')}" for port in _starred(spec.inputs))
    arguments = [
        repr(spec.name),
        f"{{{', '.join(inputs)}}}",
        f"{{{', '.join(f'{a.name!r}: {a.name}' for a in attributes)}}}",
        repr(_starred(spec.outputs)),
        "name",
        *([repr(spec.deprecation)] if spec.deprecation else []),
    ]
    call = "_call_wrapped(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
    if not spec.outputs:
        returns, body = "None", call
    elif _gives_list(_starred(spec.outputs)):
        returns, body = "list[Tensor]", f"return list({call})"
    else:
        returns, body = "Tensor", f"return {call}"
    signature, types = signature_of(spec), annotations_of(spec)
    return function_source(name, signature, types, returns, docstring(spec), body)


def _gives_list(outputs: tuple[str, ...]) -> bool:
    return len(outputs) != 1 or outputs[0].startswith("*")


def call_wrapped(
    op_type: str,
    inputs: Mapping[str, Any],
    attributes: Mapping[str, Any],
    outputs: tuple[str, ...],
    name: str | None,
    deprecation: str | None = None,
) -> Any:
    """What a wrapper does. Rendered modules call this, so its parameters stay as they are."""
    if deprecation:
        warn_deprecated(op_type, deprecation)
    definition = definitions.get(op_type)
    if definition and _has_interface(definition, inputs, attributes, outputs):
        tensors = {port.lstrip("*"): value for port, value in inputs.items()}
        return function_for(definition)(**tensors, **attributes, name=name)
    if not (inputs and outputs) or any("".join(side).count("*") > 1 for side in (inputs, outputs)):
        remedy = (
            "gl.define_op cannot supply one, since it takes ops with inputs, outputs, and at most "
            "one list on each side."
        )
    else:
        remedy = (
            "Supply a kernel, a function of these inputs and attributes:\n"
            f"    gl.define_op({op_type!r}, kernel, inputs={tuple(inputs)}, outputs={outputs}, "
            f"attributes={tuple(attributes)})"
        )
    if definition and not definition.builtin:
        other = " The op of that name that was defined has other ports or attributes."
    else:
        own = definition.spec.endpoints if definition else ()
        other = f" Its own {op_type}, gl.ops.{own[0]}, takes other arguments." if own else ""
    raise UnsupportedOpError(
        f"graphlab has no kernel for this {op_type}, used at {user_source()}.{other} {remedy}"
    )


def _has_interface(
    definition: OpDefinition,
    inputs: Iterable[str],
    attributes: Iterable[str],
    outputs: tuple[str, ...],
) -> bool:
    """A shared name is not enough: TensorFlow's LeakyRelu has another slope than ours."""
    spec = definition.spec
    return (
        bool(spec.inputs)
        and set(inputs) == set(_starred(spec.inputs))
        and set(attributes) == {a.name for a in (*spec.attributes, *spec.optional_attributes)}
        and [port.startswith("*") for port in outputs] == [p.iterable for p in spec.outputs]
    )
