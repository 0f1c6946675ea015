"""What a sweep found."""

import heapq
import itertools
import math
import numbers
from collections import Counter
from collections.abc import Iterable, Mapping
from html import escape
from types import MappingProxyType
from typing import Any

import numpy as np

import graphlab
from graphlab.analysis.diagnosis.finding import KINDS, SEVERITIES
from graphlab.analysis.sweeping.batch_store import BatchStore
from graphlab.analysis.sweeping.batches import as_feeds
from graphlab.analysis.sweeping.job import Job
from graphlab.analysis.sweeping.measuring import OFF
from graphlab.analysis.sweeping.tally import GradientStatistics, SweepFinding, Tally
from graphlab.core.errors import GraphError, unknown_name
from graphlab.core.tensor_type import Array
from graphlab.debug.debugger import Debugger
from graphlab.explain.summary import number
from graphlab.explain.tables import MAX_ROWS, Table, counted

_SHOWN = 6  # indices in a cell


class Sweep:
    """The result of `gl.sweep`. Batches are counted from 0, in the order they were read.

    Attributes:
        count: How many batches it covers, failed ones included.
        stopped: Why it ended early, or None if it covers all the data.
        findings: Errors, then warnings, then notes; each with its `batches`.
        failures: What went wrong, by batch, for the first 10,000 that failed.
        failed: How many failed. They are left out of the statistics.
        statistics: By name, statistics of the gradient of each tensor that had one.
        dead_units: For each rectifier with any, the indices of the units that were off for every
            example.
        untouched: For each parameter that has any, a mask of the elements whose gradient was 0
            in every batch.
    """

    def __init__(self, job: Job, tally: Tally, store: BatchStore, stopped: str | None) -> None:
        self._job, self._store, self._units = job, store, tally.units
        graph = job.loss.graph
        self.count, self.failed, self.stopped = tally.count, tally.failed, stopped
        self.findings: tuple[SweepFinding, ...] = tally.findings()
        self.failures: Mapping[int, str] = MappingProxyType(tally.failures)
        names = sorted(tally.statistics, key=lambda name: graph[name].operation.order)
        self.statistics: Mapping[str, GradientStatistics] = _ByName(
            (name, tally.statistics[name]) for name in names
        )
        self._leaves = [name for name in names if graph[name].operation.is_leaf]
        self.dead_units: Mapping[str, list[int]] = {
            name: dead
            for name, states in tally.units.items()
            if (dead := np.flatnonzero(states == OFF).tolist())
        }
        self.untouched: Mapping[str, Array] = {
            name: ~tally.reached[name]
            for name in names
            if name in tally.reached and not tally.reached[name].all()
        }

    def batches_with(self, *kinds: str) -> list[int]:
        """The batches that have a finding of these kinds or severities, or any finding.
        "non-finite" stands for a NaN or an inf in a value or in a gradient."""
        for kind in kinds:
            if kind not in (known := (*KINDS, *SEVERITIES, "non-finite")):
                raise unknown_name("kind of finding", kind, known)
        wanted = {*(kinds or KINDS), *(KINDS[:2] if "non-finite" in kinds else ())}
        lists = [f.indices for f in self.findings if not wanted.isdisjoint((f.kind, f.severity))]
        return list(dict.fromkeys(heapq.merge(*lists)))

    def debugger(self, batch: Any) -> Debugger:
        """A debugger for one batch, with the sweep's rules. Pass the index of a batch that has
        a finding or that failed. For any other, pass the batch itself."""
        if not isinstance(batch, numbers.Integral):
            return self._job.debugger(as_feeds(self._job.loss.graph, batch, self._job.backend))
        if not 0 <= int(batch) < self.count:
            raise GraphError(f"There is no batch {batch}: the sweep covers {self.count:,}, from 0.")
        if (feeds := self._store.get(int(batch))) is None:
            why = "it has no finding"
            if int(batch) in self.failures:
                why = f"it could not be read, or was past keep_bytes ({self.failures[int(batch)]})"
            elif batch in self.batches_with():
                why = "it was past keep_bytes"
            raise GraphError(
                f"Batch {batch} was not kept, since {why}. Give the batch in place of its index."
            )
        return self._job.debugger(feeds)

    def explore(self, batch: Any) -> Any:
        """Like `debugger`, but opens an explorer, with the batch's first finding selected."""
        explorer = graphlab.explore(self.debugger(batch))
        if isinstance(batch, numbers.Integral):
            nodes = (found.node for found in self.findings if int(batch) in found.indices)
            explorer.selection = next((n for n in nodes if n in explorer.debugger.graph), None)
        return explorer

    def _headline(self) -> str:
        counts = Counter(finding.severity for finding in self.findings)
        found = ", ".join(counted(counts[name], name) for name in SEVERITIES if counts[name])
        failed = f", of which {self.failed:,} failed" if self.failed else ""
        ended = f" The sweep ended early. {self.stopped}" if self.stopped else ""
        return f"{_batches(self.count)}{failed}: {found or 'no findings'}.{ended}"

    def _tables(self) -> list[Table]:
        findings = [
            [f.severity, f.title, str(f.source), _listed(f.indices, f.count)] for f in self.findings
        ]
        by_message: dict[str, list[int]] = {}
        for index, message in self.failures.items():
            by_message.setdefault(message.partition("\n")[0], []).append(index)
        failures = [[_listed(found, len(found)), text] for text, found in by_message.items()]
        dead = [
            [name, f"{len(units):,} of {self._units[name].size:,}", _listed(units, len(units))]
            for name, units in self.dead_units.items()
        ]
        # Leaves first: of a large graph only the first rows show.
        names = list(dict.fromkeys([*self._leaves, *self.statistics]))
        gradients = [[name, *_cells(self.statistics[name])] for name in names[:MAX_ROWS]]
        columns = ["tensor", "mean", "std", "min", "max", "max in batch", "zeros", "NaN or inf in"]
        whose = "every batch that ran" if self.stopped or self.failed else "all the data"
        tables = [
            Table("Findings", ["severity", "what", "where", "batches"], findings, len(findings)),
            Table("Failures", ["batches", "error"], failures, len(failures)),
            Table(f"Units that are off on {whose}", ["node", "dead", "units"], dead, len(dead)),
            Table("Gradient norms", columns, gradients, len(names)),
        ]
        return [table for table in tables if table.rows]

    def _hint(self) -> str:
        if not self.findings:
            return ""
        first = self.findings[0]
        return (
            f"In batch {first.indices[0]}: {first.message} Fix: {first.fix} "
            f"Open it with .explore({first.indices[0]})."
        )

    def __str__(self) -> str:
        parts = [self._headline(), self._hint(), *(table.text() for table in self._tables())]
        return "\n\n".join(filter(None, parts))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(self._headline())}</b></p>"
            f'<p style="max-width:60em">{escape(self._hint())}</p>'
            f"{''.join(table.html() for table in self._tables())}</div>"
        )


class _ByName(dict[str, GradientStatistics]):
    def __missing__(self, name: str) -> GradientStatistics:
        raise unknown_name("tensor with a gradient", name, self)


def _batches(count: int) -> str:
    return f"{count:,} batch{'es' * (count != 1)}"


def _listed(indices: Iterable[int], count: int) -> str:
    first = ", ".join(map(str, itertools.islice(indices, _SHOWN)))
    return f"{first} and {count - _SHOWN:,} more" if count > _SHOWN else first


def _cells(found: GradientStatistics) -> list[str]:
    norms = (found.mean, found.std, found.min, found.max)
    share = found.zeros / (found.elements or 1)
    return [
        *("" if math.isnan(norm) else number(norm) for norm in norms),
        "" if found.max_batch is None else str(found.max_batch),
        f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}",
        _batches(found.non_finite) if found.non_finite else "",
    ]
