"""Shapes, indexing and joining, and NumPy's own interface on graph tensors."""
