"""TensorFlow's op definitions as specs, and the wrappers that are rendered from specs."""

import inspect
import subprocess
import sys
import types
import warnings
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format
from mypy import api as mypy
from tensorboard.compat.proto import api_def_pb2, op_def_pb2

import graphlab as gl
from graphlab.interop.tensorflow import read_op_specs, render_wrappers

ROOT = Path(__file__).parents[3]
OPS, API = (Path(__file__).parent / "op_defs" / name for name in ("ops.pbtxt", "api.pbtxt"))
PUBLISHED = ROOT.parent / "shared/cases/tensorflow-op-defs"
published = pytest.mark.skipif(not PUBLISHED.exists(), reason="Needs TensorFlow's op registry.")


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def imported(specs):
    module = types.ModuleType("wrappers")
    with warnings.catch_warnings(action="error"):  # such as an invalid escape
        exec(compile(render_wrappers(specs), "wrappers.py", "exec"), vars(module))
    return module


def names(items):
    return [item.name for item in items]


def test_an_op_list_alone():
    specs = read_op_specs(OPS)
    assert list(specs) == ["ScaleRows", "Deal", "Tanh", "LeakyRelu", "If"]
    scale, deal = specs["ScaleRows"], specs["Deal"]
    assert scale.inputs == (gl.Port("rows", "T", False, "The rows."), gl.Port("lambda", "float64"))
    assert scale.attributes == (gl.Attribute("power", "int"),)
    assert scale.optional_attributes == (
        gl.Attribute("shift", "float", 0.2),
        gl.Attribute("name", "string", 'a "b"\\'),
        gl.Attribute("strides", "int", (1, 2), iterable=True),
    )
    assert (scale.endpoints, scale.hidden, scale.deprecation) == (("ScaleRows",), False, None)
    assert deal.outputs == (gl.Port("hands", "out_type", iterable=True),)
    assert (names(deal.attributes), deal.deprecation) == (["players"], "Use DealV2.")
    assert [a.default for a in deal.optional_attributes] == ["float16", (None, 2), np.inf]


def test_an_api_overrides_the_op_list():
    specs = read_op_specs(OPS, API)
    scale = specs["ScaleRows"]
    assert names(scale.inputs) == ["factor", "rows"]
    assert scale.inputs[0].description == (
        'One for each row: """quoted""", \\n, café.\n\nENDS nothing, and nor does this: END'
    )
    assert scale.description == "Scales `rows` by `factor`.\n\nEND"
    assert scale.endpoints == ("linalg.ScaleRows", "OldScale")
    assert (scale.attributes, scale.optional_attributes[0].default) == ((), 1)
    assert specs["Deal"].hidden and "NotInThisBuild" not in specs


def test_a_later_api_overrides_what_it_sets_and_keeps_the_rest(tmp_path):
    later = """op { graph_op_name: "ScaleRows" in_arg { name: "lambda" rename_to: "gain" }
                    endpoint { name: "Gain" } deprecation_message: "Multiply."
                    description_prefix: "Before." description_suffix: "After." }
               op { graph_op_name: "Deal" visibility: VISIBLE }"""
    later = written(tmp_path / "later.pbtxt", later)
    specs = read_op_specs(OPS, API, later)
    scale = specs["ScaleRows"]
    assert (names(scale.inputs), scale.endpoints) == (["gain", "rows"], ("Gain",))
    assert scale.inputs[0].description.startswith("One for each row")
    assert scale.description == "Scales `rows` by `gain`.\n\nBefore.\nEND\nAfter."
    assert (scale.deprecation, specs["Deal"].hidden) == ("Multiply.", False)
    assert read_op_specs(OPS, later, API)["Deal"].hidden


