"""Arithmetic, elementary functions, comparisons and reductions."""
