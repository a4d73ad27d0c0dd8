"""Test error and fit time of the estimators at their defaults, beside their peers'.

Every fit is saved as one JSON record and the tables are printed from all the records, so models
can be run at different times. `--models` with no names only prints.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from bench import datasets
from bench.datasets import Dataset
from bench.estimators.records import RESULTS, Record, Records, save
from bench.report import cell, duration, geometric_mean, hardware_line, markdown_table

NORMAL_95 = 1.959964


def _sklearn_mlp(train: Dataset, seed: int, threads: int, solver: str) -> BaseEstimator:
    if train.is_classification:
        return make_pipeline(StandardScaler(), MLPClassifier(solver=solver, random_state=seed))
    model = make_pipeline(StandardScaler(), MLPRegressor(solver=solver, random_state=seed))
    return TransformedTargetRegressor(model, transformer=StandardScaler())


def _boosting(train: Dataset, seed: int, threads: int) -> BaseEstimator:
    if train.is_classification:
        return HistGradientBoostingClassifier(random_state=seed)
    model = HistGradientBoostingRegressor(random_state=seed)
    return MultiOutputRegressor(model) if train.y.shape[1] > 1 else model


def _realmlp(train: Dataset, seed: int, threads: int) -> BaseEstimator:
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    kind = RealMLP_TD_Classifier if train.is_classification else RealMLP_TD_Regressor
    return kind(device="cpu", random_state=seed, n_threads=threads)


def _conjugrad(train: Dataset, seed: int, threads: int, **options: int) -> BaseEstimator:
    import conjugrad as cg  # here, so that the peers can be run without it

    kind = cg.MLPClassifier if train.is_classification else cg.MLPRegressor
    return kind(random_state=seed, n_threads=threads, **options)


MODELS: dict[str, Callable[[Dataset, int, int], BaseEstimator]] = {
    "adam": partial(_sklearn_mlp, solver="adam"),
    "lbfgs": partial(_sklearn_mlp, solver="lbfgs"),
    "boosting": _boosting,
    "realmlp": _realmlp,
    "conjugrad": _conjugrad,
    "conjugrad-8": partial(_conjugrad, n_networks=8),
}
OURS = ("conjugrad", "conjugrad-8")


def measure(model: str, data: Dataset, split: int, threads: int) -> Record:
    """Fit one model on one split, and return its error, fit time and interval coverage."""
    train, test = data.split(split)
    estimator = MODELS[model](train, split, threads)
    y = train.y.squeeze()
    with threadpool_limits(threads), warnings.catch_warnings():
        if model not in OURS:  # at their defaults, scikit-learn's solvers mostly hit max_iter
            warnings.simplefilter("ignore", ConvergenceWarning)
        start = time.perf_counter()
        estimator.fit(train.X, y)
        record = {"fit_seconds": time.perf_counter() - start, "threads": threads}
        predicted = estimator.predict(test.X).reshape(test.y.shape)
    if data.is_classification:
        return record | {"error": float(np.mean(predicted != test.y))}
    residual = predicted - test.y
    record["error"] = float(np.sqrt(np.mean((residual / train.y.std(axis=0)) ** 2)))
    if model in OURS:
        std = estimator.predict(test.X, return_std=True)[1].reshape(test.y.shape)
        record["coverage"] = float(np.mean(np.abs(residual) <= NORMAL_95 * std))
    return record


class Results(Records):
    def __init__(self, folder: Path, sets: list[str], splits: int) -> None:
        super().__init__(folder, sets, splits)
        self.models = [model for model in MODELS if model in self.models]

    def reference(self, name: str) -> float:
        return float(np.min([self.mean(name, model, "error") for model in ("adam", "lbfgs")]))

    def error_ratio(self, name: str, model: str) -> float:
        return self.mean(name, model, "error") / self.reference(name)

    def time_ratio(self, name: str, model: str) -> float:
        return self.ratio(name, model, "adam", "fit_seconds")


def _table(results: Results, sets: list[str]) -> str:
    models = results.models
    ours = [model for model in models if model in OURS]
    rows = []
    for name in sets:
        row = [name, cell(results.reference(name), "{:.4f}")]
        for model in models:
            seconds = duration(results.mean(name, model, "fit_seconds"))
            row.append(f"{cell(results.error_ratio(name, model), '{:.2f}')} ({seconds})")
        rows.append(row + [cell(results.mean(name, m, "coverage"), "{:.1%}") for m in ours])
    for label, summarise, ratio in (
        ("**Error, geometric mean**", geometric_mean, results.error_ratio),
        ("**Error, worst set**", np.max, results.error_ratio),
        ("**Fit time over adam's, geometric mean**", geometric_mean, results.time_ratio),
    ):
        figures = [cell(summarise([ratio(name, m) for name in sets]), "{:.3f}") for m in models]
        rows.append([label, "", *figures, *[""] * len(ours)])
    return markdown_table(["Set", "Reference", *models, *(f"coverage, {m}" for m in ours)], rows)


def report(results: Results, sets: list[str]) -> None:
    print(hardware_line("scikit-learn"))
    print("Threads:", ", ".join(f"{model} {results.threads(model)}" for model in results.models))
    print(
        "Cells: mean test error over the reference (mean fit time). The reference is the lower\n"
        "mean error of scikit-learn's MLP with adam and with lbfgs, on standardised data: RMSE\n"
        "over the targets' standard deviation, or the error rate. Coverage is of 95% intervals."
    )
    for group in datasets.GROUPS:
        if members := [name for name in sets if datasets.group(name) == group]:
            print(f"\n### {group.capitalize()} sets\n\n{_table(results, members)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default_models = [model for model in MODELS if model != "realmlp"]  # it takes hours
    parser.add_argument("--models", nargs="*", choices=list(MODELS), default=default_models)
    parser.add_argument("--splits", type=int, default=5, help="number of random 80/20 splits")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--results", type=Path, default=RESULTS / "accuracy")
    args = datasets.parse_with_sets(parser)

    for name in args.sets if args.models else []:
        data = datasets.load(name, args.data)
        for split in range(args.splits):
            for model in args.models:
                record = {"set": name, "split": split, "model": model}
                record |= measure(model, data, split, args.threads)
                save(args.results, record)
    report(Results(args.results, args.sets, args.splits), args.sets)


if __name__ == "__main__":
    main()
