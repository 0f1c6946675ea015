"""From a spec to Python: a signature, a docstring, and the text of a typed function.

`gl.ops`, its stub and the wrappers for another library's ops are all made here.
"""

import inspect
import math
import textwrap
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature
from typing import Any

import numpy as np

from graphlab.core.spec import Attribute, OpSpec, Port

WIDTH = 92  # leaves room for the indent of a method's docstring
_INTS = "SupportsIndex | Iterable[SupportsIndex]"
_ANNOTATIONS = {
    "int": "SupportsIndex",
    "ints": _INTS,
    "int or ints": _INTS,
    "float": "float",
    "bool": "bool",
    "string": "str",
    "dtype": "DTypeLike",
    "shape": "Sequence[int | None] | None",
    "tensor": "ArrayLike",
}


def signature_of(spec: OpSpec) -> Signature:
    """Inputs, then required attributes, then optional ones, then the node's name."""
    either = Parameter.POSITIONAL_OR_KEYWORD
    defaults = {port: port.default for port in spec.inputs if port.default is not None}
    return Signature(
        [
            *(
                Parameter(p.name, either, default=defaults.get(p, Parameter.empty))
                for p in spec.inputs
            ),
            *(Parameter(a.name, either) for a in spec.attributes),
            *(Parameter(a.name, either, default=a.default) for a in spec.optional_attributes),
            Parameter("name", Parameter.KEYWORD_ONLY, default=None),
        ]
    )


def annotations_of(spec: OpSpec) -> dict[str, str]:
    """The type of each parameter, as source text."""
    found = {p.name: "Iterable[ArrayLike]" if p.iterable else "ArrayLike" for p in spec.inputs}
    found |= {p.name: "ArrayLike | None" for p in spec.inputs if p.default is not None}
    for attribute in (*spec.attributes, *spec.optional_attributes):
        kind = attribute.type.removesuffix(" or None")
        text = _ANNOTATIONS.get(kind, "Any")
        if attribute.iterable and text not in ("Any", _INTS):
            text = f"Sequence[{text}]"
        unset = attribute in spec.optional_attributes and attribute.default is None
        if (unset or kind != attribute.type) and not text.endswith(("Any", "None")):
            text += " | None"
        found[attribute.name] = text
    return {**found, "name": "str | None"}


def result_annotation(spec: OpSpec) -> str:
    """What the op's function returns when it is given a graph tensor."""
    return "Output" if spec.one_output else "list[Output]"


def docstring(
    spec: OpSpec,
    gradient: Callable[..., Any] | None = None,
    written: Callable[..., Any] | None = None,
) -> str:
    """What an op's function says of itself. `written` is a hand-written one for this op."""
    described = {port.name: _about_port(port) for port in spec.inputs}
    described |= {a.name: _about_attribute(a) for a in spec.attributes}
    for attribute in spec.optional_attributes:
        default = "" if written else f" By default {attribute.default!r}."
        described[attribute.name] = _about_attribute(attribute) + default
    described["name"] = "A name for the node."
    summary = (written and inspect.getdoc(written)) or spec.description or f"The {spec.name} op."
    parameters = (inspect.signature(written) if written else signature_of(spec)).parameters
    parts = [_wrapped(summary)]
    if spec.deprecation:
        parts.append(_wrapped(f"Deprecated: {spec.deprecation}"))
    if "Args:" not in summary:
        parts.append(_section("Args", {n: described[n] for n in parameters if n in described}))
    if "Returns:" not in summary:
        parts.append(_section("Returns", {p.name: _about_port(p) for p in spec.outputs}))
    if gradient and gradient.__doc__:
        parts.append(_wrapped(f"Gradient: {' '.join(gradient.__doc__.split())}"))
    return "\n\n".join(filter(None, parts))


def _about_port(port: Port) -> str:
    what = "A list of tensors" if port.iterable else "A tensor"
    return f"{what}{f' ({port.dtype})' if port.dtype else ''}. {port.description}".strip()


def _about_attribute(attribute: Attribute) -> str:
    kind = "" if attribute.type == "any" else f"({'list of ' * attribute.iterable}{attribute.type})"
    return f"{kind} {attribute.description}".strip() or "A setting."


def _section(title: str, entries: Mapping[str, str]) -> str:
    lines = [_wrapped(f"    {name}: {text}", " " * 8) for name, text in entries.items()]
    return "\n".join([f"{title}:", *lines]) if lines else ""


def _wrapped(text: str, indent: str = "") -> str:
    """Long lines are broken and none are joined, so that examples and lists keep their form."""
    first, *rest = text.split("\n")
    lines = [first, *(indent + line if line.strip() else "" for line in rest)]
    wrapper = textwrap.TextWrapper(
        WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(line if len(line) <= WIDTH else wrapper.fill(line) for line in lines)


def literal(value: Any) -> str:
    """Source text that evaluates to a default value."""
    if isinstance(value, np.dtype):
        return repr(value.name)
    if isinstance(value, np.ndarray | np.generic):
        return literal(value.tolist())
    if type(value) is float and not math.isfinite(value):
        return f"float('{value}')"
    if type(value) in (list, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    return repr(value) if type(value) in (bool, int, float, str, bytes, type(None)) else "..."


def quoted(text: str) -> str:
    """A triple-quoted string for this text, whatever it holds."""
    plain = "".join(
        c if c in '\n"' or (c.isprintable() and c != "\\") else c.encode("unicode_escape").decode()
        for c in text
    )
    return '"""' + plain.replace('"', '\\"') + "\n" * ("\n" in text) + '"""'


def function_source(
    name: str,
    signature: Signature,
    annotations: Mapping[str, str],
    returns: str,
    doc: str = "",
    body: str = "",
) -> str:
    """The text of a function. Every name must be an identifier already."""
    typed = [
        parameter.replace(
            annotation=_Text(annotations[key]) if key in annotations else parameter.empty,
            default=parameter.empty
            if parameter.default is parameter.empty
            else _Text(literal(parameter.default)),
        )
        for key, parameter in signature.parameters.items()
    ]
    inside = "\n".join(filter(None, [doc and quoted(doc), body])) or "..."
    head = f"def {name}{Signature(typed, return_annotation=_Text(returns))}:\n"
    return f"{head}{textwrap.indent(inside, '    ')}\n"


class _Text(str):
    """Source text, which a Signature prints without quotes."""

    __repr__ = str.__str__
