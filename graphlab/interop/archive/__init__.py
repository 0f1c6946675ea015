"""The .graphlab file: a zip of JSON and .npy arrays. docs/file-format.md describes it."""

FORMAT = "graphlab"
VERSION = 1
DOCUMENT = "graph.json"
