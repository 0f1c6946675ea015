"""A training run's loss and gradient norms, as HTML with two SVG charts."""

import math
from collections.abc import Sequence
from html import escape
from itertools import chain
from typing import NamedTuple

import numpy as np

from graphlab.analysis.training.watch import Record
from graphlab.core.tensor_type import Array
from graphlab.explain.summary import number
from graphlab.explain.tables import counted

WIDTH, HEIGHT = 420, 200
LEFT, RIGHT, TOP, BOTTOM = 56, 404, 10, 176
MAX_POINTS = 3000
"""In one set of lines, so that a picture stays small whatever the model."""
MAX_LEGEND = 12
# Text and axes take the page's own colour, and these show on light and on dark.
LOSS, FAULT = "#3b8fe0", "#e0409a"


class Series(NamedTuple):
    name: str
    colour: str
    values: Array


def plot(records: Sequence[Record], failed_at: int | None) -> str:
    if not records:
        return "Waiting for the first <code>watch.backward(…)</code>."
    layers = list(dict.fromkeys(chain.from_iterable(record.norms for record in records)))
    table = np.array([list(map(record.norms.get, layers)) for record in records], float)
    norms = [Series(name, _colour(i, len(layers)), table[:, i]) for i, name in enumerate(layers)]
    loss = Series("loss", LOSS, np.array([record.loss for record in records]))
    first, last = records[0].step, records[-1]
    status = f"Step {last.step:,} · loss {number(last.loss)}"
    if overflows := sum(record.overflowed for record in records):
        status += f" · {counted(overflows, 'overflow')} left to the loss scaler"
    if failed_at is not None:
        status += f' · <b style="color:{FAULT}">NaN or inf at step {failed_at:,}</b>'
    finite = loss.values[np.isfinite(loss.values)]
    spread = bool(finite.size and 0 < 100 * finite.min() < finite.max())
    charts = [
        _chart("Loss", [loss], first, failed_at, log=spread),
        _chart("Gradient norm by layer", norms, first, failed_at, log=True) + _legend(norms),
    ]
    columns = "".join(f'<div style="flex:0 1 {WIDTH}px">{chart}</div>' for chart in charts)
    return (
        '<div class="graphlab-watch tex2jax_ignore mathjax_ignore" style="line-height:1.5">'
        f"<div>{status}</div>"
        f'<div style="display:flex;flex-wrap:wrap;gap:0 24px">{columns}</div></div>'
    )


def _colour(index: int, count: int) -> str:
    """From blue for the first layer to orange for the last."""
    return f"oklch(0.66 0.15 {265 - 215 * index / max(count - 1, 1):.0f})"


def _legend(lines: Sequence[Series]) -> str:
    shown = np.linspace(0, len(lines) - 1, min(len(lines), MAX_LEGEND)).round().astype(int)
    items = [
        f'<span style="white-space:nowrap"><span style="color:{line.colour}">■</span> '
        f"{'layer ' * line.name.isdigit()}{escape(line.name)}</span>"
        for line in (lines[i] for i in shown)
    ]
    if len(lines) > MAX_LEGEND:
        items.append(f"<span>and {len(lines) - MAX_LEGEND:,} between</span>")
    style = "display:flex;flex-wrap:wrap;gap:0 12px;font-size:12px"
    return f'<div style="{style}">{"".join(items)}</div>'


def _chart(
    title: str, lines: Sequence[Series], first: int, failed_at: int | None, log: bool
) -> str:
    title += " (log scale)" * log
    count = len(lines[0].values) if lines else 1
    with np.errstate(all="ignore"):
        heights = [np.log10(line.values) if log else line.values for line in lines]
    finite = np.concatenate([[], *(row[np.isfinite(row)] for row in heights)])
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    if log:
        low, high = math.floor(low), math.floor(high) + 1
    elif high - low <= 1e-9 * abs(high):
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)

    def x(index: Array) -> Array:
        return LEFT + (RIGHT - LEFT) * index / max(count - 1, 1)

    def y(height: Array) -> Array:
        return BOTTOM - (BOTTOM - TOP) * (height - low) / (high - low)

    parts = []
    for tick in _ticks(low, high, whole=log):
        label = (f"{10.0**tick:g}" if abs(tick) < 4 else f"1e{tick:.0f}") if log else f"{tick:.5g}"
        parts += [
            f'<path d="M{LEFT} {y(tick):.1f}H{RIGHT}" stroke="currentColor" opacity=".15"/>',
            f'<text x="{LEFT - 6}" y="{y(tick) + 4:.1f}" text-anchor="end">{label}</text>',
        ]
    for tick in _ticks(first, first + count - 1, whole=True):
        place = f'x="{x(tick - first):.1f}" y="{BOTTOM + 17}"'
        parts.append(f'<text {place} text-anchor="middle">{tick:,.0f}</text>')
    # Faintly each step, so that a spike shows; over that their running mean, so that a trend does.
    for window, opacity in [(1, 0.3), (count // 40, 1)] if count >= 120 else [(1, 1)]:
        for line, raw in zip(lines, heights, strict=True):
            row = _running_mean(raw, window)
            kept = _extremes(row, min(RIGHT - LEFT, MAX_POINTS // len(lines)))
            places = zip(x(kept).tolist(), y(row[kept]).tolist(), strict=True)
            points = [f"{a:.0f},{b:.1f}" for a, b in places]
            parts.append(
                f'<polyline points="{" ".join(points[:1] + points)}" opacity="{opacity}" '
                f'stroke="{line.colour}" fill="none" stroke-width="1.4" stroke-linecap="round" '
                f'stroke-linejoin="round"><title>{escape(line.name)}: '
                f"{number(float(line.values[-1]))}</title></polyline>"
            )
    if failed_at is not None and failed_at >= first:
        parts.append(
            f'<path d="M{x(failed_at - first):.1f} {TOP}V{BOTTOM}" stroke="{FAULT}" '
            'stroke-width="2" stroke-dasharray="4 3"/>'
        )
    return (
        f'<b>{title}</b><svg role="img" aria-label="{title}" viewBox="0 0 {WIDTH} {HEIGHT}" '
        f'style="display:block;width:100%" font-size="11" fill="currentColor">'
        f"{''.join(parts)}</svg>"
    )


def _ticks(low: float, high: float, whole: bool) -> list[float]:
    rough = max((high - low) / 5, float(whole))
    power = 10.0 ** math.floor(math.log10(rough))
    gap = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    return [i * gap for i in range(math.ceil(low / gap), math.floor(high / gap) + 1)]


def _running_mean(row: Array, window: int) -> Array:
    finite, weights = np.isfinite(row), np.full(window, 1 / window)
    total, share = (np.convolve(x, weights, "same") for x in (np.where(finite, row, 0), finite))
    return np.divide(total, share, out=np.full(row.shape, np.nan), where=finite)


def _extremes(row: Array, budget: int) -> Array:
    """About this many of a line's finite points, with every spike and both ends."""
    places = np.flatnonzero(np.isfinite(row))
    if places.size <= max(budget, 2):
        return places
    width = math.ceil(places.size / max(budget // 2, 1))
    groups = np.append(places, places[-1:].repeat(-places.size % width)).reshape(-1, width)
    rows, values = np.arange(len(groups)), row[groups]
    picked = [groups[rows, values.argmin(1)], groups[rows, values.argmax(1)], places[[0, -1]]]
    return np.unique(np.concatenate(picked))
