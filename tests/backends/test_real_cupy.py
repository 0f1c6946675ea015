"""Every name and keyword that graphlab calls, held against CuPy itself. That needs no GPU."""

import ast
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import graphlab as gl
from graphlab.backends import get_backend
from graphlab.interop.tracing.traced import Traced
from tests.interop.tracing.test_trace_programs import PROGRAMS, example
from tests.ops.test_samples import CASES, SLOPED
from tests.support import stand_in_cupy
from tests.support.checks import Built

pytestmark = pytest.mark.slow  # the package takes over 300 MB
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def cupy():
    return pytest.importorskip("cupy", reason="`make test-slow` installs CuPy")


def fault(cupy, owner, name, count, keywords):
    """Why CuPy would refuse a call, if it would."""
    function = {"cupy": cupy, "ndarray": cupy.ndarray}.get(owner) or cupyx_special()
    for part in name.split("."):
        if (function := getattr(function, part, None)) is None:
            return "is missing"
    if isinstance(function, cupy.ufunc):
        return "takes no such keyword" if set(keywords) - {"out", "dtype", "casting"} else None
    try:
        signature_of(function).bind_partial(*[None] * count, **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error) if count or keywords else None
    return None


def signature_of(function):
    """A compiled function has its own in the first line of its docstring."""
    try:
        return inspect.signature(function)
    except ValueError:
        listed = re.match(r"[\w.]+\((.*)\)( ->.*)?$", function.__doc__.partition("\n")[0])[1]
    names = [
        re.sub(r"=.*", "", part).split()[-1]
        for part in re.sub(r"\(.*?\)", "", listed).split(",")
        if part
    ]
    bound = names[:1] == ["self"] and hasattr(function, "__self__")
    return inspect.signature(eval(f"lambda {', '.join(names[bound:])}: None"))


def cupyx_special():
    from cupyx.scipy import special

    return special


def faults(cupy, calls):
    return {call: found for call in calls if (found := fault(cupy, *call))}


def written():
    """The uses of `xp`, of a backend's `library` and of its `special`, run by tests or not."""
    for path in (*ROOT.glob("graphlab/**/*.py"), *ROOT.glob("widgets/**/*.py")):
        if "tensorflow" in path.parts:  # a GraphDef has a `library` too
            continue
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        calls = {node.func: node for node in nodes if isinstance(node, ast.Call)}
        for node in (node for node in nodes if isinstance(node, ast.Attribute)):
            text = f".{ast.unparse(node)}"
            for marker, owner in (
                (".xp.", "cupy"),
                (".library.", "cupy"),
                (".special.", "special"),
            ):
                name = text.partition(marker)[2]
                if name.replace(".", "").isidentifier() and not text.startswith(".torch."):
                    call = calls.get(node) or ast.Call(node, [], [])
                    keywords = frozenset(keyword.arg for keyword in call.keywords if keyword.arg)
                    yield owner, name, len(call.args), keywords


def test_the_check_finds_what_cupy_lacks(cupy):
    wrong = [
        ("cupy", "errstate", 0, ()),
        ("cupy", "take", 2, ("mode",)),
        ("cupy", "add", 2, ("where",)),
        ("ndarray", "sum", 1, ("initial",)),
    ]
    assert list(faults(cupy, wrong)) == wrong


def test_the_calls_in_the_source(cupy):
    calls = set(written())
    assert len(calls) > 80 and faults(cupy, calls) == {}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_calls_that_every_op_its_rule_and_the_tools_make(cupy):
    """These include the methods of arrays, and functions that are looked up by name."""
    with stand_in_cupy.installed():
        for case in CASES:
            built = Built(case, case.arrays(), backend="cupy")
            for _ in range(2):  # the second run is optimised
                built.run()
            if case in SLOPED:
                loss = built.weighted_sum(built.ys)
                debugger = gl.Debugger(built.graph, loss, built.feeds(), backend="cupy")
                gl.diagnose(debugger)
                gl.check_gradients(debugger)
                gl.Explorer(debugger).close()
        for function in PROGRAMS:
            gl.trace(function, get_backend("cupy").asarray(example(0)))
    assert len(stand_in_cupy.calls) > 100 and faults(cupy, stand_in_cupy.calls) == {}


def test_without_a_gpu_it_says_that_the_gpu_is_missing(cupy):
    try:
        get_backend("cupy")
    except gl.BackendError as error:
        assert "installed, but finds no GPU" in str(error)
    else:
        assert cupy.cuda.runtime.getDeviceCount() > 0


def test_cupys_array_leaves_an_operator_to_a_traced_one(cupy, monkeypatch):
    """An array that only has a header needs no GPU. What graphlab would then do is left out."""
    memory = cupy.cuda.UnownedMemory(4096, 72, None, device_id=0)
    x = cupy.ndarray((3, 3), float, cupy.cuda.MemoryPointer(memory, 0))
    for name in ("__rmul__", "__rmatmul__", "__rsub__", "__lt__"):
        monkeypatch.setattr(Traced, name, lambda self, other: "ours")
    monkeypatch.setattr("graphlab.interop.tracing.traced.call_ufunc", lambda *args: "ours")

    def f(w):
        assert [x * w, x @ w, x - w, x > w] == ["ours"] * 4
        with monkeypatch.context() as patch:
            patch.setattr(w.tracer.backend, "on_device", True)
            assert np.add(x, w) == "ours"
        return w

    gl.trace(f, np.ones((3, 3)))
