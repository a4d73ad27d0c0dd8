"""One history of networks that train in step, put together from their solvers' own when asked."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from .._util.checks import Floats


class Source(Protocol):
    def columns(self) -> Floats: ...


class _Given(list[float]):
    def columns(self) -> Floats:
        return np.array([self, [np.nan] * len(self), [np.nan] * len(self)])


class History:
    """An entry is the networks' mean value, their summed evaluations, and the seconds."""

    def __init__(self) -> None:
        # For each set of networks: their solvers' histories, the evaluations before them, and
        # for each stretch whether it is of iterations and how many entries each solver added.
        self._sets: list[tuple[list[Source], int, list[tuple[bool, Sequence[int]]]]] = []

    def begin(self, sources: list[Source], earlier_evaluations: int) -> None:
        self._sets.append((sources, earlier_evaluations, []))

    def add(self, is_iteration: bool, counts: Sequence[int]) -> None:
        self._sets[-1][2].append((is_iteration, counts))

    def extend(self, values: list[float]) -> None:
        """Adds iterations that no solver made, of which only the values are known."""
        if values:
            self.begin([_Given(values)], 0)
            self.add(True, [len(values)])

    def columns(self, with_starts: bool = True) -> Floats:
        """Three rows: values, evaluations and seconds."""
        parts = [np.empty((3, 0))]
        for sources, earlier_evaluations, stretches in self._sets:
            own = [source.columns() for source in sources]
            merged = own[0] if len(own) == 1 else _in_step(own, [c for _, c in stretches])
            merged[1] += earlier_evaluations
            if not with_starts:
                kinds, lengths = zip(*((kind, max(c)) for kind, c in stretches), strict=True)
                merged = merged[:, np.repeat(kinds, lengths)]
            parts.append(merged)
        return np.hstack(parts)


def _in_step(histories: list[Floats], counts: list[Sequence[int]]) -> Floats:
    """A network that came to rest within a stretch repeats its last entry."""
    lengths = np.max(counts, axis=1)
    into_stretch = np.concatenate([np.arange(1, length + 1) for length in lengths])
    total = np.zeros((3, lengths.sum()))
    for history, own in zip(histories, np.transpose(counts), strict=True):
        before, added = np.repeat(own.cumsum() - own, lengths), np.repeat(own, lengths)
        total += history[:, before + np.minimum(into_stretch, added) - 1]
    return total / [[len(histories)], [1], [len(histories)]]
