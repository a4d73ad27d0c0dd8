"""Networks with their scaling, and mixtures of them, as functions of the inputs."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import length_hint
from typing import Any, Literal

import numpy as np
from scipy import sparse

from .. import _core
from .._util import checks
from .._util.checks import Floats
from .._util.runtime import serial_blas
from .architecture import Architecture
from .description import Description
from .scaling import Scaling
from .stages import Parameters

# "scores" are the last stage's values before the output function. "pair" is 1 - p and p, for one
# logistic output, with each computed from the score so that neither loses its digits.
Quantity = Literal["outputs", "scores", "pair", "jacobian", "hessian"]
DERIVATIVES = ("jacobian", "hessian")


class Computable(Description):
    """A function of the inputs that the core computes as a sum of ensembles."""

    @property
    def terms(self) -> list["Ensemble"]:
        raise NotImplementedError

    @cached_property
    def _uses_blas(self) -> bool:
        return any(term.architecture.layers.uses_blas() for term in self.terms)

    @cached_property
    def _predictor(self) -> _core.Predictor:
        return _core.Predictor([term.compile() for term in self.terms])

    def _stays_sparse(self, X: Any) -> bool:
        """Whether X is sparse rows that are sound, and that no scaling would fill in."""
        n_inputs = self.terms[0].architecture.layer_sizes[0]
        if not sparse.issparse(X) or X.shape[1:] != (n_inputs,) or not X.shape[0]:
            return False
        is_sound = X.format == "csr" and X.dtype.kind in "biuf" and np.isfinite(X.data).all()
        return is_sound and all(
            2 * len(term.scaling.centred) < n_inputs and not term.architecture.embedded
            for term in self.terms
        )

    def _require_room_for_hessians(self, X: Any) -> None:
        n_inputs, *_, n_outputs = self.terms[0].architecture.layer_sizes
        n_rows = X.shape[0] if getattr(X, "shape", ()) else length_hint(X)
        checks.require_memory(
            (n_rows + 32) * n_outputs * n_inputs**2,  # with the scratch of a few tiles
            f"The Hessians of {n_rows:,} rows of {n_inputs:,} inputs",
            "Ask for fewer rows at a time.",
        )

    def compute(self, quantity: Quantity, X: Any, n_threads: int) -> Floats:
        if type(X) is not np.ndarray and quantity not in DERIVATIVES and self._stays_sparse(X):
            return np.sum([term.of_sparse(quantity, X, n_threads) for term in self.terms], axis=0)
        if quantity == "hessian":
            self._require_room_for_hessians(X)
        if self._uses_blas:
            with serial_blas():
                result = self._predictor.compute(quantity, X, n_threads)
        else:
            result = self._predictor.compute(quantity, X, n_threads)
        if result is not None:
            return result
        # The core takes only finite float64 values, so anything else is checked and converted.
        n_inputs = self.terms[0].architecture.layer_sizes[0]
        X = checks.matrix("X", checks.numeric("X", X), n_inputs, "inputs")

        def convert(chunk: Any) -> Floats:
            part = self._predictor.compute(quantity, checks.floats(chunk), n_threads)
            if part is None:
                checks.require_finite("X", X)
            assert part is not None
            return part

        with serial_blas(self._uses_blas):
            return checks.in_chunks(convert, X)


@dataclass(frozen=True, eq=False)
class Ensemble(Computable):
    """y_offset + y_scale * the mean, over the members, of network(scaling(x))."""

    architecture: Architecture
    members: Floats  # one row of weights for each network
    scaling: Scaling
    y_offset: Floats
    y_scale: Floats

    @classmethod
    def unscaled(
        cls, architecture: Architecture, weights: Floats, scaling: Scaling | None = None
    ) -> "Ensemble":
        """One network, whose outputs are taken as they are."""
        n_inputs, *_, n_outputs = architecture.layer_sizes
        scaling = scaling or Scaling.identity(n_inputs)
        return cls(architecture, weights[None], scaling, np.zeros(n_outputs), np.ones(n_outputs))

    @property
    def terms(self) -> list["Ensemble"]:
        return [self]

    def compile(self) -> _core.Ensemble:
        parts = self.members, self.scaling.compiled, self.y_offset, self.y_scale
        return _core.Ensemble(self.architecture.layers, *parts)

    def of_sparse(self, quantity: Quantity, X: Any, n_threads: int) -> Floats:
        """SciPy multiplies by the first weights, and the core goes on from the net inputs."""
        scaled, (first, *later) = self.scaling.apply_sparse(X), self.architecture.stages
        used, places = np.unique(scaled.indices, return_inverse=True)
        scaled = sparse.csr_array((scaled.data, places, scaled.indptr), (X.shape[0], len(used)))
        rest = Architecture((replace(first, n_inputs=first.n_units), *later))
        results = []
        for flat in self.members:
            weights, biases = first.parameters(flat[: first.size])
            passed_on = np.append(np.c_[np.eye(first.n_units), biases], flat[first.size :])
            one = Ensemble.unscaled(rest, passed_on)
            one = replace(one, y_offset=self.y_offset, y_scale=self.y_scale)
            net_inputs = np.nan_to_num(scaled @ weights[:, used].T)
            results.append(one.compute(quantity, net_inputs, n_threads))
        return np.mean(results, axis=0)

    def each(self) -> list["Ensemble"]:
        """Each network on its own."""
        return [replace(self, members=weights[None]) for weights in self.members]

    def mapped(self, matrix: Floats, offset: Floats, scale: Floats) -> "Ensemble":
        """The ensemble that gives offset + scale * (matrix @ this one's outputs)."""
        head = Parameters(matrix * self.y_scale, matrix @ self.y_offset)
        architecture, members = self.architecture.followed_by(self.members, head, "identity")
        return Ensemble(architecture, members, self.scaling, offset, scale)


@dataclass(frozen=True, eq=False)
class Mixture(Computable):
    """A weighted mean of unlike ensembles, the one with the largest share first."""

    ensembles: tuple[Ensemble, ...]
    shares: Floats  # (ensembles, outputs); each output's sum to one

    @classmethod
    def of(cls, ensemble: Ensemble) -> "Mixture":
        return cls((ensemble,), np.ones((1, len(ensemble.y_scale))))

    @property
    def leader(self) -> Ensemble:
        return self.ensembles[0]

    @cached_property
    def terms(self) -> list[Ensemble]:
        return [
            replace(one, y_offset=share * one.y_offset, y_scale=share * one.y_scale)
            for one, share in zip(self.ensembles, self.shares, strict=True)
            if share.any()
        ]

    def networks(self) -> list[tuple[Ensemble, Floats]]:
        """Each network that counts, on its own, with its share of each output."""
        pairs = zip(self.ensembles, self.shares, strict=True)
        return [(net, s / len(one.members)) for one, s in pairs if s.any() for net in one.each()]
