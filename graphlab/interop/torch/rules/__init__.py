"""Gradient rules inside PyTorch's own backward pass."""
