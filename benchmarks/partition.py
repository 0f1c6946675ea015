"""A million rows partitioned 64 ways, against NumPy's stable argsort plus take.

Each figure is the best CPU time of several runs. Run with `python -m benchmarks.partition`.
"""

import time
import timeit

import numpy as np

import graphlab as gl

ROWS, WAYS, TARGET = 1_000_000, 64, 2.0


def measure(row_shape: tuple[int, ...], id_type: str) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    data = rng.random((ROWS, *row_shape), np.float32)
    ids = rng.integers(0, WAYS, ROWS, id_type)
    graph = gl.Graph()
    x = graph.placeholder("x", data.dtype, (None, *row_shape))
    parts = gl.ops.dynamic_partition(x, graph.placeholder("ids", id_type, (None,)), WAYS)
    session = gl.Session(graph)

    def ours():
        return session.run(parts, {"x": data, "ids": ids})

    def numpys():
        return np.take(data, np.argsort(ids, kind="stable"), axis=0)

    np.testing.assert_array_equal(np.concatenate(ours()), numpys())
    return tuple(
        min(timeit.repeat(way, timer=time.process_time, number=1, repeat=7))
        for way in (ours, numpys)
    )


def main() -> None:
    print(f"floats a row  ids    graphlab     NumPy  ratio (target: at most {TARGET:g})")
    for row_shape, id_type in (((), "int32"), ((8,), "int32"), ((8,), "int64"), ((64,), "int32")):
        ours, numpys = measure(row_shape, id_type)
        print(
            f"{np.prod(row_shape, dtype=int):12}  {id_type} {ours * 1e3:6.0f} ms "
            f"{numpys * 1e3:6.0f} ms {ours / numpys:6.2f}"
        )


if __name__ == "__main__":
    main()
