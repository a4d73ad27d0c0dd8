"""Chooses the weight decay by the loss on held-out rows, along one warm-started path."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from .._checks import Floats
from .._data import Data
from .._losses import Loss
from ._committee import Committee, Judge

WINDOW = 15  # iterations at each decay
STEP = 2.5
MOST_ITERATIONS = 1200

# For each output: its value at a score of zero, given the number of outputs, and its inverse.
_LINKS: dict[str, tuple[Callable[[int], float], Callable[[Floats], Floats]]] = {
    "identity": (lambda n: 0, lambda mean: mean),
    "exp": (lambda n: 1, lambda mean: np.log(mean.clip(1e-6))),
    "logistic": (lambda n: 0.5, lambda mean: logit(mean.clip(1e-6, 1 - 1e-6))),
    "softmax": (lambda n: 1 / n, lambda mean: np.log(mean.clip(1e-6))),
}


@dataclass(frozen=True)
class Prior:
    """Turns one strength, `alpha`, into each layer's decay."""

    loss: Loss
    size: float  # the effective number of rows
    row_weight: float  # the sample weight of one of them
    is_chosen: bool

    @property
    def first_alpha(self) -> float:
        """Strong, but not so strong that few rows can teach the networks nothing."""
        return min(0.01 * self.size, 20.0)

    def decays(self, alpha: float, weights: Floats) -> list[Any]:
        architecture = self.loss.architecture
        decays: list[Any] = [alpha * self.row_weight] * architecture.layers.depth
        if self.is_chosen and len(decays) > 1 and self.loss.name != "log_loss":
            # A regressor's first layer is held more lightly, and most lightly on the inputs in use.
            first = [architecture.matrices(x)[0][:, :-1] for x in weights]
            use = np.square(first).sum(axis=(0, 1)) + 1e-300
            logs = 0.5 * np.log(use / use.mean() + 0.1)
            decays[0] *= 0.3 * np.exp(logs.mean() - logs)
        return decays


class Search:
    """Each network trains on one of `datas` and is judged on the matching one of `helds`."""

    def __init__(
        self,
        committee: Committee,
        prior: Prior,
        datas: Sequence[Data],
        helds: Sequence[Data],
        first: Floats,
    ) -> None:
        self.committee, self.prior, self.datas = committee, prior, datas
        self.judge = Judge(committee, helds)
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

    def _constant(self, data: Data) -> Floats:
        """The weights that predict the mean target."""
        architecture = self.prior.loss.architecture
        weights, n_outputs = np.zeros(architecture.n_weights), architecture.layer_sizes[-1]
        at_zero, link = _LINKS[architecture.output]
        errors = architecture.matrices(self.committee.objective(data)(weights)[1])[-1][:, -1]
        architecture.matrices(weights)[-1][:, -1] = link(at_zero(n_outputs) - errors)
        return weights

    @property
    def _has_learned(self) -> bool:
        return self.loss < (1 - self.luck) * self.null_loss

    @property
    def _has_budget(self) -> bool:
        committee = self.committee
        is_early = committee.spent() < 0.5 and len(committee.curve) < MOST_ITERATIONS
        return committee.status is None and is_early

    def _try(self, alpha: float, iterations: int) -> float:
        self.committee.advance(iterations)
        loss = self.judge(weights := self.committee.weights)
        if loss < (1 - self.margin * (alpha < self.alpha)) * self.loss:
            self.alpha, self.weights, self.loss = alpha, weights, loss
        return loss

    def _weaken(self, first: Floats) -> None:
        committee, prior, alpha = self.committee, self.prior, self.alpha
        committee.load(self.datas, first, prior.decays(alpha, first))
        iterations, failures, idle, is_steep = 2 * WINDOW, 0, 0, False
        lowest = math.inf
        while True:
            loss = self._try(alpha, iterations)
            # A level loss says nothing while the decay is strong, or before any structure is found.
            if loss < 0.995 * lowest:
                failures = 0
            elif loss > 1.1 * lowest or (
                self._has_learned and alpha < 3 * prior.loss.noise(lowest)
            ):
                failures += 1
            else:
                idle += 1
            lowest = min(lowest, loss)
            if failures == 2 or idle > 15 or not self._has_budget:
                return
            alpha = min(alpha / STEP, max(prior.loss.typical_alpha(loss), alpha / 8))
            iterations = max(WINDOW, len(committee.curve) // 8)
            if idle == 4 and not is_steep and self.loss > 0.8 * self.null_loss:
                # Small weights are nearly linear, and cannot find fine detail from there.
                first, is_steep, iterations, failures = self._steep(first), True, 4 * WINDOW, 0
                alpha = min(alpha, 1e-6 * prior.size)
                committee.load(self.datas, first, prior.decays(alpha, first))
            elif np.linalg.norm(weights := committee.weights) < 0.1 * np.linalg.norm(first):
                # Decay has emptied the networks, and zero is a point that they cannot leave.
                committee.load(self.datas, first, prior.decays(alpha, first))
            else:
                committee.change(prior.decays(alpha, weights))

    def _steep(self, weights: Floats) -> Floats:
        """The same bends in the first layer, each about as narrow as the gap to the next."""
        architecture, steep = self.prior.loss.architecture, weights.copy()
        n_inputs, width = architecture.layer_sizes[:2]
        for x in steep:
            architecture.matrices(x)[0] *= max(4, 0.7 * width ** (1 / n_inputs))
        return steep

    def _strengthen(self) -> None:
        """Goes on while the strongest decay is the best, or nothing has beaten the mean."""
        alpha = self.prior.first_alpha
        while (self.alpha == alpha or not self._has_learned) and alpha < self.prior.size:
            if not self._has_budget:
                return
            alpha *= 3
            self.committee.load(self.datas, self.weights, self.prior.decays(alpha, self.weights))
            self._try(alpha, WINDOW)
        if not self._has_learned:
            self.alpha, self.weights = alpha, self.committee.weights
