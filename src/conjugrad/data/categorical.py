"""Reads the option `categorical_features`."""

from numbers import Integral
from typing import Any

import numpy as np


def named_categorical(option: Any, labels: list[Any] | None, n_columns: int) -> set[int]:
    """The columns that it names, by a mask, their places or their labels.

    Text and categorical dtypes are categories in any case, so "from_dtype" adds nothing.
    """
    if option is None or (isinstance(option, str) and option == "from_dtype"):
        return set()
    items = list(option) if np.iterable(option) and not isinstance(option, str | bytes) else None
    is_flag = [isinstance(item, bool | np.bool_) for item in items or ()]
    if items and all(is_flag):
        if len(items) != n_columns:
            raise ValueError(
                f"categorical_features is a mask of {len(items)}, but X has {n_columns} columns."
            )
        return set(np.flatnonzero(items).tolist())
    if items is not None and not any(is_flag) and all(isinstance(i, Integral) for i in items):
        if outside := [int(index) for index in items if not 0 <= index < n_columns]:
            raise ValueError(
                f"categorical_features has the index {outside[0]}, but X has {n_columns} columns, "
                "numbered from 0."
            )
        return set(map(int, items))
    if items is None or not all(isinstance(item, str) for item in items):
        raise ValueError(
            "categorical_features must be a list of column names, a list of indices or a boolean "
            f"mask; got {option!r:.200}."
        )
    if labels is None:
        raise ValueError(
            f"categorical_features has the name {str(items[0])!r}, but the columns of X have no "
            "names. Give indices."
        )
    if unknown := [str(name) for name in items if name not in labels]:
        raise ValueError(
            f"categorical_features has the name {unknown[0]!r}, which is not among the columns "
            f"of X, {labels!r:.300}."
        )
    return set(map(labels.index, items))
