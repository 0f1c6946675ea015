"""`graphlab ops`: our own op types, or those of TensorFlow's definitions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from graphlab.autodiff.registry import rules
from graphlab.cli.console import columns
from graphlab.core.errors import FormatError, unknown_name
from graphlab.core.spec import OpSpec, built_in
from graphlab.interop.files import replacing
from graphlab.interop.tensorflow import read_op_specs, render_wrappers


def chosen_specs(
    names: Sequence[str], op_list: Path | None, api_defs: Sequence[Path]
) -> list[OpSpec]:
    if op_list:
        specs = read_op_specs(op_list, *api_defs)
    else:
        specs = {n: d.spec for n, d in sorted(built_in.items()) if names or not d.spec.hidden}
    for name in names:
        if name not in specs:
            raise unknown_name("op type", name, specs)
    return [specs[name] for name in dict.fromkeys(names or specs)]


def write_wrappers(specs: Sequence[OpSpec], path: Path) -> None:
    if path.suffix.lower() != ".py":
        raise FormatError(f"{path}: wrappers are a Python module. End the name in .py.")
    with replacing(path.expanduser()) as file:
        file.write(render_wrappers(specs).encode())


def describe(spec: OpSpec, is_ours: bool) -> dict[str, Any]:
    """As plain JSON data. A port that holds a list has a star, as in the op reference."""
    optional = [f"{a.name}={a.default!r}" for a in spec.optional_attributes]
    return {
        "name": spec.name,
        "functions": list(spec.endpoints),
        "inputs": ["*" * port.iterable + port.name for port in spec.inputs],
        "outputs": ["*" * port.iterable + port.name for port in spec.outputs],
        "attributes": [a.name for a in spec.attributes] + optional,
        "rules": list(rules.names(spec.name)) if is_ours else [],
        "description": spec.description,
    }


def listing(entries: Sequence[Mapping[str, Any]]) -> str:
    return "\n".join(columns((e["name"], e["description"].partition("\n")[0]) for e in entries))


def page(entry: Mapping[str, Any]) -> str:
    lists = [(key, ", ".join(v)) for key, v in entry.items() if v and isinstance(v, list)]
    return "\n".join([f"{entry['name']}: {entry['description']}", *columns(lists, "  ")])
