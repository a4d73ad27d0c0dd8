"""Solve Burgers' equation, whose sine wave steepens into a shock, and draw the solution."""

import matplotlib.pyplot as plt
import numpy as np

import conjugrad as cg


def burgers(x, u):
    """The inputs are position and time."""
    return u.d(1) + u[0] * u.d(0) - 0.01 / np.pi * u.d(0, 0)


def inside(rng):
    return rng.uniform([-1, 0], [1, 1], (3000, 2))


def edge(rng):
    """Points at the start and on both walls, where u is -sin(pi x) alike."""
    points = rng.uniform([-1, 0], [1, 1], (400, 2))
    points[:200, 1], points[200:, 0] = 0, np.sign(points[200:, 0])
    return points


net = cg.Network([2, 20, 20, 20, 1], seed=0)
conditions = cg.Residual(lambda x, u: u[0] + np.sin(np.pi * x[:, 0]), edge)
result = cg.solve(net, [cg.Residual(burgers, inside), conditions], max_evals=3000)
print(f"root mean square residual on fresh points: {result.fresh_residuals[0]:.1e}")

position = np.linspace(-1, 1, 1000)
for time in (0, 0.25, 0.5, 1):
    plt.plot(position, net.predict(np.c_[position, 0 * position + time]), label=f"t = {time}")
plt.gca().set(xlabel="x", ylabel="u", title="Burgers' equation")
plt.legend()
plt.savefig("burgers.png")
