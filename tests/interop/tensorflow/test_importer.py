"""What an imported graph looks like, and what happens at ops that we cannot run."""

import numpy as np
import pytest
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

import graphlab as gl
from graphlab.core.spec import definitions
from tests.support.graph_defs import call, const, function, graph_def, node, placeholder

X = placeholder("x", -1, 2)
ROWS = np.array([[1.0, -2.0], [3.0, 4.0]])
DOUBLE = "type: DT_DOUBLE"


@pytest.fixture(autouse=True)
def forget_users_ops():
    before = dict(definitions)
    yield
    definitions.clear()
    definitions.update(before)


def imported(*nodes, **more):
    return gl.from_graph_def(graph_def(*nodes, **more))


def run(graph, fetch, **feeds):
    return gl.Session(graph).run(fetch, {"x": ROWS, **feeds})


DENSE = [
    node("loss", "Sum", "relu", "axes"),  # before its inputs, and without its attributes
    *(X, const("w", [1, 2, 3, 4], 2, 2), const("axes", [0, 1], 2, dtype="INT32")),
    *(node("z", "MatMul", "x", "w", transpose_b=True), node("relu", "Relu", "z")),
    node("other", "Neg", "z"),
]


def test_names_weights_and_ends_are_kept():
    graph = imported(*DENSE)
    assert [x.name for x in graph.inputs] == ["x:0"] and list(graph.variables) == ["w"]
    assert [y.name for y in graph.outputs] == ["loss:0", "other:0"]
    assert [graph.operation(n).type for n in ("z", "relu", "loss")] == ["MatMul", "Relu", "Sum"]
    assert graph["relu:0"].shape == (None, 2)
    assert run(graph, "loss:0") == 11 + 25


def test_a_swap_reaches_an_imported_node():
    debugger = gl.Debugger(imported(*DENSE), feeds={"x": ROWS})
    np.testing.assert_array_equal(debugger.grad("x"), [[0, 0], [4, 6]])
    debugger.rules.use("Relu", "straight_through")
    np.testing.assert_array_equal(debugger.grad("x"), [[4, 6], [4, 6]])


def test_the_parts_of_a_node_leave_the_files_names_free():
    graph = imported(*DENSE, node("z/swapaxes", "Abs", "z"), node("z/swapaxes_1", "Exp", "z"))
    assert [graph.operation(f"z/swapaxes{n}").type for n in ("", "_1")] == ["Abs", "Exp"]


def test_a_constant_that_was_built_into_a_node_cannot_be_fed():
    with pytest.raises(gl.FeedError, match="'axes'"):
        run(imported(*DENSE), "loss", axes=[0, 0])


def test_bytes_and_meta_graphs_are_read_and_a_signature_names_the_outputs():
    meta = MetaGraphDef(graph_def=graph_def(*DENSE))
    meta.meta_info_def.meta_graph_version = "1"
    meta.signature_def["serve"].outputs["y"].name = "relu:0"
    assert run(gl.from_graph_def(meta.graph_def.SerializeToString()), "loss") == 36
    for given in (meta, meta.SerializeToString()):
        assert [y.name for y in gl.from_graph_def(given).outputs] == ["relu:0"]


def test_an_old_file_writes_an_unknown_shape_like_a_scalars():
    assert imported(placeholder("x"), producer=21)["x"].shape is None
    assert imported(placeholder("x"), producer=22)["x"].shape == ()


def test_half_floats_are_stored_as_their_bits():
    graph = imported(X, const("h", [0x3C00, 0xC000], 3, dtype="HALF"))
    assert run(graph, "h").dtype == np.float16 and run(graph, "h").tolist() == [1, -2, -2]


def test_a_node_is_dead_with_the_constant_that_was_built_into_it():
    graph = imported(
        *(X, placeholder("p", dtype="BOOL"), node("s", "Switch", "p", "p")),
        *(node("taken", "Identity", "s:1"), const("axis", 0, dtype="INT32", after=["^taken"])),
        *(node("sum", "Sum", "x", "axis"), node("ones", "OnesLike", "s:1")),
    )
    assert run(graph, "sum", p=True).tolist() == [4, 2]
    for name in ("sum", "ones"):
        with pytest.raises(gl.DeadTensorError):
            run(graph, name, p=False)


def test_a_failed_assert_says_what_the_file_says():
    graph = imported(
        *(X, placeholder("p", dtype="BOOL"), const("text", '"too big:"', dtype="STRING")),
        *(node("check", "Assert", "p", "text", "x"), node("y", "Identity", "x", "^check")),
    )
    assert gl.Debugger(graph, feeds={"x": ROWS, "p": True}).error is None
    with pytest.raises(gl.OpError, match=r"too big: \[\[ 1"):
        run(graph, "y", p=False)


def test_a_custom_gradient_that_is_not_in_the_file_is_told_of():
    with pytest.warns(gl.GraphlabWarning, match="'y' names a custom gradient"):
        imported(X, node("y", "IdentityN", "x", _gradient_op_type='s: "CustomGradient-7"'))


