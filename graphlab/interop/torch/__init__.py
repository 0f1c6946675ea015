"""PyTorch code as a graph, by recording one real run. Importing this package loads no torch."""

from graphlab.interop.torch.importer import from_torch
from graphlab.interop.torch.options import torch_options

__all__ = ["from_torch", "torch_options"]
