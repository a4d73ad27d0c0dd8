"""Networks of one architecture, with their scaling, as a function of the inputs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .. import _core
from .._util import checks
from .._util.checks import Floats
from .._util.runtime import serial_blas
from .architecture import Architecture
from .description import Description
from .scaling import Scaling

# "scores" are the last stage's values before the output function. "pair" is 1 - p and p, for one
# logistic output, with each computed from the score so that neither loses its digits.
Quantity = Literal["outputs", "scores", "pair", "jacobian"]


@dataclass(frozen=True, eq=False)
class Ensemble(Description):
    """y_offset + y_scale * the mean, over the members, of network(scaling(x))."""

    architecture: Architecture
    members: Floats  # one row of weights for each network
    scaling: Scaling
    y_offset: Floats
    y_scale: Floats

    @classmethod
    def unscaled(cls, architecture: Architecture, weights: Floats) -> "Ensemble":
        n_inputs, *_, n_outputs = architecture.layer_sizes
        scaling = Scaling.identity(n_inputs)
        return cls(architecture, weights[None], scaling, np.zeros(n_outputs), np.ones(n_outputs))

    def each(self) -> list["Ensemble"]:
        """Each network on its own."""
        return [replace(self, members=weights[None]) for weights in self.members]

    @cached_property
    def _uses_blas(self) -> bool:
        return self.architecture.layers.uses_blas()

    @cached_property
    def _predictor(self) -> _core.Predictor:
        parts = self.members, self.scaling.compiled, self.y_offset, self.y_scale
        return _core.Predictor([_core.Ensemble(self.architecture.layers, *parts)])

    def compute(self, quantity: Quantity, X: Any, n_threads: int) -> Floats:
        if self._uses_blas:
            with serial_blas():
                result = self._predictor.compute(quantity, X, n_threads)
        else:
            result = self._predictor.compute(quantity, X, n_threads)
        if result is not None:
            return result
        # The core takes only finite float64 values, so anything else is checked and converted.
        X = checks.matrix("X", checks.numeric("X", X), self.architecture.layer_sizes[0], "inputs")

        def convert(chunk: Any) -> Floats:
            part = self._predictor.compute(quantity, checks.floats(chunk), n_threads)
            if part is None:
                checks.require_finite("X", X)
            assert part is not None
            return part

        with serial_blas(self._uses_blas):
            return checks.in_chunks(convert, X)
