"""What is done alike to an array here and to one on a Dask cluster, which stays lazy."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from .._util import checks


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def _blocks() -> ModuleType:
    """Imported late, since Dask is optional and slow to import."""
    from . import blocks

    return blocks


def whole_rows(data: Any) -> Any:
    return _blocks().whole_rows(data) if is_dask(data) else data


def numeric(name: str, data: Any) -> Any:
    if is_dask(data):
        return checks.require_real(name, whole_rows(data))
    return checks.numeric(name, data)


def rowwise(function: Callable[[Any], Any], array: Any) -> Any:
    """Applies a function that gives one result for each row."""
    return _blocks().map_rows(function, whole_rows(array)) if is_dask(array) else function(array)


def summaries(function: Callable[[Any], Any], array: Any) -> list[Any]:
    """The function's small result for each block of rows. A local array is one block."""
    return _blocks().summaries(function, array) if is_dask(array) else [function(array)]


def distinct(array: Any) -> Any:
    return np.unique(np.concatenate(summaries(np.unique, array)))


def count_nonzero(array: Any) -> int:
    if sparse.issparse(array):
        return int(np.count_nonzero(array.data))
    return sum(int(np.count_nonzero(array[rows] != 0)) for rows in checks.row_chunks(array))


def require_room(n_rows: int, n_columns: int) -> None:
    checks.require_memory(
        n_rows * n_columns,
        f"A dense copy of {n_rows:,} rows of {n_columns:,} columns",
        "Use fewer rows or columns, or a Dask cluster.",
    )
