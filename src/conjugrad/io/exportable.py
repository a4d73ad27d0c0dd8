"""Saving, pickling and export, for `Network` and the estimators alike."""

import os
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike

from .._util import checks
from ..model.fitted import Fitted
from . import archive, migrations
from .c import to_c
from .formula import Formula
from .read import read
from .write import write

if TYPE_CHECKING:
    from onnx import ModelProto


class Exportable:
    """A subclass is saved as the `_kind` that it extends, since loading imports no one's code."""

    _kind: ClassVar[str]
    _fitted: Fitted

    def _options(self) -> dict[str, Any]:
        """The constructor's arguments that a file should keep."""
        raise NotImplementedError

    def _adopt(self, fitted: Fitted) -> None:
        self._fitted = fitted

    def _state(self) -> Fitted:
        return self._fitted

    def _sound_state(self) -> Fitted:
        # Weights can be changed in place, past the checks of their setter.
        if not all(np.isfinite(one.members).all() for one in self._state().model.ensembles):
            raise ValueError("The model's weights contain NaN or inf.")
        return self._state()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, for `conjugrad.load`. The file holds no pickle.

        If this fails, a file that was already there stays as it was. A `callback`, and a
        `random_state` that is not an integer, are saved as None.

        Parameters
        ----------
        path : str or path
            Used exactly: no suffix is added.

        Returns
        -------
        None

        Examples
        --------
        >>> cg.Network([2, 5, 1]).save("net.npz")
        >>> cg.load("net.npz").layer_sizes
        (2, 5, 1)
        """
        contents = write(self._kind, self._options(), self._sound_state())
        with archive.replacing(path) as file:
            archive.write(file, contents)
            # A file that would not load must not take the place of one that does.
            try:
                read(archive.read(file))
            except ValueError as error:
                raise ValueError(f"Cannot save this model: {error}.") from None

    def to_c(self, name: str = "model", jacobian: bool = False) -> str:
        """Export the model as C.

        Parameters
        ----------
        name : str
            A C identifier, which starts every name in the file.
        jacobian : bool
            Also define ``void <name>_jacobian(const double *x, double *j)``, which writes the
            derivatives of the outputs by x, with a row for each output.

        Returns
        -------
        str
            One C99 source file that defines ``void <name>_predict(const double *x, double *y)``.
            That computes one row of `predict` or, for a classifier, of `predict_proba`, in the
            data's units. The comment at its top lists the inputs and the outputs.

        Examples
        --------
        >>> "void pump_predict(" in cg.Network([2, 5, 1]).to_c("pump")
        True
        """
        return to_c(Formula.of(self._sound_state()), name, checks.flag("jacobian", jacobian))

    def to_onnx(self, dtype: DTypeLike = np.float64) -> "ModelProto":
        """Export the model to ONNX. This needs the `onnx` extra.

        Parameters
        ----------
        dtype : float64 or float32
            That of the inputs, the outputs and the arithmetic.

        Returns
        -------
        onnx.ModelProto
            From "X", of shape (rows, inputs), to "Y", of shape (rows, outputs). It computes
            `predict` or, for a classifier, `predict_proba`, in the data's units. Its `doc_string`
            lists the inputs and the outputs.

        Examples
        --------
        >>> cg.Network([2, 5, 1]).to_onnx().graph.output[0].name
        'Y'
        """
        formula = Formula.of(self._sound_state())
        from .onnx import to_onnx

        return to_onnx(formula, dtype)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the versioned saved form, and so names no private module."""
        state = dict(vars(self))
        if state.pop("_fitted", None):
            contents = write(self._kind, {}, self._sound_state())
            state["_saved"] = contents.metadata.values, contents.arrays
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state, contents = migrations.split_pickle(self._kind, state)
        vars(self).update(state)
        if contents:
            self._adopt(read(contents).fitted)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin
