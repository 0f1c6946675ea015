"""Ways into a graph: tracing NumPy functions, and differentiating them."""
