"""The function that an exported model computes, and the words that say so."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model.architecture import Parameters
from ..model.columns import AS_WRITTEN, CategoryColumn, DateColumn, DurationColumn
from ..model.ensemble import Ensemble
from ..model.fitted import Fitted
from ..model.table import Table


def quote(text: str) -> str:
    """A JSON string of printable ASCII, which is inert inside a C comment.

    With no star it cannot close or open a comment, with no question mark it holds no trigraph,
    and as it ends in a quote it cannot join two lines.
    """
    return json.dumps(text).replace("*", r"\u002a").replace("?", r"\u003f")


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

    @property
    def n_inputs(self) -> int:
        return self.table.width if self.table else self.terms[0].architecture.layer_sizes[0]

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
        if len(self.table.categories.values):
            yield "A category that is not listed is 0 in all of its column's values."
        for column, _, at in self.table.places:
            name = quote(column.name)
            if isinstance(column, CategoryColumn):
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
    weights, biases = model.architecture.parameters(model.members)[-1]
    head = Parameters(np.hstack([-weights, weights]), np.hstack([-biases, biases]))
    architecture, members = model.architecture.with_head(model.members, head, "logistic")
    y_offset, y_scale = model.y_offset.repeat(2), model.y_scale.repeat(2)
    return Ensemble(architecture, members, model.scaling, y_offset, y_scale)
