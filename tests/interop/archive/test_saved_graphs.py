"""A saved graph is the graph that was saved."""

import dataclasses
import linecache
import os
import sys
import types
import zipfile
from pathlib import Path

import numpy as np
import pytest

import graphlab as gl
from graphlab.core.import_record import import_record
from graphlab.core.spec import built_in, definitions
from graphlab.core.tensor_type import TensorType
from graphlab.interop import files
from graphlab.ops.framework.opaque import is_opaque, opaque
from tests.ops.test_samples import CASES, SLOPED
from tests.support.checks import Built, assert_same, uniform
from tests.support.saved import edited, members, reloaded, zipped

ops = gl.ops
X = uniform(2, 3)
VERSION_1 = Path(__file__).with_name("version-1.graphlab")


def run(graph, fetches=None, **feeds):
    return gl.Session(graph).run(list(graph.outputs) if fetches is None else fetches, feeds)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_every_op_and_its_backward_graph(case, tmp_path):
    built = Built(case, case.arrays())
    gradients = built.gradients(built.weighted_sum(built.ys)) if case in SLOPED else []
    built.graph.outputs = [*built.ys, *gradients]
    feeds = {x.operation.name: array for x, array in built.feeds().items()}
    found = run(reloaded(built.graph, tmp_path), **feeds)
    for value, wanted in zip(found, run(built.graph, **feeds), strict=True):
        np.testing.assert_array_equal(value, wanted, strict=True)


def test_names_scopes_leaves_and_control_inputs(tmp_path):
    graph = gl.Graph()
    x = graph.placeholder("x", "float32", (None, 3), value=X)
    graph.placeholder('odd:0 "name"\n\ud800')
    w = graph.variable("w", np.asfortranarray(X.T), "float32")
    with graph.scope("layer"), graph.control_dependencies([graph.constant([np.nan, -0.0])]):
        h = ops.relu(2.0 * x @ w, name="h")
    graph.outputs = [h.sum(), h, h]
    import_record(graph).notes.append("A note.")
    import_record(graph).trained, import_record(graph).folded = [w], {graph.constant(2**64 - 1)}
    loaded = reloaded(graph, tmp_path)
    x32 = X.astype("float32")
    assert_same(run(loaded, "layer/h"), np.maximum(2 * x32 @ x32.T, 0))
    assert not loaded.stored[loaded["w"]].flags.writeable
    assert (loaded["x"] * 3).operation.name == "mul"
    with loaded.scope("layer"):
        assert (loaded["x"] * 3).operation.name == "layer/mul_1"


def test_an_empty_graph(tmp_path):
    assert reloaded(gl.Graph(), tmp_path).operations == ()


def test_a_traced_function_keeps_its_guards_and_weak_and_fixed_inputs(tmp_path):
    def function(x, scale, count):
        return x[:count].sum() * scale if x.sum() > 0 else -x

    x = np.float32([1, 2, 3])
    loaded = reloaded(gl.trace(function, x, 2.0, 2), tmp_path)
    assert_same(run(loaded, scale=5.0), np.float32(15))
    assert gl.Debugger(loaded).grad("x").tolist() == [2, 2, 0]
    for feeds in ({"x": -x}, {"count": 1}):
        with pytest.raises(gl.GuardError, match=r"x\[:count\]\.sum\(\)"):
            run(loaded, **feeds)


def test_a_source_line_is_shown_where_its_file_is_gone_or_another(tmp_path):
    script = tmp_path / "model.py"
    script.write_text("y = x * 2\n")
    graph = gl.Graph()
    exec(compile(script.read_text(), script, "exec"), {"x": graph.placeholder("x")})
    gl.save(graph, tmp_path / "a.graphlab")
    script.write_text("something else\n")
    linecache.checkcache()
    source = reloaded(gl.load(tmp_path / "a.graphlab"), tmp_path).operation("mul").source
    assert (source.file, source.line, source.text) == (str(script), 1, "y = x * 2")
    assert str(source) == "model.py:1"


