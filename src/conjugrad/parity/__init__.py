"""The paper's experiment: the parity problem under each of its methods."""

from ._experiment import evaluations, parity_data, train_parity

__all__ = ["evaluations", "parity_data", "train_parity"]
