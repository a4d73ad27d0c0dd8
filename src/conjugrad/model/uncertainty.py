"""A regressor's predictive standard deviation."""

from dataclasses import dataclass, replace

import numpy as np

from .._util.checks import Floats
from .architecture import Parameters
from .ensemble import Ensemble


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """variance = noise * (1 + leverage) + the ensemble's spread, in the scaled units of y.

    The leverage, ``|root @ [h, 1]|^2`` for the first network's last hidden layer h, grows away
    from the training data as it does in Bayesian linear regression.
    """

    noise: Floats
    root: Floats

    def growth(self, model: Ensemble, mean: Floats) -> Floats | float:
        """A Poisson target's variance is in proportion to its mean."""
        if model.architecture.output != "exp":
            return 1.0
        return np.maximum(mean / model.y_scale, 1e-12)

    def std(self, model: Ensemble, inputs: Floats, n_threads: int) -> Floats:
        each = np.array([m.compute("outputs", inputs, n_threads) for m in model.each()])
        leverage = np.square(self._probe(model).compute("outputs", inputs, n_threads)).sum(axis=1)
        variance = self.noise * self.growth(model, each.mean(axis=0)) * (1 + leverage[:, None])
        return model.y_scale * np.sqrt(variance + np.var((each - each[0]) / model.y_scale, axis=0))

    def _probe(self, model: Ensemble) -> Ensemble:
        """The first network with `root` as its last layer."""
        head = Parameters(self.root[:, :-1], self.root[:, -1])
        probe = model.architecture.with_head(model.members[0], head, "identity")
        return replace(Ensemble.unscaled(*probe), scaling=model.scaling)
