"""A .graphlab file that is damaged, foreign, too large, or was edited by hand."""

import contextlib
import io
import json
import pickle
import random
import tracemalloc
import zipfile

import numpy as np
import pytest

import graphlab as gl
from tests.interop.archive.test_saved_graphs import routed_graph
from tests.support.checks import assert_inferred, uniform
from tests.support.saved import description, edited, members, zipped

ops = gl.ops


def varied_graph():
    def function(x, w, scale):
        h = ops.gelu(x @ w * scale, name="h") if x.sum() < 99 else x
        parts = ops.dynamic_partition(np.pad(h, 1)[1:, [0, 2]], [0, 1, 1], 2, name="parts")
        total = ops.sum(parts[1].astype("float32"), axis=0, keepdims=True)
        return np.einsum("ij->", total)

    graph = gl.trace(function, uniform(2, 3), uniform(3, 2), 2.0)
    graph.outputs = [*graph.outputs, *gl.gradients(graph.outputs[0], "w"), graph.variable("v", 1)]
    return graph


@pytest.fixture
def path(tmp_path):
    gl.save(varied_graph(), tmp_path / "a.graphlab")
    return tmp_path / "a.graphlab"


def refused(path, cause, **options):
    with pytest.raises(gl.FormatError, match=cause) as caught:
        gl.load(path, **options)
    assert str(caught.value).startswith(f"{path}: ") and len(str(caught.value)) < 1000


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_empty_truncated_and_foreign_files(path):
    whole = path.read_bytes()
    np.savez(arrays := io.BytesIO(), x=np.ones(2))
    for content, cause in [
        (b"", "empty"),
        (whole[:-30], "cut short"),
        (pickle.dumps([1]), "no zip"),
        (arrays.getvalue(), "no 'graph.json'"),
    ]:
        path.write_bytes(content)
        refused(path, cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": "graphlab", "vers', "not valid JSON"),
        ("[]", "not a saved graph"),
        ('{"format": "graphlab", "version": 3, "all": "new"}', "version 3, which is newer"),
        ('{"format": "graphlab", "version": "1"}', "no format version"),
        ('{"format": "graphlab", "version": 1}', "'nodes' is missing"),
        ('{"version": 1, "version": 1}', "'version' twice"),
        ('{"version": NaN}', "must be written as"),
        ("[" * 500_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_json(path, text, cause):
    refused(zipped(path, {"graph.json": text}), cause)


def nested(depth):
    return [nested(depth - 1)] if depth else 0


FLOAT = {"dtype": "float64", "shape": [2, 2]}


@pytest.mark.parametrize(
    ("node", "change", "cause"),
    [
        ("h", {"inputs": ["nothing:0"]}, "'nothing' is missing"),
        ("h", {"inputs": ["x:1"]}, "'x:1' is missing"),
        ("h", {"inputs": ["x"]}, "no tensor's name"),
        ("h", {"inputs": ["h:0"]}, "cycle outside a loop"),
        ("h", {"after": ["total"]}, "cycle outside a loop"),
        ("h", {"inputs": ["x:0", "x:0"]}, "2 inputs, but Gelu takes x"),
        ("h", {"inputs": ["x:0"]}, r"declared as float64 \(2, 2\), but Gelu gives float64 \(2, 3"),
        ("h", {"outputs": [{**FLOAT, "dtype": "float32"}]}, "but Gelu gives float64"),
        ("h", {"outputs": [{**FLOAT, "dtype": "object"}]}, "not one of the dtypes"),
        ("h", {"outputs": [{**FLOAT, "shape": [-1, 2]}]}, "not a shape"),
        ("h", {"outputs": [{**FLOAT, "weak": True}]}, "only a scalar"),
        ("h", {"outputs": [FLOAT, FLOAT]}, "but Gelu gives"),
        ("h", {"outputs": [{**FLOAT, "shape": [10**9, 10**9]}]}, "max_bytes"),
        ("h", {"attrs": {"approximate": 3}}, "'approximate' should be string"),
        ("h", {"attrs": {"approximate": "roughly"}}, "roughly"),
        ("h", {"attrs": {"aproximate": "tanh"}}, "no attribute 'aproximate'"),
        ("h", {"atrs": {"approximate": "tanh"}}, "'atrs' is no key"),
        ("h", {"value": {"array0d": ["float64", 1]}}, "only a Placeholder"),
        ("h", {"source": -1}, "no source"),
        ("h", {"loop": "while"}, "'while' has not been listed"),
        ("h", {"kind": "pickle"}, "its kind"),
        ("total", {"attrs": {"axis": "0"}}, "'axis' should be int or ints"),
        ("total", {"attrs": {"axis": True}}, "'axis' should be int or ints"),
        ("total", {"attrs": {"axis": 0.0}}, "'axis' should be int or ints"),
        ("total", {"attrs": {"axis": 7}}, "axis 7"),
        ("total", {"attrs": {"keepdims": None}}, "'keepdims' should be bool"),
        ("total", {"attrs": {"axis": {"eval": "1"}}}, "no value that this format has"),
        ("total", {"attrs": {"axis": nested(70)}}, "nested more than 64"),
        ("parts", {"attrs": {}}, "'num_partitions' is missing"),
        ("parts", {"attrs": {"num_partitions": 10**10}}, "but it has 2 outputs"),
        ("v", {"value": {"array0d": ["int64", 2.5]}}, "2.5 is no int64"),
        ("v", {"value": {"array0d": ["float64", 2.5]}}, "declared as int64"),
        ("v", {"value": {"array": "../secret.npy"}}, "the zip has no"),
        ("v", {"inputs": ["x:0"]}, "has no inputs"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_edited_node_is_named_with_the_cause(path, node, change, cause):
    refused(edited(path, lambda _, nodes: nodes[node].update(change)), f"node '{node}': .*{cause}")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda _, nodes: nodes["w"].update(name="x"), "name of its own"),
        (lambda _, nodes: nodes["v"].pop("value"), "value is missing"),
        (lambda document, _: document["outputs"].append("z:0"), "outputs: .*'z' is missing"),
        (lambda document, _: document["inputs"].append("h:0"), "must be a Placeholder"),
        (lambda document, _: document.update(notes=[1]), "list of strings"),
        (lambda document, _: document["guards"][0].update(tensor="x:0"), "guard 0: .*holds bool"),
    ],
)
def test_other_edits(path, edit, cause):
    refused(edited(path, edit), cause)


def test_a_size_that_inference_cannot_confirm_is_not_believed(path):
    graph = gl.load(
        edited(path, lambda _, nodes: nodes["parts"]["outputs"][1].update(shape=[7, 2]))
    )
    assert graph["parts:1"].shape == (None, 2)


def first(nodes, op_type):
    return next(node for node in nodes.values() if node["type"] == op_type)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda _, n: first(n, "NextIteration").update(type="Identity"), "A cycle must lead from"),
        (lambda _, n: first(n, "Merge")["outputs"][0].update(dtype="int8"), "but merges int64"),
        (lambda _, n: first(n, "Merge").pop("loop"), "not in the loop"),
        (lambda _, n: first(n, "Mul").pop("loop"), "outside its loop"),
        (lambda _, n: first(n, "Enter")["attrs"].update(frame_name="z"), "'z' has not been"),
        (lambda document, _: document["loops"][1].pop("parent"), "loop"),
        (lambda document, _: document["loops"][-1].pop("mirrors"), "loop"),
    ],
)
def test_an_edited_loop(path, edit, cause):
    gl.save(routed_graph(), path)
    refused(edited(path, edit), cause)


