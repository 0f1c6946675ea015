"""Nodes of imported graphs that compute nothing: they check, order or name other nodes' work."""

from typing import Any

import numpy as np

from graphlab.backends import current_backend, xp
from graphlab.core.errors import OpError, ShapeError
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Array, Shape, Tensor, TensorType, as_shape, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op, helper, no_gradient
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.math.identity import identity_grad

DONE = TensorType(np.dtype(bool), ())

helper(
    "NoOp",
    "True, once its inputs and control inputs have run.",
    inputs=("*after",),
    forward=lambda after: xp.asarray(True),
    infer=lambda after: DONE,
    traits=[Trait.INSPECTION],
    samples=[sample([floats(2), floats()])],
)(no_gradient)


def _assert(condition: Array, data: list[Array], message: str) -> Array:
    if not condition.all():
        shown = (np.array2string(current_backend().to_host(x), threshold=6) for x in data)
        raise OpError(" ".join([message or "the condition does not hold.", *shown]))
    return xp.asarray(True)


helper(
    "Assert",
    "True, or an error that shows the data unless all of the condition holds.",
    endpoints="assert_true",
    inputs=("condition", "*data"),
    forward=_assert,
    infer=lambda condition, data, message: DONE,
    optional=[Attribute("message", "string", "")],
    traits=[Trait.INSPECTION],
    samples=[sample(True, [floats(2)])],
)(no_gradient)


@helper(
    "IdentityN",
    "Several tensors, unchanged, as the outputs of one node.",
    inputs=("*values",),
    outputs=("*outputs",),
    forward=lambda values: values,
    infer=lambda values: values,
    formula=lambda op: ([f"grad_{i}" for i in range(len(op.values))],),
    samples=[sample([floats(2), floats()])],
)
def identity_n_grad(op: Op, grad: Tensor) -> Tensor:
    return list(grad)


def _fitting(x: Any, shape: Shape) -> Any:
    if not shapes_fit(x.shape, as_shape(shape)):
        raise ShapeError(f"the shape is {x.shape}, but {shape} was declared")
    return x


helper(
    "EnsureShape",
    "x, declared to have a shape, which may say more than was known of it, or less.",
    forward=_fitting,
    infer=lambda x, shape: (_fitting(x, shape).dtype, as_shape(shape)),
    optional=[Attribute("shape", iterable=True)],
    traits=[Trait.PASS_THROUGH],
    samples=[sample(floats(2, 3), (2, 3))],
)(identity_grad)
