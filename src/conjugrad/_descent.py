"""Which direction rule and preconditioner train a network, and when they change."""

from typing import Any

from . import _checks, _core
from ._checks import Floats
from ._data import Data
from ._methods import PAPERS, Method
from ._run import UNLIMITED, Run
from ._status import Status


def uses_kronecker(method: Method, preconditioner: Any) -> bool:
    if preconditioner is None:
        return False
    if _checks.choice("preconditioner", preconditioner, ("auto", "kronecker")) == "auto":
        return method.name not in PAPERS
    if method.name == "backprop":
        raise ValueError("method='backprop' takes no preconditioner.")
    return True


class Descent:
    """Steers a run on a network's objective. A named method is used as it is."""

    def __init__(self, run: Run, data: Data, kronecker: bool) -> None:
        assert isinstance(run.function, _core.NetworkObjective)
        self.objective = run.function
        loss, n = data.recipe.loss, run.function.size
        architecture = loss.architecture
        n_targets = data.n_rows * architecture.layer_sizes[-1]
        self.run, self.first_rule = run, run.method.name
        self.dense_after = UNLIMITED
        input_damping = 0.5 if loss.name == "log_loss" else 1.0
        if self.first_rule == "auto":
            self.first_rule = "lbfgs"
            saturates = loss.name != "log_loss" and architecture.output in ("logistic", "tanh")
            if saturates and n_targets <= 2 * n:
                # Few targets leave flat directions. Quasi-Newton steps run far along them, to where
                # this loss has no slope left; CG does not.
                self.first_rule, input_damping = "polak-ribiere", 0.1
            elif run.method.fits_dense(n) and architecture.activation != "relu":
                # The dearer a dense update is next to an evaluation, the longer it must wait.
                self.dense_after = int(30 * (1 + 2.5 * n / max(data.n_rows, 200)) ** 2)
        if kronecker:
            _checks.require_memory(
                3 * self.objective.sums.layout.size + 12 * n,
                f"Training {n:,} weights with the Kronecker preconditioner",
                "Use narrower layers, or preconditioner=None.",
            )
        self.preconditioner = (
            _core.Kronecker(self.objective, input_damping) if kronecker else _core.Preconditioner()
        )

    def start(self, weights: Floats) -> None:
        self.run.use(self.first_rule, self.preconditioner)
        self.run.start(weights)
        self.first_value = self.run.solver.current.value
        self.age, self.next_review = 0, self.dense_after

    def advance(self, iterations: int = UNLIMITED) -> Status | None:
        last = self.age + iterations
        while self.run.status is None and self.age < last:
            step = min(last, self.next_review) - self.age
            self.run.advance(step)
            self.age += step
            if self.age == self.next_review and self.run.status is None:
                self._consider_dense()
        return self.run.status

    def _consider_dense(self) -> None:
        """A full matrix wins where the residual is nearly zero, and in the end on any problem."""
        is_precise = self.run.solver.current.value <= 1e-3 * self.first_value
        if is_precise or self.age >= 2 * self.run.function.size:
            self.run.use("self-scaled-broyden", self.preconditioner)
            self.next_review = UNLIMITED
        else:
            self.next_review += self.next_review // 2
