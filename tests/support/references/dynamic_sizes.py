"""The ops that complete a shape from a tensor."""

import numpy as np

REFERENCES = {
    "dynamic_expand": lambda x, shape, sizes: x * np.ones(shape, x.dtype),
    "fill_sizes": lambda shape, like: np.where(np.equal(shape, 0), like.shape, shape),
}
