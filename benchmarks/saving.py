"""Saving and loading a chain: ten times the nodes should take about ten times as long."""

import itertools
import tempfile
import time
from pathlib import Path

import graphlab as gl


def chain(length: int) -> gl.Graph:
    graph = gl.Graph()
    y = graph.placeholder("x", value=0.5)
    for _ in range(length // 2):
        y = y * 0.99  # a constant and a product
    graph.outputs = y
    return graph


def seconds(length: int, path: Path) -> list[float]:
    marks = [time.process_time()]
    graph = chain(length)
    marks.append(time.process_time())
    gl.save(graph, path)
    marks.append(time.process_time())
    loaded = gl.load(path)
    marks.append(time.process_time())
    assert len(loaded.operations) == length + 1
    return [after - before for before, after in itertools.pairwise(marks)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        short, long = (seconds(n, Path(folder, "chain.graphlab")) for n in (10_000, 100_000))
    for step, a, b in zip(("build", "save", "load"), short, long, strict=True):
        print(f"{step}: 10,000 nodes {a:.2f} s, 100,000 nodes {b:.2f} s, ratio {b / a:.1f}")
