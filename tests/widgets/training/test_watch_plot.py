import math
import time
from xml.etree import ElementTree

import pytest
import torch

import graphlab as gl
from graphlab.analysis.training.watch import Record
from graphlab_widgets.training.watch_plot import TOP, plot


def lines(html):
    return [
        [tuple(map(float, point.split(","))) for point in line.get("points").split()]
        for line in ElementTree.fromstring(html).iter("polyline")
    ]


def test_updates_are_few_and_end_on_the_last_step():
    model = torch.nn.Linear(2, 1)
    watch, shown = gl.Watch(model), []
    assert "application/vnd.jupyter.widget-view+json" in watch._repr_mimebundle_()
    watch.widget.observe(shown.append, "value")
    for _ in range(100):
        watch.backward(lambda x: model(x).sum(), torch.ones(2))
    deadline = time.monotonic() + 20
    while "Step 99 " not in watch.widget.value and time.monotonic() < deadline:
        time.sleep(0.02)
    assert "Step 99 " in watch.widget.value and len(shown) < 50
    with pytest.raises(gl.NonFiniteError) as raised:
        watch.backward(lambda x: model(x).sum(), torch.ones(2) / 0)
    assert "NaN or inf at step 100" in watch.widget.value
    assert gl.explore(raised.value).debugger is raised.value.debugger


def test_a_large_run_stays_small_and_keeps_its_spike():
    names = [f"<layer {i}>" for i in range(200)]
    records = [Record(i, 9.0 if i == 333 else 1.0, dict.fromkeys(names, 0.5)) for i in range(1000)]
    html = plot(records, None)
    assert len(html) < 200_000 and len(lines(html)) == 2 * 201 and "&lt;layer 199&gt;" in html
    assert min(y for _, y in lines(html)[0]) == TOP


@pytest.mark.parametrize("value", [0.0, -1.0, 1e-320, 1e300, math.nan, math.inf])
@pytest.mark.parametrize("count", [1, 3])
def test_any_number_can_be_drawn(value, count):
    html = plot([Record(i, value, {"a": abs(value)}) for i in range(count)], None)
    assert all(math.isfinite(x + y) for line in lines(html) for x, y in line)
