"""The function that an exported model computes, and the words that say so."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._util.checks import Floats
from ..model.architecture import Architecture
from ..model.columns import AS_WRITTEN, CategoryColumn, Column, DateColumn, DurationColumn
from ..model.ensemble import Ensemble
from ..model.fitted import Fitted
from ..model.stages import Parameters
from ..model.table import Place, Table

# A column with more categories takes one number, and not a 0/1 for each.
MOST_SWITCHES = 501


def quote(text: str) -> str:
    """A JSON string of printable ASCII, which is inert inside a C comment.

    With no star it cannot close or open a comment, with no question mark it holds no trigraph,
    and as it ends in a quote it cannot join two lines.
    """
    return json.dumps(text).replace("*", r"\u002a").replace("?", r"\u003f")


class Codes(NamedTuple):
    """The increasing numbers that stand for a column's categories, and each one's place."""

    numbers: Floats
    places: Floats
    of_missing: int


class Slot(NamedTuple):
    """Where a column lies among the exported model's values.

    Categories with no `codes` take a 0/1 each.
    """

    place: Place
    start: int
    size: int
    codes: Codes | None


def _codes(column: Column) -> Codes | None:
    if not isinstance(column, CategoryColumn):
        return None
    n = len(column.categories)
    if column.is_code:
        pairs = sorted(column.codes.items())
    elif n > MOST_SWITCHES:
        pairs = [(place, place) for place in range(n)]
    else:
        return None
    of_missing = column.categories.index(None) if None in column.categories else n
    # A last number with no place gives the search two to lie between.
    pairs.append((2 * abs(pairs[-1][0]) + 1, n))
    numbers, places = np.array(pairs, np.float64).T
    return Codes(numbers, places, of_missing)


@dataclass(frozen=True, eq=False)
class Formula:
    """From a row's coded values to `predict` or, with classes, to `predict_proba`."""

    terms: list[Ensemble]  # the result is their sum
    table: Table | None
    classes: NDArray[Any] | None

    @classmethod
    def of(cls, fitted: Fitted) -> "Formula":
        terms = fitted.model.terms
        terms = list(map(_with_both_classes, terms)) if fitted.targets.is_binary else terms
        return cls(terms, fitted.table, fitted.targets.classes)

    @cached_property
    def slots(self) -> list[Slot]:
        slots, start = [], 0
        for place in self.table.places if self.table else ():
            column, codes = place.column, _codes(place.column)
            size = column.n_values
            if isinstance(column, CategoryColumn) and codes is None:
                size = len(column.categories)
            slots.append(Slot(place, start, size, codes))
            start += size
        return slots

    @cached_property
    def sources(self) -> NDArray[np.intp]:
        """Where each of the table's values starts among the exported model's."""
        each = (s.start + i for s in self.slots for i in range(s.place.column.n_values))
        return np.fromiter(each, np.intp)

    def categories(self) -> Iterator[tuple[Slot, int, slice]]:
        """Each column of them, with how many it has, and the inputs that it becomes."""
        embedded = count(self.table.n_dense if self.table else 0)
        for slot in self.slots:
            if isinstance(column := slot.place.column, CategoryColumn):
                first = next(embedded) if column.is_embedded else slot.place.input
                yield slot, len(column.categories), slice(first, first + max(column.width, 1))

    @property
    def n_inputs(self) -> int:
        return sum(slot.size for slot in self.slots) or self.terms[0].architecture.layer_sizes[0]

    @property
    def n_outputs(self) -> int:
        return len(self.terms[0].y_scale)

    def describe(self) -> list[str]:
        return [
            "Exported by conjugrad, from:",
            *map(_summary, self.terms),
            "",
            f"A row of x holds {self.n_inputs} value(s), in the units of the training data.",
            *self._inputs(),
            "",
            f"A row of y holds {self.n_outputs} value(s), as "
            f"{'predict' if self.classes is None else 'predict_proba'} gives them.",
            *self._outputs(),
        ]

    def _inputs(self) -> Iterator[str]:
        if self.table is None:
            return
        yield "Give NaN for a missing number. Names are quoted as in JSON."
        if any(codes is None for (*_, codes), _, _ in self.categories()):
            yield "A category that is not listed is 0 in all of its column's values."
        for (column, _, _), at, _, codes in self.slots:
            name = quote(column.name)
            if isinstance(column, CategoryColumn) and column.is_code:
                yield f"  x[{at}]  {name}, the code itself"
            elif isinstance(column, CategoryColumn) and codes:
                yield f"  x[{at}]  {name}, as one of these numbers, or -1 if it is not listed:"
                for index, category in enumerate(column.categories):
                    yield f"      {index} for {'missing' if category is None else quote(category)}"
            elif isinstance(column, CategoryColumn):
                for index, category in enumerate(column.categories, at):
                    state = "missing" if category is None else quote(category)
                    yield f"  x[{index}]  1 if {name} is {state}, else 0"
            elif isinstance(column, DateColumn):
                clock = "UTC" if column.zone else "on the same clock"
                yield f"  x[{at}]  {name}, in seconds since 1970-01-01 00:00 {clock}"
                if column.zone:
                    zone = "its own zone" if column.zone == AS_WRITTEN else quote(column.zone)
                    yield f"  x[{at + 1}]  the seconds by which {zone} is then ahead of UTC"
            else:
                yield f"  x[{at}]  {name}{', in seconds' * isinstance(column, DurationColumn)}"

    def _outputs(self) -> Iterator[str]:
        for index, label in enumerate(() if self.classes is None else self.classes):
            yield f"  y[{index}]  the probability of {quote(str(label))}"


def _summary(term: Ensemble) -> str:
    sizes = "-".join(map(str, term.architecture.layer_sizes))
    functions = ", ".join(term.architecture.activations)
    return f"  {len(term.members)} network(s) with layers {sizes} ({functions})"


def _with_both_classes(model: Ensemble) -> Ensemble:
    """Gives the first class an output of its own, since 1 - p would round a small one to zero."""
    *body, last = model.architecture.stages
    scores = Architecture((*body, replace(last, activation="identity")))
    head = Parameters(np.array([[-1.0], [1.0]]), np.zeros(2))
    architecture, members = scores.followed_by(model.members, head, "logistic")
    y_offset, y_scale = model.y_offset.repeat(2), model.y_scale.repeat(2)
    return Ensemble(architecture, members, model.scaling, y_offset, y_scale)
