"""Writes the op reference and the type stubs from the ops' own specs. Run with `make docs`."""

import importlib
from collections import defaultdict
from pathlib import Path

from graphlab import ops
from graphlab.autodiff.library import library
from graphlab.core.spec import LEAVES, OpDefinition, built_in
from graphlab.ops.framework.stand_in import stand_ins
from scripts import op_stubs

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/ops.md"
FRAMEWORKS = {"tensorflow": "TensorFlow", "onnx": "ONNX", "torch": "PyTorch"}
INTRODUCTION = """# Ops

<!-- Written by scripts/op_reference.py. Edit the ops, and run `make docs`. -->

Each function of `gl.ops` adds a node when it is given a graph tensor, and computes when it is
given arrays. The NumPy function of the same name does the same. They follow NumPy's broadcasting
and promotion on float16, float32, float64, integers and bool; a Python number takes on the
precision of the array that it meets.

A typed rule finds the ports and attributes on its `op` under the names below; `*` marks a list.
Every op also has the rules `default` and `zero`: see [Rules](rules.md).
"""


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in line) + " |\n"
        for line in lines
    )


def code(names) -> str:
    return ", ".join(f"`{name}`" for name in names)


def row(definition: OpDefinition) -> list[str]:
    spec, gradient = definition.spec, definition.gradient
    inputs, outputs = (
        ", ".join("*" * port.iterable + port.name for port in ports)
        for ports in (spec.inputs, spec.outputs)
    )
    attributes = [a.name for a in spec.attributes]
    attributes += [f"{a.name}={a.default!r}" for a in spec.optional_attributes]
    differentiable = gradient is not None and gradient.__name__ != "no_gradient"
    more = [name for name in library(definition) if name not in ("default", "zero")]
    deprecation = f" Deprecated: {spec.deprecation}" if spec.deprecation else ""
    return [
        spec.name,
        code(spec.endpoints),
        f"`{inputs} → {outputs}`",
        code(attributes),
        (spec.description + deprecation).replace("*", r"\*"),
        (gradient.__doc__ or "") if differentiable else "None.",
        ", ".join(more) if differentiable else "",
    ]


def foreign_names() -> dict[str, dict[str, tuple[str, ...]]]:
    """For each framework that has an importer: its names for our op types."""
    return {
        title: importlib.import_module(f"graphlab.interop.{folder}.names").NAMES
        for folder, title in FRAMEWORKS.items()
    }


REFUSED = """Reductions take `where=` and `initial=`. A function that chooses elements by their
values, such as `nonzero`, `unique` or `interp`, adds a [guard](tracing.md#guards).

## What is refused

Each of these raises an error that names your line.

- Complex numbers, and so FFTs, `logm`, and eigenvalues or roots that are not real.
- The extra columns of a complete QR; generalised eigenproblems; sparse matrices.
- A gradient by the order of a Bessel function, or by the parameters of an incomplete gamma or beta
  function. Those must each be one number.
- Special functions and distributions that are not listed above.
- Quantiles by other methods than linear, lower, higher, nearest and midpoint.
- `np.float64(x)`. Write `x.astype(float)`.
- SciPy's solvers, integrators, interpolators and filters: `optimize`, `integrate`, `interpolate`,
  `ndimage`, and `signal` beyond its convolutions. An adaptive solver such as `odeint` controls the
  error of its values but not of their gradients, so write its steps out.
"""


def stand_in_rows() -> list[list[str]]:
    by_module = defaultdict(list)
    for name in sorted(stand_ins):
        module, _, function = name.rpartition(".")
        if module.startswith("scipy.stats."):
            module, function = "scipy.stats", name.removeprefix("scipy.stats.")
        if module not in ("partial", "rare") and "__" not in function:
            by_module[module].append(function)
    return [[code([module]), code(names)] for module, names in by_module.items()]


def page() -> str:
    ours = [definition for _, definition in sorted(built_in.items())]
    listed = [definition for definition in ours if not definition.spec.hidden]
    hidden = [definition for definition in ours if definition.spec.hidden]
    own_node = {name for definition in ours for name in definition.spec.endpoints}
    head = ["Op type", "Function", "Ports", "Attributes", "What it computes"]
    parts = [
        INTRODUCTION,
        table([*head, "Gradient", "More rules"], [row(definition) for definition in listed]),
        "## Made of other ops\n",
        code(name for name in ops.__all__ if name not in own_node) + ".\n",
        "## More of NumPy and SciPy\n",
        "These work on graph tensors too, and are made of the ops above. SciPy's that are no "
        "ufuncs work only in a traced function.\n",
        table(["Module", "Functions"], stand_in_rows()),
        REFUSED,
        "## Helper ops\n",
        "These appear in backward and imported graphs, and are not listed in `gl.ops`.\n",
        table(head, [row(definition)[: len(head)] for definition in hidden]),
    ]
    if frameworks := foreign_names():
        types = sorted(definition.spec.name for definition in (*LEAVES, *ours))
        rows = [[t, *(code(n.get(t, ())) or "none" for n in frameworks.values())] for t in types]
        parts += ["## Names in other frameworks\n", table(["Op type", *frameworks], rows)]
    return "\n".join(parts)


GENERATED = {PAGE: page, op_stubs.OPS: op_stubs.ops_stub, op_stubs.METHODS: op_stubs.methods_stub}

if __name__ == "__main__":
    for path, render in GENERATED.items():
        path.write_text(render(), encoding="utf-8", newline="\n")
