"""How a table's columns become a network's inputs.

Coding gives one number for each numeric column, NaN where it is missing, and a 0/1 value for each
category of a text column. Completing then fills the NaNs and appends a 0/1 flag for each column
that had missing cells in training.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from . import _checks
from ._checks import Floats
from ._model import Description


@dataclass(frozen=True)
class Column:
    name: str
    # None for a numeric column. Among the categories, None stands for a missing cell.
    categories: tuple[str | None, ...] | None = None
    fill: float = 0.0
    is_flagged: bool = False

    @property
    def width(self) -> int:
        return 1 if self.categories is None else len(self.categories)


@dataclass(frozen=True)
class Table(Description):
    columns: tuple[Column, ...]

    @cached_property
    def starts(self) -> list[int]:
        """Each column's first coded value, and then the number of coded values."""
        return np.cumsum([0, *(column.width for column in self.columns)]).tolist()

    @cached_property
    def fills(self) -> Floats:
        """What stands in for NaN in each coded value."""
        return np.repeat([column.fill for column in self.columns], np.diff(self.starts))

    @cached_property
    def flagged(self) -> list[int]:
        """The coded values that get a flag."""
        return [at for at, c in zip(self.starts, self.columns, strict=False) if c.is_flagged]

    @cached_property
    def has_text(self) -> bool:
        return any(column.categories is not None for column in self.columns)

    @property
    def n_inputs(self) -> int:
        return self.starts[-1] + len(self.flagged)

    def complete(self, coded: Any) -> Floats:
        values = _checks.floats(coded)
        missing = np.isnan(values)
        if missing.any():
            values = np.where(missing, self.fills, values)
        return np.hstack([values, missing[:, self.flagged]]) if self.flagged else values

    def by_column(self, jacobian: Floats, coded: Any) -> Floats:
        """Derivatives by the table's columns: zero for a text column and for a missing cell."""
        numeric = [i for i, column in enumerate(self.columns) if column.categories is None]
        inputs = [self.starts[i] for i in numeric]
        result = np.zeros((*jacobian.shape[:2], len(self.columns)))
        is_present = ~np.isnan(_checks.floats(coded)[:, None, inputs])
        result[..., numeric] = jacobian[..., inputs] * is_present
        return result
