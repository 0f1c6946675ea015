"""What the page is told of each array. A large graph's small arrays are measured together."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from graphlab.core.tensor_type import Array
from graphlab.core.unkept import Unkept, is_unkept
from graphlab.debug.statistics import LISTED, Facts, Survey, non_finite, zeros_in
from graphlab.explain.summary import number, summarize
from graphlab_widgets.wire.schema import ArraySummary

_SMALL, _BATCH = 2048, 512  # elements of an array, and arrays of a batch


def summaries(arrays: Iterable[Array], survey: Survey, count_zeros: bool) -> list[Any]:
    """One for each; on a GPU only once the survey has finished. Use it inside `computing()`."""
    found: list[Any] = []
    waiting: dict[Any, dict[int, Array]] = defaultdict(dict)

    def note(place: int, array: Array | Facts) -> None:
        found[place] = _summarize(array, count_zeros)

    for place, x in enumerate(arrays):
        found.append(None)
        if type(x) is np.ndarray and LISTED < x.size <= _SMALL and x.dtype.kind == "f":
            (batch := waiting[x.shape])[place] = x
            if len(batch) == _BATCH:
                _fill(found, waiting.pop(x.shape), count_zeros)
        elif is_unkept(x):
            note(place, x)
        else:
            survey.then(partial(note, place), x)
    for batch in waiting.values():
        _fill(found, batch, count_zeros)
    return found


def rounded(number: float, digits: int = 4) -> float:
    return float(f"{number:.{digits}g}")


def _fill(found: list[Any], batch: dict[int, Array], count_zeros: bool) -> None:
    rows = np.array(list(batch.values()), float).reshape(len(batch), -1)
    norms, counts = np.sqrt(np.vecdot(rows, rows)).tolist(), (rows == 0).sum(1).tolist()
    shares = {n: _share(n, rows.shape[1]) if count_zeros else None for n in set(counts)}
    for place, norm, zeros in zip(batch, norms, counts, strict=True):
        if 1e-125 < norm < 1e150:
            found[place] = ArraySummary(number(norm), rounded(norm, 7), shares[zeros])
        else:  # it is 0 or not finite, or its squares have left the range of floats
            found[place] = _summarize(batch[place], count_zeros)


def _share(zeros: int, size: int) -> float:
    return zeros and (1 if zeros == size else min(rounded(zeros / size), 0.9999))


def _summarize(array: Array | Facts, count_zeros: bool) -> ArraySummary:
    summary, only_minus_inf = summarize(array), False
    if not summary.finite:
        nans, infs, _ = array.details if isinstance(array, Facts) else non_finite(array)
        only_minus_inf = not (nans or infs)
    is_measured = not isinstance(array, Unkept) or array.measured
    zeros = zeros_in(array) if count_zeros and is_measured else None
    is_float = array.dtype.kind == "f" and is_measured
    is_listed = is_float and not summary.is_norm
    return ArraySummary(
        text=summary.text,
        # With digits to spare, since the page rounds it again.
        size=rounded(min(summary.size * is_float, 1e308), 7) if summary.finite else None,
        zeros=zeros and _share(zeros, array.size),
        isNorm=summary.is_norm,
        listedNorm=number(summary.size) if is_listed and summary.finite else "",
        measured=is_measured,
        onlyMinusInf=only_minus_inf,
    )
