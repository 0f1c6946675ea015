"""Branches, loops and partitions on the page. In the loop, y = 2 × 2³ and ∂y/∂rate = 3 × 8."""

import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser
DEAD = re.compile("gl-dead")


def test_the_untaken_branch_is_grey_and_follows_a_feed(notebook):
    view = notebook.explore(
        "lab = gl.explore(lambda x: gl.ops.cond(x > 0, lambda: np.sqrt(x), lambda: -x), 4.0); lab"
    )
    expect(view.node("neg")).to_have_class(DEAD)
    expect(view.node("x")).to_contain_text("∇ 0.25")
    notebook.run("lab.debugger.feed({'x': -4.0})")
    expect(view.node("sqrt")).to_have_class(DEAD)
    expect(view.node("neg")).not_to_have_class(DEAD)
    expect(view.node("x")).to_contain_text("∇ −1")
    view.click("To start")
    expect(view.node("sqrt")).not_to_have_class(DEAD)


def test_a_loop_shows_one_iteration_at_a_time(notebook):
    view = notebook.explore(
        "def grow(start, rate):\n"
        "    return gl.ops.while_loop(lambda x: x < 10, lambda x: x * rate, start)\n"
        "gl.explore(grow, 2.0, 2.0)"
    )
    loop = view.root.locator("[data-loop='while']")
    expect(view.root.locator(".gl-back")).to_have_count(1)
    expect(view.node("rate")).to_contain_text("∇ 24")
    view.click("Step back", 8)
    expect(loop).to_contain_text("iteration 1")
    expect(view.node("mul")).to_contain_text(re.compile(r"8\s+∇ 2"))
    expect(view.node("enter_rate")).to_contain_text("∇ 16 + …")
    expect(view.strip).to_contain_text("from mul in iteration 2")
    view.root.get_by_role("slider").fill("25")
    expect(loop).to_contain_text("iteration 3")
    expect(view.node("mul")).to_have_class(DEAD)


def test_partition_edges_count_their_rows(notebook):
    view = notebook.explore(
        "def routed(x):\n"
        "    a, b, c = gl.ops.dynamic_partition(x, [2, 0, 2], 3)\n"
        "    return a.sum() + b.sum() + c.sum()\n"
        "gl.explore(routed, np.ones(3))"
    )
    view.click("Step back")
    expect(view.root.locator(".gl-port")).to_have_count(3)
    view.click("To start")
    view.click("Step forward")
    assert sorted(view.root.locator(".gl-port").all_text_contents()) == [
        "0 rows",
        "1 row",
        "2 rows",
    ]


def test_a_backward_node_points_at_its_forward_node(notebook):
    view = notebook.explore(
        "graph = gl.trace(np.sin, 0.0); gl.explore(gl.gradients(graph.outputs[0], graph.inputs)[0])"
    )
    view.node("gradients/sin/cos").click()
    expect(view.inspector).to_contain_text("for the gradient at sin")
    expect(view.node("sin")).to_have_class(re.compile("gl-related"))


def test_a_graph_without_examples_offers_random_inputs(notebook):
    view = notebook.explore(
        "graph = gl.Graph(); x = graph.placeholder('x', float, (None, 4))\n"
        "gl.explore(gl.ops.sum(gl.ops.add(x, x, name='twice')))"
    )
    expect(view.root).to_contain_text("structure is shown: x has no value")
    expect(view.node("twice")).to_contain_text(re.compile(r"\? × 4\s+…"))
    view.click("Use random inputs")
    expect(view.node("x")).to_contain_text("‖∇‖ 4")
    expect(view.root).to_contain_text("backward 2 of 2")
    expect(view.button("Use random inputs")).to_be_hidden()