def test_bad_arrays(path):
    contents, good = members(path), npy(uniform(2, 3))
    for content, cause in [
        (npy(np.array([print], object)), "pickled objects are never read"),
        (good[:-8], "declares 48 bytes, but holds 40"),
        (good.replace(b"(2, 3), }" + b" " * 12, b"(2, 3000000000000), }"), "declares 48,000"),
        (npy(uniform(3, 2)), r"declared as float64 \(2, 3\)"),
        (b"not an array", "magic"),
    ]:
        refused(zipped(path, {**contents, "arrays/0.npy": content}), f"node 'x': .*{cause}")
    swapped = gl.load(zipped(path, {**contents, "arrays/0.npy": npy(uniform(2, 3).astype(">f8"))}))
    np.testing.assert_array_equal(gl.Session(swapped).run("x"), uniform(2, 3), strict=True)
    refused(zipped(path, contents, zipfile.ZIP_BZIP2), "another method")


@pytest.mark.parametrize("member", ["graph.json", "arrays/0.npy"])
@pytest.mark.parametrize("understated", [False, True])
def test_a_zip_bomb_is_refused_before_it_is_unpacked(path, member, understated):
    contents = members(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content + b" " * (2**24 if name == member else 0))
        if understated:
            archive.getinfo(member).file_size = len(contents[member])
    tracemalloc.start()
    try:
        refused(path, "CRC" if understated else "larger max_bytes", max_bytes=2**22)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_the_limit_counts_all_arrays_and_can_be_raised(path):
    graph = gl.Graph()
    graph.outputs = [graph.variable(name, np.zeros(10_000)) for name in "abc"]
    gl.save(graph, path)
    zipped(path, members(path))
    refused(path, "node 'c': .*limit of 200,000", max_bytes=200_000)
    assert list(gl.load(path, max_bytes=250_000).variables) == ["a", "b", "c"]


