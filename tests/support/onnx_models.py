"""Small ONNX models, and what ONNX Runtime and finite differences say of them."""

import numpy as np
import onnx
import onnxruntime

import graphlab as gl
from graphlab.core.import_record import import_record

onnxruntime.set_default_logger_severity(4)


def parsed(text, opset=18, functions=""):
    """A model from the graph in ONNX's text form."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    return onnx.parser.parse_model(f"{header}\n{text}\n{functions}")


def one_node(op_type, inputs, *, opset=21, outputs=1, fed=(0,), vary=False, **attributes):
    """A model and its feeds. The inputs at the places `fed` are the model's; the others are
    initializers. With `vary`, the first one's sizes are symbolic."""
    names = ["" if x is None else f"x{place}" for place, x in enumerate(inputs)]
    arrays = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    feeds = {names[place]: arrays[names[place]] for place in fed if names[place]}
    results = [f"y{place}" for place in range(outputs)]
    declared = [
        onnx.helper.make_tensor_value_info(
            name,
            onnx.helper.np_dtype_to_tensor_dtype(x.dtype),
            [None] * x.ndim if vary and name == "x0" else x.shape,
        )
        for name, x in feeds.items()
    ]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op_type, names, results, **attributes)],
        "graph",
        declared,
        [onnx.ValueInfoProto(name=name) for name in results],
        [onnx.numpy_helper.from_array(x, name) for name, x in arrays.items() if name not in feeds],
    )
    opsets = [onnx.helper.make_opsetid("", opset)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def by_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options).run(None, feeds)


def run(graph, feeds=None):
    return gl.Session(graph).run(list(graph.outputs), feeds)


def assert_gives(graph, feeds, expected, rtol=1e-4, atol=1e-5):
    for output, found, wanted in zip(graph.outputs, run(graph, feeds), expected, strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        if output.shape is not None:
            assert all(n in (None, m) for n, m in zip(output.shape, found.shape, strict=True))
        if found.dtype.kind == "f":
            np.testing.assert_allclose(found, wanted, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(found, wanted)


def matching_runtime(model, *feed_sets):
    """The model's graph, which gives what ONNX Runtime does for each set of feeds."""
    graph = gl.from_onnx(model)
    for feeds in feed_sets:
        assert_gives(graph, feeds, by_runtime(model, feeds))
    return graph


def in_float64(model):
    """A copy with each narrower float widened, so that finite differences are exact enough."""
    narrow, double = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16), onnx.TensorProto.DOUBLE

    def widen(message):
        if isinstance(message, onnx.TensorProto):
            if message.data_type in narrow:
                array = onnx.numpy_helper.to_array(message).astype(float)
                message.CopyFrom(onnx.numpy_helper.from_array(array, message.name))
            return
        if isinstance(message, onnx.TypeProto.Tensor) and message.elem_type in narrow:
            message.elem_type = double
        if isinstance(message, onnx.NodeProto) and message.op_type == "ConstantOfShape":
            zero = onnx.helper.make_attribute("value", onnx.numpy_helper.from_array(np.zeros(1)))
            message.attribute.extend([] if message.attribute else [zero])
        if isinstance(message, onnx.AttributeProto):
            is_type = message.name in ("to", "dtype", "stash_type", "softmax_precision")
            if is_type and message.i in narrow:
                message.i = double
            if message.name in ("value_float", "value_floats"):
                array = np.array(onnx.helper.get_attribute_value(message), float)
                tensor = onnx.numpy_helper.from_array(array)
                message.CopyFrom(onnx.helper.make_attribute("value", tensor))
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if hasattr(value, "ListFields") else value:
                    widen(part)

    copy = onnx.ModelProto.FromString(model.SerializeToString())
    widen(copy)
    return copy


def slopes(graph, feeds, names, step=1e-6):
    """For each of these float tensors, the slope of a random mix of the outputs along a random
    direction: by our gradients, and by differences to either side."""
    rng, session = np.random.default_rng(0), gl.Session(graph)
    outputs = [y for y in graph.outputs if y.dtype.kind == "f"]
    at = session.run(outputs, feeds)
    mixes = [rng.normal(size=y.shape) for y in at]
    loss = sum(gl.ops.sum(y * mix) for y, mix in zip(outputs, mixes, strict=True))
    gradients = session.run(
        gl.gradients(loss, [graph[n] for n in names], unconnected="zero"), feeds
    )
    for name, gradient in zip(names, gradients, strict=True):
        start = session.run(name, feeds)
        direction = rng.normal(size=start.shape)
        sides = []
        for h in (-step, step):
            moved = session.run(outputs, {**feeds, name: start + h * direction})
            changes = zip(moved, at, mixes, strict=True)
            sides.append(sum(np.sum((new - old) * mix) for new, old, mix in changes) / h)
        yield name, np.sum(gradient * direction), *sides


def assert_gradients(model, feeds):
    """Of every float input and initializer."""
    graph = gl.from_onnx(in_float64(model))
    leaves = [
        x
        for x in (*graph.inputs, *graph.variables.values())
        if x not in import_record(graph).folded
    ]
    names = [x.operation.name for x in leaves if x.dtype.kind == "f"]
    assert names
    for name, ours, left, right in slopes(graph, feeds, names):
        np.testing.assert_allclose(ours, (left + right) / 2, rtol=1e-5, atol=1e-7, err_msg=name)
