import contextlib
import random
import warnings
from pathlib import Path

import pytest
from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

import graphlab as gl
from tests.support.graph_defs import call, const, function, graph_def, node, placeholder, text

X = placeholder("x", 2)
GOOD = text(X, const("w", [2, 3], 2), node("y", "Mul", "x", "w"))
MESSAGE = text_format.Parse(GOOD, GraphDef())
BINARY, META = MESSAGE.SerializeToString(), MetaGraphDef(graph_def=MESSAGE)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("g.pb", BINARY),
        ("G.PBTXT", GOOD.replace("\n", "\r\n").encode("utf-8-sig")),
        ("text.pb", GOOD.encode()),
        ("g.meta", META.SerializeToString()),
        ("meta.pbtxt", text_format.MessageToString(META).encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_form_of_a_file_gives_the_same(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert gl.Session(gl.load(tmp_path / name)).run("y", {"x": [1, 2]}).tolist() == [2, 6]


def nested(depth, calls=1):
    """Each function calls the next, so that they unfold to calls ** depth nodes."""

    def calling(name, callee):
        edges = ["x", *(f"c{i}:output:0" for i in range(calls))]
        return function(name, edges[-1], *(call(f"c{i}", callee, edges[i]) for i in range(calls)))

    library = [calling(f"f{i}", f"f{i + 1}") for i in range(depth)]
    return text(X, call("y", "f0", "x"), functions=[*library, function(f"f{depth}", "x")])


BAD = {
    "empty": ("g.pb", b""),
    "holds no nodes": ("g.pbtxt", "# nothing\n"),
    "truncated": ("g.pb", BINARY[:-20]),
    "is no GraphDef": ("g.pb", b"\x89PNG\r\n\x1a\n" + bytes(range(200))),
    "not a whole GraphDef": ("g.pbtxt", GOOD[:100]),
    "not UTF-8": ("g.pbtxt", GOOD.encode("utf-16")),
    "nested too deeply": ("g.pbtxt", "node {" + "attr { value { func { " * 2000),
    "SavedModel.*freeze": ("model.pb", b"\x08\x01\x12" + bytes([len(META.SerializeToString())])),
    "'v' .VariableV2.*freeze": ("g.pbtxt", node("v", "VariableV2")),
    "'y' .Neg.: its input 'z' is missing": ("g.pbtxt", X + node("y", "Neg", "z")),
    "input 'z' is missing": ("g.pbtxt", X + node("y", "Neg", "x", "^z")),
    "'x:1' is missing": ("g.pbtxt", X + node("y", "Neg", "x:1")),
    "cannot have 1 inputs": ("g.pbtxt", X + node("y", "Mul", "x")),
    "two nodes are named 'x'": ("g.pbtxt", X + X),
    "cycle.*'a', 'b'": ("g.pbtxt", node("a", "Neg", "b") + node("b", "Merge", "a")),
    "outside any loop": (
        "g.pbtxt",
        X + node("m", "Merge", "x", "n") + node("n", "NextIteration", "m"),
    ),
    "'axis' is a float, not an int": ("g.pbtxt", X + node("y", "Pack", "x", axis=0.5)),
    "'T' is an int, not a dtype": ("g.pbtxt", X + node("y", "Neg", "x", T=1)),
    "lacks the attribute 'dtype'": ("g.pbtxt", node("x", "Placeholder")),
    "do not broadcast": ("g.pbtxt", X + const("w", 1, 3) + node("y", "Mul", "x", "w")),
    "3 values are too many": ("g.pbtxt", const("w", [1, 2, 3], 2)),
    "8,000,000,000,000 bytes.*max_bytes": ("g.pbtxt", const("w", 1, 10**6, 10**6)),
    "unfolds to 1,000,000,001": ("g.pbtxt", X + node("y", "Unpack", "x", num=10**9)),
    "unfolds to": ("g.pbtxt", nested(20, calls=3)),
    "nested more than": ("g.pbtxt", nested(300)),
    "'f' is missing": ("g.pbtxt", X + call("y", "f", "x")),
    "calls itself": (
        "g.pbtxt",
        text(X, call("y", "f", "x"), functions=[function("f", "c:output:0", call("c", "f", "x"))]),
    ),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_named_with_the_cause(tmp_path, cause):
    name, data = BAD[cause]
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    with pytest.raises(gl.FormatError, match=f"{name}: .*{cause}"):
        gl.load(tmp_path / name)


def test_functions_can_be_nested_up_to_the_limit():
    graph = gl.from_graph_def(text_format.Parse(nested(23), GraphDef()))
    assert gl.Session(graph).run("y", {"x": [1, 2]}).tolist() == [1, 2]


def test_a_saved_model_folder_says_how_to_freeze_it(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(b"")
    with pytest.raises(gl.FormatError, match="convert_variables_to_constants_v2"):
        gl.load(tmp_path)


def test_the_limit_on_bytes_can_be_moved():
    large = graph_def(const("w", 1, 1000))
    assert gl.from_graph_def(large, max_bytes=8000)["w"].shape == (1000,)
    with pytest.raises(gl.FormatError, match="limit of 7,999"):
        gl.from_graph_def(large, max_bytes=7999)


def test_something_else_than_a_graph_def_is_refused():
    with pytest.raises(gl.FormatError, match="not a str"):
        gl.from_graph_def("graph.pb")


def damage(message, rng):
    """One small change to one node."""
    nodes = [*message.node, *(n for f in message.library.function for n in f.node_def)]
    victim, other = rng.choice(nodes), rng.choice(nodes)
    keys, kind = sorted(victim.attr), rng.randrange(5)
    if kind == 0 and victim.input:
        del victim.input[rng.randrange(len(victim.input))]
    elif kind == 1 and victim.input and other.input:
        victim.input[rng.randrange(len(victim.input))] = rng.choice(other.input)
    elif kind == 2 and keys:
        del victim.attr[rng.choice(keys)]
    elif kind == 3 and keys and other.attr and other is not victim:
        victim.attr[rng.choice(keys)].CopyFrom(other.attr[rng.choice(sorted(other.attr))])
    else:
        victim.op = other.op


def test_a_damaged_graph_loads_or_is_refused_as_such():
    rng, refused = random.Random(0), 0
    files = sorted(Path(__file__).parent.glob("cases/*/graph.pb"))
    for path in files * 5:
        damage(message := GraphDef.FromString(path.read_bytes()), rng)
        refused += 1
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(gl.FormatError):
            gl.from_graph_def(message)
            refused -= 1
    assert len(files) < refused < 5 * len(files)
