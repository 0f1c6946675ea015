"""Partitioning and stitching, row by row."""

import numpy as np


def _dynamic_partition(data, partitions, count):
    return [data[np.asarray(partitions) == number] for number in range(count)]


def _unpartition(parts, partitions):
    y = np.empty(np.shape(partitions) + parts[0].shape[1:], np.result_type(*parts))
    for number, part in enumerate(parts):
        y[np.asarray(partitions) == number] = part
    return y


def _writes(indices):
    """(which tensor, where in it, where to), in the order of writing."""
    return [(i, at, to) for i, ids in enumerate(indices) for at, to in np.ndenumerate(ids)]


def _dynamic_stitch(indices, data):
    length = max((to + 1 for *_, to in _writes(indices)), default=0)
    y = np.zeros((length, *data[0].shape[np.ndim(indices[0]) :]), np.result_type(*data))
    for i, at, to in _writes(indices):
        y[to] = data[i][at]
    return y


def _unstitch(merged, indices):
    parts = [np.zeros(np.shape(ids) + merged.shape[1:], merged.dtype) for ids in indices]
    for to, (i, at) in {to: (i, at) for i, at, to in _writes(indices)}.items():
        parts[i][at] = merged[to]
    return parts


REFERENCES = {
    "dynamic_partition": _dynamic_partition,
    "dynamic_partition_grad": _unpartition,
    "dynamic_stitch": _dynamic_stitch,
    "dynamic_stitch_grad": _unstitch,
}
