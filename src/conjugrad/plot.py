"""Pictures of training and convergence. They need the `plot` extra, Matplotlib."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import OptimizeResult

from ._util import checks
from ._util.extras import require_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["convergence", "loss_curve"]

_CLOCKS = {"evaluations": "history_nfev", "iterations": None, "seconds": "history_time"}


def loss_curve(fitted: Any, *, ax: "Axes | None" = None, **line_options: Any) -> "Axes":
    """Draw the training loss, and the validation loss if there is one, at each iteration.

    Parameters
    ----------
    fitted : MLPRegressor, MLPClassifier, or a result of `train` or `minimize`
    ax : matplotlib.axes.Axes, optional
        A new figure's by default. It is returned.
    **line_options
        Passed to `Axes.plot`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> result = cg.minimize(lambda x: (x[0] - 1) ** 4, [3.0])
    >>> cg.plot.loss_curve(result).get_xlabel()
    'iterations'
    """
    if isinstance(fitted, OptimizeResult):
        curves = [("training", *_history(fitted, "iterations"))]
    else:
        if hasattr(fitted, "fit"):
            from sklearn.utils.validation import check_is_fitted

            check_is_fitted(fitted)
        if not hasattr(fitted, "loss_curve_"):
            raise ValueError(
                "loss_curve needs a conjugrad estimator, or the result that train or minimize "
                f"returned; got {type(fitted).__name__}."
            )
        losses = {"training": fitted.loss_curve_, "validation": fitted.validation_loss_curve_}
        # After a warm start the validation curve covers only the last fit, so the ends line up.
        end = len(fitted.loss_curve_) + 1
        curves = [(name, np.arange(end - len(y), end), y) for name, y in losses.items() if y]
    return _draw(curves, "iterations", "loss", ax, line_options)


def convergence(
    results: Mapping[str, OptimizeResult] | Iterable[OptimizeResult],
    by: str = "evaluations",
    *,
    minimum: float | None = None,
    ax: "Axes | None" = None,
    **line_options: Any,
) -> "Axes":
    """Draw how the value fell in each of several runs.

    Parameters
    ----------
    results : dict or list of results of `train`, `minimize` or `minimize_quadratic`
        The legend shows a dict's keys, or else each result's method.
    by : {"evaluations", "iterations", "seconds"}
    minimum : float, optional
        Subtracted from the values, to show convergence to a minimum that is not zero.
    ax, **line_options
        As for `loss_curve`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> result = cg.minimize(lambda x: (x[0] - 1) ** 4, [3.0])
    >>> cg.plot.convergence([result], by="seconds").get_xlabel()
    'seconds'
    """
    checks.choice("by", by, _CLOCKS)
    floor = 0 if minimum is None else checks.number("minimum", minimum, -np.inf, ends="()")
    if isinstance(results, OptimizeResult):
        results = [results]
    pairs: Any
    pairs = results.items() if isinstance(results, Mapping) else ((None, r) for r in results)
    curves = []
    for label, result in pairs:
        x, values = _history(result, by)
        # Rounding can take a value a little below the true minimum.
        values = values if minimum is None else np.maximum(values - floor, 0)
        curves.append((result.method if label is None else str(label), x, values))
    if not curves:
        raise ValueError("results is empty.")
    return _draw(curves, by, "value" if minimum is None else "value - minimum", ax, line_options)


def _history(result: Any, by: str) -> tuple[Any, Any]:
    if not isinstance(result, OptimizeResult) or "history" not in result:
        raise ValueError(
            "Only a result of conjugrad's train, minimize or minimize_quadratic has a history to "
            f"draw; got {type(result).__name__} without one."
        )
    clock = _CLOCKS[by]
    return result[clock] if clock else np.arange(len(result.history)), result.history


def _draw(
    curves: list[tuple[str, Any, Any]],
    x_label: str,
    y_label: str,
    ax: "Axes | None",
    line_options: dict[str, Any],
) -> "Axes":
    with require_extra("plot"):
        from matplotlib.ticker import MaxNLocator

        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
    for label, x, y in curves:
        # A line through one point would be invisible.
        style: dict[str, Any] = {"label": label, "marker": "o" if len(y) == 1 else None}
        ax.plot(x, y, **style | line_options)
    values = np.concatenate([[], *(line.get_ydata() for line in ax.lines)])
    is_positive = (values > 0).any() and not (values < 0).any()
    ax.set(xlabel=x_label, ylabel=y_label, yscale="log" if is_positive else "linear")
    if ax.get_xscale() == "linear":
        is_count = x_label != "seconds"
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=is_count, steps=[1, 2, 5, 10]))
    ax.grid(True, alpha=0.3)
    if curves:
        ax.legend(loc="best")
    return ax
