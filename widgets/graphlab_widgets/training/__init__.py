"""A training run in a notebook."""
