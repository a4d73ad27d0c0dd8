"""One adapter for each model: at its defaults, and given text the way its manual advises."""

import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from bench.estimators.records import Record
from bench.estimators.tables.data import Table

# An estimator, and what makes a table fit for it. That step is not timed.
Adapter = tuple[BaseEstimator, Callable[[pd.DataFrame], pd.DataFrame]]


def _catboost(train: Table, seed: int, threads: int) -> Adapter:
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = train.text_columns
    options = {"random_seed": seed, "thread_count": threads, "cat_features": text}
    options |= {"silent": True, "allow_writing_files": False}
    if not train.is_classification and train.y.shape[1] > 1:
        options["loss_function"] = "MultiRMSE"
    kind = CatBoostClassifier if train.is_classification else CatBoostRegressor
    return kind(**options), lambda X: X.assign(**{c: X[c].fillna("").astype(str) for c in text})


def _as_categories(train: Table, X: pd.DataFrame) -> pd.DataFrame:
    known = {name: pd.Index(train.X[name].dropna().unique()) for name in train.text_columns}
    X = X.assign(**{
        name: pd.Categorical.from_codes(values.get_indexer(X[name]), values.astype(str))
        for name, values in known.items()
    })  # fmt: skip
    return X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)


def _lightgbm(train: Table, seed: int, threads: int) -> Adapter:
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMClassifier if train.is_classification else LGBMRegressor
    model = kind(random_state=seed, n_jobs=threads, verbose=-1)
    if not train.is_classification and train.y.shape[1] > 1:
        model = MultiOutputRegressor(model)
    return model, partial(_as_categories, train)


def _sklearn_mlp(train: Table, seed: int, threads: int) -> Adapter:
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), train.text_columns),
        remainder=make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
    )
    if train.is_classification:
        return make_pipeline(columns, MLPClassifier(random_state=seed)), pd.DataFrame
    model = make_pipeline(columns, MLPRegressor(random_state=seed))
    return TransformedTargetRegressor(model, transformer=StandardScaler()), pd.DataFrame


def _realmlp(train: Table, seed: int, threads: int) -> Adapter:
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    kind = RealMLP_TD_Classifier if train.is_classification else RealMLP_TD_Regressor
    medians = train.X.median(numeric_only=True)  # it refuses missing numbers
    model = kind(device="cpu", random_state=seed, n_threads=threads)
    return model, lambda X: _as_categories(train, X.fillna(medians))


def _conjugrad(train: Table, seed: int, threads: int, **options: float) -> Adapter:
    import conjugrad as cg  # here, so that the peers can be run without it

    kind = cg.MLPClassifier if train.is_classification else cg.MLPRegressor
    return kind(random_state=seed, n_threads=threads, **options), pd.DataFrame


MODELS: dict[str, Callable[..., Adapter]] = {
    "catboost": _catboost,
    "lightgbm": _lightgbm,
    "mlp": _sklearn_mlp,
    "realmlp": _realmlp,
    "conjugrad": _conjugrad,
    "conjugrad-timed": _conjugrad,  # with CatBoost's time as its `max_time`
}


def measure(model: str, table: Table, split: int, threads: int, **options: float) -> Record:
    """Fit one model on one split, and return its fit time and errors."""
    train, test = table.split(split)
    estimator, prepare = MODELS[model](train, split, threads, **options)
    X, X_test = prepare(train.X), prepare(test.X)
    with threadpool_limits(threads), warnings.catch_warnings():
        if model == "mlp":  # at its defaults it mostly hits max_iter
            warnings.simplefilter("ignore", ConvergenceWarning)
        start = time.perf_counter()
        estimator.fit(X, train.y.squeeze())
        record = {"fit_seconds": time.perf_counter() - start, "threads": threads}
    if not table.is_classification:
        residual = (estimator.predict(X_test).reshape(test.y.shape) - test.y) / train.y.std(axis=0)
        return record | {"error": float(np.sqrt(np.mean(residual**2)))}
    probabilities = np.zeros((len(test.y), table.y.max() + 1))
    probabilities[:, np.unique(train.y)] = estimator.predict_proba(X_test)
    truth = np.eye(probabilities.shape[1])[test.y]
    return record | {
        "error": float(np.sqrt(np.mean(np.sum((probabilities - truth) ** 2, axis=1)))),
        "error_rate": float(np.mean(probabilities.argmax(axis=1) != test.y)),
    }
