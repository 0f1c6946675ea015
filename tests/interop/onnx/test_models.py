"""Whole models: names, variables, subgraphs, functions and ops that we cannot run."""

import numpy as np
import onnx
import pytest

import graphlab as gl
from graphlab.core.import_record import import_record
from graphlab.core.spec import definitions
from tests.support.onnx_models import assert_gradients, matching_runtime, parsed, run
from tests.support.saved import reloaded

X = np.float32([[1, -2, 3], [-0.5, 0.25, 2]])


def test_inputs_keep_their_types_and_initializers_are_variables(tmp_path):
    text = """g (float[N,3] x, int32[?,2] ids, float[3] w) => (float[N,3] y)
        <float[3] w = {1, 2, 3}, int64[2] shape = {-1, 3}> {
        scaled = Mul(x, w)
        y = Reshape(scaled, shape)
    }"""
    model = parsed(text)
    before = model.SerializeToString()
    graph = reloaded(gl.from_onnx(model), tmp_path)
    assert model.SerializeToString() == before
    assert [(x.name, x.dtype, x.shape) for x in graph.inputs] == [
        ("x:0", "float32", (None, 3)),
        ("ids:0", "int32", (None, 2)),
    ]
    assert list(graph.variables) == ["w", "shape"] and graph["y"].shape == (None, 3)
    np.testing.assert_array_equal(gl.Debugger(graph, feeds={"x": X}).grad("w"), X.sum(0))
    np.testing.assert_array_equal(run(graph, {"x": X, "w": [2, 2, 2]})[0], 2 * X)
    with pytest.raises(gl.FeedError, match="built into"):
        run(graph, {"x": X, "shape": [3, 2]})


@pytest.mark.parametrize(
    "names",
    [
        ("x", "a", "b", "c", "y"),
        ("x:0", "split:0", "split:1", "split", "y:0"),
        ("/x", "/net/a", "net/a", "/net/a/split", "/net/y"),
        ("x", "a", "a/split", "a/identity", "a/identity_1"),
        ("/", "a/", "//", "1", "größe <b>"),
    ],
)
def test_each_name_finds_its_tensor(names, tmp_path):
    x, a, b, c, y = names
    nodes = [
        onnx.helper.make_node("Neg", [b], [c], name="/layer/Neg"),  # out of order
        onnx.helper.make_node("Split", [x], [a, b], num_outputs=2),
        onnx.helper.make_node("Add", [a, c], [y], name="/layer/Add"),
    ]
    ports = [[onnx.helper.make_tensor_value_info(name, 1, [None, 3])] for name in (x, y)]
    model = onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", *ports))
    graph = reloaded(gl.from_onnx(model), tmp_path)
    found = gl.Session(graph).run(list(names), {x: X})
    for value, expected in zip(found, [X, X[:1], X[1:], -X[1:], X[:1] - X[1:]], strict=True):
        np.testing.assert_array_equal(value, expected)
    assert [t.operation.name for t in (*graph.inputs, *graph.outputs)] == [x, y]


def test_scopes_and_lines_from_metadata():
    model = parsed("g (float[2,3] x) => (y) { h = Relu(x) y = Neg(h) }")
    trace = (
        'File "/home/net.py", line 12, in forward\n    h = self.block(x)\n'
        '  File "/lib/site-packages/torch/nn/modules/activation.py", line 99, in forward\n    pass'
    )
    props = model.graph.node[0].metadata_props
    props.add(key="pkg.torch.onnx.name_scopes", value="['', 'block', 'block.1', 'relu']")
    props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    node = gl.from_onnx(model)["h"].operation
    assert node.name == "block/1/h"
    assert (str(node.source), node.source.text) == ("net.py:12", "h = self.block(x)")


def test_an_output_may_be_an_input_or_be_listed_twice():
    graph = gl.from_onnx(parsed("g (float[2,3] x) => (x, y, y) { y = Neg(x) }"))
    np.testing.assert_array_equal(run(graph, {"x": X}), [X, -X, -X])


IF = """g (float[N,3] x, bool[1] c) => (float[N,3] y, float z) <float[3] w = {1, 2, 3}> {
    y, z = If(c) <
        then_branch = yes () => (float[N,3] a, float s) <float[3] v = {4, 5, 6}> {
            inner = Mul(x, w)
            a = Mul(inner, v)
            s = ReduceSum <keepdims = 0> (a)
        },
        else_branch = no () => (float[N,3] b, float t) <float[3] v = {7, 8, 9}> {
            b = Mul(x, v)
            t = Constant <value_float = 2.0> ()
        }>
}"""

LOOP = """g (float[N,3] x, int64 n, bool go) => (float[N,3] y, float[?,N,3] all)
    <float[3] w = {0.9, 1.2, -1.1}, int64 last = {2}> {
    y, all = Loop(n, go, x) <body = b (int64 i, bool c, float[N,3] h)
        => (bool again, float[N,3] next, float[N,3] item) {
        product = Mul(h, w)
        next = Tanh(product)
        count = Cast <to = 1> (i)
        item = Mul(next, count)
        again = Less(i, last)
    }>
}"""

