"""Fit a surrogate of a costly simulation, minimise it through its Jacobian, and export it to C."""

from pathlib import Path

import numpy as np

import conjugrad as cg


def simulate(X):
    """A reactor's running cost, by temperature in K and pressure in Pa: least at 620 K, 2.4 MPa."""
    t, p = (X[:, 0] - 620) / 100, (X[:, 1] - 2.4e6) / 1e6
    return 40 + 25 * (np.exp(t) - t - 1) + 10 * (p - np.sin(t) / 2) ** 2


X = np.random.default_rng(0).uniform([500, 1e6], [750, 4e6], (400, 2))
surrogate = cg.MLPRegressor((16, 16), random_state=0).fit(X, simulate(X))


def cost_and_gradient(x):
    return surrogate.predict(x[None])[0], surrogate.jacobian(x[None])[0, 0]


best = cg.minimize(cost_and_gradient, [550, 3e6], jac=True)
print(f"least cost at {best.x[0]:.0f} K and {best.x[1] / 1e6:.2f} MPa")
print(f"predicted {best.fun:.2f}, simulated {simulate(best.x[None])[0]:.2f}")

Path("reactor.c").write_text(surrogate.to_c("reactor"))
print("reactor.c defines void reactor_predict(const double *x, double *y)")
