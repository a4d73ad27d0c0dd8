"""What every candidate in a race can do, and the record of its best fit."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from .. import _core
from .problem import Problem


class Network(NamedTuple):
    """A dense network of one linear output, with an activation for each hidden layer.

    `weights` holds each layer's (outputs, inputs + 1) matrix in turn, the bias last in each row.
    """

    sizes: tuple[int, ...]
    activations: tuple[str, ...]
    weights: np.ndarray

    def matrices(self) -> list[np.ndarray]:
        shapes = [(m, n + 1) for n, m in zip(self.sizes, self.sizes[1:], strict=False)]
        parts = np.split(self.weights, np.cumsum([m * n for m, n in shapes])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def linearise(self, inputs: np.ndarray) -> tuple[np.ndarray, list, list]:
        """The outputs, each layer's inputs with the constant 1, and each layer's deltas.

        A delta is the output's derivative with respect to a unit's net input.
        """
        matrices, ones = self.matrices(), np.ones((len(inputs), 1))
        units, slopes = [np.hstack([inputs, ones])], []
        for matrix, name in zip(matrices, self.activations, strict=False):
            values, slope = _core.activate(name, units[-1] @ matrix.T)
            units.append(np.hstack([values, ones]))
            slopes.append(slope)
        deltas = [ones]
        for matrix, slope in zip(matrices[:0:-1], slopes[::-1], strict=True):
            deltas.insert(0, deltas[0] @ matrix[:, :-1] * slope)
        return units[-1] @ matrices[-1][0], units, deltas


class Fit(NamedTuple):
    """A candidate's state at one iteration."""

    network: Network
    variances: np.ndarray  # each weight's prior variance; zero for one that is not fitted
    noise: float  # the variance of the error in a row of precision 1
    misfit: float
    determined: float  # how many weights the data fix: MacKay's gamma
    log_evidence: float


class Candidate(ABC):
    """A model on its way to its best fit. Candidates share nothing that changes."""

    def __init__(self, name: str, problem: Problem) -> None:
        self.name, self.problem = name, problem
        self.steps = 0
        self.step_work = 0.0  # operations in a step, where they count against the race's budget
        self.finished = False

    @property
    @abstractmethod
    def best(self) -> Fit:
        """The fit of highest evidence so far."""

    @property
    def is_linear(self) -> bool:
        return not self.best.network.activations

    @abstractmethod
    def step(self) -> None: ...

    def run(self, limit: int) -> int:
        """Take steps until it has finished or taken so many, and return how many it took."""
        for taken in range(limit):
            if self.finished:
                return taken
            self.steps += 1
            self.step()
        return limit
