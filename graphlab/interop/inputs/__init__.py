"""A graph's inputs, from .npz, .npy, .pt and CSV files."""

from graphlab.interop.inputs.matching import read_inputs

__all__ = ["read_inputs"]
