"""Importing a JAX function, from its jaxpr."""
