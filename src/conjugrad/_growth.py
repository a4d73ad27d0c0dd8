"""Starting on a sample of many rows, and growing it once it has little more to teach."""

import math
from collections.abc import Callable, Iterator

from . import _core
from ._checks import Floats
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
    return (GROWTH**-stage for stage in range(stages, 0, -1))


def noise_gain(n_weights: int, n_rows: float) -> float:
    """The share by which fitting the noise alone can lower a sample's loss."""
    return 0.4 * n_weights / n_rows


def _learn_sample(descent: Descent, larger: _core.NetworkObjective, n_rows: float) -> Floats:
    """Advances while the gains are real, as the loss on a larger sample shows."""
    run, first = descent.run, descent.age
    best = run.solver.current.copy_x()
    lowest = larger(best)[0]
    while run.status is None and descent.age - first < 1000:
        before = run.solver.current.value
        descent.advance(max(WINDOW, (descent.age - first) // 3))
        gain, weights = before - run.solver.current.value, run.solver.current.copy_x()
        shared_gain = lowest - larger(weights)[0]
        if shared_gain > 0:
            best, lowest = weights, lowest - shared_gain
        if not shared_gain > gain / 2 or gain < before * noise_gain(run.function.size, n_rows):
            break
    return best


def warm_up(
    run: Run, data: Data, compile: Callable[[], _core.NetworkObjective], kronecker: bool
) -> None:
    """Trains on growing samples, offering their results to a started run as its iterates.

    The run's values, goal and callback thus stay those of all the rows. Work on a sample is charged
    as the share of a pass that it is.
    """
    sample, larger = compile(), compile()
    side = Run(sample, run.method, Stopping(tol=0, max_time=math.inf), 0, 0)
    descent, weights = Descent(side, data, kronecker), run.solver.current.copy_x()
    owed, is_offered = 0.0, True
    for share in shares(data, sample.size):
        # Kept back: a whole pass to see what was achieved, and the looks at the larger sample.
        passes = run.solver.max_evals - run.function.evaluations - 1 - owed
        affordable = (passes / share - 2 * GROWTH) / (1 + GROWTH / WINDOW)
        sample.evaluations = larger.evaluations = 0
        side.solver.max_evals = int(min(affordable, 1e15))
        side.solver.deadline = run.solver.deadline - (1.2 + GROWTH * share) * run.solver.seconds
        if run.status is not None or run.spent() >= 1 or affordable < 5 or not side.can_evaluate:
            break
        sample.sums.use_share(share)
        larger.sums.use_share(GROWTH * share)
        descent.start(weights)
        weights = _learn_sample(descent, larger, share * data.n_rows)
        owed += (sample.evaluations + GROWTH * larger.evaluations) * share
        if is_offered := owed >= 5:
            owed = _offer(run, weights, owed)
    if not is_offered:
        _offer(run, weights, owed)


def _offer(run: Run, weights: Floats, owed: float) -> float:
    """Pays for whole passes, and returns the part of one that is still owed."""
    run.function.evaluations += int(owed)
    run.jump(weights)
    return owed % 1
