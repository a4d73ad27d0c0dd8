"""A user's function, in the form that the compiled solver calls."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._util import checks
from .._util.checks import EPSILON, Floats


class UserFunction:
    """Checks what the function returns, and learns the precision of its values."""

    def __init__(
        self, fun: Callable[..., Any], jac: Any, args: tuple[Any, ...], x0: Floats
    ) -> None:
        if not callable(fun):
            raise ValueError(f"fun must be callable; got {type(fun).__name__}.")
        self.fun, self.jac, self.args = fun, jac, args
        self.shape, self.size = x0.shape, x0.size
        self.epsilon = EPSILON
        self.is_differenced = jac is None or jac is False or _names_differences(jac)
        self.gradients = 0
        if not (self.is_differenced or callable(jac) or jac is True or jac is np.True_):
            raise ValueError(f"jac must be True, a callable or None; got {jac!r}.")

    def compile(self) -> _core.PythonFunction:
        """For a function that comes with its gradient."""
        call = self._separately if callable(self.jac) else self._together
        return _core.PythonFunction(call, self.size, 1)

    def value(self, returned: Any) -> float:
        if isinstance(returned, float):
            return returned
        if isinstance(returned, tuple):
            raise ValueError(
                "fun must return a scalar. If it returns a gradient too, pass jac=True."
            )
        array = checks.numeric("The value of fun", returned)
        if array.size != 1 or returned is None:
            raise ValueError(f"fun must return a scalar; got {returned!r:.80}.")
        if array.dtype.kind == "f":
            self.epsilon = max(self.epsilon, float(np.finfo(array.dtype).eps))
        return float(array.item())

    def vector(self, name: str, returned: Any) -> Floats:
        if type(returned) is not np.ndarray or returned.dtype != np.float64:
            returned = checks.floats(checks.numeric(name, returned))
        if returned.size != self.size:
            raise ValueError(f"{name} has size {returned.size}, but x has size {self.size}.")
        return returned.ravel()

    def _together(self, x: Floats) -> tuple[float, Floats, int]:
        self.gradients += 1
        returned = self.fun(x.reshape(self.shape), *self.args)
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise ValueError("With jac=True, fun must return a pair: (value, gradient).")
        return self.value(returned[0]), self.vector("The gradient", returned[1]), 1

    def _separately(self, x: Floats) -> tuple[float, Floats, int]:
        value = self.value_at(x)
        if not np.isfinite(value):
            return value, np.full(self.size, np.nan), 1
        self.gradients += 1
        return value, self.vector("The gradient", self.jac(x.reshape(self.shape), *self.args)), 1

    def value_at(self, x: Floats) -> float:
        return self.value(self.fun(x.reshape(self.shape).copy(), *self.args))


def _names_differences(jac: Any) -> bool:
    return isinstance(jac, str) and jac in ("2-point", "3-point")
