"""Starting on a sample of many rows, and growing it once it has little more to teach."""

import math
from collections.abc import Iterator

from ._data import Data
from ._descent import Descent
from ._objective import Objective
from ._run import Run
from ._stopping import Stopping

GROWTH = 3
WINDOW = 15
# In whole passes: the work on samples after which it is worth one pass to report on it.
REPORT_EVERY = 10


def shares(data: Data, n_weights: int) -> Iterator[float]:
    """The growing shares of the rows that are worth a stage of their own."""
    smallest = max(2048, 2 * n_weights)
    stages = int(math.log(max(data.n_rows / smallest, 1), GROWTH))
    return (GROWTH**-stage for stage in range(stages, 0, -1))


def noise_gain(n_weights: int, n_rows: float) -> float:
    """The share by which fitting the noise alone can lower a sample's loss."""
    return 0.4 * n_weights / n_rows


class WarmUp:
    """Trains on growing samples, offering their results to a started run as its iterates.

    The run's values, goal and callback thus stay those of all the rows. Work on a sample is charged
    as the share of a pass that it is.
    """

    def __init__(self, run: Run, objective: Objective, kronecker: bool) -> None:
        self.run, self.data, self.alpha = run, objective._data, objective._alpha
        self.sample, self.larger = objective._compile(), objective._compile()
        self.side = Run(self.sample, run.method, Stopping(tol=0, max_time=math.inf), 0, 0)
        self.descent = Descent(self.side, self.data, kronecker)
        self.weights = run.solver.current.copy_x()
        self.owed = 0.0

    def train(self) -> None:
        is_reported = True
        for share in shares(self.data, self.sample.size):
            if not self._allot(share):
                break
            before = self._sample_passes()
            self._learn(share)
            self.owed += (self._sample_passes() - before) * share
            if is_reported := self.owed >= REPORT_EVERY:
                self._report()
        if not is_reported:
            self._report()

    def _sample_passes(self) -> int:
        return self.sample.evaluations + GROWTH * self.larger.evaluations

    def _allot(self, share: float) -> bool:
        """Keeps back a whole pass for the report, and the looks at the larger sample."""
        run, solver = self.run, self.side.solver
        passes = run.solver.max_evals - run.function.evaluations - 1 - self.owed
        affordable = (passes / share - 2 * GROWTH) / (1 + GROWTH / WINDOW)
        solver.max_evals = self.sample.evaluations + int(min(affordable, 1e15))
        solver.deadline = run.solver.deadline - (1.3 + 2.5 * GROWTH * share) * run.solver.seconds
        return run.status is None and run.spent() < 1 and affordable > 5 and self.side.can_evaluate

    def _learn(self, share: float) -> None:
        """Advances while the gains are real, as the loss on a larger sample shows."""
        side, descent = self.side, self.descent
        self.sample.sums.use_share(share)
        self.larger.sums.use_share(GROWTH * share)
        least = noise_gain(self.sample.size, share * self.data.n_rows)
        lowest = self.larger(self.weights)[0]
        self._regularise(lowest)
        descent.start(self.weights)
        while side.status is None and descent.age < 1000:
            before = side.solver.current.value
            descent.advance(max(WINDOW, descent.age // 3))
            gain, weights = before - side.solver.current.value, side.solver.current.copy_x()
            shared_gain = lowest - self.larger(weights)[0]
            if shared_gain > 0:
                self.weights, lowest = weights, lowest - shared_gain
            if not (shared_gain > gain / 2 and gain > least * before and side.can_evaluate):
                return
            self._regularise(lowest)
            side.rebase()

    def _regularise(self, loss: float) -> None:
        """A sample needs decay that all the rows do not, or the next stage must undo its fit."""
        recipe = self.data.recipe
        extra = recipe.loss.typical_alpha(loss) * self.data.total_weight / self.data.n_rows
        self.sample.set_alphas([self.alpha + extra] * recipe.layers.depth)

    def _report(self) -> None:
        self.run.function.charge(int(self.owed))
        self.owed %= 1
        self.run.jump(self.weights)
