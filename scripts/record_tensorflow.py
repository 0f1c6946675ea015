"""Records tests/interop/tensorflow/more_cases.zip: small graphs with TensorFlow's own answers.

It needs TensorFlow, which graphlab does not, so run it in an environment of its own. Each case is
recorded with its shapes known, and with the sizes or the rank of its inputs unknown.
"""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

v1, raw, nn, math = tf.compat.v1, tf.raw_ops, tf.nn, tf.math
ARCHIVE = Path(__file__).parents[1] / "tests/interop/tensorflow/more_cases.zip"
rng = np.random.default_rng(0)
NAN, INF = np.nan, np.inf
CASES = {}


def f(*shape, low=-2.0, dtype=np.float64):
    return np.asarray(rng.uniform(low, 2, shape), dtype)


def f32(*shape, low=-2.0):
    return f(*shape, low=low, dtype=np.float32)


def i(values):
    return np.array(values, np.int32)


def case(*feeds, shapes=("known", "sizes", "rank"), old_control_flow=False):
    def record(function):
        CASES[function.__name__] = function, feeds, shapes, old_control_flow
        return function

    return record


RANKED = {"shapes": ("known", "sizes")}


@case(f(2, 3, low=0.1) / 2.1)
def unary(x):
    names = "Acos Asin Asinh Atan Atanh Cosh Erfc Expm1 Inv Rint Sinh Tan Sign Ceil"
    return [
        *(getattr(raw, name)(x=x) for name in names.split()),
        *(tf.acosh(x + 1), nn.selu(x - 0.5), nn.softsign(x), nn.gelu(x), nn.l2_loss(x)),
    ]


@case(f(2, 3), f(3, low=0.2))
def binary(a, b):
    names = "Atan2 DivNoNan MulNoNan Xdivy Xlogy Xlog1py FloorMod FloorDiv Div SquaredDifference"
    return [*(getattr(raw, name)(**_pair(name, a, b)) for name in names.split()), b**a]


def _pair(name, a, b):
    return {"y": a, "x": b} if name == "Atan2" else {"x": a, "y": b}


@case(i([7, -7, 7, -7, 0, 6]), i([2, 2, -2, -2, 3, 3]))
def integers(a, b):
    names = "Div TruncateDiv Mod TruncateMod FloorDiv FloorMod BitwiseAnd BitwiseXor Maximum"
    reductions = (tf.reduce_sum, tf.reduce_mean, tf.reduce_prod, tf.cumsum, tf.argmin, tf.abs)
    return [
        *(getattr(raw, name)(x=a, y=b) for name in names.split()),
        *(reduce(a - 4) for reduce in reductions),
        *raw.ListDiff(x=a, y=b + 4),
        tf.where(a > 0),
    ]


def _at_kinks(name, function, *values):
    CASES[f"kink_{name}"] = function, [np.array(v, float) for v in values], ["known"], False


