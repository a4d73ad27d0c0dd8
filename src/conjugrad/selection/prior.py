"""The decay on each weight, with a relevance for each column that the data decides.

This is automatic relevance determination by MacKay's (1992) update: a group of weights gets a prior
variance of their summed squares, over how many of them the data determines. That number comes from
the K-FAC factors, as if the groups were uncorrelated. Only the ratios between the groups are taken
from it, and held-out rows choose their common scale.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._util.checks import Floats
from ..data.packing import spread_sample
from ..model.architecture import Architecture
from ..model.scaling import Scaling
from ..model.stages import Lookup
from ..training.problem import Decays
from . import constants as c
from .kinds import Kind


@dataclass(frozen=True, eq=False)
class Prior:
    """A feature is a dense input or a row of the table. Each belongs to a group.

    `spectrum` has, for each feature, an eigenvalue of its group's covariance, in units in which
    the prior's `variances` are one. A feature's relevance multiplies its variance.
    """

    architecture: Architecture
    kind: Kind
    first_layer: float
    groups: Any
    is_ramp: Any
    variances: Floats
    spectrum: Floats

    @classmethod
    def of(
        cls, architecture: Architecture, kind: Kind, inputs: Any, scaling: Scaling, owners: Any
    ) -> "Prior":
        """The dense inputs of one column are a group, and each lookup is another."""
        first, some = architecture.embedded, inputs[spread_sample(inputs.shape[0], c.PRIOR_SAMPLE)]
        if sparse.issparse(inputs):
            scaled = scaling.apply_sparse(inputs)
            spectra = [np.bincount(scaled.indices, scaled.data**2, len(owners)) / inputs.shape[0]]
        else:
            scaled = scaling.apply(some)
            spectra = [scaled[:, : first.n_dense if first else None].var(axis=0)]
        groups = [np.unique(owners[: len(spectra[0])], return_inverse=True)[1]]
        if len(architecture.stages) == 1:
            groups[0][:] = 0  # plain ridge regression
        variances, ramps = [np.full(len(groups[0]), kind.dense_variance)], []
        spectra[0] *= kind.dense_variance
        for group, lookup in enumerate(first.lookups if first else (), len(owners)):
            variance, spectrum = _of_lookup(lookup, kind, scaled[:, lookup.input])
            groups.append(np.full(len(spectrum), group))
            variances.append(np.full(len(spectrum), variance))
            ramps += [group] * (lookup.kind == "ramps")
            spectra.append(variance * spectrum)
        labels = np.concatenate(groups)
        grouping = np.unique(labels, return_inverse=True)[1], np.isin(labels, ramps)
        joined = np.concatenate(variances), np.concatenate(spectra)
        # However many the features, a unit's net input should be of about one size.
        crowding = max(joined[1].sum() / c.USUAL_INPUTS, 1) if kind.widths else 1
        return cls(architecture, kind, kind.first_layer * crowding, *grouping, *joined)

    @property
    def can_adapt(self) -> bool:
        return bool(self.groups.any())

    def decays(self, alpha: float, relevance: Floats) -> Decays:
        first = alpha * self.first_layer / (self.variances * relevance)
        return [first, *[alpha] * (len(self.architecture.stages) - 1)]

    def updated(self, relevance: Floats, weights: Floats, curvatures: Floats) -> Floats:
        """`curvatures` are the eigenvalues of the first stage's deltas, summed, over the decay."""
        before = np.exp(self._group_means(np.log(relevance)))
        determined = self._determined(before, curvatures)
        squares = self._squares(weights) / self.variances
        if not (0 < squares.sum() < np.inf and determined.sum() > 1e-6):
            return relevance
        within = self._steps(squares)
        sums = np.bincount(self.groups, squares / within)
        found = sums * (determined.sum() / sums.sum()) + c.RELEVANCE_INERTIA * before
        logs = np.log(found / (determined + c.RELEVANCE_INERTIA) + self.kind.least_relevance)
        after = np.exp(logs - determined @ logs / determined.sum())
        return np.minimum(after, c.MOST_RELEVANCE)[self.groups] * within

    def _group_means(self, values: Floats) -> Floats:
        return np.bincount(self.groups, values) / np.bincount(self.groups)

    def _determined(self, relevance: Floats, curvatures: Floats) -> Any:
        """For each group. The data's share of one weight's precision is x / (1 + x)."""
        sizes = np.log(self.spectrum * relevance[self.groups] / self.first_layer + 1e-12)
        # Features come in great numbers, so the sum over the deltas is interpolated from a few.
        grid = np.linspace(sizes.min(), sizes.max(), 32)
        x = np.outer(np.exp(grid), curvatures)
        return np.bincount(self.groups, np.interp(sizes, grid, (x / (1 + x)).sum(axis=1)))

    def _steps(self, squares: Floats) -> Floats:
        """Each ramp's relevance within its column, which frees a steep one to become a threshold.

        This is reweighted least squares for a heavy-tailed prior (Chartrand and Yin 2008).
        """
        if not self.kind.step_power:
            return np.ones(len(squares))
        sizes = squares / (self._group_means(squares) + 1e-300)[self.groups]
        logs = self.kind.step_power * np.log(sizes + c.LEAST_STEP) * self.is_ramp
        return np.exp(logs - self._group_means(logs)[self.groups])

    def _squares(self, weights: Floats) -> Floats:
        """For each feature, of what its decay acts on."""
        dense, first = self.architecture.parameters(weights)[0].weights, self.architecture.embedded
        rows = first.table(weights).copy() if first else dense.T[:0]
        for lookup, span in zip(first.lookups, first.spans, strict=True) if first else ():
            if lookup.kind == "ramps":
                rows[span.start + 1 : span.stop] -= rows[span.start : span.stop - 1].copy()
                rows[span.start] = 0
        return np.append(np.einsum("ji,ji->i", dense, dense), np.einsum("ij,ij->i", rows, rows))


def _of_lookup(lookup: Lookup, kind: Kind, column: Floats) -> tuple[float, Floats]:
    """The prior variance of a row, or of a rise, and the eigenvalues of what multiplies those."""
    n = len(lookup.knots)
    if lookup.kind == "ramps":
        # Between quantiles the ramps have the covariance of a Brownian bridge.
        return kind.ramp_variance / (n - 1), np.append(0, n / (np.pi * np.arange(1, n)) ** 2)
    variance = kind.level_variance if lookup.kind == "levels" else kind.category_variance
    knots = np.arange(n) if lookup.kind == "categories" else lookup.knots
    counts = np.bincount(np.searchsorted(knots, column).clip(max=n - 1), minlength=n)
    # One more row for each, since the sample has missed most of the rare ones.
    return variance, (counts + 1) / (len(column) + n)
