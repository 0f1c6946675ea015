"""Writes docs/ops.md from the ops' own definitions. Run with `make docs`."""

from pathlib import Path

from graphlab import ops
from graphlab.autodiff.library import library
from graphlab.core.spec import OpDefinition, definitions

PAGE = Path(__file__).parents[1] / "docs/ops.md"
INTRODUCTION = """# Ops

<!-- Written by scripts/op_reference.py. Edit the ops, and run `make docs`. -->

Each function of `gl.ops` adds a node when it is given a graph tensor, and computes when it is
given arrays. The NumPy function of the same name does the same. They follow NumPy's broadcasting
and promotion on float16, float32, float64, integers and bool; a Python number takes on the
precision of the array that it meets.

A typed rule finds the ports and attributes on its `op` under the names below; `*` marks a list.
Every op also has the rules `default` and `zero`: see [Rules](rules.md).

| Op type | Function | Ports | Attributes | What it computes | Gradient | More rules |
| --- | --- | --- | --- | --- | --- | --- |
"""


def row(definition: OpDefinition) -> str:
    spec, gradient = definition.spec, definition.gradient
    inputs, outputs = (
        ", ".join("*" * port.iterable + port.name for port in ports)
        for ports in (spec.inputs, spec.outputs)
    )
    differentiable = gradient is not None and gradient.__name__ != "no_gradient"
    more = [name for name in library(definition) if name not in ("default", "zero")]
    cells = [
        spec.name,
        ", ".join(f"`{name}`" for name in spec.endpoints),
        f"`{inputs} → {outputs}`",
        ", ".join(f"`{a.name}`" for a in (*spec.attributes, *spec.optional_attributes)),
        spec.description.replace("*", r"\*"),
        " ".join((gradient.__doc__ or "").split()) if differentiable else "None.",
        ", ".join(more) if differentiable else "",
    ]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def page() -> str:
    ours = [definition for _, definition in sorted(definitions.items()) if definition.builtin]
    own_node = {name for definition in ours for name in definition.spec.endpoints}
    others = ", ".join(f"`{name}`" for name in ops.__all__ if name not in own_node)
    rows = "".join(row(definition) for definition in ours if not definition.spec.hidden)
    return f"{INTRODUCTION}{rows}\n## Made of other ops\n\n{others}.\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
