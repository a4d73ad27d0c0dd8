"""Repeat the paper's parity experiment, and print the results beside the paper's."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from .._util.checks import Floats
from ._experiment import BUDGET, GOAL, evaluations
from ._paper import ARCHITECTURES, TABLES, best_cell, settings

# Section 5's recommended eta, and the rates that win most rows of Table 1.
COMPARED: dict[str, dict[str, float]] = {
    **{method: {"eta": 0.1} for method in TABLES if method != "backprop"},
    "backprop": {"learning_rate": 0.9, "momentum": 0.9},
    "auto": {},
}
# The paper's claim of a tenfold gain is checked where its own runs are steadiest.
HEADLINE = ((3, 3, 1), (3, 3, 3, 1), (4, 4, 4, 1), (5, 5, 5, 1))

Counts = dict[tuple[tuple[int, ...], str], Floats]


def _name(sizes: Sequence[int]) -> str:
    return "-".join(map(str, sizes))


def _count(value: float) -> str:
    return f"{value:.0f}" if np.isfinite(value) else "fails"


def _solved(counts: Floats) -> str:
    return f"{np.isfinite(counts).sum()}/{len(counts)}"


def _print_table(title: str, rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(f"\n{title}\n")
    for row in rows:
        print("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))


def compare(seeds: int) -> Counts:
    counts: Counts = {
        (sizes, method): evaluations(sizes, seeds, method, **options)
        for sizes in ARCHITECTURES
        for method, options in COMPARED.items()
    }
    # A failed median is charged only the budget, so a speed-up over it is a lower bound.
    baseline = {s: min(np.median(counts[s, "backprop"]), BUDGET) for s in ARCHITECTURES}
    rows = [["network", "method", "median", "solved", "speed-up", "paper's best"]]
    for (sizes, method), found in counts.items():
        median = float(np.median(found))
        bound = ">" if baseline[sizes] == BUDGET else ""
        speed_up = f"{bound}{baseline[sizes] / median:.1f}" if np.isfinite(median) else "-"
        paper = _count(best_cell(method, sizes)) if method in TABLES else "-"
        rows.append([_name(sizes), method, _count(median), _solved(found), speed_up, paper])
    _print_table("Table 7: eta 0.1; learning rate and momentum 0.9", rows)
    gains = [baseline[s] / min(np.median(counts[s, "polak-ribiere"]), BUDGET) for s in HEADLINE]
    print(
        f"\nPolak-Ribiere needs {geometric_mean(gains):.1f}x fewer evaluations than backprop "
        f"(geometric mean over {', '.join(map(_name, HEADLINE))})."
    )
    return counts


def print_tables(seeds: int) -> None:
    for number, (method, table) in enumerate(TABLES.items(), 1):
        columns = settings(method)
        rows = [["/".join(columns[0]), *("/".join(map(str, c.values())) for c in columns)]]
        for sizes, paper in zip(ARCHITECTURES, table, strict=True):
            found = [evaluations(sizes, seeds, method, **options) for options in columns]
            cells = (
                f"{_count(np.median(counts))} {_solved(counts)} ({_count(cell)})"
                for counts, cell in zip(found, paper, strict=True)
            )
            rows.append([_name(sizes), *cells])
        _print_table(f"Table {number}, {method}: median, solved (the paper's run)", rows)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m conjugrad.parity", description=__doc__)
    parser.add_argument("--seeds", type=int, default=25, help="starts for each cell (default 25)")
    parser.add_argument("--full", action="store_true", help="also print Tables 1 to 6")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the comparison to a file")
    options = parser.parse_args(arguments)
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    if options.plot:
        from ._figure import draw  # first, so that a missing extra is reported at once
    print(f"Evaluations to an error of {GOAL:g}, within {BUDGET:,}, over {options.seeds} seeds.")
    if options.full:
        print_tables(options.seeds)
    counts = compare(options.seeds)
    if options.plot:
        draw(counts).savefig(options.plot)


if __name__ == "__main__":
    main()
