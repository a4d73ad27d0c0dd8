"""The base of the frozen records that describe a model."""

from dataclasses import fields
from typing import Any


class Description:
    """A frozen dataclass whose compiled parts are caches, which pickle and copy leave behind."""

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]
