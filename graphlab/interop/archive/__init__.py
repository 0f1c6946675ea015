"""The .graphlab file: a zip of JSON and .npy arrays. docs/file-format.md describes it."""

FORMAT = "graphlab"
GRAPH_VERSION, RUN_VERSION = 1, 2
"""A lone graph needs nothing that version 2 added, so older releases can still read it."""
DOCUMENT = "graph.json"
