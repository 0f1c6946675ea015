"""The structure of a computation: graphs, operations, outputs and their types."""
