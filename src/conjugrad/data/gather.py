"""Makes the right kind of dataset from a user's arrays."""

from numbers import Real
from typing import Any

import numpy as np

from . import arrays
from .dataset import Dataset, LocalDataset


def dataset(X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Dataset:
    """X, y and any groups are numeric already."""
    n_rows = X.shape[0]
    if y.shape[0] != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {n_rows} rows, "
            f"but y has {y.shape[0]}."
        )
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, float(sample_weight))
    weights = None if sample_weight is None else arrays.numeric("sample_weight", sample_weight)
    if weights is not None and weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},); got {weights.shape}.")
    if arrays.is_dask(X):
        from .cluster import ClusterDataset

        return ClusterDataset.of(X, y, weights, groups)
    if arrays.is_dask(y) or arrays.is_dask(weights):
        raise ValueError("y and sample_weight can be Dask arrays only when X is one.")
    return LocalDataset.of(X, y, weights, groups)
