"""Starting on a sample of many rows, and growing it once it has little more to teach."""

import math
from collections.abc import Iterator

from . import _core
from ._data import Data
from ._descent import Descent
from ._run import Run
from ._stopping import Stopping

GROWTH = 3
WINDOW = 15


def shares(data: Data, n_weights: int) -> Iterator[float]:
    """The growing shares of the rows that are worth a stage of their own."""
    smallest = max(2048, 2 * n_weights)
    stages = int(math.log(max(data.n_rows / smallest, 1), GROWTH))
    return (GROWTH ** -stage for stage in range(stages, 0, -1))


def learn_sample(descent: Descent, n_rows: float) -> None:
    """Advances until further gains are small beside what the sample's own noise allows."""
    run, first = descent.run, descent.age
    while descent.age - first < 1000:
        before = run.solver.current.value
        if descent.advance(max(WINDOW, (descent.age - first) // 3)) is not None:
            return
        # Fitting noise alone lowers the loss by about the share that the weights are of the rows.
        if before - run.solver.current.value < 0.4 * before * run.function.size / n_rows:
            return


def warm_up(run: Run, data: Data, sample: _core.NetworkObjective, kronecker: bool) -> None:
    """Trains on growing samples, offering their results to a started run as its iterates.

    The run's values, goal and callback thus stay those of all the rows. Work on a sample is charged
    as the share of a pass that it is.
    """
    side = Run(sample, run.method, Stopping(tol=0, max_time=math.inf), 0, 0)
    descent, weights = Descent(side, data, kronecker), run.solver.current.copy_x()
    owed = 0.0
    for stage, share in enumerate(stages := list(shares(data, sample.size))):
        # One pass over all the rows is kept back, to see what the sample has achieved.
        passes = run.solver.max_evals - run.function.evaluations - 1 - owed
        before = sample.evaluations
        side.solver.max_evals = before + int(min(passes / share, 1e15))
        side.solver.deadline = run.solver.deadline - 1.5 * run.solver.seconds
        if run.status is not None or run.spent() >= 1 or not side.can_evaluate:
            break
        sample.sums.use_share(share)
        if stage == 0:
            descent.start(weights)
        else:
            side.rebase()
        learn_sample(descent, share * data.n_rows)
        owed += (sample.evaluations - before) * share
        if owed >= 5 or share == stages[-1] or not side.can_evaluate:
            run.function.evaluations += math.ceil(owed - 1e-9)
            owed = 0.0
            run.jump(side.solver.best.copy_x())
