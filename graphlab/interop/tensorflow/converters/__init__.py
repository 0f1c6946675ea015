"""A converter for each TensorFlow op type that we can run, by family."""

from graphlab.interop.tensorflow.converters import (
    arithmetic,
    control,
    images,
    indexing,
    layers,
    leaves,
    lists,
    shapes,
)

__all__ = ["arithmetic", "control", "images", "indexing", "layers", "leaves", "lists", "shapes"]