def test_a_function_is_inlined_under_its_call_for_each_call():
    square = function("square", "m:z:0", node("m", "Mul", "x", "x"))
    graph = imported(X, call("a", "square", "x"), node("b", "square", "a"), functions=[square])
    np.testing.assert_array_equal(run(graph, ["a:0", "b:0"]), [ROWS**2, ROWS**4])
    graph = imported(X, call("a", "f", "x"), functions=[function("f", "e:y:0", *SIN_EXP)])
    np.testing.assert_array_equal(run(graph, "a/s"), np.sin(ROWS))


SIN_EXP = node("s", "Sin", "x"), node("e", "Exp", "s:y:0")


def test_a_long_chain_in_reverse_order_needs_no_recursion():
    chain = [node(f"n{i}", "Neg", f"n{i - 1}" if i else "x") for i in range(1500)]
    np.testing.assert_array_equal(run(imported(*chain[::-1], X), "n1499"), ROWS)


UNKNOWN = [
    *(X, node("g", "Lgamma", "x", T=DOUBLE), node("u", "Rank2", "g", T=DOUBLE, scale=2.0)),
    *(node("i", "Cast", "u:1", SrcT="type: DT_INT32", DstT=DOUBLE), node("y", "Mul", "u", "i")),
]


def test_unknown_ops_load_and_are_listed_when_run():
    graph = imported(*UNKNOWN)
    assert [y.dtype for y in graph.operation("u").outputs] == ["float64", "int32"]
    with pytest.raises(gl.UnsupportedOpError, match=r"(?s)Lgamma.*Rank2"):
        run(graph, "y")
    assert gl.Session(graph).run("y", {"u:0": 1.5, "u:1": 2}) == 3
    assert "Lgamma" in str(gl.Debugger(graph, "y", {"x": ROWS}).error)
    assert gl.Debugger(graph, "y", {"x": ROWS, "u:0": 1.5, "u:1": 2}, ["u:0"]).grad("u:0") == 2


def test_opaque_nodes_and_closed_constants_survive_saving(tmp_path):
    gl.save(imported(*UNKNOWN, *DENSE[2:], DENSE[0]), tmp_path / "g.graphlab")
    graph = gl.load(tmp_path / "g.graphlab")
    assert graph.operation("u").attrs["scale"] == 2
    with pytest.raises(gl.UnsupportedOpError, match=r"(?s)Lgamma.*Rank2"):
        run(graph, "y")
    with pytest.raises(gl.FeedError, match="'axes'"):
        run(graph, "loss", axes=[0, 0])


@pytest.mark.parametrize("before", [True, False])
def test_kernels_get_past_unknown_ops(before):
    graph = None if before else imported(*UNKNOWN)
    gl.define_op("Lgamma", np.abs, inputs=["x"], gradient=lambda op, grad: grad * np.sign(op.x))
    gl.define_op(
        "Rank2",
        lambda x, scale: (x * scale, np.int32(3)),
        inputs=["x"],
        outputs=["y", "n"],
        attributes=["scale"],
        gradient=lambda op, grad: grad[0] * op.scale,
    )
    graph = graph or imported(*UNKNOWN)
    np.testing.assert_array_equal(run(graph, "y"), 6 * abs(ROWS))
    debugger = gl.Debugger(graph, "y", {"x": ROWS})
    np.testing.assert_array_equal(debugger.grad("x"), 6 * np.sign(ROWS))


@pytest.mark.parametrize("before", [True, False])
def test_in_a_function_a_kernels_outputs_are_found_by_name(before):
    nodes = (X, call("y", "f", "x"))
    library = [function("f", "p:second:0", node("p", "Pair", "x", T=DOUBLE))]
    graph = None if before else imported(*nodes, functions=library)
    gl.define_op(
        "Pair",
        lambda x: (x, 5 * x),
        inputs=["x"],
        outputs=["first", "second"],
        gradient=lambda op, grad: grad[0] + 5 * grad[1],
    )
    graph = graph or imported(*nodes, functions=library)
    np.testing.assert_array_equal(run(graph, "y"), 5 * ROWS)
    assert (gl.Debugger(graph, "y", {"x": ROWS}).grad("x") == 5).all()


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ([node("y", "Cast", "x", DstT="type: DT_COMPLEX64")], "no complex64"),
        ([const("s", '"a"', dtype="STRING"), node("y", "Add", "s", "s")], "no string"),
        ([node("y", "Cumsum", "x", "n")], "axis is known only when the graph runs"),
        ([node("y", "BiasAdd", "x", "x", data_format='s: "NCHW_VECT_C"')], "NCHW_VECT_C"),
        ([node("y", "MaxPool", "x", ksize=[1, 1, 1, 2])], "across the batch or the channels"),
    ],
)
def test_a_setting_that_we_cannot_honour_makes_a_node_opaque(nodes, reason):
    graph = imported(X, placeholder("n", dtype="INT32"), *nodes)
    with pytest.raises(gl.UnsupportedOpError, match=reason):
        run(graph, "y", n=0)
