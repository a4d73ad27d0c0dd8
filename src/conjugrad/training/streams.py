"""A network's values and derivatives at a set of points, and the way back to its weights."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _core
from .._util import checks
from .._util.checks import Floats
from ..model.architecture import Architecture

# The inputs by which a stream is differentiated, in order: none, one or two.
Stream = tuple[int, ...]


def require_smooth(architecture: Architecture, order: int) -> None:
    if architecture.output == "softmax":
        raise ValueError("Training on derivatives needs an output function other than 'softmax'.")
    if order > 1 and "relu" in architecture.activations:
        raise ValueError(
            "The second derivatives of a ReLU network are zero almost everywhere, so it cannot be "
            "trained on them. Use a smooth activation, such as 'tanh'."
        )


class Streams:
    """It computes the values, the streams asked for, and the first derivatives that those need.

    Results and adjoints are arrays of (outputs, streams, points). `places` numbers the streams.
    """

    def __init__(
        self, layout: _core.FactorLayout, points: Floats, wanted: Iterable[Stream], n_threads: int
    ) -> None:
        wanted = set(wanted)
        firsts = sorted({index for stream in wanted for index in stream})
        seconds = sorted(stream for stream in wanted if len(stream) == 2)
        order: list[Stream] = [(), *((index,) for index in firsts), *seconds]
        self.places = {stream: place for place, stream in enumerate(order)}
        self.n_points = len(points)
        # The kernels work on vectors of eight. The padding repeats a point and has no adjoint.
        padded = np.pad(points.T, ((0, 0), (0, -len(points) % 8)), "edge")
        shape = layout.layers.n_outputs, len(order), padded.shape[1]
        checks.require_memory(
            4 * np.prod(shape, dtype=float),
            f"The derivatives at {len(points):,} points",
            "Use fewer.",
        )
        self._adjoints = np.zeros(shape)
        pairs = [[self.places[index,] for index in stream] for stream in seconds]
        n_threads = n_threads or _core.default_threads()
        self._pass = _core.StreamPass(
            layout, np.ascontiguousarray(padded), firsts, pairs, n_threads
        )

    def results(self, weights: Floats) -> Floats:
        return self._pass.results(weights)[..., : self.n_points]

    def fresh_adjoints(self) -> Any:
        """Zeros, to be filled in before `gradient` or `factors` is called."""
        self._adjoints.fill(0)
        return self._adjoints[..., : self.n_points]

    def gradient(self, weights: Floats) -> Floats:
        return self._pass.gradient(weights, self._adjoints)

    def factors(self, weights: Floats) -> Floats:
        return self._pass.factors(weights, self._adjoints)
