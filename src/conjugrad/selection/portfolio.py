"""Decides which further kinds of network are worth their time, from those tried so far."""

from dataclasses import dataclass, replace
from functools import cached_property

from . import constants as c
from .candidates import Candidate, Workshop
from .kinds import Kind
from .knots import Knots
from .options import Options
from .path import Tuned
from .trial import Trial
from .views import View


@dataclass(frozen=True, eq=False)
class Portfolio:
    workshop: Workshop
    view: View
    trial: Trial
    options: Options

    @cached_property
    def _knots(self) -> Knots:
        n_dense = self.workshop.n_inputs - len(self.trial.categories)
        return Knots(self.trial.inputs, self.view.scaling, n_dense)

    def candidate(self, kind: Kind, tried: list[Tuned]) -> Candidate | None:
        """None if it would be of no use. `tried` starts with the plain linear model."""
        networks = [tuned for tuned in tried if not tuned.candidate.is_linear]
        best = min(tuned.score for tuned in networks or tried)
        alike = [t.score for t in networks if t.candidate.kind.is_smooth == kind.is_smooth]
        is_behind = bool(alike) and (min(alike) > c.WORTH_ANOTHER * best or best > tried[0].score)
        n_weights = sum(t.candidate.architecture.n_weights * t.candidate.count for t in networks)
        is_full = len(networks) > 1 and n_weights > c.MOST_WEIGHTS * (1 + self.workshop.is_ample)
        if is_behind or is_full or best < self.trial.negligible:
            return None
        if kind.is_smooth:
            return self.workshop.network(self.view, kind, self.options)
        if self.workshop.is_sparse or self.trial.size < c.LEAST_ROWS_FOR_RAMPS:
            return None
        if not self._knots.columns:  # there is nothing to bend, but its prior is still unlike
            return self.workshop.network(self.view, replace(kind, knots=0), self.options)
        lookups = self._knots.lookups(kind.knots)
        return self.workshop.network(self.view, kind, self.options, lookups) if lookups else None
