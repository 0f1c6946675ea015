import contextlib
import tracemalloc

import numpy as np
import onnx
import pytest

import graphlab as gl
from tests.interop.onnx.test_models import FUNCTIONS, IF, LOOP, SCAN
from tests.support.onnx_models import parsed, run

W = np.arange(6, dtype="float32")


def with_external_data(folder, location="w.bin", **entries):
    model = parsed("g () => (y) { y = Neg(w) }")
    tensor = model.graph.initializer.add(name="w", data_type=1, dims=[6], data_location=1)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


@pytest.mark.parametrize("location", ["data/w.bin", "data\\w.bin", "./data/w.bin"])
def test_external_data_is_found_beside_the_model(tmp_path, monkeypatch, location):
    path = with_external_data(tmp_path / "model", location, offset=3, length=24)
    (path.parent / "data").mkdir()
    (path.parent / "data/w.bin").write_bytes(b"pad" + W.tobytes())
    monkeypatch.chdir(path.parent)
    graph = gl.load(path.rename(path.with_name("M.ONNX")).name)
    (path.parent / "data/w.bin").write_bytes(b"")  # the graph has its own copy
    np.testing.assert_array_equal(run(graph)[0], -W)


def test_a_download_cache_links_both_files_into_one_folder(tmp_path):
    blob = with_external_data(tmp_path / "blobs")
    (tmp_path / "blobs/1234").write_bytes(W.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to(blob)
    (tmp_path / "snapshot/w.bin").symlink_to("../blobs/1234")
    np.testing.assert_array_equal(run(gl.load(tmp_path / "snapshot/model.onnx"))[0], -W)


@pytest.mark.parametrize("location", ["../w.bin", "..\\w.bin", "{outside}", "link", "up/w.bin"])
def test_external_data_outside_the_folder_is_refused(tmp_path, location):
    (outside := tmp_path / "w.bin").write_bytes(W.tobytes())
    path = with_external_data(tmp_path / "model", location.format(outside=outside))
    (path.parent / "link").symlink_to(outside)
    (path.parent / "up").symlink_to(tmp_path)
    with pytest.raises(gl.FormatError, match="outside the model's folder"):
        gl.load(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "other.bin"}, "'other.bin', which is missing"),
        ({"location": ""}, "missing"),
        ({"location": "loop"}, "missing|cannot be read"),
        ({"offset": 4}, "has no 24 bytes"),
        ({"offset": -4}, "damaged|has no 24 bytes"),
        ({"offset": "four"}, "damaged"),
        ({"length": 8}, "its length is 8"),
    ],
)
def test_external_data_that_is_not_there(tmp_path, entries, message):
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(gl.FormatError, match=message):
        gl.load(with_external_data(tmp_path, **entries))


def test_a_model_in_memory_does_not_look_for_external_data(tmp_path, monkeypatch):
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    monkeypatch.chdir(tmp_path)
    with pytest.raises(gl.FormatError, match=r"gl\.load\(path\)"):
        gl.from_onnx(with_external_data(tmp_path).read_bytes())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "no ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:12\nsize 5\n", "Git LFS"),
    ],
)
def test_a_file_that_is_no_model(tmp_path, data, message):
    (tmp_path / "m.onnx").write_bytes(data)
    with pytest.raises(gl.FormatError, match=rf"m\.onnx: .*{message}"):
        gl.load(tmp_path / "m.onnx")


def test_a_path_is_no_model():
    with pytest.raises(gl.FormatError, match="takes a path"):
        gl.from_onnx("model.onnx")


def test_every_truncation_is_refused():
    model = parsed(IF)
    del model.opset_import[1]
    data = model.SerializeToString()
    for end in range(len(data)):
        with pytest.raises(gl.FormatError):
            gl.from_onnx(data[:end])


