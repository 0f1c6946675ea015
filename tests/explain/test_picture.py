from xml.etree import ElementTree

import numpy as np
import pytest

import graphlab as gl


def texts(picture):
    svg = ElementTree.fromstring(picture.pipe("svg"))
    assert not svg.findall(".//{*}script")
    return [text.text.strip() for text in svg.iterfind(".//{*}text")]


def test_it_shows_values_and_gradients():
    shown = texts(gl.to_graphviz(lambda w, x: w * x * x, w=2.0, x=3.0))
    assert {"w", "x", "18", "∇ 9", "∇ 12"} <= set(shown)


def test_it_shows_a_debugger_as_of_its_position_and_rules():
    debugger = gl.Debugger(gl.trace(np.square, 3.0))
    debugger.rules.use("Square", "reversed")
    assert {"∇ −6", "rule: reversed"} <= set(texts(gl.to_graphviz(debugger)))
    debugger.seek(1)
    assert not [text for text in texts(gl.to_graphviz(debugger)) if "∇" in text]


def test_a_graph_that_cannot_run_shows_its_structure_without_the_backward_graph():
    graph = gl.Graph()
    x = graph.placeholder("x", "float64", (None, 3))
    y = gl.ops.multiply(x, x, name="y")
    gl.gradients(y, [x])
    picture = gl.to_graphviz(graph)
    assert sorted(texts(picture)) == ["? × 3", "? × 3", "x", "y", "×"]
    assert picture.source.count("->") == 2


@pytest.mark.parametrize(
    "name", ['a"b', "<script>x</script>", "{a|b}", "权重", "a\\N\\", "&amp;", "x:1", "a'];"]
)
def test_names_stay_text(name):
    graph = gl.Graph()
    assert name in texts(gl.to_graphviz(graph.variable(name, 1.0) * 2))
