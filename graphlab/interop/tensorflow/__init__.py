"""TensorFlow's graphs and op definitions, without TensorFlow.

This package imports without the `tensorflow` extra; reading a file needs it.
"""

from graphlab.interop.tensorflow.op_specs import read_op_specs
from graphlab.interop.tensorflow.wrappers import render_wrappers

__all__ = ["read_op_specs", "render_wrappers"]
