"""Deciding together, where several processes train one model."""

import itertools
import math
from typing import Any

import torch
from torch import distributed

from graphlab.interop.torch import internals

_watches = itertools.count()


class Ranks:
    """Until `join` has found every rank in a watch, this process is on its own."""

    def __init__(self) -> None:
        self._key = f"graphlab/watch-{next(_watches)}"
        self._group: Any = None
        self._is_announced = self.is_joined = False
        self.missing: list[int] = []
        """The ranks that are in no watch."""

    @property
    def rank(self) -> int:
        return distributed.get_rank() if self._is_announced else 0

    def announce(self, group: Any) -> None:
        """Before the first backward pass. That waits for all ranks, so `join` will not have to."""
        if not self._is_announced and distributed.get_world_size(group) > 1:
            self._is_announced, self._group = True, group or distributed.group.WORLD
            internals.default_store().set(f"{self._key}/{self.rank}", "1")

    def join(self) -> None:
        if self._is_announced and self._group and not (self.is_joined or self.missing):
            store, ranks = (
                internals.default_store(),
                distributed.get_process_group_ranks(self._group),
            )
            self.missing = [rank for rank in ranks if not store.check([f"{self._key}/{rank}"])]
            self.is_joined = not self.missing

    def summed(self, numbers: torch.Tensor) -> torch.Tensor:
        """Over the ranks. One more number comes last: how many of them have left the watch."""
        total = torch.cat([numbers, numbers.new_zeros(1)])
        distributed.all_reduce(total, group=self._group)
        return total

    def leave(self, count: int, device: torch.device) -> None:
        """In place of the next `summed` of so many numbers."""
        notice = torch.zeros(count + 1, dtype=torch.float32, device=device)
        notice[-1] = 1
        distributed.all_reduce(notice, group=self._group)
        self.part()

    def part(self) -> None:
        self.is_joined, self._group = False, None

    def gathered(self, item: Any) -> dict[int, Any]:
        """Every rank's item, by rank."""
        if not self.is_joined:
            return {self.rank: item}
        ranks = distributed.get_process_group_ranks(self._group)
        distributed.all_gather_object(items := [None] * len(ranks), item, self._group)
        return dict(zip(ranks, items, strict=True))

    def any(self, flag: bool) -> bool:
        return any(self.gathered(flag).values())


def share_of(parameter: torch.Tensor | None) -> float:
    """What this rank's squared norm counts for in the sum over all ranks; 0 if it is no shard."""
    if parameter is None or not internals.is_shard(parameter):
        return 0.0
    shard: Any = parameter
    shards = math.prod(
        shard.device_mesh.size(axis)
        for axis, placement in enumerate(shard.placements)
        if not placement.is_replicate()
    )
    return float(shards / distributed.get_world_size())
