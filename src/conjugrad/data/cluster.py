"""Rows held by the workers of a Dask cluster. Only weights and sums travel."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from .. import _core
from .._util.checks import Floats
from .._util.extras import require_extra
from .._util.runtime import serial_blas
from .blocks import aligned
from .dataset import Dataset, LocalDataset
from .packing import Encoding, LocalRows, factor_layout, require_weight, spread_order

with require_extra("dask"):
    import dask
    import dask.array as da
    import distributed


@dataclass(frozen=True)
class ClusterDataset(Dataset):
    is_local = False

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any, groups: Any) -> "ClusterDataset":
        weights, groups = (None if part is None else aligned(part, X) for part in (weights, groups))
        return cls(X, aligned(y, X), weights, groups)

    def pack(self, encoding: Encoding) -> "ClusterRows":
        return ClusterRows(encoding, self.X, self.y, self.weights)

    def sample(self, count: int) -> Any:
        """Delayed. More rows are drawn, to make up for those without weight."""
        drawn = min(count * self.n_rows // max(self.count_rows(), 1), self.n_rows)
        rows = np.sort(spread_order(self.n_rows, 0, drawn))
        return dask.delayed(_sample, pure=False)(count, self.is_labelled, *self._take(rows))

    def compute(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """On a worker, so that no rows come here."""
        client = _client()
        sent = (
            a if dask.is_dask_collection(a) else dask.delayed(a, traverse=False) for a in arguments
        )
        future = client.compute(dask.delayed(function, pure=False)(*sent))
        _give_up_slot()
        return future.result()

    def _places(self, rng: np.random.Generator) -> Any:
        generator = da.random.default_rng(rng.integers(1 << 32))
        return generator.random(self.n_rows, chunks=self.X.chunks[:1])


def _client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        raise ValueError(
            "Dask arrays need an active distributed.Client. Start one with "
            "`distributed.Client()`, or pass NumPy arrays."
        ) from None


def _sample(count: int, is_labelled: bool, *arrays: Any) -> LocalDataset:
    return replace(LocalDataset.of(*arrays), is_labelled=is_labelled).sample(count)


def _pack(encoding: Encoding, X: Any, y: Any, weights: Any) -> LocalRows | None:
    chunk = LocalDataset.of(X, y, weights)
    return None if weights is not None and not weights.any() else chunk.pack(encoding)


def _survey(chunk: LocalRows | None) -> tuple[int, float, float]:
    if chunk is None:
        return 0, 0.0, 0.0
    return chunk.n_rows, chunk.total_weight, chunk.constant


def _sum_chunks(request: "_Request", *chunks: LocalRows) -> list[Floats]:
    with serial_blas(request.round is not None or chunks[0].encoding.layers.uses_blas()):
        return [request.sum(chunk) for chunk in chunks]


def _give_up_slot() -> None:
    """A task that waits for other tasks must leave its worker's pool, or they may never start.

    It stays out until it ends: rejoining after each pass would wait for whichever task came next.
    """
    # In turn: this is not a worker, not a thread of its pool, or one that has left already.
    with suppress(ValueError, AttributeError, KeyError):
        distributed.secede()


class _Request:
    """One pass: the weight of a share of the rows, their loss, or a round of their factors."""

    def __init__(
        self, n_rows: int, n_threads: int, share: float, weights: Floats | None, round: int | None
    ) -> None:
        self.n_rows, self.n_threads, self.share = n_rows, n_threads, share
        self.weights, self.round = weights, round

    def sum(self, chunk: LocalRows) -> Floats:
        n_threads = self.n_threads or distributed.get_worker().state.nthreads
        sums = chunk.sums(n_threads, layout=factor_layout(chunk.encoding, self.n_rows))
        sums.use_share(self.share)
        if self.weights is None:
            return np.array(sums.total_weight)
        if self.round is None:
            return sums.loss(self.weights)
        factors = sums.factors(self.weights, self.round)
        # Every chunk gives a sample of one size, whatever its own.
        return factors * (sums.total_weight / factors[-1])


class ClusterRows:
    """Packed chunks as futures, so that Dask rebuilds any that a worker takes down with it."""

    def __init__(self, encoding: Encoding, X: Any, y: Any, weights: Any) -> None:
        self.client, self.encoding = _client(), encoding
        futures = self._spread(X, y, weights)
        surveys = self._gather(self.client.map(_survey, futures, pure=False))
        self.chunks = [f for f, survey in zip(futures, surveys, strict=True) if survey[0]]
        n_rows, totals, constants = np.array(surveys).T
        require_weight(totals.sum())
        self.n_rows, self.total_weight = int(n_rows.sum()), float(totals.sum())
        self.constant = float(totals @ constants) / self.total_weight
        self._regroup()

    def _spread(self, X: Any, y: Any, weights: Any) -> list[Any]:
        """Packs each chunk on the least loaded worker, since every pass waits for the slowest."""
        sizes = X.chunks[0]
        blocks = [
            [None] * len(sizes) if array is None else aligned(array, X).to_delayed().ravel()
            for array in (X, y, weights)
        ]
        pack = dask.delayed(_pack, pure=False)
        encoding = dask.delayed(self.encoding, traverse=False)
        self.client.wait_for_workers(1)
        threads = self.client.nthreads()
        loads, homes = dict.fromkeys(threads, 0.0), defaultdict(list)
        for index in sorted(np.flatnonzero(sizes).tolist(), key=lambda index: -sizes[index]):
            worker = min(loads, key=loads.__getitem__)
            loads[worker] += sizes[index] / threads[worker]
            homes[worker].append(index)
        futures: dict[int, Any] = {}
        for worker, indices in homes.items():
            tasks = [pack(encoding, *(column[index] for column in blocks)) for index in indices]
            placed = self.client.compute(tasks, workers=worker, allow_other_workers=True)
            futures.update(zip(indices, placed, strict=True))
        return [futures[index] for index in sorted(futures)]

    def _gather(self, futures: Any) -> Any:
        _give_up_slot()
        return self.client.gather(futures)

    def _regroup(self) -> None:
        holders = self.client.who_has(self.chunks)
        groups = defaultdict(list)
        for index, chunk in enumerate(self.chunks):
            groups[min(holders.get(chunk.key, ()), default=index)].append(index)
        self.groups: Sequence[list[int]] = list(groups.values())
        self.grouped_at = perf_counter()

    def total(self, request: _Request) -> Floats:
        """One task for each worker. Adding in the chunks' order makes their places irrelevant."""
        if perf_counter() - self.grouped_at > 2:
            self._regroup()
        tasks = [
            self.client.submit(_sum_chunks, request, *(self.chunks[i] for i in group), pure=False)
            for group in self.groups
        ]
        parts: dict[int, Floats] = {}
        for group, sums in zip(self.groups, self._gather(tasks), strict=True):
            parts.update(zip(group, sums, strict=True))
        return np.sum([parts[index] for index in sorted(parts)], axis=0)

    def input_moments(self) -> tuple[Floats, Floats]:
        return self._gather(self.client.submit(LocalRows.input_moments, self.chunks[0]))

    def sums(self, n_threads: int, on_poll: Callable[[], None] | None = None) -> _core.RowSums:
        source = _Sums(self, n_threads, on_poll)
        return _core.RemoteSums(factor_layout(self.encoding, self.n_rows), source)


class _Sums:
    def __init__(
        self, data: ClusterRows, n_threads: int, on_poll: Callable[[], None] | None
    ) -> None:
        self.data, self.n_threads, self.on_poll = data, n_threads, on_poll
        self.share, self.total_weight = 1.0, data.total_weight

    def _total(self, weights: Floats | None, round: int | None) -> Floats:
        if self.on_poll is not None:
            self.on_poll()
        request = _Request(self.data.n_rows, self.n_threads, self.share, weights, round)
        return self.data.total(request)

    def use_share(self, share: float) -> None:
        if share != self.share:
            self.share = share
            self.total_weight = float(self._total(None, None))

    def loss(self, weights: Floats) -> Floats:
        return self._total(weights, None)

    def factors(self, weights: Floats, round: int) -> Floats:
        return self._total(weights, round)