def test_a_backward_graph_can_be_differentiated_again_in_a_scope_of_its_own(tmp_path):
    graph = gl.Graph()
    x = graph.placeholder("x", value=2.0)
    graph.outputs = gl.gradients(x**3, x)
    loaded = reloaded(graph, tmp_path)
    [second] = gl.gradients(loaded.outputs[0], "x")
    assert second.name.startswith("gradients_1/")
    assert run(loaded, [loaded.outputs[0], second]) == [12, 12]


SETTINGS = [
    *(None, True, -(10**30), 0.1, -0.0, np.nan, -np.inf, "input", b"\xff", 1 - 2j, ...),
    *([0, 1], (0, 1), [(), [[]]], {"float": "nan", 2: (None,)}, np.s_[1:, ::-1], range(3)),
    *(np.dtype("float16"), np.float32, float, np.float32(0.1), np.uint64(2**64 - 1), np.True_),
    *(np.array(np.inf), X, X > 0, np.zeros((0, 2), int), np.array(["a", "bc"]), X * 1j),
]


@pytest.mark.parametrize("setting", SETTINGS, ids=lambda setting: repr(setting)[:20])
def test_attributes_of_every_kind(setting, tmp_path):
    keep = gl.define_op("Keep", lambda x, setting: x, inputs="x", attributes=["setting"])
    graph = reloaded(Built(lambda x: keep(x, setting), [X]).graph, tmp_path)
    assert type(graph.operation("keep").attrs["setting"]) is type(setting)


def define_scale(name="Scale", **changes):
    details = {"inputs": "x", "attributes": {"by": 1.0}, "gradient": lambda op, g: g * op.by}
    return gl.define_op(name, lambda x, **by: x * by["by"], **{**details, **changes})


@pytest.mark.parametrize("name", ["Scale", "Neg"])
def test_a_users_op_is_saved_by_name(name, tmp_path):
    graph = gl.Graph()
    graph.outputs = define_scale(name)(graph.placeholder("x", value=X), by=3.0).sum()
    assert not is_opaque(reloaded(graph, tmp_path).operations[1])
    del definitions[name]
    definitions.update(built_in)  # as in a new process
    loaded = reloaded(gl.load(tmp_path / "saved.graphlab"), tmp_path)
    with pytest.raises(gl.UnsupportedOpError, match=rf"(?s){name}.*define_op"):
        run(loaded)
    define_scale(name)
    assert_same(run(loaded), 3 * X.sum())
    assert_same(run(loaded, gl.gradients(loaded.outputs[0], "x")), np.full(X.shape, 3.0))


@pytest.mark.parametrize(
    "change", [{"inputs": ("x", "z")}, {"attributes": ()}, {"infer": lambda x, by: (int, x.shape)}]
)
def test_a_users_op_that_has_changed_since(change, tmp_path):
    gl.save(Built(define_scale(), [X]).graph, tmp_path / "a.graphlab")
    define_scale(**change)
    with pytest.raises(gl.FormatError, match="Scale is not defined as it was"):
        gl.load(tmp_path / "a.graphlab")


def test_two_ops_of_one_name_cannot_both_be_saved(tmp_path):
    graph = Built(lambda x: [define_scale()(x), define_scale()(x)], [X]).graph
    with pytest.warns(gl.GraphlabWarning, match="Scale nodes come from 2 calls"):
        gl.save(graph, tmp_path / "a.graphlab")