def test_damaged_bytes_give_the_same_graph_or_an_error(path):
    whole, expected, rng = path.read_bytes(), description(gl.load(path)), random.Random(0)
    for _ in range(500):
        at, length = rng.randrange(len(whole)), rng.choice([1, 1, 1, 4, 50])
        patch = rng.choice([rng.randbytes(length), b"\xff" * length, b""])
        path.write_bytes(whole[:at] + patch + whole[at + length :])
        with contextlib.suppress(gl.FormatError):
            assert description(gl.load(path)) == expected


def slots(value):
    """Each place in a document, as a container and a key."""
    for key in value if type(value) is dict else range(len(value)):
        yield value, key
        if type(value[key]) in (dict, list):
            yield from slots(value[key])


def mutations(path, count):
    rng, odd = random.Random(0), [None, True, -1, 0, 1, 3, 2**63, 0.5, "", "input", [], [[]], {}]

    def mutate(document, _):
        places = list(slots(document))
        (holder, key), (other, other_key) = rng.choices(places, k=2)
        alike = [h[k] for h, k in places if k == key]
        change = rng.choice([rng.choice(odd), other[other_key], *rng.choices(alike, k=2), ...])
        if change is ...:
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(change))

    for _ in range(count):
        with contextlib.suppress(gl.FormatError):
            graph = gl.load(edited(path, mutate))
            yield graph


def test_an_edit_that_loads_is_a_graph_that_keeps_to_its_types(path):
    ran = 0
    for graph in mutations(path, 400):
        tensors = [y for operation in graph.operations for y in operation.outputs]
        with contextlib.suppress(gl.GraphlabError):
            for tensor, value in zip(tensors, gl.Session(graph).run(tensors), strict=True):
                assert_inferred(tensor, value)
            ran += 1
    assert 20 < ran < 200


def test_an_edited_loop_that_loads_can_be_saved_again(path):
    """It is not run: an edit may well make it endless."""
    gl.save(routed_graph(), path)
    loaded = list(mutations(path, 100))
    for graph in loaded:
        gl.save(graph, path)
        assert description(gl.load(path)) == description(graph)
    assert 5 < len(loaded) < 50
