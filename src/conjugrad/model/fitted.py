"""All that a fit leaves behind. Prediction, saving and export read this and nothing else."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from .._util.checks import Floats
from ..optimize.status import Status
from .ensemble import Mixture
from .table import Table
from .uncertainty import Uncertainty


@dataclass(frozen=True, eq=False)
class Targets:
    """What y was like. A classifier has `classes`, which for multilabel y number its columns."""

    n_outputs: int
    is_vector: bool = False
    classes: NDArray[Any] | None = None
    is_multilabel: bool = False

    @property
    def is_binary(self) -> bool:
        """Whether the networks have one output, the probability of the second of two classes."""
        return self.classes is not None and self.n_outputs == 1


@dataclass(frozen=True)
class Report:
    """How a fit went. An estimator shows each field as an attribute with a trailing underscore."""

    alpha: float
    loss: float
    n_iter: int
    n_evals: int
    method: str
    status: Status
    message: str
    loss_curve: list[float]
    validation_loss_curve: list[float] | None


@dataclass(frozen=True, eq=False)
class Fitted:
    """A bare network has only the first two fields."""

    model: Mixture
    targets: Targets
    table: Table | None = None
    report: Report | None = None
    uncertainty: Uncertainty | None = None
    importances: Floats | None = None  # of the table's columns
