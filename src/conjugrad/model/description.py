"""The base of the frozen records that describe a model."""

from dataclasses import fields
from typing import Any


class Description:
    """A frozen dataclass whose compiled parts are caches, which pickle and copy leave behind."""

    @classmethod
    def field_names(cls) -> list[str]:
        return [field.name for field in fields(cls)]  # type: ignore[arg-type]

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), tuple(getattr(self, name) for name in self.field_names())