GROWING = """g (float[N,3] x, int64 n) => (float[?,3] y) {
    y = Loop(n, "", x) <body = outer (int64 i, bool c, float[?,3] h) => (bool d, float[?,3] more) {
        d = Identity(c)
        bent = Loop(i, c, x) <body = inner (int64 j, bool e, float[?,3] k)
            => (bool f, float[?,3] m) {
            f = Identity(e)
            m = Sin(k)
        }>
        more = Concat <axis = 0> (h, bent)
    }>
}"""

SCAN = """g (float[N,3] x) => (float[N] total, float[N,3] y) {
    start = ReduceMean <axes = [1], keepdims = 0> (x)
    total, y = Scan <num_scan_inputs = 2, scan_input_axes = [1, -1], scan_input_directions = [0, 1],
        scan_output_axes = [-1], scan_output_directions = [1],
        body = b (float[N] s, float[N] p, float[N] q) => (float[N] next, float[N] item) {
            item = Mul(s, p)
            next = Add(item, q)
        }> (start, x, x)
}"""


APPENDING = """g (float[2,3] x, int64 n) => (float[?,?,?] y, float[2,?] z, float[?,2,3] all) {
    start = SequenceConstruct(x)
    list, last, all = Loop(n, "", start, x) <body = b (int64 i, bool c, seq(float[2,3]) s,
        float[2,3] h) => (bool d, seq(float[2,3]) more, float[2,3] next, float[2,3] item) {
        d = Identity(c)
        next = Sin(h)
        item = Mul(h, x)
        more = SequenceInsert(s, next)
    }>
    y = ConcatFromSequence <axis = -1, new_axis = 1> (list)
    z = ConcatFromSequence <axis = 1> (list)
}"""


def _feeds(**more):
    return {"x": X, **{name: np.array(value) for name, value in more.items()}}


@pytest.mark.parametrize(
    ("text", "feed_sets"),
    [
        (IF, [_feeds(c=[True]), _feeds(c=[False])]),
        (LOOP, [_feeds(n=9, go=True), _feeds(n=2, go=True)]),
        (GROWING, [_feeds(n=3), _feeds(n=0)]),
        (SCAN, [_feeds(), {"x": X[:1]}]),
        (APPENDING, [_feeds(n=3), _feeds(n=1)]),
    ],
    ids=["If", "Loop", "nested", "Scan", "appending"],
)
def test_control_flow(text, feed_sets, tmp_path):
    model = parsed(text, opset=17)
    graph = reloaded(matching_runtime(model, *feed_sets), tmp_path)
    for feeds in feed_sets:
        assert_gradients(model, feeds)
        debugger = gl.Debugger(graph, feeds=feeds)
        (expected,) = gl.gradients(graph.outputs[0], [graph["x"]])
        np.testing.assert_allclose(debugger.grad("x"), gl.Session(graph).run(expected, feeds), 1e-5)


@pytest.mark.parametrize("feeds", [_feeds(n=0, go=True), _feeds(n=3, go=False)])
def test_a_loop_that_never_starts(feeds):
    y, items = run(gl.from_onnx(parsed(LOOP)), feeds)
    np.testing.assert_array_equal(y, X)
    assert items.shape == (0, 0, 3)


def test_a_refused_loop_does_not_say_that_what_it_reads_has_no_gradient():
    text = """g (float[2,3] x, float w) => (float y) <float v = {2}> {
        y = Loop("", "", w) <body = b (int64 i, bool c, float h) => (bool d, float next) {
            d = Identity(c)
            total = ReduceSum <keepdims = 0> (x)
            next = Sum(h, total, v)
        }>
    }"""
    debugger = gl.Debugger(gl.from_onnx(parsed(text)), feeds={"x": X, "w": 1})
    for name in "xwv":
        with pytest.raises(gl.UnsupportedOpError, match="never ends"):
            debugger.grad(name)


@pytest.mark.parametrize("change", ["SequenceErase(s)", "SequenceInsert(s, next, i)"])
def test_a_loop_may_only_append_to_a_sequence(change):
    graph = gl.from_onnx(parsed(APPENDING.replace("SequenceInsert(s, next)", change)))
    with pytest.raises(gl.UnsupportedOpError, match="one more item in each iteration"):
        run(graph, _feeds(n=1))


def test_values_and_initializers_of_subgraphs_are_found():
    graph = gl.from_onnx(parsed(IF))
    assert set(graph.variables) == {"w", "v", "v_"}
    np.testing.assert_array_equal(gl.Session(graph).run("inner", _feeds(c=[True])), X * [1, 2, 3])


def test_a_branch_that_shapes_rule_out_is_not_built():
    text = """g (float[2,3] x) => (y) <int64[1] one = {1}> {
        n = Shape <start = 1> (x)
        c = Equal(n, one)
        y = If(c) <then_branch = t () => (a) { a = Squeeze(x, one) },
                   else_branch = e () => (b) { b = Identity(x) }>
    }"""
    assert gl.from_onnx(parsed(text))["y"].shape == (2, 3)