_at_kinks("relu_sqrt", lambda x: tf.sqrt(nn.relu(x)), [-1, 0, 1])
_at_kinks("relu6_sqrt", lambda x: tf.sqrt(nn.relu6(x)), [-1, 0, 6, 7, 1])
_at_kinks("relu_nan", lambda x: tf.where(x > 0, nn.relu(x), 1), [NAN, 1])
_at_kinks("selu_elu", lambda x: [nn.selu(x), nn.elu(x)], [-1, 0, 1])
_at_kinks("unused_sqrt", lambda x: tf.where(x > 0, tf.sqrt(x), 0), [-1, 0, 1])
_at_kinks("unused_rsqrt", lambda x: tf.where(x > 0, math.rsqrt(x), 0), [-1, 0, 1])
_at_kinks("unused_reciprocal", lambda x: tf.where(x > 0, math.reciprocal(x), 0), [0, 1])
_at_kinks("unused_log", lambda x: tf.where(x > 0, math.log(x), 0), [-1, 0, 1])
_at_kinks("unused_abs", lambda x: tf.where(x > 0, tf.abs(x), 0), [NAN, 0, 1])
_at_kinks("floor", lambda x: [tf.floor(tf.asin(x)), tf.round(tf.asin(x)), tf.asin(x) // 1], [1, 0])
_at_kinks("pow", tf.pow, [0, 0, 0, -2, 2], [0, 1, 2, 2, 0])
_at_kinks("atan2", tf.atan2, [0, 0], [0, 1])
_at_kinks("norm", tf.norm, [0, 0])
_at_kinks("euclidean_norm", math.reduce_euclidean_norm, [0, 0])
_at_kinks("no_nan", lambda a, b: [math.divide_no_nan(a, b), math.xdivy(a, b + 1)], [0, 2], [1, 0])
_at_kinks("maximum", lambda a, b: [tf.maximum(a, b), 2 * tf.minimum(a, b)], [1, 2, 0], [1, 0, 2])
_at_kinks(
    "clip",
    lambda x, a, b: raw.ClipByValue(t=x, clip_value_min=a, clip_value_max=b),
    [0, 1, 2, -1],
    0,
    1,
)
_at_kinks("labels", nn.softmax_cross_entropy_with_logits, [[1, 1, 0]], [[1, 2, 3]])
_at_kinks("products", lambda x: [tf.reduce_prod(x), math.cumprod(x)], [2, 0, 3])
_at_kinks("top_k", lambda x: math.top_k(x, 2), [1, 3, 3, 3])


@case(f(2, 3, 4), i([2, 0]), i(1))
def reductions(x, axes, axis):
    return [
        *(tf.reduce_sum(x), tf.reduce_mean(x, keepdims=True), tf.reduce_max(x, [-1, 0])),
        *(tf.reduce_sum(x, axes), tf.reduce_min(x, axes, True), tf.reduce_prod(x, axis)),
        *(tf.reduce_sum(x, []), tf.argmax(x, axis), tf.reduce_logsumexp(x, 1)),
        *(tf.cumsum(x, 1, True, True), math.cumprod(x, -1, True), tf.reduce_any(x > 1, 0)),
        *(tf.transpose(x), tf.transpose(x, tf.concat([axes, [axis]], 0)), tf.rank(x), tf.size(x)),
    ]


@case(f(3, 4, 5), i(1), i(-1))
def slices(x, one, back):
    return [
        *(x[one], x[:, back], x[one:, ..., :back], x[..., None, ::back], x[0, :, one]),
        *(x[None, back::back, one], x[:one:back, 1:3], x[one, None, :: one + 1, back], x[5:]),
        *(tf.slice(x, [1, 0, 2], [2, -1, 1]), tf.slice(x, [one, 0, one], [one, back, 2])),
        *tf.split(x, [one, -1, 2], 2),
        *tf.split(x, [1, 3], -2),
        *tf.unstack(x, 3),
        *(tf.reverse(x, [0, -1]), tf.roll(x, [one, -2], [0, 2])),
    ]


@case(f(2, 3), i(2), f())
def sizes_at_run_time(x, n, v):
    rows = tf.shape(x)[0]
    return [
        *(
            tf.reshape(x, [rows, -1, 1]),
            tf.reshape(x, [n, 3]),
            tf.reshape(x, tf.reverse(tf.shape(x), [0])),
        ),
        *(tf.fill([n, rows], v), tf.broadcast_to(x, [n, rows, 3]), tf.tile(x, [n, 2])),
        *(tf.range(n, -3, -2), tf.range(v, v + 2.2, 0.5), tf.one_hot([0, 2, -1], n, v, -v, 0)),
        *(tf.pad(x, [[n, 0], [1, 1]]), tf.pad(x, [[1, 0], [0, 2]], constant_values=v)),
        *(tf.pad(x, [[1, 1], [n, 0]], mode) for mode in ("REFLECT", "SYMMETRIC")),
        *(tf.zeros_like(x), tf.ones_like(x), tf.broadcast_dynamic_shape([n, 1, 1], tf.shape(x))),
        *(raw.LinSpace(start=v, stop=2 * v, num=n + 1), *tf.shape_n([x, v], tf.int64)),
        raw.Select(condition=x[:, 0] > 0, x=x, y=-x * v),
    ]


@case(f(3, 4, 2), i([[2, 0], [1, 1], [0, 2]]), f(3, 2))
def gathers(x, ids, rows):
    scatters = (tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_sub, tf.tensor_scatter_nd_update)
    return [
        *(raw.Gather(params=x, indices=ids), tf.gather(x, ids, axis=1), tf.gather_nd(x, ids)),
        raw.GatherV2(params=x, indices=ids, axis=1, batch_dims=1),
        *(scatter(x, ids, rows) for scatter in scatters),
        *(tf.tensor_scatter_nd_max(x, ids, rows), tf.scatter_nd(ids, rows, [3, 3, 2])),
        *math.top_k(x, ids[1, 0]),
        math.unsorted_segment_sum(rows, ids - 1, 3),
        math.unsorted_segment_max(rows, ids[:, 0] // 2, 2),
        *(
            reduce(x, [0, 0, 2])
            for reduce in (math.segment_sum, math.segment_mean, math.segment_min)
        ),
        math.in_top_k(ids[:, 0] // 2, tf.cast(rows, tf.float32), 1),
    ]


@case(f(2, 3, 4), f(2, 4, 3), **RANKED)
def matrices(a, b):
    linalg = tf.linalg
    return [
        *(raw.BatchMatMul(x=a, y=b, adj_x=True, adj_y=True), a @ b[0], tf.tensordot(a, b, [2, 1])),
        *(tf.einsum("...ij,...ji->...i", a, b), linalg.band_part(a, 1, 0), linalg.trace(a @ b)),
        *(linalg.diag_part(a, k=1), linalg.diag_part(b), linalg.diag(a[0])),
        *(linalg.set_diag(a, b[:, 0]), raw.Diag(diagonal=a[0, 0]), tf.eye(tf.shape(a)[1])),
        tf.reverse_sequence(a, [3, 1], seq_axis=2, batch_axis=0),
        tf.boolean_mask(a, b[:, 0, 0] > b[0, 0, 0] - 1),
        tf.sort(a),
        tf.repeat(a, 2, 1),
    ]


@case(f32(2, 6, 7, 2), **RANKED)
def convolutions(x):
    x = tf.ensure_shape(x, [None, None, None, 2])
    w, explicit = f32(2, 3, 2, 3), [[0, 0], [1, 0], [2, 1], [0, 0]]
    back = nn.conv2d_transpose(x, f32(3, 3, 1, 2), [tf.shape(x)[0], 12, 13, 1], 2, "SAME")
    return [
        *(nn.conv2d(x, w, [2, 1], explicit), nn.conv2d(x, w, 1, "SAME", dilations=2), back),
        *(nn.atrous_conv2d(x, w, 2, "SAME"), nn.conv1d(x[:, 0], w[0], 2, "VALID")),
        nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"),
        nn.conv3d(x[:, None], w[None], [1, 1, 2, 1, 1], "SAME"),
        *(nn.max_pool2d(x, 3, 2, explicit), nn.avg_pool2d(x, [2, 3], 2, "SAME")),
        raw.MaxPoolV2(input=x, ksize=[1, 2, 2, 1], strides=[1, 1, 2, 1], padding="SAME"),
        *(pool(x[:, None], 2, 2, "SAME") for pool in (nn.max_pool3d, nn.avg_pool3d)),
        nn.local_response_normalization(x, 1, 2.0, 0.5, 0.75),
    ]


@case(f32(2, 2, 5, 4), **RANKED)
def channels_first(x):
    x, first = tf.ensure_shape(x, [None, 2, None, None]), {"data_format": "NCHW"}
    return [
        nn.conv2d(x, f32(2, 3, 2, 3), [1, 1, 2, 1], "SAME", **first),
        nn.bias_add(x, f32(2), **first),
        nn.max_pool2d(x, [1, 1, 2, 3], [1, 1, 2, 1], "SAME", **first),
        nn.avg_pool2d(x, [1, 1, 2, 2], [1, 1, 1, 2], "VALID", **first),
        v1.nn.fused_batch_norm(x, f32(2), f32(2), **first)[0],
    ]


@case(f32(2, 3, 2, 3), f32(3), f32(3, low=0.5))
def batch_norms(x, mean, variance):
    given = {"x": x, "scale": f32(3), "offset": f32(3), "mean": mean, "variance": variance}
    return [
        *raw.FusedBatchNorm(**given, is_training=False)[:3],
        *raw.FusedBatchNormV2(**given, epsilon=0.01)[:3],
        *raw.FusedBatchNormV3(**given, exponential_avg_factor=0.25)[:3],
    ]


@case(f32(2, 4, 6, 4), i([5, 3]), **RANKED)
def images(x, size):
    modes = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    blocks = tf.space_to_batch(x, [2, 3], [[1, 1], [0, 3]])
    return [
        *(raw.ResizeBilinear(images=x, size=size, **mode) for mode in modes),
        *(raw.ResizeNearestNeighbor(images=x, size=[7, 4], **mode) for mode in modes),
        *(nn.space_to_depth(x, 2), nn.depth_to_space(x, 2), blocks),
        tf.batch_to_space(blocks, [2, 3], [[0, 1], [2, 0]]),
    ]


def _control_flow(x, n):
    w = tf.constant(f(3, 3) / 2)
    mapped = tf.map_fn(lambda row: tf.cond(row[0] > 0, lambda: row * row, lambda: -row), x)
    scanned = tf.scan(lambda h, row: tf.tanh(tf.linalg.matvec(w, h) + row), x)

    def write(k, items):
        return k + 1, items.write(k, x[k] * tf.reduce_sum(w, 0))

    items = tf.while_loop(lambda k, _: k < n, write, [0, tf.TensorArray(x.dtype, 0, True)])[1]
    with tf.control_dependencies([tf.debugging.assert_positive(n)]):
        filled = tf.cond(n > 1, lambda: tf.fill([2], w[0, 0]), lambda: tf.zeros([2], x.dtype))
    return [mapped, scanned, items.stack(), items.size(), filled]


@case(f(4, 3), i(3), old_control_flow=True, **RANKED)
def tensor_arrays(x, n):
    return _control_flow(x, n)


@case(f(4, 3), i(3), **RANKED)
def tensor_lists(x, n):
    return _control_flow(x, n)


@case(f(2, 3), i(1))
def cases_and_calls(x, n):
    @tf.function
    def layer(x, axis):
        return tf.concat([x, x * 2], axis), tf.debugging.check_numerics(x, "bad")

    branches = [lambda: x * x, lambda: tf.sin(x), lambda: layer(x, tf.constant(0))[1] * 3]
    return [
        *(tf.switch_case(n + k, branches) for k in (-2, -1, 0, 1, 5)),
        *layer(x, tf.constant(1)),
    ]


@case(i([[1, 2], [3, 4]]), i(3), old_control_flow=True)
def calls_in_an_old_loop(x, n):
    scale = tf.function(lambda x: x * tf.reduce_sum(tf.constant([1, 2])))

    def body(k, y):
        return k + 1, tf.cond(k > 0, lambda: scale(y), lambda: tf.ones_like(y) + y)

    return tf.while_loop(lambda k, _: k < n, body, [0, x])


@case(f(4, 3), i(3), shapes=["sizes"])
def differentiated_before(x, n):
    """Then TensorFlow's branches and loops also return what its gradient needs."""
    ys = _control_flow(x, n)
    tf.gradients(_probe(ys), x)
    return ys


@case(f32(2, 4, 4, 2), i([1, 2, 0]), shapes=["known"])
def rare_ops(x, ids):
    x, w, edges = tf.ensure_shape(x, [None, None, None, 2]), f32(2, 2, 2, 2), [[1, 1], [0, 2]]
    square, blocks = x[0, :, :, 0], raw.SpaceToBatch(input=x, paddings=edges, block_size=2)
    same = {"strides": [1, 1, 1, 1], "padding": "SAME"}
    items = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=x.dtype)
    for row in (square[0], square[1], square[2]):
        items = raw.TensorListPushBack(input_handle=items, tensor=row)
    items, last = raw.TensorListPopBack(input_handle=items, element_shape=-1, element_dtype=x.dtype)
    return [
        *(blocks, raw.BatchToSpace(input=blocks, crops=edges, block_size=2), last),
        raw.TensorListStack(input_handle=items, element_shape=-1, element_dtype=x.dtype),
        tf.stop_gradient(raw.Reverse(tensor=square, dims=[False, True])),
        raw.Concat(concat_dim=1, values=[x, x]),
        raw.BiasAddV1(value=x, bias=w[0, 0, 0]),
        raw.BatchMatMulV3(x=x, y=w[0, 0], Tout=x.dtype, adj_y=True),
        nn.depthwise_conv2d_backprop_input(tf.shape(x), w[..., :1], x, **same),
        nn.conv3d_transpose(x[:, None], w[None], [2, 1, 8, 7, 2], [1, 1, 2, 2, 1], "SAME"),
        *(raw.MatrixDiag(diagonal=square), raw.DiagPart(input=square)),
        raw.MatrixSetDiag(input=square, diagonal=square[0]),
        tf.stop_gradient(tf.linalg.diag(square, k=-1, padding_value=7)),
        tf.stop_gradient(tf.linalg.diag(square, k=1, num_rows=4, num_cols=6)),
        tf.stop_gradient(raw.Conv(input=x, filter=w, **same)),
        *(math.invert_permutation(ids), math.segment_max(square, [0, 2, 2, 2])),
        math.unsorted_segment_min(square[:3], ids // 2, 2),
        tf.tensor_scatter_nd_min(square, ids[:, None], square[1:]),
        *(raw.LeftShift(x=ids, y=ids), raw.Invert(x=ids), raw.ToBool(input=ids)),
        raw.ApproximateEqual(x=square, y=tf.transpose(square), tolerance=1.0),
    ]


def _growing(x, n):
    def body(k, rows):
        last = tf.cond(k > 0, lambda: rows[-1], lambda: x)
        return k + 1, tf.concat([rows, [last * x]], 0)

    first, shapes = [0, tf.zeros([0, 2], x.dtype)], [tf.TensorShape(s) for s in ([], [None, 2])]
    rows = tf.while_loop(lambda k, _: k < n, body, first, shapes)[1]
    return [rows[2], tf.reshape(rows, [6]), tf.zeros(tf.shape(rows))]


CASES["growing_v1"] = _growing, [i([2, 3]), i(3)], ["known"], True
CASES["growing"] = _growing, [f(2), i(3)], ["known"], False


@case(f(2, 3, 3) + 5 * np.eye(3), f(2, 3, 2), shapes=("known",))
def linear_algebra(a, b):
    linalg, either = tf.linalg, (True, False)
    return [
        *(linalg.cholesky(a), linalg.det(a / 5), *linalg.slogdet(a), *linalg.qr(b)),
        *(linalg.inv(a, adjoint) for adjoint in either),
        *(linalg.solve(a, b, adjoint) for adjoint in either),
        *(linalg.triangular_solve(a, b, lower, adjoint) for lower in either for adjoint in either),
    ]


def keras_cases():
    layers = tf.keras.layers
    models = {
        "lstm": [layers.LSTM(3, return_sequences=True), layers.Bidirectional(layers.GRU(2))],
        "conv1d": [
            *(layers.Conv1D(3, 2, padding="causal", dilation_rate=2), layers.LayerNormalization()),
            *(layers.UpSampling1D(), layers.MaxPool1D(), layers.Flatten(), layers.Dense(2, "silu")),
        ],
        "decoder": [
            *(layers.Reshape((2, 2, 2)), layers.Conv2DTranspose(2, 3, 2, "same")),
            *(layers.BatchNormalization(), layers.UpSampling2D(interpolation="bilinear")),
            *(layers.SeparableConv2D(2, 2, dilation_rate=2), layers.GlobalAveragePooling2D()),
        ],
    }
    for name, stack in models.items():
        model = tf.keras.Sequential([tf.keras.Input((4, 2)), *stack])
        forward = tf.function(lambda x, model=model: _probe([model(x)]))
        x = f32(3, 4, 2)
        with tf.GradientTape() as tape:
            tape.watch(fed := tf.constant(x))
            loss = forward(fed)
        results = [x], [loss], [tape.gradient(loss, fed)]
        concrete = forward.get_concrete_function(tf.TensorSpec([None, 4, 2], name="x"))
        for lowered in (True, False):
            frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=lowered)
            names = ["x:0"], [frozen.outputs[0].name], ["x:0"]
            yield f"keras_{name}{'_lowered' * lowered}", frozen.graph.as_graph_def(), names, results


def _probe(outputs):
    """A sum of sines, so that each element gets a gradient of its own."""
    floats = [tf.cast(y, tf.float64) for y in outputs if y.dtype.is_floating]
    return sum((tf.reduce_sum(tf.sin(y + k)) for k, y in enumerate(floats)), np.float64(0))


def record(function, feeds, shapes, old_control_flow):
    (v1.disable_control_flow_v2 if old_control_flow else v1.enable_control_flow_v2)()
    with tf.Graph().as_default() as graph:
        known = {"known": lambda x: x.shape, "sizes": lambda x: [None] * x.ndim}
        shape = known.get(shapes, lambda x: None)
        xs = [v1.placeholder(x.dtype, shape(x) if x.dtype.kind == "f" else x.shape) for x in feeds]
        ys = tf.nest.flatten(function(*xs))
        loss = tf.convert_to_tensor(_probe(ys))
        roots = [y.op.name for y in (*ys, loss)]
        graph_def = v1.graph_util.extract_sub_graph(graph.as_graph_def(), roots)
        kept = {node.name for node in graph_def.node}
        weights = [op.outputs[0] for op in graph.get_operations() if op.type == "Const"]
        weights = [x for x in weights if x.op.name in kept]
        wrt = [x for x in xs + weights if x.dtype.is_floating and not x.op.control_inputs]
        grads = tf.gradients(loss, wrt, unconnected_gradients="zero")
        grads = [tf.convert_to_tensor(grad) for grad in grads]
        config = v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with v1.Session(config=config) as session:
            values = session.run([[*ys, loss], grads], dict(zip(xs, feeds, strict=True)))
    v1.enable_control_flow_v2()
    return graph_def, [[x.name for x in part] for part in (xs, [*ys, loss], wrt)], [feeds, *values]


def all_cases():
    for name, (function, feeds, variants, old) in CASES.items():
        for shapes in variants:
            suffix = "" if shapes == "known" else f"_unknown_{shapes}"
            yield name + suffix, *record(function, feeds, shapes, old)
    yield from keras_cases()


if __name__ == "__main__":
    tf.keras.utils.set_random_seed(0)
    with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, graph_def, (feeds, fetches, wrt), results in all_cases():
            about = {"graph": "graph.pb", "feeds": feeds, "fetches": fetches, "wrt": wrt}
            parts = zip(("feed", "fetch", "grad"), results, strict=True)
            np.savez(
                run := io.BytesIO(), **{f"{p}{k}": x for p, xs in parts for k, x in enumerate(xs)}
            )
            archive.writestr(f"{name}/case.json", json.dumps({**about, "loss": fetches[-1]}))
            archive.writestr(f"{name}/graph.pb", graph_def.SerializeToString())
            archive.writestr(f"{name}/run0.npz", run.getvalue())
