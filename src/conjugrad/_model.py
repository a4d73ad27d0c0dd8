"""The one description of a fitted model, from which it predicts, is saved and is exported."""

import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from . import _checks, _core
from ._checks import Floats
from ._runtime import serial_blas

ACTIVATIONS = ("tanh", "logistic", "relu", "silu", "softplus", "identity")
OUTPUTS = ("identity", "logistic", "tanh", "softmax", "exp")
MAX_LAYERS = 1000


class Description:
    """A frozen dataclass whose compiled parts are caches, which pickle and copy leave behind."""

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Architecture(Description):
    layer_sizes: tuple[int, ...]
    activation: str
    output: str

    @classmethod
    def checked(cls, layer_sizes: Any, activation: Any, output: Any) -> "Architecture":
        if not np.iterable(layer_sizes) or not 2 <= len(sizes := list(layer_sizes)) <= MAX_LAYERS:
            raise ValueError(
                f"layer_sizes must list the inputs, any hidden layers and the outputs: 2 to "
                f"{MAX_LAYERS} sizes; got {layer_sizes!r:.200}."
            )
        self = cls(
            tuple(_checks.integer("each of the layer sizes", size, 1) for size in sizes),
            _checks.choice("activation", activation, ACTIVATIONS),
            _checks.choice("output", output, OUTPUTS),
        )
        if output == "softmax" and sizes[-1] < 2:
            raise ValueError("output='softmax' needs at least 2 outputs; for one use 'logistic'.")
        _checks.require_memory(
            2 * self.n_weights, f"A network of {self.n_weights:,} weights", "Use narrower layers."
        )
        return self

    @cached_property
    def n_weights(self) -> int:
        return sum((n_in + 1) * n_out for n_in, n_out in pairwise(self.layer_sizes))

    @cached_property
    def layers(self) -> _core.Layers:
        hidden = [self.activation] * (len(self.layer_sizes) - 2)
        return _core.Layers(self.layer_sizes, [*hidden, self.output])

    def matrices(self, weights: Floats) -> list[Floats]:
        """Views of each layer's (outputs, inputs + 1) matrix, whose last column is the bias."""
        views, first = [], 0
        for n_in, n_out in pairwise(self.layer_sizes):
            views.append(weights[first : (first := first + n_out * (n_in + 1))].reshape(n_out, -1))
        return views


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
        if not self.offset.any() and (self.scale == 1).all() and np.isinf(self.knee).all():
            return None
        return _core.ColumnMap(self.offset, self.scale, self.knee)

    def apply(self, X: Floats) -> Floats:
        columns = np.array(X.T, order="C")
        if self.compiled:
            self.compiled.scale_columns(columns)
        return columns.T


@dataclass(frozen=True, eq=False)
class Model(Description):
    """y_offset + y_scale * the mean, over the members, of network(scaling(x))."""

    architecture: Architecture
    members: Floats  # one row of weights for each network of an ensemble
    scaling: Scaling
    y_offset: Floats
    y_scale: Floats

    @classmethod
    def unscaled(cls, architecture: Architecture, weights: Floats) -> "Model":
        n_inputs, *_, n_outputs = architecture.layer_sizes
        scaling = Scaling.identity(n_inputs)
        return cls(architecture, weights[None], scaling, np.zeros(n_outputs), np.ones(n_outputs))

    def each(self) -> list["Model"]:
        """An ensemble's networks, each as a model of its own."""
        return [replace(self, members=weights[None]) for weights in self.members]

    @cached_property
    def _uses_blas(self) -> bool:
        return self.architecture.layers.uses_blas()

    @cached_property
    def _predictor(self) -> _core.Predictor:
        ensemble = _core.Ensemble(
            self.architecture.layers,
            self.members,
            self.scaling.compiled,
            self.y_offset,
            self.y_scale,
        )
        return _core.Predictor([ensemble])

    def compute(
        self, quantity: Literal["outputs", "scores", "jacobian"], X: Any, n_threads: int
    ) -> Floats:
        """`scores` are the last layer's values before the output function."""
        if self._uses_blas:
            with serial_blas():
                result = self._predictor.compute(quantity, X, n_threads)
        else:
            result = self._predictor.compute(quantity, X, n_threads)
        if result is not None:
            return result
        X = _checks.matrix("X", X, self.architecture.layer_sizes[0], "inputs")
        if _checks.is_dask(X):
            from ._cluster import map_rows

            return map_rows(partial(copy.deepcopy(self).compute, quantity, n_threads=1), X)

        def convert(chunk: Any) -> Floats:
            part = self._predictor.compute(quantity, _checks.floats(chunk), n_threads)
            if part is None:
                _checks.require_finite("X", X)
            assert part is not None
            return part

        with serial_blas(self._uses_blas):
            return _checks.in_chunks(convert, X)
