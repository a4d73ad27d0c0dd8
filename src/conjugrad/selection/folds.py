"""The rows of a cross-validation, packed once for all its folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._util.checks import Floats
from ..data.packing import Encoding, JoinedRows, LocalRows
from ..model.losses import Loss
from .sample import Fold


class PackedFolds:
    """Each fold's held-out rows, and those that none holds out. A fold trains on all the others."""

    def __init__(self, encoding: Encoding, inputs: Any, y: Any, folds: Sequence[Fold]) -> None:
        self.encoding, self.held = encoding, list[LocalRows]()
        rest = folds[0].training.copy()
        for fold in folds:
            weights = np.zeros(len(rest))
            weights[fold.rows] = fold.weights
            self.held.append(LocalRows(encoding, inputs, y, weights))
            rest -= 0 if fold is folds[0] else weights
        rest[rest < 1e-9 * folds[0].training] = 0
        self.rest = [LocalRows(encoding, inputs, y, rest)] if rest.any() else []

    def training(self, loss: Loss) -> list[JoinedRows]:
        encoding, held = replace(self.encoding, loss=loss), self.held
        others = (held[:k] + held[k + 1 :] for k in range(len(held)))
        return [JoinedRows(encoding, self.rest + own) for own in others]

    def predict(self, members: Floats) -> Floats:
        """Each fold's rows, by the mean of the networks that did not see them."""
        own = (members[k :: len(self.held)] for k in range(len(self.held)))
        pairs = zip(self.held, own, strict=True)
        return np.vstack([sum(map(rows.outputs, nets)) / len(nets) for rows, nets in pairs])
