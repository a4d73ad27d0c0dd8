"""A regressor's predictive standard deviation."""

from dataclasses import dataclass, replace

import numpy as np

from ._checks import Floats
from ._model import Architecture, Model


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """variance = noise * (1 + leverage) + the ensemble's spread, in the scaled units of y.

    The leverage, ``|root @ [h, 1]|^2`` for the first network's last hidden layer h, grows away
    from the training data as it does in Bayesian linear regression.
    """

    noise: Floats
    root: Floats

    def growth(self, model: Model, mean: Floats) -> Floats | float:
        """A Poisson target's variance is in proportion to its mean."""
        if model.architecture.output != "exp":
            return 1.0
        return np.maximum(mean / model.y_scale, 1e-12)

    def std(self, model: Model, inputs: Floats, n_threads: int) -> Floats:
        each = np.array([m.compute("outputs", inputs, n_threads) for m in model.each()])
        leverage = np.square(self._probe(model).compute("outputs", inputs, n_threads)).sum(axis=1)
        variance = self.noise * self.growth(model, each.mean(axis=0)) * (1 + leverage[:, None])
        return model.y_scale * np.sqrt(variance + np.var((each - each[0]) / model.y_scale, axis=0))

    def _probe(self, model: Model) -> Model:
        """The first network with `root` as its last layer."""
        old = model.architecture
        new = Architecture((*old.layer_sizes[:-1], len(self.root)), old.activation, "identity")
        weights = np.append(model.members[0, : new.n_weights - self.root.size], self.root)
        return replace(Model.unscaled(new, weights), scaling=model.scaling)
