"""graphlab's public names and their parameters, as plain data.

At a release, `python -m tests.support.surface > tests/released_api.txt` records them.
"""

import inspect
import re
from pathlib import Path

import click

import graphlab
import graphlab_widgets
from graphlab.cli import main

PACKAGES = {"gl": graphlab, "gl.ops": graphlab.ops, "graphlab_widgets": graphlab_widgets}
_OURS = ("Error", "Warning", "Operation", "Output", "Step", "Sweep")  # only graphlab makes these


def parameters(thing):
    """As they are written in a `def`, without annotations. A default that is no scalar is "…"."""
    if not (inspect.isfunction(thing) or inspect.isclass(thing)) or thing.__name__.endswith(_OURS):
        return []
    plain = []
    for parameter in inspect.signature(thing).parameters.values():
        default = parameter.default
        if default is not parameter.empty and not isinstance(default, str | int | float | None):
            default = ...
        if parameter.name != "self" and not parameter.name.startswith("_"):
            plain.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(plain))[1:-1].replace("Ellipsis", "…").replace(",", "").split()


def flags(command):
    """The options of a `graphlab` command."""
    found = main.get_command(click.Context(main), command).params
    return [f for option in found for f in (*option.opts, *option.secondary_opts) if f[0] == "-"]


def surface():
    """Each name, with its parameters or its flags."""
    listed = listed_members()
    found = {f"${name}": flags(name) for name in main.list_commands(click.Context(main))}
    for prefix, package in PACKAGES.items():
        for name in package.__all__:
            thing = getattr(package, name)
            found[f"{prefix}.{name}"] = parameters(thing)
            for member in listed.get(name, ()) if prefix == "gl" else ():
                found[f"{prefix}.{name}.{member}"] = parameters(getattr(thing, member, None))
    return found


def listed_members():
    """For each class on the API page, the members that the page offers."""
    page = (Path(__file__).parents[2] / "docs/api.md").read_text(encoding="utf-8")
    entries = re.findall(r"autoclass:: (\w+)\n(?: +:members:(.*(?:\n {6}.*)*))?", page)
    return {name: re.findall(r"\w+", listed) for name, listed in entries}


if __name__ == "__main__":
    for name, words in surface().items():
        print(name, *words)
