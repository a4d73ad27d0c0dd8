"""The map from a network's inputs, in the data's units, to values of about unit size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import _core
from .._util.checks import Floats
from .description import Description


@dataclass(frozen=True, eq=False)
class Scaling(Description):
    """z = (x - offset) / scale; past |z| = knee, it is sign(z) * (knee + log1p(|z| - knee))."""

    offset: Floats
    scale: Floats
    knee: Floats

    @classmethod
    def identity(cls, n_columns: int) -> "Scaling":
        return cls(np.zeros(n_columns), np.ones(n_columns), np.full(n_columns, np.inf))

    @cached_property
    def compiled(self) -> _core.ColumnMap | None:
        """None if it changes nothing."""
        if not self.offset.any() and (self.scale == 1).all() and np.isinf(self.knee).all():
            return None
        return _core.ColumnMap(self.offset, self.scale, self.knee)

    def apply(self, X: Floats) -> Floats:
        columns = np.array(X.T, order="C")
        if self.compiled:
            self.compiled.scale_columns(columns)
        return columns.T
