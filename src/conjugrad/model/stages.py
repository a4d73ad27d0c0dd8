"""The kinds of stage, and where each one's parameters lie in its part of a flat vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._util.checks import Floats
from .description import Description

# Ramps and levels both interpolate between knots. They differ in what the decay pulls toward zero:
# the rise from one knot to the next, or each knot's own row, as it does for categories.
LOOKUPS = ("ramps", "levels", "categories")


class Parameters(NamedTuple):
    """Views of a dense stage's two blocks. Only the weights decay."""

    weights: Floats  # (units, inputs)
    biases: Floats


def _matrix(flat: Floats, n_units: int) -> Parameters:
    matrix = flat.reshape(*flat.shape[:-1], n_units, -1)
    return Parameters(matrix[..., :-1], matrix[..., -1])


@dataclass(frozen=True)
class Dense:
    """A stage that computes activation(weights @ x + biases)."""

    n_inputs: int
    n_units: int
    activation: str

    @property
    def size(self) -> int:
        return (self.n_inputs + 1) * self.n_units

    def parameters(self, flat: Floats) -> Parameters:
        return _matrix(flat, self.n_units)


class Lookup(NamedTuple):
    """One scaled input's rows of a table, one for each of the increasing knots.

    Past the last knot at either end, the input reads that knot's row.
    """

    input: int
    kind: str
    knots: Sequence[float]


@dataclass(frozen=True)
class Embedding(Description):
    """A first stage that adds rows of a table to a dense stage's net inputs.

    The inputs that number categories come last, and have no dense weights. A sparse stage has none
    at all, but a row for each input. It serves only in training, and is then made dense.
    """

    n_inputs: int
    n_units: int
    activation: str
    lookups: tuple[Lookup, ...] = ()
    is_sparse: bool = False

    @cached_property
    def n_dense(self) -> int:
        n_categories = sum(lookup.kind == "categories" for lookup in self.lookups)
        return 0 if self.is_sparse else self.n_inputs - n_categories

    @cached_property
    def spans(self) -> list[slice]:
        """Each lookup's rows."""
        ends = accumulate((len(lookup.knots) for lookup in self.lookups), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def n_rows(self) -> int:
        return self.n_inputs if self.is_sparse else self.spans[-1].stop

    @property
    def size(self) -> int:
        return (self.n_rows + self.n_dense + 1) * self.n_units

    def table(self, flat: Floats) -> Floats:
        """A view of shape (rows, units)."""
        return flat[..., : self.n_rows * self.n_units].reshape(*flat.shape[:-1], -1, self.n_units)

    def parameters(self, flat: Floats) -> Parameters:
        return _matrix(flat[..., self.n_rows * self.n_units : self.size], self.n_units)

    def expanded(self, flat: Floats) -> Parameters:
        """A copy of the weights, as those of a dense stage on what `expand` gives."""
        weights, biases = self.parameters(flat)
        return Parameters(np.concatenate([weights, self.table(flat).mT], axis=-1), biases)

    def expand(self, scaled: Floats) -> Floats:
        """The dense inputs, and then the share that each row of the table gets."""
        shares, rows = np.zeros((len(scaled), self.n_rows + 1)), np.arange(len(scaled))
        for (index, _, knots), span in zip(self.lookups, self.spans, strict=True):
            positions: Any = np.interp(scaled[:, index], knots, np.arange(len(knots)))
            above, below = np.modf(positions)
            shares[rows, span.start + below.astype(np.intp)] += 1 - above
            shares[rows, span.start + below.astype(np.intp) + 1] += above
        return np.hstack([scaled[:, : self.n_dense], shares[:, :-1]])


Stage = Dense | Embedding
