"""The explorer on arrays that live on a GPU: on the stand-in, and with `-m gpu` on CuPy."""

import json

import numpy as np

import graphlab as gl
from graphlab_widgets.wire.numbers import Encoder
from tests.backends.test_device import W, X, loss
from tests.support import stand_in_cupy
from tests.widgets.page import ask, sent


def test_a_pass_reads_nothing_back_and_the_explorers_summaries_are_one_transfer():
    def network(w, x):
        for _ in range(5):
            x = x + gl.ops.relu(x @ w)
        return np.square(x).mean()

    graph, transfers = gl.trace(network, W, X), stand_in_cupy.transfers
    with stand_in_cupy.installed():
        session, grads = gl.Session(graph, "cupy"), gl.gradients(graph.outputs[0], "w")
        for _ in range(2):  # the second run optimises, and reads the constants for that
            session.run(grads)
        transfers.clear()
        session.run(grads)
        debugger = gl.Debugger(graph, backend="cupy")
        assert transfers == []
        before = Encoder(debugger.recording())
        before.numbers()
        before.explanations(range(debugger.recording().forward.length), False)
        assert len(transfers) == 1
        debugger.rules.use("Relu", "guided")
        Encoder(debugger.recording(), before, before.recording).numbers()
        assert len(transfers) == 2


def request(explorer, kind, **arguments):
    reply = ask(explorer, kind, **arguments)
    assert "error" not in reply, (kind, reply)
    numbers = sent(explorer, "numbers")
    del numbers["milliseconds"]
    shown = reply if kind != "page" else {}, numbers, sent(explorer, "explanations")
    # Rounded, since a GPU adds up in another order.
    return json.loads(json.dumps(shown, default=list), parse_float=lambda x: f"{float(x):.6g}")


def test_the_explorer_answers_as_it_does_on_numpy(move):
    graph = gl.trace(loss, W, X)
    there, here = (gl.Explorer(gl.Debugger(graph, backend=b)) for b in ("cupy", "numpy"))
    end = here.debugger.position
    about = {"node": "h", "output": 0, "position": end, "compare": False}
    axes = {"facets": None, "colours": None, "rows": 0, "columns": 1}
    whole = {"ranges": [[0, 5], [0, 3]], "axes": axes, "block": [1, 1]}
    tile = {**whole, "scale": "whole", "image": False, "numbers": True}
    for kind, arguments in [
        ("diagnosis", {"automatic": False}),
        (
            "use",
            {"node": next(o.name for o in graph.operations if o.type == "Sqrt"), "name": "safe"},
        ),
        ("outline", {"tensor": {**about, "compare": True}}),
        ("use", {"node": "h", "name": "guided"}),
        ("check", {"node": "h", "automatic": False}),
        ("heatmaps", {"tensor": about}),
        ("tile", {"tensor": about, "view": tile}),
        ("largest_in", {"tensor": about, "of": "value", "ranges": whole["ranges"]}),
        ("element", {"tensor": about, "index": [1, 2]}),
        *(("experiments", {"node": node, "position": end}) for node in ("w", "h")),
        ("set_value", {"node": "w", "element": 4, "value": 0.5}),
        ("nudge", {"node": "w", "step": 0.01}),
        ("descend", {"rate": 0.01, "steps": 2, "leaves": None}),
        ("reset_values", {}),
        ("undo", {}),
        ("page", {}),
    ]:
        assert request(there, kind, **arguments) == request(here, kind, **arguments), kind
    there.predict = here.predict = True
    assert request(there, "undo") == request(here, "undo")
    assert there._repr_mimebundle_()[0]["text/plain"] == here._repr_mimebundle_()[0]["text/plain"]
    assert gl.to_graphviz(there.debugger).source == gl.to_graphviz(here.debugger).source
    there.close()
    here.close()