@pytest.mark.parametrize("text", [IF, LOOP, SCAN], ids=["If", "Loop", "Scan"])
def test_changed_bytes_give_our_errors_or_a_graph(text):
    rng, data = np.random.default_rng(0), parsed(text, 17, FUNCTIONS).SerializeToString()
    loaded = 0
    for _ in range(150):
        changed = bytearray(data)
        changed[rng.integers(len(data))] = rng.choice([0, 1, 2, 8, 127, 255, rng.integers(256)])
        with contextlib.suppress(gl.FormatError, gl.UnsupportedOpError):
            loaded += bool(gl.from_onnx(bytes(changed)).outputs)
    assert 0 < loaded < 150


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Add(x, ghost)", "the Add that gives 'y': nothing gives its input 'ghost'"),
        ("z = Neg(x)", "nothing gives the output 'y'"),
        ("y = Add(x, z)\nz = Neg(y)", "cycle"),
        ("y = Neg(x)\ny = Abs(x)", "redeclared"),
        ("y = Add(x)", "cannot have 1 inputs"),
        ("y, z = Neg(x)", "cannot have 2 outputs"),
        ("y = Concat(x, x)", "'axis' is missing"),
        ("y = Softmax <axis = 1.0> (x)", "must be of type INT"),
        ("y = Softmax <axis = 5> (x)", "out of bounds"),
        ("y = MatMul(x, x)", "inner sizes 3 and 2 differ"),
        ("n = Size(x)\ny = Add(x, n)", "one type, not float32 and int64"),
        ("y = Constant <value = float[3] {1, 2}> ()", "cannot be read"),
    ],
)
def test_a_model_that_makes_no_sense(nodes, message):
    with pytest.raises(gl.FormatError, match=message):
        gl.from_onnx(parsed(f"g (float[2,3] x) => (y) {{ {nodes} }}"))


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Constant <value = float[100000,100000] {1}> ()",
        "y = ConstantOfShape(huge)",
        "y = Expand(x, huge)",
        "y = Tile(x, huge)",
        "y = Resize(x, , , huge)",
        'y = Resize <mode = "cubic", antialias = 1> (x, , tiny)',
    ],
)
def test_sizes_past_the_limit_are_refused_before_memory_is_taken(nodes):
    constants = "<int64[2] huge = {100000000, 1000}, float[2] tiny = {1e-9, 1}>"
    model = parsed(f"g (float[1,1] x) => (y) {constants} {{ {nodes} }}")
    gl.from_onnx(parsed(LOOP))  # the first call imports modules
    tracemalloc.start()
    try:
        with pytest.raises(gl.FormatError, match="max_bytes="):
            gl.from_onnx(model)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_the_limit_is_on_all_tensors_together(tmp_path):
    text = "g () => (y) <float[2] a = {1, 2}, float[2] b = {3, 4}> { y = Add(a, b) }"
    onnx.save(parsed(text), tmp_path / "m.onnx")
    assert run(gl.load(tmp_path / "m.onnx", max_bytes=16))[0].tolist() == [4, 6]
    with pytest.raises(gl.FormatError, match="more than 15 bytes"):
        gl.load(tmp_path / "m.onnx", max_bytes=15)


def calling(bodies):
    header = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
    functions = [f"{header} F{i} (a) => (b) {{ {body} }}" for i, body in enumerate(bodies)]
    return parsed("g (float[2] x) => (y) { y = local.F0(x) }", functions="\n".join(functions))


def chain(length, body="b = local.F{0}(a)"):
    return [*(body.format(i + 1) for i in range(length)), "b = Neg(a)"]


@pytest.mark.parametrize(
    ("bodies", "message"),
    [
        (["b = local.F0(a)"], "'F0' calls itself"),
        (["b = local.F1(a)", "b = local.F0(a)"], "calls itself"),
        (chain(2000), "more than 32 deep"),
        (chain(30, "h = local.F{0}(a)\nb = local.F{0}(h)"), "more than 200,000 nodes"),
    ],
)
def test_functions_without_end_are_refused(bodies, message):
    with pytest.raises(gl.FormatError, match=message):
        gl.from_onnx(calling(bodies))


def nested(depth, wrap):
    node = f"v{depth} = Neg(x)"
    for i in reversed(range(depth)):
        node = wrap.format(i=i, j=i + 1, inner=node)
    return parsed(f"g (float[2] x, bool c, int64 n) => (v0) {{ {node} }}")


IN_A_BRANCH = (
    "v{i} = If(c) <then_branch = t () => (v{j}) {{ {inner} }}, "
    "else_branch = e () => (e{i}) {{ e{i} = Abs(x) }}>"
)
IN_A_LOOP = "v{i} = Loop(n, c) <body = b (i{i}, c{i}) => (c{i}, v{j}) {{ {inner} }}>"


def test_nesting_up_to_the_limits_works():
    feeds = {"x": [1, 2], "c": True, "n": 1}
    assert run(gl.from_onnx(calling(chain(31))), {"x": [1, 2]})[0].tolist() == [-1, -2]
    assert run(gl.from_onnx(nested(30, IN_A_BRANCH)), feeds)[0].tolist() == [-1, -2]
    assert run(gl.from_onnx(nested(3, IN_A_LOOP)), feeds)[0].tolist() == [[[[-1, -2]]]]


def test_loops_nested_too_deep_are_refused():
    with pytest.raises(gl.FormatError, match="loops are nested more than"):
        gl.from_onnx(nested(12, IN_A_LOOP))
