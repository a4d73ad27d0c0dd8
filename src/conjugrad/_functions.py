"""A user's function, in the form that the compiled solver calls."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import approx_fprime

from . import _checks, _core
from ._checks import EPSILON, Floats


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
        self.gradients = self.calls = 0
        self.max_evals = np.inf
        if self.is_differenced:
            self.typical = np.where(x0 == 0, 1.0, np.abs(x0)).ravel() / 100
        elif not (callable(jac) or jac is True or jac is np.True_):
            raise ValueError(f"jac must be True, a callable or None; got {jac!r}.")

    def compile(self) -> _core.PythonFunction:
        if self.is_differenced:
            return _core.PythonFunction(self._by_differences, self.size, 2 * self.size + 1)
        call = self._separately if callable(self.jac) else self._together
        return _core.PythonFunction(call, self.size, 1)

    def value(self, returned: Any) -> float:
        if isinstance(returned, float):
            return returned
        if isinstance(returned, tuple):
            raise ValueError(
                "fun must return a scalar. If it returns a gradient too, pass jac=True."
            )
        array = _checks.numeric("The value of fun", returned)
        if array.size != 1 or returned is None:
            raise ValueError(f"fun must return a scalar; got {returned!r:.80}.")
        if array.dtype.kind == "f":
            self.epsilon = max(self.epsilon, float(np.finfo(array.dtype).eps))
        return float(array.item())

    def vector(self, name: str, returned: Any) -> Floats:
        if type(returned) is not np.ndarray or returned.dtype != np.float64:
            returned = _checks.floats(_checks.numeric(name, returned))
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
        value = self._value_at(x)
        if not np.isfinite(value):
            return value, np.full(self.size, np.nan), 1
        self.gradients += 1
        return value, self.vector("The gradient", self.jac(x.reshape(self.shape), *self.args)), 1

    def _value_at(self, x: Floats) -> float:
        self.calls += 1
        return self.value(self.fun(x.reshape(self.shape).copy(), *self.args))

    def _by_differences(self, x: Floats) -> tuple[float, Floats, int]:
        """Central differences, with steps widened until the function notices them."""
        before, value = self.calls, self._value_at(x)
        gradient = np.full(self.size, np.nan)
        if not np.isfinite(value):
            return value, gradient, 1
        self.gradients += 1
        steps = np.cbrt(self.epsilon) * np.maximum(np.abs(x), self.typical)
        todo = np.arange(self.size)
        for _ in range(6):
            ahead, behind = (self._one_sided(x, value, todo, s * steps[todo]) for s in (1, -1))
            with np.errstate(invalid="ignore", over="ignore"):
                central = (ahead + behind) / 2
                # At the edge of the function's domain only one side is there.
                one_side = np.where(np.isfinite(ahead), ahead, behind)
                gradient[todo] = np.where(np.isfinite(central), central, one_side)
                change = np.maximum(np.abs(ahead), np.abs(behind)) * steps[todo]
            todo = todo[change <= 100 * self.epsilon * abs(value)]
            if not len(todo) or self.calls + 2 * len(todo) > self.max_evals:
                break
            steps[todo] *= 30
            self.typical[todo] = steps[todo] / np.cbrt(self.epsilon)
        return value, gradient, self.calls - before

    def _one_sided(self, x: Floats, value: float, chosen: Any, steps: Floats) -> Floats:
        base, settings = x[chosen], np.geterr()

        def moved(part: Floats) -> float:
            if np.array_equal(part, base):
                return value
            point = x.copy()
            point[chosen] = part
            with np.errstate(**settings):
                return self._value_at(point)

        with np.errstate(invalid="ignore", over="ignore"):
            return np.atleast_1d(approx_fprime(base, moved, steps))


def _names_differences(jac: Any) -> bool:
    return isinstance(jac, str) and jac in ("2-point", "3-point")