def test_binary_files_folders_and_files_from_windows_give_the_same(tmp_path):
    binary = text_format.Parse(OPS.read_text(), op_def_pb2.OpList()).SerializeToString()
    (folder := tmp_path / "api").mkdir()
    written(folder / "README.md", "Not a definition.")
    written(folder / "API.PBTXT", b"\xef\xbb\xbf" + API.read_bytes().replace(b"\n", b"\r\n"))
    assert read_op_specs(written(tmp_path / "OPS.PB", binary), folder) == read_op_specs(OPS, API)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("op {", "not a text ApiDefs"),
        (b"\xff\xfeo\0", "UTF-8"),
        ("op { summary: <<END\nnever closed", "<<END of line 1"),
        ("op { summary: <<END\na\nb\nEND\n  sumary: 'x' }", "5:3.*sumary"),
        ("op { summary: 'x' }", "graph_op_name"),
        ("op { graph_op_name: 'Tanh' in_arg { name: 'z' } }", "'Tanh'.*no in_arg 'z'"),
        ("op { graph_op_name: 'ScaleRows' arg_order: ['rows', 'rows'] }", "arg_order"),
        ("op { graph_op_name: 'Deal' attr { name: 'limit' default_value { s: '' } } }", "no float"),
        ("op { attr { default_value { " + "func { attr { value { " * 5000, "not a text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_api_file_is_named_with_the_cause(tmp_path, content, cause):
    with pytest.raises(gl.FormatError, match=rf"bad\.pbtxt: .*{cause}"):
        read_op_specs(OPS, API, written(tmp_path / "bad.pbtxt", content))


HUGE = "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 99999999999 } } float_val: 1 }"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad.pb", b"", "empty"),
        ("bad.pb", b"\x0a\x7fcut short", "not a binary OpList"),
        ("bad.pb", OPS.read_bytes(), r"extension \.pbtxt"),
        ("bad.pbtxt", API.read_bytes(), "graph_op_name"),
        ("bad.pbtxt", "op { name: 'A' } op { name: 'A' }", "name of its own"),
        ("bad.pbtxt", "op { name: 'A' input_arg { name: 'x' type_attr: 'T' } }", "declared type"),
        ("bad.pbtxt", "op { name: 'A' attr { name: 'k' type: 'integer' } }", "unknown type"),
        (
            "bad.pbtxt",
            f"op {{ name: 'A' attr {{ name: 'k' type: 'tensor' default_value {{ {HUGE} }} }} }}",
            "at most",
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_op_list_is_named_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(gl.FormatError, match=rf"{name}: .*{cause}"):
        read_op_specs(written(tmp_path / name, content))


def test_the_package_imports_without_its_extra():
    program = """if True:
        import sys
        sys.modules["tensorboard"] = sys.modules["google.protobuf"] = None
        from graphlab.interop.tensorflow import read_op_specs
        read_op_specs("ops.pb")"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert 'its "tensorflow" extra' in run.stderr.splitlines()[-1]


def test_wrappers_have_their_specs_signatures_and_words():
    module = imported(read_op_specs(OPS, API))
    assert module.__all__ == ["if_", "leaky_relu", "linalg", "old_scale", "tanh"]
    parameters = inspect.signature(module.linalg.scale_rows).parameters
    assert list(parameters) == ["factor", "rows", "power", "shift", "name_", "strides", "name"]
    assert [p.default for p in parameters.values()][2:] == [1, 0.2, 'a "b"\\', (1, 2), None]
    assert '"""quoted""", \\n, café.' in module.linalg.scale_rows.__doc__
    assert inspect.signature(module._deal).parameters["limit"].default == np.inf


def test_a_wrapper_says_how_to_supply_a_kernel_and_then_builds_the_op():
    module = imported(read_op_specs(OPS, API))
    with pytest.raises(gl.UnsupportedOpError, match="ScaleRows") as caught:
        module.linalg.scale_rows(2.0, [1.0, 3.0])

    def kernel(factor, rows, power, shift, **rest):
        return factor**power * rows + shift

    exec(str(caught.value).splitlines()[-1].strip(), {"gl": gl, "kernel": kernel})
    graph = gl.Graph()
    y = module.linalg.scale_rows(2.0, graph.constant([1.0, 3.0]), power=3, name="y")
    assert (y.operation.type, y.name) == ("ScaleRows", "y:0")
    np.testing.assert_allclose(gl.Session(graph).run(y), [8.2, 24.2])
    with pytest.warns(DeprecationWarning, match=r"Use linalg\.ScaleRows in place of OldScale"):
        assert module.old_scale(2.0, 1.0, shift=0) == 2
    with pytest.warns(DeprecationWarning, match="DealV2"), pytest.raises(gl.UnsupportedOpError):
        module._deal([1.0], 2)


def test_a_wrapper_uses_our_op_only_if_it_has_the_same_interface():
    module = imported(read_op_specs(OPS))
    assert module.tanh(0.5) == np.tanh(0.5)
    with pytest.raises(gl.UnsupportedOpError, match=r"gl\.ops\.leaky_relu, takes other"):
        module.leaky_relu(-1.0)


def odd_specs():
    words = ["class", "None", "name", "list", "float", "_call_wrapped", "", "_", "__x", "__all__"]
    words += ["1", "a.b", "a", "a.b.c", "A.B", "é", "x y", "x_y", "Tensor", "staticmethod.str"]
    words += ['"""\nraise SystemExit\n"""', "'); raise SystemExit; ('", "\\", "\0\r", "self"]
    rng = np.random.default_rng(0)

    def some(count):
        return [words[i] for i in rng.integers(len(words), size=count)]

    for number, word in enumerate(words):
        optional = [gl.Attribute(a, "string", b, description=b) for a, b in [some(2), some(2)]]
        yield gl.OpSpec(
            f"{word}{number}",
            tuple(gl.Port(name, word, description=word) for name in [word, *some(3)]),
            tuple(gl.Port(name) for name in some(number % 3)),
            (gl.Attribute(word, word),),
            (*optional, gl.Attribute("bound", "float", np.inf)),
            endpoints=(word, *some(2)),
            hidden=number % 5 == 0,
            description=word,
        )


def functions_in(space):
    for member in vars(space).values():
        member = getattr(member, "__func__", member)
        if inspect.isfunction(member) and member.__module__ == "wrappers":
            yield member
        elif inspect.isclass(member) and member.__module__ == "wrappers":
            yield from functions_in(member)


def op_types_called(module):
    called = []
    module._call_wrapped = lambda op_type, *rest: called.append(op_type) or []
    for function in functions_in(module):
        parameters = inspect.signature(function).parameters.values()
        function(*(0 for p in parameters if p.default is p.empty))
    return sorted(called)


# Wrappers use two modules of ours. Following those into PyTorch would take a minute.
MYPY_SETTINGS = f"""
[mypy]
strict = True
mypy_path = {ROOT}
cache_dir = {ROOT}/.mypy_cache/wrappers
[mypy-graphlab.*]
follow_imports = skip
[mypy-graphlab.core.tensor_type,graphlab.interop.tensorflow.wrappers]
follow_imports = silent
"""


def assert_well_typed(specs, tmp_path):
    """But for a wrong call at the end, which shows that mypy knows what a wrapper calls."""
    source = f"{render_wrappers(specs)}\n_call_wrapped(0, {{}}, {{}}, (), None)\n"
    settings = written(tmp_path / "mypy.ini", MYPY_SETTINGS)
    report, _, _ = mypy.run([f"--config-file={settings}", str(written(tmp_path / "w.py", source))])
    assert 'Argument 1 to "call_wrapped"' in report and "Found 1 error " in report, report[:3000]


def test_any_names_and_words_stay_names_and_words(tmp_path):
    specs = [*odd_specs(), *read_op_specs(OPS, API).values()]
    assert op_types_called(imported(specs)) == sorted(s.name for s in specs for _ in s.endpoints)
    assert_well_typed(specs, tmp_path)


@pytest.fixture(scope="module")
def registry():
    return read_op_specs(*(PUBLISHED / f"{name}.pb" for name in ("ops", "base_api", "java_api")))


@published
def test_tensorflows_registry(registry):
    partition = registry["DynamicPartition"]
    assert len(registry) == 1909
    assert [(p.name, p.dtype) for p in partition.inputs] == [("data", "T"), ("partitions", "int32")]
    assert [(p.name, p.iterable) for p in partition.outputs] == [("outputs", True)]
    assert (names(partition.attributes), partition.optional_attributes) == (["num_partitions"], ())
    assert names(registry["Sum"].inputs) == ["input", "axis"]
    assert (registry["Abs"].endpoints, names(registry["MapSize"].outputs)) == (
        ("math.Abs",),
        ["output"],
    )
    assert registry["BatchCholesky"].deprecation == "Use Cholesky instead."


@published
def test_published_text_reads_as_its_binary_form():
    base = api_def_pb2.ApiDefs.FromString((PUBLISHED / "base_api.pb").read_bytes())
    from_text = read_op_specs(PUBLISHED / "ops.pb", PUBLISHED / "original")
    from_binary = read_op_specs(PUBLISHED / "ops.pb", PUBLISHED / "base_api.pb")
    for name in ("DynamicPartition", "DynamicStitch", "Merge", "Switch"):
        assert from_text[name] == from_binary[name]
        [summary] = (op.summary for op in base.op if op.graph_op_name == name)
        assert from_text[name].description.startswith(f"{summary}\n\n")


@published
def test_every_op_of_the_registry_gets_typed_wrappers(registry, tmp_path):
    module = imported(registry)
    parts = module.dynamic_partition([1.0, 2.0, 3.0], [1, 0, 1], 2)
    assert [part.tolist() for part in parts] == [[2], [1, 3]]
    assert op_types_called(module) == sorted(n for n, s in registry.items() for _ in s.endpoints)
    assert_well_typed(registry, tmp_path)
