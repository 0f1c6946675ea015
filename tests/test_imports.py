import ast
import subprocess
import sys
from pathlib import Path

import pytest

import graphlab as gl


def python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def test_every_public_name_is_what_a_type_checker_is_told():
    tree = ast.parse(Path(gl.__file__).read_text(encoding="utf-8"))
    (block,) = (node for node in tree.body if isinstance(node, ast.If))
    declared = {}
    exec(compile(ast.Module(block.body, []), "declared", "exec"), {}, declared)
    assert {*declared, "explore"} == set(gl.__all__) <= set(dir(gl))
    assert all(getattr(gl, name) is value for name, value in declared.items())


def test_no_module_imports_a_private_name():
    """Ruff's SLF rule sees `thing._name`, but not `from module import _name`."""
    root = Path(__file__).parents[1]
    folders = "graphlab", "widgets", "scripts", "benchmarks"
    private = [
        f"{path.name}: {node.module}.{alias.name}"
        for folder in folders
        for path in (root / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith(folders))
        for alias in node.names
        if alias.name.startswith("_") and not alias.name.endswith("__")
    ]
    assert not private


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Grpah'"):
        _ = gl.Grpah


def test_the_first_name_used_brings_the_ops_also_in_several_threads():
    code = """
from concurrent.futures import ThreadPoolExecutor
import graphlab as gl
uses = [
    lambda: (gl.Graph().constant(1.0) + 1).operation.type,
    lambda: gl.op_spec("Relu").name,
    lambda: gl.rules.active("Tanh").name,
    lambda: float(gl.grad(lambda x: gl.ops.square(x))(3.0)),
]
print(*ThreadPoolExecutor(4).map(lambda use: use(), uses))
"""
    assert python(code) == "Add Relu default 6.0"


@pytest.mark.slow
def test_the_gpu_tests_are_found_without_jupyter_and_the_extras():
    missing = "anywidget ipywidgets traitlets graphviz onnx playwright nbformat dask tensorboard"
    found = python(
        f"import sys, pytest; sys.modules.update(dict.fromkeys({missing.split()}))\n"
        "sys.exit(pytest.main(['-m', 'gpu', '--collect-only', '-q']))"
    )
    for file in ("ops/test_samples", "backends/test_device", "backends/test_staying_on_device"):
        assert f"tests/{file}.py:" in found
