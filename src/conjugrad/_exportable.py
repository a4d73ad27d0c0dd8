"""Saving and export, for `Network` and the estimators alike."""

import os
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from ._model import Model

if TYPE_CHECKING:
    from onnx import ModelProto

    from ._network import Network
    from .estimators import MLPClassifier, MLPRegressor


class Exportable:
    """Each method imports its code on first use, which keeps `import conjugrad` light."""

    _model: Model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to exactly `path`, for `conjugrad.load`. The file holds no pickle.

        If this fails, a file that was already there stays as it was. A `callback`, and a
        `random_state` that is not an integer, are saved as None.
        """
        from .export._save import save

        save(self._fitted(), path)

    def to_c(self, name: str = "model") -> str:
        """One C99 source file that defines ``void <name>_predict(const double *x, double *y)``.

        It computes one row of `predict` or, for a classifier, of `predict_proba`, in the data's
        units. The comment at its top lists the inputs and the outputs.
        """
        from .export._c import to_c
        from .export._formula import Formula

        return to_c(Formula.of(self._fitted()), name)

    def to_onnx(self, dtype: DTypeLike = np.float64) -> "ModelProto":
        """An ONNX model from "X", of shape (rows, inputs), to "Y", of shape (rows, outputs).

        It computes `predict` or, for a classifier, `predict_proba`, in the data's units and in
        `dtype`, float64 or float32. Its `doc_string` lists the inputs and the outputs.
        """
        from .export._formula import Formula
        from .export._onnx import to_onnx

        return to_onnx(Formula.of(self._fitted()), dtype)

    def _fitted(self) -> "Exportable":
        # A Network always has a model, so only an estimator comes to import scikit-learn.
        if not hasattr(self, "_model"):
            from sklearn.utils.validation import check_is_fitted

            check_is_fitted(self)
        # Weights can be changed in place, past the checks of their setter.
        if not np.isfinite(self._model.members).all():
            raise ValueError("The model's weights contain NaN or inf.")
        return self


def load(path: str | os.PathLike[str]) -> "Network | MLPRegressor | MLPClassifier":
    """Read a model that `save` wrote. Nothing in the file is run as code.

    Raises ValueError, with the cause, for a file that is damaged, inconsistent, of a newer format
    or not a saved model at all.
    """
    from .export._load import load

    return load(path)
