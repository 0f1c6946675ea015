"""The type stubs of `gl.ops` and of Output's array methods. `op_reference` writes them."""

import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from graphlab import ops
from graphlab.ops.array import numpy_protocol as protocol
from graphlab.ops.framework.define import functions, op_behind
from graphlab.ops.framework.signatures import annotations_of, function_source, result_annotation

ROOT = Path(__file__).parents[1]
OPS = ROOT / "graphlab/ops/__init__.pyi"
METHODS = ROOT / "graphlab/core/array_methods.pyi"
HEADER = """# Written by scripts/op_stubs.py. Edit the ops, and run `make docs`.
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, SupportsIndex, overload

from numpy.typing import ArrayLike, DTypeLike
from typing_extensions import deprecated

from graphlab.core.output import Output
"""
IMPORTED = re.compile(r"\b(?:typing|collections\.abc|graphlab\.core\.output)\.")
OTHER_MEMBERS = """
def reshape(self, *shape: Any, **numpy_options: Any) -> Output: ...
def transpose(self, *axes: Any, **numpy_options: Any) -> Output: ...
def ravel(self, order: str = "C") -> Output: ...
def copy(self, order: str = "C") -> Output: ...
def flatten(self, order: str = "C") -> Output: ...
def conj(self) -> Output: ...
def conjugate(self) -> Output: ...
def nonzero(self) -> tuple[Any, ...]: ...
def compress(self, condition: Any, axis: int | None = None) -> Output: ...
@property
def imag(self) -> Output: ...
@property
def real(self) -> Output: ...
@property
def T(self) -> Output: ...
@property
def mT(self) -> Output: ...
@property
def ndim(self) -> int: ...
@property
def size(self) -> Any: ...  # an int, or an Output if a size is unknown
def __len__(self) -> int: ...
def __iter__(self) -> Iterator[Output]: ...
def __contains__(self, item: ArrayLike) -> bool: ...
def __getitem__(self, key: Any) -> Output: ...
def __setitem__(self, key: Any, value: ArrayLike) -> None: ...
def __divmod__(self, other: ArrayLike) -> tuple[Output, Output]: ...
def __rdivmod__(self, other: ArrayLike) -> tuple[Output, Output]: ...
def __round__(self, decimals: int = 0, /) -> Output: ...
def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any: ...
def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any: ...
"""


def written(annotation):
    """A hand-written annotation as the stub spells it. A type variable becomes Any."""
    return re.sub(r"~\w+", "Any", IMPORTED.sub("", inspect.formatannotation(annotation)))


def typed(name):
    """A function's signature, its parameters' types and its result's type."""
    function = functions[name]
    signature = inspect.signature(function, eval_str=True)
    if not hasattr(function, "__wrapped__"):
        return signature, annotations_of(op_behind(name).spec), "Any"
    types = {key: written(p.annotation) for key, p in signature.parameters.items()}
    return signature, types, written(signature.return_annotation)


def function_stub(name):
    """An op's function gives graph tensors if its first input is one."""
    spec, (signature, types, returns) = getattr(op_behind(name), "spec", None), typed(name)
    doc, first = inspect.getdoc(functions[name]), next(iter(types), None)
    mark = f"@deprecated({spec.deprecation!r})\n" if spec and spec.deprecation else ""
    if not (spec and returns == "Any" and first == spec.inputs[0].name):
        return mark + function_source(name, signature, types, returns, doc)
    symbolic = {**types, first: "Sequence[Output]" if spec.inputs[0].iterable else "Output"}
    forms = [
        function_source(name, signature, symbolic, result_annotation(spec), doc),
        function_source(name, signature, types, "Any"),
    ]
    return "".join(f"@overload\n{mark}{form}" for form in forms)


def ops_stub():
    first_names = {}
    definitions, aliases = [], []
    for name, function in functions.items():
        if first_names.setdefault(function, name) == name:
            definitions.append(function_stub(name))
        else:
            aliases.append(f"{name} = {first_names[function]}\n")
    definitions.sort(key=lambda text: re.search(r"def (\w+)", text)[1])
    return tidied(OPS, f"__all__ = {ops.__all__}\n{''.join(definitions + sorted(aliases))}")


def method_stub(name):
    signature, types, _ = typed(name)
    _, *rest = signature.parameters.values()
    this = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    options = inspect.Parameter("numpy_options", inspect.Parameter.VAR_KEYWORD)
    summary = inspect.getdoc(functions[name]).partition("\n\n")[0]
    signature = signature.replace(parameters=[this, *rest, options])
    return function_source(name, signature, {**types, options.name: "Any"}, "Output", summary)


def methods_stub():
    binary = [*protocol.BINARY_OPERATORS, *(f"r{name}" for name in protocol.BINARY_OPERATORS)]
    members = [
        f"def __{name}__(self, other: ArrayLike, /) -> Output: ..."
        + "  # type: ignore[override]" * (name in ("eq", "ne"))
        + "\n"
        for name in (*binary, *protocol.COMPARISONS)
    ]
    members += [f"def __{name}__(self) -> Output: ...\n" for name in protocol.UNARY]
    members += [method_stub(m) for m in protocol.METHODS.split() if f" {m}(" not in OTHER_MEMBERS]
    body = '"""What `ops` adds to Output on import, where a type checker cannot see it."""\n\n'
    body += "".join(members) + OTHER_MEMBERS
    return tidied(METHODS, f"class ArrayMethods:\n{textwrap.indent(body, '    ')}")


def tidied(path, code):
    """A stub with the imports that it needs, formatted like the rest of the source."""
    code_only = re.sub(r'""".*?"""', "", code, flags=re.DOTALL)
    modules = set(re.findall(r"\b((?:graphlab|numpy)(?:\.\w+)*)\.\w+", code_only))
    text = HEADER + "".join(f"import {module}\n" for module in modules) + code
    for command in (["check", "--quiet", "--fix-only", "--select=F401,I,RUF022"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--stdin-filename", path]
        text = subprocess.run(
            ruff, input=text, stdout=subprocess.PIPE, encoding="utf-8", cwd=ROOT, check=True
        ).stdout
    return text
