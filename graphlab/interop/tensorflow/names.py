"""TensorFlow's names for our op types, read off the table of converters."""

from graphlab.interop.tensorflow import converters  # noqa: F401 (it fills the table)
from graphlab.interop.tensorflow.node import TABLE

NAMES = TABLE.names_of_our_ops()
