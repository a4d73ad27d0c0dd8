"""The parity comparison as a picture."""

from collections.abc import Mapping

import numpy as np

from .._util.checks import Floats
from .._util.extras import require_extra
from ._experiment import BUDGET, GOAL
from ._paper import ARCHITECTURES, TABLES, best_cell

with require_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Failures are drawn in a band to the right of the budget.
_FAILED = 2.5 * BUDGET


def draw(counts: Mapping[tuple[tuple[int, ...], str], Floats]) -> Figure:
    """A panel for each network and a row for each method, from each seed's evaluations."""
    networks = list(dict.fromkeys(sizes for sizes, _ in counts))
    methods = list(dict.fromkeys(method for _, method in counts))
    n_columns = min(len(networks), 3)
    n_rows = -(-len(networks) // n_columns)
    figure = Figure((1.5 + 3.6 * n_columns, 1 + 2.8 * n_rows), layout="constrained")
    grid = figure.subplots(n_rows, n_columns, sharex=True, sharey=True, squeeze=False)
    panels = dict(zip(networks, grid.flat, strict=False))
    for (sizes, method), found in counts.items():
        _draw_row(panels[sizes], methods.index(method), sizes, method, found)
    for sizes, ax in panels.items():
        ax.set(title="-".join(map(str, sizes)), xscale="log", xlim=(10, _FAILED**2 / BUDGET))
        ax.set_xticks([10, 100, 1000, 10_000, _FAILED], ["10", "100", "1,000", "10,000", "fails"])
        ax.set_yticks(range(len(methods)), methods)
        ax.set_ylim(len(methods) - 0.5, -0.5)
        ax.minorticks_off()
        ax.axvspan(BUDGET, ax.get_xlim()[1], color="0.92", zorder=0)
        ax.grid(axis="x", alpha=0.3)
    for ax in grid.flat[len(networks) :]:
        ax.set_visible(False)
    figure.suptitle(f"Parity: evaluations to an error of {GOAL:g}, within {BUDGET:,}")
    marks = {line.get_label(): line for ax in panels.values() for line in ax.lines}
    figure.legend(handles=list(marks.values()), loc="outside lower center", ncols=3, frameon=False)
    return figure


def _draw_row(ax: Axes, row: int, sizes: tuple[int, ...], method: str, found: Floats) -> None:
    # Spreading the seeds over the row keeps equal counts, such as failures, apart.
    heights = row + np.linspace(-0.35, 0.35, len(found) + 2)[1:-1]
    ax.plot(np.minimum(found, _FAILED), heights, ".", color="C0", alpha=0.5, label="one seed")
    median = min(np.median(found), _FAILED)
    ax.plot(median, row, "|", color="black", ms=18, mew=2, label="median")
    if method in TABLES and sizes in ARCHITECTURES:
        paper = min(best_cell(method, sizes), _FAILED)
        ax.plot(paper, row, "D", color="C1", mfc="none", mew=1.5, label="the paper's best run")
