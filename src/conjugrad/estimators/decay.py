"""Chooses the weight decay by the loss on held-out rows, along one warm-started path."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._util.checks import Floats
from ..data.packing import Encoding, PackedRows
from ..model.ensemble import Ensemble
from ..model.losses import LogLoss
from ..optimize.status import Status
from ..training.problem import Problem
from ..training.trainer import FINAL, Trainer
from ..training.validation import Validation

WINDOW = 15  # iterations at each decay
STEP = 2.5
MOST_ITERATIONS = 1200


@dataclass(frozen=True)
class Prior:
    """Turns one strength, `alpha`, into each layer's decay."""

    encoding: Encoding
    size: float  # the effective number of rows
    row_weight: float  # the sample weight of one of them
    is_chosen: bool

    @property
    def first_alpha(self) -> float:
        """Strong, but not so strong that few rows can teach the networks nothing."""
        return min(0.01 * self.size, 20.0)

    def decays(self, alpha: float, weights: Floats) -> list[Any]:
        architecture = self.encoding.architecture
        decays: list[Any] = [alpha * self.row_weight] * architecture.layers.depth
        if self.is_chosen and len(decays) > 1 and not isinstance(self.encoding.loss, LogLoss):
            # A regressor's first layer is held more lightly, and most lightly on the inputs in use.
            first = architecture.parameters(weights)[0].weights
            use = np.square(first).sum(axis=(0, 1)) + 1e-300
            logs = 0.5 * np.log(use / use.mean() + 0.1)
            decays[0] *= 0.3 * np.exp(logs.mean() - logs)
        return decays


class Search:
    """Each network trains on one of `datas` and is judged on the matching one of `helds`."""

    def __init__(
        self,
        trainer: Trainer,
        prior: Prior,
        datas: Sequence[PackedRows],
        helds: Sequence[PackedRows],
        first: Floats,
        monitor: Callable[[], Status | None] | None,
    ) -> None:
        self.trainer, self.prior, self.datas = trainer, prior, datas
        self.judge, self.monitor = Validation(trainer, helds), monitor
        self.null_loss = self.judge(np.array([self._constant(data) for data in datas]))
        # A gain over the mean that is smaller than this share may be luck.
        n_held = sum(held.n_rows for held in set(helds))
        self.luck = min(12 / n_held, 0.2)
        # The held-out loss is noisy and too little decay costs more than too much, so a weaker
        # decay must win by this share.
        self.margin = min(0.5 / math.sqrt(n_held), 0.1)
        self.alpha, self.weights, self.loss = prior.first_alpha, first, math.inf
        self._weaken(first)
        self._strengthen()

    def _load(self, weights: Floats, alpha: float) -> None:
        decays = self.prior.decays(alpha, weights)
        self.trainer.start([Problem(data, decays) for data in self.datas], weights)

    def _constant(self, data: PackedRows) -> Floats:
        """The weights that predict the mean target."""
        architecture = self.prior.encoding.architecture
        weights = np.zeros(architecture.n_weights)
        zeros = np.zeros((1, architecture.layer_sizes[0]))
        at_zero = Ensemble.unscaled(architecture, weights).compute("outputs", zeros, 1)[0]
        gradient = self.trainer.compile(Problem.with_alpha(data))(weights)[1]
        errors = architecture.parameters(gradient)[-1].biases
        architecture.parameters(weights)[-1].biases[:] = data.encoding.loss.link(at_zero - errors)
        return weights

    @property
    def _has_learned(self) -> bool:
        return self.loss < (1 - self.luck) * self.null_loss

    @property
    def _has_budget(self) -> bool:
        trainer = self.trainer
        is_early = trainer.spent() < 0.5 and trainer.iterations < MOST_ITERATIONS
        return trainer.advance(0) not in FINAL and is_early

    def _try(self, alpha: float, iterations: int) -> float:
        self.trainer.advance(iterations, self.monitor)
        loss = self.judge(weights := self.trainer.weights)
        if loss < (1 - self.margin * (alpha < self.alpha)) * self.loss:
            self.alpha, self.weights, self.loss = alpha, weights, loss
        return loss

    def _weaken(self, first: Floats) -> None:
        trainer, prior, alpha = self.trainer, self.prior, self.alpha
        self._load(first, alpha)
        iterations, failures, idle, is_steep = 2 * WINDOW, 0, 0, False
        lowest = math.inf
        while True:
            loss = self._try(alpha, iterations)
            # A level loss says nothing while the decay is strong, or before any structure is found.
            if loss < 0.995 * lowest:
                failures = 0
            elif loss > 1.1 * lowest or (
                self._has_learned and alpha < 3 * prior.encoding.loss.noise(lowest)
            ):
                failures += 1
            else:
                idle += 1
            lowest = min(lowest, loss)
            if failures == 2 or idle > 15 or not self._has_budget:
                return
            alpha = min(alpha / STEP, max(prior.encoding.loss.typical_alpha(loss), alpha / 8))
            iterations = max(WINDOW, trainer.iterations // 8)
            if idle == 4 and not is_steep and self.loss > 0.8 * self.null_loss:
                # Small weights are nearly linear, and cannot find fine detail from there.
                first, is_steep, iterations, failures = self._steep(first), True, 4 * WINDOW, 0
                alpha = min(alpha, 1e-6 * prior.size)
                self._load(first, alpha)
            elif np.linalg.norm(weights := trainer.weights) < 0.1 * np.linalg.norm(first):
                # Decay has emptied the networks, and zero is a point that they cannot leave.
                self._load(first, alpha)
            else:
                trainer.set_decays([prior.decays(alpha, weights)] * len(weights))

    def _steep(self, weights: Floats) -> Floats:
        """The same bends in the first layer, each about as narrow as the gap to the next."""
        architecture, steep = self.prior.encoding.architecture, weights.copy()
        n_inputs, width = architecture.layer_sizes[:2]
        for block in architecture.parameters(steep)[0]:
            block *= max(4, 0.7 * width ** (1 / n_inputs))
        return steep

    def _strengthen(self) -> None:
        """Goes on while the strongest decay is the best, or nothing has beaten the mean."""
        alpha = self.prior.first_alpha
        while (self.alpha == alpha or not self._has_learned) and alpha < self.prior.size:
            if not self._has_budget:
                return
            alpha *= 3
            self._load(self.weights, alpha)
            self._try(alpha, WINDOW)
        if not self._has_learned:
            self.alpha, self.weights = alpha, self.trainer.weights
