"""What one network minimises."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .. import _core
from .._util.checks import Floats
from ..data.packing import PackedRows

# For each stage, one strength of weight decay, or one for each dense input and row of its table.
Decays = Sequence[float | Floats]


class Problem(NamedTuple):
    """The mean loss over these rows, plus weight decay."""

    rows: PackedRows
    decays: Decays

    @classmethod
    def with_alpha(cls, rows: PackedRows, alpha: float = 0.0) -> "Problem":
        return cls(rows, [alpha] * len(rows.encoding.architecture.stages))

    def compile(
        self, n_threads: int, on_poll: Callable[[], None] | None = None
    ) -> _core.NetworkObjective:
        """It holds scratch, so it serves one thread at a time."""
        sums = self.rows.sums(n_threads, on_poll)
        objective = _core.NetworkObjective(sums, 0.0, self.rows.constant)
        objective.set_alphas(self.decays)
        return objective
