"""Writes js/generated/: the page's types and its tests' fixtures. `npm run wire` runs it.

That comes before every type check and test run, so neither can see a stale copy.
"""

import json
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

import graphlab as gl
from graphlab.explain.typeset import Tree
from graphlab.interop.files import replacing
from graphlab_widgets import explorer
from graphlab_widgets.wire import schema
from graphlab_widgets.wire.numbers import Encoder
from graphlab_widgets.wire.serialize import as_columns, as_message
from graphlab_widgets.wire.structure import structure

FOLDER = Path(__file__).parents[1] / "js/generated"
SIMPLE = {
    **{str: "string", int: "number", float: "number", bool: "boolean"},
    **{NoneType: "null", bytes: "DataView", Tree: "Tree"},
}


def typescript() -> str:
    declared = {"Tree": "string | [string, ...Tree[]]"}

    def fields(hints: dict[str, Any]) -> str:
        return "{ " + "".join(f"{name}: {spelled(hint)}; " for name, hint in hints.items()) + "}"

    def spelled(hint: Any) -> str:
        origin, arguments = get_origin(hint), get_args(hint)
        if hint in SIMPLE:
            return SIMPLE[hint]
        if origin is Literal:
            return " | ".join(map(json.dumps, arguments))
        if origin in (Union, UnionType):
            return " | ".join(map(spelled, arguments))
        if origin is list or (origin is tuple and arguments[-1] is ...):
            return f"Array<{spelled(arguments[0])}>"
        if origin is tuple:
            return f"[{', '.join(map(spelled, arguments))}]"
        if origin is dict:
            return f"Partial<Record<{', '.join(map(spelled, arguments))}>>"
        declared[hint.__name__] = fields(get_type_hints(hint))  # a TypedDict or a NamedTuple
        return hint.__name__

    for name, value in vars(schema).items():
        if get_origin(value) is Literal:
            declared[name] = spelled(value)
        elif isinstance(value, int):  # a type with one value: the page's copy must equal it
            declared[name] = str(value)
        elif isinstance(value, type) and value.__module__ == schema.__name__:
            spelled(value)
    requests = []
    for handler in vars(explorer).values():
        for name in getattr(handler, "REQUESTS", ()):
            hints = get_type_hints(getattr(handler, name))
            result = spelled(hints.pop("return"))
            requests.append(f"  {name}: {{ arguments: {fields(hints)}; result: {result} }};\n")
    declared["Requests"] = f"{{\n{''.join(requests)}}}"
    lines = [f"export type {name} = {text};\n" for name, text in declared.items()]
    return (
        "// Generated from widgets/graphlab_widgets/wire/schema.py, which explains it.\n"
        + "".join(lines)
    )


def fan_out() -> gl.Debugger:
    """loss = 3 x + x x at x = 2. In the backward pass, x gets 2 + 2 and then 3."""
    graph = gl.Graph()
    x, three = graph.placeholder("x", "float64", (), value=2.0), graph.constant(3.0, name="three")
    triple, square = gl.ops.multiply(three, x, name="triple"), gl.ops.multiply(x, x, name="square")
    return gl.Debugger(graph, gl.ops.add(triple, square, name="loss"))


def examples() -> dict[str, gl.Debugger]:
    cut, broken = fan_out(), fan_out()
    cut.rules.use("Mul", "zero")
    broken.rules.register("Mul", lambda op, grad: 1 / 0, name="broken")

    def masked(x: Any, mask: Any) -> Any:
        return gl.ops.softmax(gl.ops.add(x, mask, name="scores"))[0]

    def doubling(x: Any) -> Any:
        return gl.ops.while_loop(lambda x: x < 2, lambda x: x * 2, x)

    graph = gl.Graph()
    x, index = graph.variable("x", [1.0]), graph.placeholder("i", "int64", (), value=5)
    out_of_range = gl.ops.exp(gl.ops.take(x, index), name="loss")
    masks = {"mask": "-inf", "overflow": "inf"}
    return {
        "fanOut": fan_out(),
        "cut": cut,
        "brokenRule": broken,
        "brokenOp": gl.Debugger(graph, out_of_range),
        "loop": gl.Debugger(gl.trace(doubling, 1.0)),
        **{
            name: gl.Debugger(gl.trace(masked, np.ones(5), np.array([0, 0, 0, 0, float(last)])))
            for name, last in masks.items()
        },
    }


def fixture(debugger: gl.Debugger) -> dict[str, Any]:
    """What the kernel sends for a debugger, and the same as plain JSON to compare it with."""
    encoder = Encoder(debugger.recording())
    data = {
        "structure": structure(encoder.recording.plan),
        "numbers": encoder.numbers(),
        "explanations": encoder.explanations(range(encoder.length), with_questions=True),
    }
    return {"sent": as_columns(data), "plain": as_message(data, [])}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    fixtures = {name: fixture(debugger) for name, debugger in examples().items()}
    for name, text in {"wire.ts": typescript(), "fixtures.json": json.dumps(fixtures)}.items():
        with replacing(FOLDER / name) as file:  # the check and the tests may run side by side
            file.write(text.encode())
