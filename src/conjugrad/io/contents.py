"""The saved form of a model, which files and pickles share: plain metadata and named arrays."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._util.checks import Floats

FORMAT = "conjugrad"
VERSION = 2


def require(holds: Any, cause: str) -> None:
    if not holds:
        raise ValueError(cause)


class Fields:
    """A JSON object whose values are taken by name and exact type."""

    def __init__(self, values: Any, name: str) -> None:
        require(type(values) is dict, f"{name} must be a JSON object")
        self.values, self.name = values, name

    def get(self, key: str, *types: type | None) -> Any:
        require(key in self.values, f"{self.name} has no {key!r}")
        return self._typed(key, self.values[key], types)

    def items(self, key: str, *types: type | None, or_none: bool = False) -> Any:
        """A list, each of whose items has one of the types."""
        found = self.get(key, list, None) if or_none else self.get(key, list)
        return found and [self._typed(key, item, types) for item in found]

    def objects(self, key: str) -> list["Fields"]:
        return [Fields(item, f"{key}[{i}]") for i, item in enumerate(self.items(key, dict))]

    def number(self, key: str) -> float:
        value = self.get(key, float, int)
        require(abs(value) <= sys.float_info.max, f"{key!r} in {self.name} must be finite")
        return float(value)

    def _typed(self, key: str, value: Any, types: tuple[type | None, ...]) -> Any:
        if (None if value is None else type(value)) not in types:
            raise ValueError(f"{key!r} in {self.name} cannot hold {value!r:.80}")
        return value


class Contents:
    """Reading an array takes it out, so that any left at the end are known to be unexpected."""

    def __init__(self, metadata: Any, arrays: dict[str, Any]) -> None:
        self.metadata, self.arrays = Fields(metadata, "the metadata"), dict(arrays)

    def array(self, name: str, kinds: str, *shape: int | None) -> NDArray[Any]:
        """A copy. None in the shape allows any length."""
        require(name in self.arrays, f"the array {name!r} is missing")
        values = self.arrays.pop(name)
        require(values.dtype.kind in kinds, f"{name!r} cannot have dtype {values.dtype!s:.80}")
        needed = str(shape).replace("None", "any")
        require(
            values.ndim == len(shape)
            and all(m in (None, n) for n, m in zip(values.shape, shape, strict=True)),
            f"{name!r} has shape {values.shape}, but the model needs {needed}",
        )
        return np.array(values, values.dtype.newbyteorder("="), order="C")

    def floats(self, name: str, *shape: int | None, finite: bool = True) -> Floats:
        values = self.array(name, "f", *shape)
        require(values.dtype == np.float64, f"{name!r} must be float64, not {values.dtype}")
        require(not finite or np.isfinite(values).all(), f"{name!r} contains NaN or inf")
        return values
