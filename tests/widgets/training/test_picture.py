import json
import math
import time

import numpy as np
import pytest
import torch

import graphlab as gl
from graphlab.analysis.training.history import Record
from graphlab.analysis.training.logbook import Logbook
from graphlab_widgets.training.picture import picture_of
from graphlab_widgets.wire.schema import CELL_BAD, CELL_NONE, CELL_ZERO, CELLS_PER_DECADE


def drawn(records, layers):
    logbook = Logbook(1)
    logbook.layers = layers
    picture, cells = picture_of(logbook, records)
    json.dumps(picture, allow_nan=False)
    return picture, np.frombuffer(cells, "<i2").reshape(2, len(layers), -1)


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
    watch.widget.plot.opened = 100
    assert watch.widget.explorer.debugger is raised.value.debugger
    watch.widget.plot.opened = 5  # which was not kept
    assert len(watch.widget.children) == 1


def test_a_large_run_stays_small_and_keeps_its_spike():
    names = [f"<layer {i}>" for i in range(300)]
    sizes = [100.0 if i == 333 else 1.0 for i in range(1000)]
    records = [Record(i, size, dict.fromkeys(names[1:], size)) for i, size in enumerate(sizes)]
    picture, cells = drawn(records, names)
    assert cells.nbytes < 250_000 and picture["loss"]["high"][333 // picture["width"]] == 100
    assert cells[0, 7, 333 // picture["width"]] == 2 * CELLS_PER_DECADE
    assert (cells[0, 0] == CELL_NONE).all() and (cells[1] == CELL_NONE).all()


@pytest.mark.parametrize(
    "value, cell",
    [
        (0.0, CELL_ZERO),
        (1e-320, CELL_ZERO + 1),
        (1e300, CELL_BAD - 1),
        (math.nan, CELL_BAD),
        (math.inf, CELL_BAD),
    ],
)
def test_any_number_can_be_drawn(value, cell):
    assert (drawn([Record(i, -value, {"a": value}) for i in range(3)], ["a"])[1][0] == cell).all()
