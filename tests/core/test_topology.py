"""graph.nx."""

import networkx as nx
import pytest

import graphlab as gl
from graphlab import ops


@pytest.fixture
def graph():
    graph = gl.Graph()
    x = graph.placeholder("x", shape=2)
    left, right = ops.split(ops.multiply(x, x, name="square"), 2, name="halves")
    with graph.control_dependencies([x]):
        ops.subtract(right, left, name="gap")
    return graph


def edges(topology):
    return [(u, v, data["output"], data["slot"]) for u, v, data in topology.edges(data=True)]


EDGES = [
    ("x", "square", 0, 0),
    ("x", "square", 0, 1),
    ("x", "gap", None, None),
    ("square", "halves", 0, 0),
    ("halves", "gap", 1, 0),
    ("halves", "gap", 0, 1),
]


def test_each_use_is_an_edge(graph):
    assert isinstance(graph.nx, nx.MultiDiGraph)
    assert edges(graph.nx) == EDGES
    assert graph.nx.nodes["gap"]["operation"] is graph.operation("gap")


def test_it_is_a_live_view(graph):
    view = graph.nx
    ops.exp(graph["gap"], name="later")
    assert nx.descendants(view, "halves") == {"gap", "later"}


def test_networkx_algorithms_work(graph):
    view = graph.nx
    assert list(nx.topological_sort(view)) == nx.dag_longest_path(view) == list(view)
    assert nx.shortest_path(view, "x", "gap") == ["x", "gap"]
    assert nx.ancestors(view, "halves") == {"x", "square"}
    assert list(nx.topological_sort(view.reverse())) == ["gap", "halves", "square", "x"]
    assert view.to_undirected().number_of_edges() == 6
    assert view.subgraph(["x", "square"]).number_of_edges() == 2
    assert nx.DiGraph(view).number_of_edges() == 4


@pytest.mark.parametrize(
    "change",
    [
        lambda view: view.add_node("new"),
        lambda view: view.add_edge("gap", "x"),
        lambda view: view.remove_node("x"),
        lambda view: view.remove_edge("x", "gap"),
        lambda view: view.clear(),
        lambda view: view.edges["x", "square", 0].update(slot=5),
        lambda view: view["x"]["square"][0].pop("slot"),
        lambda view: nx.set_edge_attributes(view, 5, "slot"),
        lambda view: nx.set_node_attributes(view, None, "operation"),
    ],
)
def test_it_is_read_only_but_its_copies_are_not(graph, change):
    with pytest.raises(nx.NetworkXError):
        change(graph.nx)
    for copy in (graph.nx.copy(), graph.nx.reverse().reverse(), nx.MultiDiGraph(graph.nx)):
        change(copy)
    assert edges(graph.nx) == EDGES
    assert graph.nx.nodes["x"]["operation"] is graph.operation("x")
