"""One residual at its present points: its values, and their gradient by the variables.

The variables are the network's weights and then the unknown parameters.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .. import _core
from .._util.checks import Floats
from ..model.architecture import Architecture
from ..training.streams import Stream, Streams, require_smooth
from .dual import Dual, NotDifferentiableError
from .residual import Residual


@dataclass(frozen=True)
class Setting:
    """What all the residuals of one problem share. `names` are those of the unknown parameters."""

    architecture: Architecture
    layout: _core.FactorLayout
    names: tuple[str, ...]
    n_threads: int


class Field:
    """The u that a residual's function is given."""

    def __init__(self, term: "Term", weights: Floats) -> None:
        self._term, self._weights = term, weights
        self._results = term.streams.results(weights)
        self._n_inputs, *_, self._n_outputs = term.setting.architecture.layer_sizes

    def __len__(self) -> int:
        return self._n_outputs

    def __iter__(self) -> Iterator[Dual]:
        return (self[output] for output in range(len(self)))

    def __getitem__(self, output: int) -> Dual:
        return self._read(output, ())

    def d(self, *inputs: int, output: int = 0) -> Dual:
        """An output's first or second derivative, by the inputs with these numbers."""
        if not 1 <= len(inputs) <= 2:
            raise ValueError(
                f"u.d takes one input or two, for a first or second derivative; got {inputs}. For "
                "a higher one, give the network an output that stands for a lower derivative."
            )
        return self._read(output, tuple(sorted(_index("input", i, self._n_inputs) for i in inputs)))

    def _read(self, output: int, stream: Stream) -> Dual:
        output, term = _index("output", output, self._n_outputs), self._term
        if stream not in term.streams.places:
            term.add_stream(stream)
            self._results = term.streams.results(self._weights)
        return Dual(self._results[output, term.streams.places[stream]], {(output, stream): 1.0})


def _index(what: str, index: Any, count: int) -> int:
    if not (type(index) is int or isinstance(index, Integral)) or not -count <= int(index) < count:
        raise ValueError(
            f"The network has {count} {what}(s), from 0; got the {what} {index!r:.80}."
        )
    return int(index) % count


class Term:
    """`shares` weigh the points, and sum to one."""

    def __init__(
        self,
        setting: Setting,
        residual: Residual,
        name: str,
        points: Floats,
        wanted: Iterable[Stream] = (),
    ) -> None:
        self.setting, self.residual, self.name = setting, residual, name
        self.weight = 1.0 if residual.weight is None else float(residual.weight)
        self._wanted = set(wanted)
        self.move_to(points, 1 / len(points))

    def move_to(self, points: Floats, shares: Any) -> None:
        points.flags.writeable = False  # the function is given them again and again
        self.points, self.shares = points, shares
        self.streams = Streams(self.setting.layout, points, self._wanted, self.setting.n_threads)

    def add_stream(self, stream: Stream) -> None:
        require_smooth(self.setting.architecture, len(stream))
        self._wanted.add(stream)
        self.move_to(self.points, self.shares)

    def evaluate(self, variables: Floats) -> list[Dual]:
        """Each of the arrays that the function returns."""
        n_weights, names = self.setting.architecture.n_weights, self.setting.names
        unknowns = {name: Dual(variables[n_weights + k], {k: 1.0}) for k, name in enumerate(names)}
        field = Field(self, variables[:n_weights])
        try:
            returned = self.residual.function(self.points, field, **unknowns)
        except ValueError as error:
            # NumPy hides a refused conversion behind a message about sequences.
            if isinstance(error.__cause__, NotDifferentiableError):
                raise error.__cause__ from error
            raise
        is_several = isinstance(returned, list | tuple) or getattr(
            returned, "dtype", 0
        ) == np.dtype(object)
        parts = np.ravel(returned) if is_several and isinstance(returned, np.ndarray) else returned
        return [self._checked(part) for part in (parts if is_several else [returned])]

    def _checked(self, part: Any) -> Dual:
        dual = part if isinstance(part, Dual) else Dual(part, {})
        value, n_points = np.asarray(dual.value), len(self.points)
        if value.dtype.kind not in "fiu":
            raise ValueError(f"{self.name} must return real numbers; got {dual.value!r:.80}.")
        if value.shape not in ((n_points,), ()):
            raise ValueError(
                f"{self.name} must return one value for each point, of shape ({n_points},), or a "
                f"sequence of those; got shape {value.shape}. Take columns as x[:, i]."
            )
        return dual if value.ndim else Dual(np.full(n_points, value), dual.slopes)

    def _seed(self, parts: list[Dual], factors: list[Floats]) -> Floats:
        """Sets the streams' adjoints to the sum of factors * slopes. Returns the parameters'."""
        adjoints, places = self.streams.fresh_adjoints(), self.streams.places
        of_unknowns = np.zeros((len(self.setting.names), len(self.points)))
        for part, factor in zip(parts, factors, strict=True):
            for key, slope in part.slopes.items():
                own = (
                    adjoints[key[0], places[key[1]]] if isinstance(key, tuple) else of_unknowns[key]
                )
                own += factor if type(slope) is float and slope == 1 else factor * slope
        return of_unknowns

    def loss(self, variables: Floats) -> Floats:
        """The gradient of half the mean square, and then its value, without the weight."""
        parts = self.evaluate(variables)
        factors = [self.shares * part.value for part in parts]
        of_unknowns = self._seed(parts, factors).sum(axis=1)
        value = sum(np.einsum("i,i->", f, p.value) for f, p in zip(factors, parts, strict=True)) / 2
        return np.concatenate([self.streams.gradient(variables), of_unknowns, [value]])

    def _probe(self, parts: list[Dual], scale: float, rng: np.random.Generator) -> Floats:
        """Random signs let one pass stand for a pass for each residual (Hutchinson 1989)."""
        signs = rng.choice([-1.0, 1.0], (len(parts), len(self.points)))
        return self._seed(parts, list(signs * np.sqrt(scale * self.shares)))

    def factors(self, variables: Floats, rng: np.random.Generator) -> Floats:
        of_unknowns, layout = (
            self._probe(self.evaluate(variables), self.weight, rng),
            self.setting.layout,
        )
        sums = self.streams.factors(variables)
        sums[layout.unknowns_offset :][: len(of_unknowns)] = np.square(of_unknowns).sum(axis=1)
        return sums

    def stiffness(self, variables: Floats, n_probes: int, rng: np.random.Generator) -> float:
        """The trace of its Gauss-Newton matrix in the network's weights."""
        parts, total = self.evaluate(variables), 0.0
        for _ in range(n_probes):
            self._probe(parts, 1.0, rng)
            total += float(np.square(self.streams.gradient(variables)).sum())
        return total / n_probes

    def squares(self, variables: Floats, points: Floats | None = None) -> Floats:
        """The squared residual at each point: its own, or others."""
        term = self
        if points is not None:
            term = Term(self.setting, self.residual, self.name, points, self._wanted)
        return np.sum([np.square(part.value) for part in term.evaluate(variables)], axis=0)