def test_nodes_that_cannot_run_stay_in_the_graph(tmp_path):
    graph = gl.Graph()
    x, types_ = graph.placeholder("x", value=X), [TensorType(X.dtype, (None, 3))] * 2
    imported = opaque(graph, "Sum", [x, x], types_, {"mode": b"x"}, name="odd", reason="Why.")
    foreign = dataclasses.replace(built_in["Neg"], foreign="PyTorch", builtin=False)
    graph.add_operation(foreign, [x], {}, [x.tensor_type], "foreign")
    graph.outputs = imported[1] + 1
    with pytest.warns(gl.GraphlabWarning, match="PyTorch runs this graph's Neg nodes"):
        loaded = reloaded(graph, tmp_path)
    assert_same(run(loaded, **{"odd:1": X}), X + 1)
    with pytest.raises(gl.UnsupportedOpError, match=r"(?s)Neg.*PyTorch.*Sum.*Why"):
        run(loaded, ["odd", "foreign"])
    newer = gl.load(edited(tmp_path / "saved.graphlab", lambda _, n: n["add"].update(type="Newer")))
    with pytest.raises(gl.UnsupportedOpError, match=r"Newer.*this version"):
        run(newer, **{"odd:1": X})


def routed(x, w, count):
    """Works on numbers too."""

    def body(i, y):
        inner = ops.while_loop(lambda j, z: j < i, lambda j, z: (j + 1, z * w), (0, y))[1]
        return i + 1, ops.cond(inner > 1, lambda: ops.sqrt(inner), lambda: inner + x)

    return ops.while_loop(lambda i, y: i < count, body, (0, x))[1]


def routed_graph():
    graph = gl.Graph()
    x, w = graph.placeholder("x", value=0.4), graph.variable("w", 1.5)
    y = ops.identity(routed(x, w, graph.placeholder("count", value=4)), name="y")
    graph.outputs = [y, *gl.gradients(y, [x, w], unconnected="zero")]
    return graph


@pytest.mark.parametrize("count", [0, 1, 4])
def test_nested_loops_with_a_branch_and_their_backward_loops(count, tmp_path):
    loaded, step = reloaded(routed_graph(), tmp_path), 1e-6
    slopes = [
        (routed(0.4 + dx, 1.5 + dw, count) - routed(0.4 - dx, 1.5 - dw, count)) / (2 * step)
        for dx, dw in [(step, 0), (0, step)]
    ]
    assert run(loaded, count=count) == pytest.approx([routed(0.4, 1.5, count), *slopes], abs=1e-8)
    again = gl.gradients(loaded["y"], ["x", "w"], unconnected="zero")
    assert run(loaded, again, count=count) == pytest.approx(slopes, abs=1e-8)
    debugger = gl.Debugger(loaded, feeds={"count": count})
    assert [debugger.grad(name) or 0 for name in "xw"] == pytest.approx(slopes, abs=1e-8)


def test_a_loop_whose_shape_grows(tmp_path):
    graph = gl.Graph()
    x = graph.placeholder("x", value=[1.0])
    y = ops.while_loop(lambda y: y.sum() < 9, lambda y: ops.concatenate([y, 2 * y]), x)
    graph.outputs = [y, *gl.gradients(y, x)]
    assert_same(run(reloaded(graph, tmp_path)), [np.array([1.0, 2, 2, 4]), np.array([9.0])])


def test_the_version_1_file():
    """Never write this file again. It holds, with its gradients by x and w:

    y = x
    for i in range(count):
        y = y * w if y.sum() < 10 else y + x
    loss = (y[::-1] * [1, 10]).sum()
    """
    graph = gl.load(VERSION_1)
    assert [x.name for x in graph.inputs] == ["x:0", "count:0"] and list(graph.variables) == ["w"]
    assert graph.operation("head/loss").source.text.startswith("loss = ")
    # x = (1, 2) and w = 2, so four turns give y = x w² + 2 x; one gives x w.
    for feeds, (loss, by_x, by_w) in [({}, (72, [60, 6], 48)), ({"count": 1}, (24, [20, 2], 12))]:
        assert [value.tolist() for value in run(graph, **feeds)] == [loss, by_x, by_w]
        again = gl.gradients(graph["head/loss"], ["x", "w"])
        assert [value.tolist() for value in run(graph, again, **feeds)] == [by_x, by_w]


