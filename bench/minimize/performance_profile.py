"""Dolan and Moré's performance profiles, one panel per suite."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .judge import Results
from .solvers import SOLVERS

_MAX_RATIO = 64
_PALETTE = [f"C{index}" for index in (0, 1, 2, 4, 3, 5, 6, 8, 9, 7)] + ["black"]
_COLOURS = dict(zip(SOLVERS, _PALETTE, strict=False))


def _draw_panel(axes: Axes, title: str, results: Results) -> None:
    costs = np.array([[outcome.cost for outcome in outcomes] for outcomes in results.values()])
    fewest = costs.min(axis=0)
    # A problem that nobody solves stays in the denominator.
    ratios = costs / np.where(np.isfinite(fewest), fewest, 1)
    for name, row in zip(results, ratios, strict=True):
        steps = np.unique([1, *row[row < _MAX_RATIO], _MAX_RATIO])
        axes.step(
            steps,
            (row <= steps[:, None]).mean(axis=1),
            where="post",
            label=name,
            color=_COLOURS[name],
            linestyle="--" if SOLVERS[name].peer else "-",
            linewidth=2.6 if name == "auto" else 1.3,
        )
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlim=(1, _MAX_RATIO), ylim=(0, 1.02), title=f"{title}, {fewest.size} problems")
    axes.grid(alpha=0.25)


def save(suites: dict[str, Results], path: Path) -> None:
    figure = Figure(figsize=(4 * len(suites) + 2, 4.2), layout="constrained")
    panels = figure.subplots(1, len(suites), sharey=True, squeeze=False)[0]
    for axes, (title, results) in zip(panels, suites.items(), strict=True):
        _draw_panel(axes, title, results)
    panels[0].set_ylabel("share of problems solved")
    figure.supxlabel("evaluations allowed, as a multiple of the best solver's", fontsize="medium")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=120)
