"""A run's history and findings, as data for the page."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphlab.analysis.training.history import Record
from graphlab.analysis.training.logbook import Logbook
from graphlab.core.tensor_type import Array
from graphlab.explain.summary import number
from graphlab.explain.tables import counted
from graphlab_widgets.wire.schema import (
    CELL_BAD,
    CELL_NONE,
    CELL_ZERO,
    CELLS_PER_DECADE,
    RunCurve,
    RunFinding,
    RunPicture,
)

MOST_COLUMNS = 200


def status_of(logbook: Logbook, records: Sequence[Record]) -> str:
    if not records:
        return logbook.caveat() if logbook.has_ended else "Waiting for the first step."
    parts = [f"Step {records[-1].step:,}", f"loss {number(records[-1].loss)}"]
    if overflows := sum(record.overflowed for record in records):
        parts.append(f"{counted(overflows, 'overflow')} left to the loss scaler")
    if logbook.error:
        parts.append(f"NaN or inf at step {logbook.error.step:,}")
    return " · ".join(parts)


def picture_of(logbook: Logbook, records: Sequence[Record]) -> tuple[RunPicture, bytes]:
    """With the cells of both heatmaps: by map, layer and column."""
    width = max(math.ceil(len(records) / MOST_COLUMNS), 1)
    if width > 1:  # or every column would change with every step
        records = records[-records[0].step % width :]
    seen = {layer: None for record in (*records[:1], *records[-1:]) for layer in record.norms}
    layers = list(dict.fromkeys(logbook.layers) | seen)
    tables = [[record.norms for record in records], [record.updates for record in records]]
    cells = [_cells(_columns(_table(rows, layers), width)) for rows in tables]
    report = logbook.report()
    picture: RunPicture = {
        "first": records[0].step if records else 0,
        "steps": len(records),
        "width": width,
        "layers": layers,
        "loss": _curve([record.loss for record in records], width),
        "rate": _curve([record.learning_rate for record in records], width),
        "kept": sorted(logbook.kept),
        "findings": [_described(finding) for finding in report.findings],
        "headline": report.headline() if records else "",
        "coverage": report.coverage() if records else [],
    }
    return picture, np.stack(cells).astype("<i2").tobytes()


def _described(finding: Any) -> RunFinding:
    return {
        "severity": finding.severity,
        "step": finding.step or 0,
        "title": finding.title,
        "where": str(finding.source),
        "code": finding.source.text,
        "message": " ".join([finding.message, *finding.consequences]),
        "fix": finding.fix,
    }


def _table(rows: Sequence[Mapping[str, float]], layers: list[str]) -> Array:
    """−1 where a layer has no number."""
    absent = [-1.0] * len(layers)
    table = np.array([list(map(row.get, layers, absent)) for row in rows], float)
    return table.reshape(len(rows), len(layers))


def _columns(table: Array, width: int) -> Array:
    """The largest of each column's steps, so that a spike or a NaN always shows."""
    return np.maximum.reduceat(table, np.arange(0, len(table), width)).T if len(table) else table.T


def _cells(values: Array) -> Array:
    with np.errstate(all="ignore"):
        levels = np.clip(np.log10(values) * CELLS_PER_DECADE, CELL_ZERO + 1, CELL_BAD - 1).round()
    cases = [values < 0, values == 0, ~np.isfinite(values)]
    return np.select(cases, [CELL_NONE, CELL_ZERO, CELL_BAD], levels)


def _curve(values: list[float], width: int) -> RunCurve:
    padded = np.array(values + [math.nan] * (-len(values) % width)).reshape(-1, width)
    padded[~np.isfinite(padded)] = math.nan
    with warnings.catch_warnings(action="ignore"):  # of a column that has no finite number
        low, mean, high = (
            [x if math.isfinite(x) else None for x in measure(padded, axis=1).tolist()]
            for measure in (np.nanmin, np.nanmean, np.nanmax)
        )
    return {"low": low, "mean": mean, "high": high}
