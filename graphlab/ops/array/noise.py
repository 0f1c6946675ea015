"""Random numbers for imported models. A node draws the same ones on every run, so that a replay,
a swap of rules and finite differences all see one function."""

from typing import Any

import numpy as np

from graphlab.backends import xp
from graphlab.core.errors import GraphError
from graphlab.core.spec import Attribute, Port
from graphlab.core.tensor_type import Array, TensorType
from graphlab.ops.array.dynamic import as_ints, dynamic, one_size_each
from graphlab.ops.framework.define import no_gradient
from graphlab.ops.framework.samples import sample


def _noise(shape: Array, distribution: str, seed: int, dtype: Any) -> Array:
    stream = np.random.RandomState(seed)  # which no release of NumPy changes
    draw = stream.standard_normal if distribution == "normal" else stream.random_sample
    return xp.asarray(draw(as_ints(shape)), dtype)


def _infer_noise(shape: TensorType, distribution: str, seed: int, dtype: Any) -> Any:
    if distribution not in ("normal", "uniform"):
        raise GraphError(f"distribution is 'normal' or 'uniform', not {distribution!r}")
    return dtype, one_size_each(shape=shape)


dynamic(
    "Noise",
    "Standard normal numbers, or uniform ones from 0 to 1. They depend only on seed and shape.",
    inputs=(Port("shape", "integer"),),
    forward=_noise,
    infer=_infer_noise,
    optional=(
        Attribute("distribution", "string", "normal"),
        Attribute("seed", "int", 0),
        Attribute("dtype", "dtype", "float64"),
    ),
    samples=[sample([2, 3], sizes=(2, 3)), sample([4], "uniform", 7, "float32", (4,))],
)(no_gradient)
