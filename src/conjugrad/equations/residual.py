"""One residual as the user states it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._util import checks
from .._util.checks import Floats


@dataclass(frozen=True, eq=False)
class Residual:
    """A function that should be zero at some points, for `conjugrad.solve`.

    Parameters
    ----------
    function : callable
        ``function(x, u)``, in plain NumPy, and with a keyword for each of `solve`'s parameters.
        x has shape (points, inputs). ``u[k]`` is output k at each point, ``u.d(i, output=0)`` its
        derivative by input i, and ``u.d(i, j, output=0)`` a second one. It returns one value for
        each point, or a sequence of such arrays. No point's value may depend on another point.
    points : array of shape (points, inputs), or callable
        A callable is a sampler: it returns such an array, and is called again as training goes.
        If it takes an argument, that is a NumPy generator.
    weight : float, optional
        By default it is balanced against the first residual, whose own default is 1.

    Attributes
    ----------
    function, points, weight
        As given.

    Examples
    --------
    >>> decay = cg.Residual(lambda t, u: u.d(0) + u[0], lambda rng: rng.uniform(0, 2, (50, 1)))
    >>> start = cg.Residual(lambda t, u: u[0] - 1, [[0.0]], weight=10)
    """

    __module__ = "conjugrad"

    function: Callable[..., Any]
    points: Any
    weight: float | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError(f"function must be callable; got {type(self.function).__name__}.")
        if self.weight is not None:
            checks.number("weight", self.weight, 0)


def draw(residual: Residual, name: str, n_inputs: int, rng: np.random.Generator) -> Floats:
    """Its points, checked and copied, or a fresh sample of them."""
    points = residual.points
    if callable(points):
        parameters = inspect.signature(points).parameters.values()
        needs_one = any(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)
        points = points(rng) if needs_one else points()
    label = f"The points of {name}"
    array = checks.numeric(label, points)
    array = array[:, None] if array.ndim == 1 and n_inputs == 1 else array
    if array.ndim != 2 or array.shape[1] != n_inputs or not array.shape[0]:
        raise ValueError(f"{label} must have shape (points, {n_inputs}); got {array.shape}.")
    checks.require_finite(f"The array of points of {name}", array)
    return np.array(checks.floats(array), order="F")
