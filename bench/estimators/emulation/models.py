"""The models, behind scikit-learn's interface. Peers fit a nugget and a length for each input."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.preprocessing import StandardScaler


class Kriging:
    """SMT's kriging at its defaults (ten starts), with the noise estimated."""

    def __init__(self, seed: int) -> None:
        from smt.surrogate_models import KRG

        self.model = KRG(eval_noise=True, print_global=False, seed=seed)

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.model.set_training_values(X, y)
        self.model.train()
        return self

    def predict(self, X: np.ndarray, return_std: bool = False) -> Any:
        mean = self.model.predict_values(X)[:, 0]
        if not return_std:
            return mean
        # SMT's variance is of the function alone, and its noise is a share of the process's.
        noise = self.model.optimal_noise * self.model.optimal_par["sigma2"]
        return mean, np.sqrt(self.model.predict_variances(X)[:, 0] + noise)


class GaussianProcess:
    """scikit-learn's: the likeliest of two kernels, each started from short and long lengths."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.scaler = StandardScaler().fit(X)
        fits = []
        for length in (0.5, 3.0):
            lengths, bounds = np.full(X.shape[1], length), (1e-2, 1e4)
            for shape in (RBF(lengths, bounds), Matern(lengths, bounds, nu=2.5)):
                kernel = ConstantKernel(1, (1e-3, 1e6)) * shape + WhiteKernel(1e-2, (1e-12, 10))
                model = GaussianProcessRegressor(kernel, normalize_y=True, random_state=self.seed)
                fits.append(model.fit(self.scaler.transform(X), y))
        self.model = max(fits, key=lambda fit: fit.log_marginal_likelihood_value_)
        return self

    def predict(self, X: np.ndarray, return_std: bool = False) -> Any:
        return self.model.predict(self.scaler.transform(X), return_std=return_std)


def _conjugrad(seed: int) -> Any:
    import conjugrad as cg  # here, so that the peers can be run without it

    return cg.MLPRegressor(random_state=seed)


MODELS: dict[str, Callable[[int], Any]] = {
    "kriging": Kriging,
    "gp": GaussianProcess,
    "conjugrad": _conjugrad,
}
PEERS = ("kriging", "gp")
