"""The function that an exported model computes, and the words that say so."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from .._model import Model
from .._table import Table


def quote(text: str) -> str:
    """A JSON string of printable ASCII, which is inert inside a C comment.

    With no star it cannot close or open a comment, with no question mark it holds no trigraph,
    and as it ends in a quote it cannot join two lines.
    """
    return json.dumps(text).replace("*", r"\u002a").replace("?", r"\u003f")


@dataclass(frozen=True, eq=False)
class Formula:
    """From a row's coded values to `predict` or, with classes, to `predict_proba`."""

    model: Model
    table: Table | None
    classes: NDArray[Any] | None

    @classmethod
    def of(cls, fitted: Any) -> "Formula":
        return cls(
            fitted._model, getattr(fitted, "_table", None), getattr(fitted, "classes_", None)
        )

    @property
    def n_inputs(self) -> int:
        return self.table.starts[-1] if self.table else self.model.architecture.layer_sizes[0]

    @property
    def n_outputs(self) -> int:
        return len(self.model.y_scale if self.classes is None else self.classes)

    @property
    def is_binary(self) -> bool:
        """Whether the network's one output, p, is given as the pair 1 - p, p."""
        return self.n_outputs > len(self.model.y_scale)

    def describe(self) -> list[str]:
        architecture, n_networks = self.model.architecture, len(self.model.members)
        networks = "one network" if n_networks == 1 else f"the mean of {n_networks} networks"
        sizes = "-".join(map(str, architecture.layer_sizes))
        return [
            f"Exported by conjugrad: {networks} with layers {sizes},",
            f"activation {architecture.activation} and output {architecture.output}.",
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
        if self.table.has_text:
            yield "A category that is not listed is 0 in all of its column's values."
        for column, at in zip(self.table.columns, self.table.starts, strict=False):
            name = quote(column.name)
            if column.categories is None:
                yield f"  x[{at}]  {name}"
            for index, category in enumerate(column.categories or (), at):
                state = "missing" if category is None else quote(category)
                yield f"  x[{index}]  1 if {name} is {state}, else 0"

    def _outputs(self) -> Iterator[str]:
        for index, label in enumerate(() if self.classes is None else self.classes):
            yield f"  y[{index}]  the probability of {quote(str(label))}"
