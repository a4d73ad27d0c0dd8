"""The message for an optional dependency that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Wraps the imports that an extra provides."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This needs conjugrad's {extra!r} extra ({error}). "
            f'Install it with: pip install "conjugrad[{extra}]"'
        ) from error
