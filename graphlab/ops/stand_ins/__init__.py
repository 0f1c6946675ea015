"""NumPy's and SciPy's functions that are made of our ops, and that `gl.ops` does not list."""