FUNCTIONS = """
<domain: "local", opset_import: ["" : 18]>
Leaky <slope: float = 0.5> (a, low) => (b) {
    clipped = Clip(a, low)
    b = LeakyRelu <alpha: float = @slope> (clipped)
}
<domain: "local", opset_import: ["" : 18, "local" : 1]>
Twice <amount> (a) => (b, same) {
    once = local.Leaky <slope: float = @amount> (a)
    b = local.Leaky(once)
    same = Identity(a)
}"""


def test_local_functions_are_written_out_under_their_calls():
    text = """g (float[2,3] x) => (float[2,3] y, float[2,3] z) <float low = {-1}> {
        h, same = local.Twice <amount = 0.25> (x)
        y = Add(h, same)
        z = local.Leaky(x, low)
    }"""
    model = parsed(text, functions=FUNCTIONS)
    graph = matching_runtime(model, {"x": X})
    assert graph.operation("h/once").attrs["negative_slope"] == 0.25
    assert_gradients(model, {"x": X})


def test_sequences_of_known_length():
    text = """g (float[2,3] x) => (float[3,2] y, int64 n) <int64 first = {0}, int64 end = {-1}> {
        columns = SplitToSequence <axis = 1, keepdims = 0> (x)
        last = SequenceAt(columns, end)
        fewer = SequenceErase(columns)
        rolled = SequenceInsert(fewer, last, first)
        y = ConcatFromSequence <axis = 0, new_axis = 1> (rolled)
        n = SequenceLength(fewer)
    }"""
    matching_runtime(parsed(text), {"x": X})
    assert_gradients(parsed(text), {"x": X})


UNKNOWN = """g (float[2,3] x) => (y, side) {
    odd = local.Scaled <by = 3.0> (x)
    y = Relu(odd)
    side = Neg(x)
}"""


def test_an_unknown_op_stops_only_what_needs_it(tmp_path, monkeypatch):
    graph = reloaded(gl.from_onnx(parsed(UNKNOWN)), tmp_path)
    session = gl.Session(graph)
    np.testing.assert_array_equal(session.run("side", {"x": X}), -X)
    np.testing.assert_array_equal(session.run("y", {"odd": X}), np.maximum(X, 0))
    with pytest.raises(gl.UnsupportedOpError, match="Scaled, at node 'odd'"):
        session.run("y", {"x": X})
    monkeypatch.setitem(definitions, "Scaled", None)  # so that it is taken out again
    gl.define_op("Scaled", lambda x, by: x * by, inputs=["x"], attributes=["by"])
    np.testing.assert_array_equal(session.run("y", {"x": X}), np.maximum(3 * X, 0))


@pytest.mark.parametrize(
    ("node", "opset", "reason"),
    [
        ('y = Gelu <approximate = "erf"> (x)', 20, "its approximate is 'erf'"),
        ("y = Relu <leak = 0.1> (x)", 18, "unknown attribute, 'leak'"),
        ("y = Add <broadcast = 1, axis = 0> (x, x)", 6, "in opset 6"),
        ("y = Relu(x)", 999, "knows opsets up to"),
        ("y = Gelu(x)", 17, "opset 17 has no such op"),
        ("h = Cast <to = 16> (x)\ny = Cast <to = 1> (h)", 18, "no bfloat16"),
        ("y = SequenceConstruct(x)", 18, "a sequence"),
        ("y = local.Merge(x)", 18, "domain 'local'"),
    ],
)
def test_what_we_do_not_support_loads_and_is_refused_when_run(node, opset, reason, tmp_path):
    graph = reloaded(gl.from_onnx(parsed(f"g (float[2,3] x) => (y) {{ {node} }}", opset)), tmp_path)
    with pytest.raises(gl.UnsupportedOpError, match=reason):
        run(graph, {"x": X})


def test_an_input_that_is_no_tensor_of_ours_is_refused():
    with pytest.raises(gl.UnsupportedOpError, match="'x' is of the type string"):
        gl.from_onnx(parsed("g (string[2] x) => (y) { y = Identity(x) }"))


def test_narrow_initializers_can_be_cast_and_dequantised_but_not_computed_with():
    text = """g () => (a, b) <float scale = {0.5}> {
        a = Cast <to = 1> (half)
        b = DequantizeLinear(nibbles, scale)
        c = Add(half, half)
    }"""
    model = parsed(text, 21)
    for name, kind, values in [("half", 16, [1.5, -3]), ("nibbles", 22, [-8, 7, 1])]:
        model.graph.initializer.append(onnx.helper.make_tensor(name, kind, [len(values)], values))
    graph = gl.from_onnx(model)
    assert [y.tolist() for y in run(graph)] == [[1.5, -3], [-4, 3.5, 0.5]]
    assert "bfloat16 and int4" in import_record(graph).notes[0]
    with pytest.raises(gl.UnsupportedOpError, match="bfloat16"):
        gl.Session(graph).run("c")
