"""Dual numbers (Wengert 1964), so that plain NumPy code gives its own partial derivatives.

An operation with no rule here is refused, so no derivative is ever silently lost.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import special

Rule = Callable[..., Any]

# For each argument of a ufunc, the derivative by it, given the result and the arguments.
_RULES: dict[Any, tuple[Rule | float, ...]] = {
    np.add: (1.0, 1.0),
    np.subtract: (1.0, -1.0),
    np.negative: (-1.0,),
    np.positive: (1.0,),
    np.conjugate: (1.0,),
    np.deg2rad: (np.pi / 180,),
    np.radians: (np.pi / 180,),
    np.rad2deg: (180 / np.pi,),
    np.degrees: (180 / np.pi,),
    np.multiply: (lambda _, a, b: b, lambda _, a, b: a),
    np.divide: (lambda _, a, b: np.divide(1, b), lambda y, a, b: -y / b),
    np.reciprocal: (lambda y, a: -y * y,),
    np.square: (lambda _, a: 2 * a,),
    np.sqrt: (lambda y, a: 0.5 / y,),
    np.cbrt: (lambda y, a: 1 / (3 * y * y),),
    np.hypot: (lambda y, a, b: a / y, lambda y, a, b: b / y),
    np.exp: (lambda y, a: y,),
    np.exp2: (lambda y, a: np.log(2) * y,),
    np.expm1: (lambda y, a: y + 1,),
    np.log: (lambda _, a: 1 / a,),
    np.log2: (lambda _, a: 1 / (np.log(2) * a),),
    np.log10: (lambda _, a: 1 / (np.log(10) * a),),
    np.log1p: (lambda _, a: 1 / (1 + a),),
    np.logaddexp: (lambda y, a, b: np.exp(a - y), lambda y, a, b: np.exp(b - y)),
    np.sin: (lambda _, a: np.cos(a),),
    np.cos: (lambda _, a: -np.sin(a),),
    np.tan: (lambda y, a: 1 + y * y,),
    np.arcsin: (lambda _, a: 1 / np.sqrt(1 - a * a),),
    np.arccos: (lambda _, a: -1 / np.sqrt(1 - a * a),),
    np.arctan: (lambda _, a: 1 / (1 + a * a),),
    np.arctan2: (lambda _, a, b: b / (a * a + b * b), lambda _, a, b: -a / (a * a + b * b)),
    np.sinh: (lambda _, a: np.cosh(a),),
    np.cosh: (lambda _, a: np.sinh(a),),
    np.tanh: (lambda y, a: 1 - y * y,),
    np.arcsinh: (lambda _, a: 1 / np.hypot(1, a),),
    np.arccosh: (lambda _, a: 1 / np.sqrt(a * a - 1),),
    np.arctanh: (lambda _, a: 1 / (1 - a * a),),
    np.absolute: (lambda _, a: np.sign(a),),
    np.fabs: (lambda _, a: np.sign(a),),
    np.maximum: (lambda _, a, b: 1.0 * (a >= b), lambda _, a, b: 1.0 * (a < b)),
    np.minimum: (lambda _, a, b: 1.0 * (a <= b), lambda _, a, b: 1.0 * (a > b)),
    special.erf: (lambda _, a: 2 / np.sqrt(np.pi) * np.exp(-a * a),),
    special.erfc: (lambda _, a: -2 / np.sqrt(np.pi) * np.exp(-a * a),),
    special.expit: (lambda y, a: y * (1 - y),),
}
_RULES[np.power] = _RULES[np.float_power] = (
    lambda _, a, b: b * _power(a, b - 1 + (b == 0)),
    lambda y, a, b: special.xlogy(y, a),
)
# These only choose between branches, and have no slope.
_STEPS = (
    np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal,
    np.sign, np.heaviside, np.isfinite, np.isnan,
)  # fmt: skip


def _power(base: Any, exponent: Any) -> Any:
    """NumPy's power takes a hundred times as long as the products that a cube needs."""
    if not isinstance(exponent, int | float) or exponent not in (1, 2, 3, 4):
        return np.float_power(base, exponent)
    return base if exponent == 1 else base * _power(base, exponent - 1)


class NotDifferentiableError(TypeError, ValueError):
    """The user's function did something to a Dual that has no rule."""


