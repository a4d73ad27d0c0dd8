"""Options and labels as strict JSON. What JSON lacks is written as {type: contents}."""

import math
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np


def encode(value: Any) -> Any:
    match value:
        case np.datetime64() | np.timedelta64():
            unit, count = np.datetime_data(value.dtype)
            return {type(value).__name__: [int(value.astype(np.int64)), unit, count]}
        case float() | np.floating():
            return float(value) if math.isfinite(value) else {"float": str(float(value))}
        case np.generic():
            return encode(value.item())
        case None | bool() | int() | str():
            return value
        case list():
            return [encode(item) for item in value]
        case tuple():
            return {"tuple": encode(list(value))}
        case Mapping():
            return {"dict": [encode([key, item]) for key, item in value.items()]}
        case range():
            return {"range": [value.start, value.stop, value.step]}
        case bytes():
            return {"bytes": value.hex()}
        case datetime():
            return {"datetime": value.isoformat()}
        case date():
            return {"date": value.isoformat()}
        case timedelta():
            return {"timedelta": [value.days, value.seconds, value.microseconds]}
        case Decimal():
            return {"decimal": str(value)}
        case Fraction():
            return {"fraction": [value.numerator, value.denominator]}
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in "iuf":
        return {"array": encode(array.tolist())}
    raise ValueError(f"a {type(value).__name__} is not plain data")


def _array(contents: Any) -> Any:
    # One long string among many short ones would ask for far more memory than the file's size.
    array = np.array(decode(contents), object)
    if not all(type(item) in (int, float) for item in array.flat):
        raise ValueError("an array among the options must hold numbers")
    return np.array(array.tolist())


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "datetime64": lambda parts: np.datetime64(parts[0], tuple(parts[1:])),
    "timedelta64": lambda parts: np.timedelta64(parts[0], tuple(parts[1:])),
    "float": float,
    "tuple": lambda items: tuple(decode(items)),
    "dict": lambda pairs: dict(decode(pairs)),
    "range": lambda parts: range(*parts),
    "bytes": bytes.fromhex,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "timedelta": lambda parts: timedelta(*parts),
    "decimal": Decimal,
    "fraction": lambda parts: Fraction(parts[0], parts[1]),
    "array": _array,
}


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    try:
        ((kind, contents),) = value.items()
        return _DECODERS[kind](contents)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        raise ValueError(f"{value!r:.80} is not a value that the format knows") from None
