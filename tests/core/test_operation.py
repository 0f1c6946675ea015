"""Operations, outputs and specs."""

import copy
import inspect

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops


@pytest.fixture
def x():
    return gl.Graph().placeholder("x", shape=(4, 2))


def test_an_operation_describes_itself(x):
    line = inspect.currentframe().f_lineno + 1
    parts = np.split(x, [1, 3])
    operation = parts[0].operation
    assert (operation.name, operation.type, operation.num_outputs) == ("split", "Split", 3)
    assert operation.inputs == [x] and operation.outputs == parts
    assert operation.attrs == {"indices_or_sections": (1, 3), "axis": 0}
    assert (operation.source.file, operation.source.line) == (__file__, line)
    assert [part.name for part in parts] == ["split:0", "split:1", "split:2"]


def test_list_lengths(x):
    joined, cut = ops.concatenate([x, x, x]).operation, ops.split(x, 2)[0].operation
    assert (joined.input_list_length("values"), joined.output_list_length("y")) == (3, 1)
    assert (cut.input_list_length("x"), cut.output_list_length("outputs")) == (1, 2)
    assert x[0].operation.input_list_length("indices") == 0
    with pytest.raises(gl.UnknownNameError, match="'values'"):
        joined.input_list_length("value")


def test_nothing_can_be_changed(x):
    shape = [2, 4]
    y = ops.reshape(x, shape)
    shape[0] = 99
    operation = y.operation
    for thing, names in ((operation, "name type inputs attrs other"), (y, "dtype shape other")):
        for name in names.split():
            with pytest.raises(AttributeError):
                setattr(thing, name, None)
    for container, key in (
        (operation.attrs, "shape"),
        (operation.inputs, 0),
        (x.graph.variables, "w"),
    ):
        with pytest.raises(TypeError):
            container[key] = x
    assert operation.attrs["shape"] == (2, 4)


def test_an_operation_equals_only_itself(x):
    twin = gl.Graph().placeholder("x", shape=(4, 2)).operation
    assert x.operation == x.graph.operation("x") == copy.deepcopy(x.operation) != twin
    assert len({x.operation, x.graph.operation("x"), twin}) == 2


def test_outputs_compare_elementwise_but_are_found_by_identity(x):
    other = x.graph.placeholder("other")
    inputs = x.graph.inputs
    assert other in inputs and other not in inputs[:1] and inputs != [other, x]
    assert (inputs.index(other), inputs.count(x), {x: 1, other: 2}[other]) == (1, 1, 2)
    assert len(x.graph.operations) == 2
    assert (x == other).operation.type == "Equal"


@pytest.mark.parametrize("use", [np.asarray, np.array, bool, float, int, range])
def test_a_graph_tensor_has_no_numbers(x, use):
    with pytest.raises(gl.SymbolicValueError, match="must be fetched by running it"):
        use(x)


def test_specs():
    def names(parts):
        return [part.name for part in parts]

    add, split = gl.op_spec("Add"), gl.op_spec("Split")
    assert (add.name, names(add.inputs), names(add.outputs)) == ("Add", ["a", "b"], ["y"])
    assert (add.endpoints, add.hidden, add.deprecation) == (("add",), False, None)
    assert split.outputs[0].iterable and not split.inputs[0].iterable
    assert names(split.attributes) == ["indices_or_sections"]
    assert [(a.name, a.type, a.default) for a in split.optional_attributes] == [("axis", "int", 0)]
    with pytest.raises(gl.UnknownNameError, match="Did you mean 'Relu'"):
        gl.op_spec("ReLU")
