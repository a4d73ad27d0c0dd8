"""The printed tables. Each fit is compared with the better peer on the very same design."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from bench.estimators.emulation.measure import Case, Record
from bench.estimators.emulation.models import PEERS
from bench.report import cell, duration, geometric_mean, markdown_table

Fits = dict[Case, dict[str, Record]]


def _ratio(fits: Fits, model: str, cases: Iterable[Case]) -> float:
    return geometric_mean(
        fits[case][model]["error"] / min(fits[case][peer]["error"] for peer in PEERS)
        for case in cases
    )


def _summary(fits: Fits, model: str, cases: list[Case]) -> list[str]:
    def values(field: str, name: str = model) -> np.ndarray:
        return np.array([fits[case][name][field] for case in cases])

    names = {case.function for case in cases}
    ratios = {name: _ratio(fits, model, (c for c in cases if c.function == name)) for name in names}
    worst = max(ratios, key=ratios.__getitem__)
    pace = values("cpu_seconds") / values("cpu_seconds", "kriging")
    return [
        str(len(cases)),
        f"{_ratio(fits, model, cases):.2f}",
        f"{ratios[worst]:.2f} ({worst})",
        *(
            f"{values(f'coverage_{place}').mean():.1%} "
            f"({geometric_mean(values(f'width_{place}')):.2f})"
            for place in ("within", "beyond")
        ),
        duration(geometric_mean(values("fit_seconds"))),
        f"{geometric_mean(pace):.2f} ({pace.max():.2f})",
    ]


def of_model(fits: Fits, model: str, functions: list[str]) -> str:
    """One table by size and noise, and one by function."""
    cases = [c for c in fits if c.function in functions and {model, *PEERS} <= fits[c].keys()]
    if not cases:
        return "No design has been fitted by this model and both peers."
    noises, sizes = sorted({c.noise for c in cases}), sorted({c.rows for c in cases})
    groups = {
        f"{rows} rows, {noise:.0%} noise": [c for c in cases if (c.noise, c.rows) == (noise, rows)]
        for noise, rows in product(noises, sizes)
    }
    groups["**Exact**"] = [case for case in cases if not case.noise]
    groups["**Noisy**"] = [case for case in cases if case.noise]
    header = ["Designs", "Fits", "Error ratio", "Worst function", "Coverage within (width)"]
    header += ["Past the edge (width)", "Fit time", "CPU time over kriging's (worst)"]
    summary = [[label, *_summary(fits, model, group)] for label, group in groups.items() if group]

    def entry(name: str, rows: int, noise: float) -> str:
        chosen = [case for case in cases if case[:3] == (name, rows, noise)]
        return cell(_ratio(fits, model, chosen) if chosen else np.nan, "{:.2f}")

    columns = list(product(noises, sizes))
    detail = [[name, *(entry(name, rows, noise) for noise, rows in columns)] for name in functions]
    labels = [f"{rows}, {noise:.0%}" for noise, rows in columns]
    return markdown_table(header, summary) + "\n\n" + markdown_table(["Ratio", *labels], detail)


def of_study(records: list[Record], measure: str) -> str:
    rows = []
    for model in sorted({record["model"] for record in records}):
        own = [record for record in records if record["model"] == model]
        errors = [record["error"] for record in own]
        seconds = duration(np.median([record["fit_seconds"] for record in own]))
        rows.append([model, len(own), f"{np.median(errors):.2g}", f"{max(errors):.2g}", seconds])
    return markdown_table(["Model", "Seeds", f"Median {measure}", "Worst", "Time"], rows)
