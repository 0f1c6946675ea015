"""DynamicPartition and DynamicStitch, on cases worked out by hand."""

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops


def test_rows_keep_their_order_and_an_empty_part_keeps_its_other_axes():
    parts = ops.dynamic_partition(np.arange(8).reshape(4, 2), [2, 0, 2, 0], 3)
    assert [part.tolist() for part in parts] == [[[2, 3], [6, 7]], [], [[0, 1], [4, 5]]]
    assert parts[1].shape == (0, 2)


@pytest.mark.parametrize("count", [255, 256, 257, 70_000])
def test_many_partitions(count):
    parts = ops.dynamic_partition(np.arange(3.0), [count - 1, 0, count - 1], count)
    assert {i: part.tolist() for i, part in enumerate(parts) if part.size} == {
        0: [1.0],
        count - 1: [0.0, 2.0],
    }


def test_ports_and_an_unused_output():
    graph = gl.Graph()
    x = graph.variable("x", [1.0, 2.0, 3.0])
    parts = ops.dynamic_partition(x, [1, 0, 1], 3)
    merged = ops.dynamic_stitch([[1], [0, 2]], parts[:2])
    assert parts[0].operation.output_list_length("outputs") == 3
    assert parts[0].operation.input_list_length("data") == 1
    assert [merged.operation.input_list_length(port) for port in ("indices", "data")] == [2, 2]
    values = gl.Session(graph).run([merged, *gl.gradients(ops.sum(parts[1] ** 2), [x])])
    assert [value.tolist() for value in values] == [[1, 2, 3], [2, 0, 6]]


def test_the_last_write_wins_and_an_overwritten_row_gets_zero_not_nan():
    graph = gl.Graph()
    a, b = graph.variable("a", [1.0, 2.0]), graph.variable("b", [3.0])
    merged = ops.dynamic_stitch([[0, 2], [2]], [a, b])
    grads = gl.gradients(merged, [a, b], seed=np.array([5.0, 6.0, np.inf]))
    values = gl.Session(graph).run([merged, *grads])
    assert [value.tolist() for value in values] == [[1, 0, 3], [5, 0], [np.inf]]


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([[0, 1], [3, 7]], r"partitions\[1, 0\] = 3 is not in \[0, 3\)"),
        ([[0, -1], [0, 0]], r"partitions\[0, 1\] = -1 is not in \[0, 3\)"),
        ([[0, 256], [0, 0]], r"partitions\[0, 1\] = 256 "),
        (3, r"partitions = 3 is not in"),
    ],
)
def test_an_id_out_of_range_is_named(ids, message, backend):
    graph = gl.Graph()
    parts = ops.dynamic_partition(np.ones((2, 2)), graph.placeholder("ids", int), 3, name="route")
    with pytest.raises(gl.IndexRangeError, match=f"'route'.*{message}"):
        gl.Session(graph, backend).run(parts, {"ids": ids})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ops.dynamic_partition(x, [0, 1], 2), gl.ShapeError, "must start with"),
        (lambda x: ops.dynamic_partition(x, [[0]] * 3, 2), gl.ShapeError, "must start with"),
        (lambda x: ops.dynamic_partition(x, x, 2), gl.DTypeError, "must be integers"),
        (lambda x: ops.dynamic_partition(x, 0, 0), gl.ShapeError, "at least 1"),
        (lambda x: ops.dynamic_stitch([0, 1, 2], [x]), gl.ShapeError, "3 in indices and 1 in data"),
        (lambda x: ops.dynamic_stitch(0, [x]), gl.DTypeError, "a list of tensors for indices"),
        (lambda x: ops.dynamic_stitch([], []), gl.ShapeError, "nothing to join"),
        (lambda x: ops.dynamic_stitch([0, [0, 1, 2]], [x, x]), gl.ShapeError, "must be the same"),
        (
            lambda x: ops.dynamic_stitch([[0], [2, -4]], [np.ones(1), np.ones(2)]),
            gl.IndexRangeError,
            r"indices\[1\]\[1\] = -4 is negative",
        ),
        (
            lambda x: ops.dynamic_partition_grad([np.ones(2), np.ones(1)], [0, 1, 1]),
            gl.ShapeError,
            "part 0 has 2 rows, but 1 went there",
        ),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(gl.Graph().placeholder("x", float, (3,)))