def refuse(what: str) -> NoReturn:
    raise NotDifferentiableError(
        f"The residual cannot be differentiated through {what}. On the network's values and the "
        "parameters, use arithmetic, NumPy's elementary functions, np.where and np.clip, one point "
        "at a time."
    )


def _value(item: Any) -> Any:
    return item.value if isinstance(item, Dual) else item


def _chained(value: Any, arguments: Any, slope_of: Callable[[int], Any]) -> "Dual":
    slopes: dict[Any, Any] = {}
    for index, argument in enumerate(arguments):
        if isinstance(argument, Dual):
            outer = slope_of(index)
            for key, inner in argument.slopes.items():
                is_one = [type(factor) is float and factor == 1 for factor in (inner, outer)]
                slope = outer if is_one[0] else inner if is_one[1] else outer * inner
                slopes[key] = slopes[key] + slope if key in slopes else slope
    return Dual(value, slopes)


class Dual(NDArrayOperatorsMixin):
    """A number, or one for each point, with its slope by each variable that it depends on.

    It has no length, so NumPy takes a list of them as an array of objects, whose sums and matrix
    products then work by themselves.
    """

    __slots__ = "slopes", "value"

    def __init__(self, value: Any, slopes: dict[Any, Any]) -> None:
        self.value, self.slopes = value, slopes

    def __array_ufunc__(self, ufunc: Any, method: str, *arguments: Any, **options: Any) -> Any:
        # An operator such as += passes `out`. Python then binds the name to the new result.
        if method != "__call__" or options.keys() - {"out"}:
            refuse(f"{ufunc.__name__}.{method}" if method != "__call__" else f"{options!r:.80}")
        if any(getattr(argument, "dtype", None) == np.dtype(object) for argument in arguments):
            return ufunc(*(np.asarray(argument, object) for argument in arguments))
        values = [_value(argument) for argument in arguments]
        if ufunc in _STEPS:
            return ufunc(*values)
        if (rules := _RULES.get(ufunc)) is None:
            refuse(ufunc.__name__)
        result = _power(*values) if ufunc is np.power else ufunc(*values)

        def slope_of(index: int) -> Any:
            return rule(result, *values) if callable(rule := rules[index]) else rule

        return _chained(result, arguments, slope_of)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function not in _FUNCTIONS:
            refuse(f"np.{function.__name__}")
        return _FUNCTIONS[function](*arguments, **options)

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.value)

    @property
    def real(self) -> "Dual":
        return self

    def copy(self) -> "Dual":
        return self

    def __getattr__(self, name: str) -> Any:
        if name in ("sum", "mean", "max", "min", "std", "var", "cumsum", "astype", "reshape"):
            refuse(f"the method {name}")
        raise AttributeError(f"A value of the network or a parameter has no attribute {name!r}.")

    def __getitem__(self, _: Any) -> NoReturn:
        refuse("indexing")

    def __setitem__(self, *_: Any) -> NoReturn:
        refuse("assignment to some of the points")

    def __float__(self) -> NoReturn:
        refuse("a conversion to plain numbers, as by the math module or by storing into an array")

    def __bool__(self) -> bool:
        return bool(self.value)

    def __repr__(self) -> str:
        return f"Dual({self.value!r})"


def _where(condition: Any, yes: Any, no: Any) -> Dual:
    """The branch that is not taken may be NaN, so its slopes are dropped and not multiplied."""
    condition, (first, second) = _value(condition), (getattr(v, "slopes", {}) for v in (yes, no))
    slopes = {k: np.where(condition, first.get(k, 0.0), second.get(k, 0.0)) for k in first | second}
    return Dual(np.where(condition, _value(yes), _value(no)), slopes)


def _clip(value: Any, a_min: Any = None, a_max: Any = None) -> Any:
    value = value if a_min is None else np.maximum(value, a_min)
    return value if a_max is None else np.minimum(value, a_max)


def _stack(parts: Any, axis: int = 0) -> Any:
    """Several residuals, as one array of objects."""
    stacked = np.empty(len(parts), object)
    for index, part in enumerate(parts):
        stacked[index] = part
    return stacked


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.clip: _clip,
    np.real: lambda dual: dual,
    np.shape: lambda dual: dual.shape,
    np.zeros_like: lambda dual: np.zeros(dual.shape),
    np.ones_like: lambda dual: np.ones(dual.shape),
    **dict.fromkeys((np.stack, np.vstack, np.column_stack), _stack),
}