def test_a_long_chain(tmp_path):
    graph = gl.Graph()
    y = graph.placeholder("x", value=0.0)
    for _ in range(2000):
        y = y + 1.0
    graph.outputs = y
    assert run(reloaded(graph, tmp_path)) == [2000]
    assert list(members(tmp_path / "saved.graphlab")) == ["graph.json"]


def small():
    graph = gl.Graph()
    graph.outputs = graph.variable("w", X) * 2
    return graph


def test_the_same_graph_gives_the_same_bytes(tmp_path):
    gl.save(routed_graph(), first := tmp_path / "a.graphlab")
    gl.save(gl.load(first), second := tmp_path / "b.graphlab")
    assert first.read_bytes() == second.read_bytes()


def test_a_file_that_was_renamed_edited_and_packed_again_on_windows(tmp_path):
    gl.save(small(), str(path := tmp_path / "MODEL.GraphLab"))
    contents = members(path)
    contents["graph.json"] = b"\xef\xbb\xbf" + contents["graph.json"].replace(b"\n", b"\r\n")
    zipped(path, {"arrays/": b"", "Thumbs.db": b"", **contents}, zipfile.ZIP_DEFLATED)
    assert_same(run(gl.load(str(path))), 2 * X)


@pytest.mark.parametrize("failure", [gl.GraphError, OSError, KeyboardInterrupt])
def test_a_save_that_fails_keeps_the_old_file(failure, tmp_path, monkeypatch):
    graph, path = small(), tmp_path / "a.graphlab"
    gl.save(graph, path)
    before = path.read_bytes()
    apply = gl.define_op("Apply", lambda x, f: x, inputs="x", attributes=["f"])
    apply(graph["w"], np.sin if failure is gl.GraphError else None)

    def fail(*_):
        raise failure(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    cause = {gl.GraphError: r"'f' of Apply \(node 'apply'.*ufunc", OSError: r"space.*a\.graphlab"}
    with pytest.raises(failure, match=cause.get(failure)):
        gl.save(graph, path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="Needs links and permission bits.")
def test_saving_again_keeps_a_link_and_the_permissions(tmp_path):
    path, link = tmp_path / "a.graphlab", tmp_path / "link.graphlab"
    path.touch(0o600)
    link.symlink_to(path)
    gl.save(small(), link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert_same(run(gl.load(path)), 2 * X)


def test_wrong_arguments(tmp_path):
    (model := tmp_path / "model.pb").write_bytes(b"kept")
    (text := tmp_path / "notes.txt").touch()
    with pytest.raises(gl.FormatError, match=r"model\.pb: .*\.graphlab"):
        gl.save(small(), model)
    with pytest.raises(gl.GraphError, match="takes a Graph"):
        gl.save(tmp_path / "a.graphlab", small())
    with small() as closed:
        pass
    with pytest.raises(gl.GraphClosedError):
        gl.save(closed, tmp_path / "a.graphlab")
    with pytest.raises(FileNotFoundError, match=r"nowhere.a\.graphlab"):
        gl.save(small(), tmp_path / "nowhere/a.graphlab")
    with pytest.raises(FileNotFoundError, match=r"b\.graphlab"):
        gl.load(tmp_path / "b.graphlab")
    with pytest.raises(gl.FormatError, match=r"notes\.txt: .*\.graphlab, \.onnx, \.pb"):
        gl.load(text)
    with pytest.raises(gl.GraphError, match="max_bytes"):
        gl.load(model, max_bytes=None)
    assert model.read_bytes() == b"kept" and sorted(tmp_path.iterdir()) == [model, text]


@pytest.mark.parametrize("name", ["a.pb", "A.PBTXT", "a.ckpt.Meta", ""])
def test_tensorflows_files_and_folders_go_to_its_reader(name, tmp_path, monkeypatch):
    reader = types.SimpleNamespace(load_file=lambda path, max_bytes: (path, max_bytes))
    monkeypatch.setitem(sys.modules, files._TENSORFLOW, reader)
    (tmp_path / name).touch()
    assert files.load(str(tmp_path / name), max_bytes=5) == (tmp_path / name, 5)
