"""The textbook's picture: on a quadratic in two variables, conjugate gradients takes two steps.

Needs the plot extra.
"""

import matplotlib.pyplot as plt
import numpy as np

import conjugrad as cg

Q, start = np.array([[1.0, 0.0], [0.0, 9.0]]), np.array([-9.0, 1.5])
figure, (plane, curves) = plt.subplots(
    1, 2, figsize=(11, 3.6), width_ratios=[2, 1], layout="constrained"
)
u, v = np.meshgrid(np.linspace(-10, 4, 200), np.linspace(-3, 3, 200))
plane.contour(u, v, np.sqrt(Q[0, 0] * u**2 + Q[1, 1] * v**2), 12, colors="0.8", linewidths=0.8)

results = {}
for label, method in [("steepest descent", "steepest-descent"), ("CG", "polak-ribiere")]:
    path = [start]
    # A small eta makes the line search exact, as the textbook's is.
    results[label] = cg.minimize(
        lambda x: (x @ Q @ x / 2, Q @ x),
        start,
        jac=True,
        method=method,
        eta=0.001,
        f_goal=1e-6,
        callback=path.append,
    )
    plane.plot(*np.transpose(path), ".-", label=label)
    print(f"{label}: {results[label].nit} iterations")

plane.set(aspect="equal", xlabel="$x_1$", ylabel="$x_2$")
plane.legend()
cg.plot.convergence(results, by="iterations", ax=curves, marker=".").set_ylim(1e-7, 1e3)
figure.savefig("cg_vs_steepest_descent.png", dpi=120)
