"""Rows held by the workers of a Dask cluster. Only weights and sums travel."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any

import numpy as np

from . import _checks, _core
from ._checks import Floats
from ._data import LocalData, Recipe, check_sample_weight, factor_layout, require_weight
from ._extras import require_extra
from ._runtime import serial_blas

with require_extra("dask"):
    import dask
    import dask.array as da
    import distributed


def whole_rows(array: Any) -> Any:
    """The array in blocks of whole rows, whose lengths are known."""
    if not isinstance(array, da.Array):
        raise ValueError(f"Pass a Dask array, not a {type(array).__name__}: use .to_dask_array().")
    if any(math.isnan(size) for size in array.shape):
        array = array.copy().compute_chunk_sizes()
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1))


def aligned(array: Any, X: Any) -> Any:
    """The array cut at the same rows as X."""
    chunks = (X.chunks[0], *((size,) for size in array.shape[1:]))
    return array.rechunk(chunks) if _checks.is_dask(array) else da.from_array(array, chunks)


def map_rows(function: Callable[[Any], Any], X: Any) -> Any:
    """Lazily applies a function that gives one result for each row."""
    empty = function(np.zeros((1, *X.shape[1:]), X.dtype))[:0]
    rows, tail = "r", "abc"[: empty.ndim - 1]
    return da.blockwise(
        lambda block: function(block) if len(block) else empty,
        rows + tail,
        X,
        rows + "x" * (X.ndim - 1),
        new_axes=dict(zip(tail, empty.shape[1:], strict=True)),
        concatenate=True,
        meta=empty,
    )


def uniform_draws(X: Any, rng: np.random.Generator) -> Any:
    """One for each row, made where it is needed."""
    return da.random.default_rng(rng.integers(1 << 32)).random(X.shape[0], chunks=X.chunks[:1])


def on_worker(function: Callable[..., Any], *arrays: Any) -> Any:
    """Calls a function on small Dask arrays without bringing them here."""
    return dask.delayed(function)(*arrays).compute()


def _pack(recipe: Recipe, X: Any, y: Any, weights: Any) -> LocalData | None:
    weights = check_sample_weight(weights, X.shape[0])
    if weights is not None and not weights.any():
        return None
    return LocalData(recipe, X, y, weights)


def _survey(chunk: LocalData | None) -> tuple[int, float, float]:
    if chunk is None:
        return 0, 0.0, 0.0
    return chunk.n_rows, chunk.total_weight, chunk.constant


def _sum_chunks(request: "_Request", *chunks: LocalData) -> list[Floats]:
    with serial_blas(request.round is not None or chunks[0].recipe.layers.uses_blas()):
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

    def sum(self, chunk: LocalData) -> Floats:
        n_threads = self.n_threads or distributed.get_worker().state.nthreads
        sums = chunk.sums(n_threads, layout=factor_layout(chunk.recipe, self.n_rows))
        sums.use_share(self.share)
        if self.weights is None:
            return np.array(sums.total_weight)
        if self.round is None:
            return sums.loss(self.weights)
        factors = sums.factors(self.weights, self.round)
        # Every chunk gives a sample of one size, whatever its own.
        return factors * (sums.total_weight / factors[-1])


class ClusterData:
    """Packed chunks as futures, so that Dask rebuilds any that a worker takes down with it."""

    def __init__(self, recipe: Recipe, X: Any, y: Any, weights: Any) -> None:
        try:
            self.client = distributed.get_client()
        except ValueError:
            raise ValueError(
                "Dask arrays need an active distributed.Client. Start one with "
                "`distributed.Client()`, or pass NumPy arrays."
            ) from None
        self.recipe = recipe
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
        recipe = dask.delayed(self.recipe, traverse=False)
        self.client.wait_for_workers(1)
        threads = self.client.nthreads()
        loads, homes = dict.fromkeys(threads, 0.0), defaultdict(list)
        for index in sorted(np.flatnonzero(sizes).tolist(), key=lambda index: -sizes[index]):
            worker = min(loads, key=loads.__getitem__)
            loads[worker] += sizes[index] / threads[worker]
            homes[worker].append(index)
        futures: dict[int, Any] = {}
        for worker, indices in homes.items():
            tasks = [pack(recipe, *(column[index] for column in blocks)) for index in indices]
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
        return self._gather(self.client.submit(LocalData.input_moments, self.chunks[0]))

    def sums(self, n_threads: int, on_poll: Callable[[], None] | None = None) -> _core.RowSums:
        source = _Sums(self, n_threads, on_poll)
        return _core.RemoteSums(factor_layout(self.recipe, self.n_rows), source)


class _Sums:
    def __init__(
        self, data: ClusterData, n_threads: int, on_poll: Callable[[], None] | None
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
