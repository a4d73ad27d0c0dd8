"""Fast, accurate training of small and medium feed-forward networks on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._exportable import load
from ._minimize import minimize, scipy_method
from ._network import Network
from ._objective import Objective
from ._quadratic import minimize_quadratic
from ._runtime import show_config
from ._status import Status
from ._train import train

if TYPE_CHECKING:
    from . import plot as plot
    from .estimators import MLPClassifier, MLPRegressor

__all__ = [
    "MLPClassifier",
    "MLPRegressor",
    "Network",
    "Objective",
    "Status",
    "load",
    "minimize",
    "minimize_quadratic",
    "scipy_method",
    "show_config",
    "train",
]


def __getattr__(name: str) -> Any:
    # Importing scikit-learn takes a second, which only the estimators' users should pay.
    if name in ("MLPClassifier", "MLPRegressor"):
        return getattr(import_module(".estimators", __name__), name)
    if name == "plot":
        return import_module(".plot", __name__)
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
