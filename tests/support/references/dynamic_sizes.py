"""The ops that complete a shape from a tensor."""

import numpy as np


def dynamic_noise(shape, distribution="normal", seed=0, dtype=float, sizes=None):
    stream = np.random.RandomState(seed)
    return (stream.randn if distribution == "normal" else stream.rand)(*shape).astype(dtype)


REFERENCES = {
    "dynamic_noise": dynamic_noise,
    "dynamic_expand": lambda x, shape, sizes: x * np.ones(shape, x.dtype),
    "fill_sizes": lambda shape, like: np.where(np.equal(shape, 0), like.shape, shape),
}
