"""Small fitted models of every kind, with inputs for them, for the tests of saving and export."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import conjugrad as cg

SMALL = {"hidden_layer_sizes": (5, 4), "max_iter": 15, "random_state": 0}

_rng = np.random.default_rng(0)
X = _rng.uniform(-1, 1, (90, 2))
y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
THIRDS = np.digitize(y, [0, 0.8])

# "size" has missing cells in training and "age" only later. "rust" is a category never seen.
TABLE = pd.DataFrame(
    {
        "colour": np.array(["red", "blue", None], object)[THIRDS],
        "size": np.where(X[:, 0] > 0.7, np.nan, 100 * X[:, 0]),
        "age": X[:, 1],
    }
)
NEW_ROWS = pd.DataFrame(
    {
        "colour": ["red", "blue", None, "rust"],
        "size": [20, np.nan, -1e9, 5],
        "age": [0.5, -0.2, np.nan, 1e6],
    }
)
NEW_ROWS_CODED = np.hstack([[[0, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 0]], NEW_ROWS.iloc[:, 1:]])


@dataclass
class Specimen:
    model: Any
    X: Any
    coded: np.ndarray

    @property
    def expected(self):
        return outputs(self.model, self.X)


def outputs(model, X):
    """What an exported model should give."""
    return getattr(model, "predict_proba", model.predict)(X).reshape(len(X), -1)


def _on_numbers(kind, X, y, **options):
    # The last rows lie beyond the knees.
    new = np.vstack([X[:20], X.mean(axis=0) + 1e3 * (X[:4] - X.mean(axis=0))])
    return Specimen(kind(**SMALL | options).fit(X, y), new, new)


def _on_table(kind, y, **options):
    return Specimen(kind(**SMALL | options).fit(TABLE, y), NEW_ROWS, NEW_ROWS_CODED)


def _on_times():
    """Its rows begin before 1970, and cross changes of the clocks."""
    seconds = np.round(X * 4e7 / 64) * 64  # which float32 holds exactly
    seconds[::9] = np.nan
    naive, zoned = (pd.to_datetime(column, unit="s") for column in seconds.T)
    zoned = zoned.tz_localize("UTC").tz_convert("America/New_York")
    ahead = (zoned.tz_localize(None) - zoned.tz_convert(None)).total_seconds()
    table = pd.DataFrame({"a": naive, "b": zoned, "c": pd.to_timedelta(seconds[:, 0], "s")})
    model = cg.MLPRegressor(**SMALL).fit(table, y)
    return Specimen(model, table, np.c_[seconds, ahead, seconds[:, 0]])


def _certain():
    """Its first class has a probability of 3e-30."""
    case = _on_numbers(cg.MLPClassifier, X, y > 0.4)
    case.model.coefs_[-1][:], case.model.intercepts_[-1][:] = 0, 68
    return case


def _on_defaults(kind, X, y):
    """Unlike networks, each with its own scaling."""
    return Specimen(kind(random_state=0).fit(X, y), X, X)


def _on_codes(kind, **options):
    """Columns with a threshold, with few and with many named codes, and with many words."""
    rng = np.random.default_rng(1)
    x, few, many, word = rng.normal(size=1500), *rng.integers([3, 40, 25], size=(1500, 3)).T
    shop = np.arange(1500) % 600
    y = (x > 0.5) * 3 + few + np.sin(many**2) + np.cos(word) + 0.1 * rng.normal(size=1500)
    table = pd.DataFrame({"x": np.round(x * 64) / 64, "few": 10 * few, "many": many - 7.0})
    table = table.assign(word=[f"w{i:02}" for i in word], shop=[f"s{i:03}" for i in shop])
    table.loc[::20, "many"] = np.nan
    model = kind(categorical_features=["few", "many"], random_state=0, **options)
    model.fit(table, y if kind is cg.MLPRegressor else y > 2)
    new, switches, shop = table[:30].copy(), np.eye(25)[word[:30]], shop[:30].copy()
    new.loc[1], switches[1], shop[1] = [40, 11, 99, "new", "new"], 0, -1
    return Specimen(model, new, np.c_[new.iloc[:, :3].to_numpy(float), switches, shop])


def _on_categories_alone():
    codes = np.arange(90.0)[:, None] % 30
    model = cg.MLPRegressor(**SMALL, categorical_features=[0]).fit(codes, y)
    return Specimen(model, codes + 5, codes + 5)


DECADES = np.c_[10 ** (3 * X[:, 0]), X[:, 1]]
NOISE = 0.1 * _rng.normal(size=90)

_BUILDERS = {
    "mixture": lambda: _on_defaults(cg.MLPRegressor, DECADES, y + NOISE),
    "logarithms": lambda: _on_defaults(cg.MLPRegressor, DECADES, np.exp(np.c_[3 * y - 5, NOISE])),
    "field": lambda: _on_defaults(cg.MLPRegressor, X, np.sin(y[:, None] + np.arange(30) / 9)),
    "binary mixture": lambda: _on_defaults(cg.MLPClassifier, DECADES, y + NOISE > 0.4),
    "quantile": lambda: _on_numbers(cg.MLPRegressor, X, y, loss="quantile", quantile=0.8),
    "ramps": lambda: _on_codes(cg.MLPRegressor),
    "binary ramps": lambda: _on_codes(cg.MLPClassifier),
    "linear codes": lambda: _on_codes(cg.MLPClassifier, hidden_layer_sizes=()),
    "categories alone": _on_categories_alone,
    "times": _on_times,
    "certain": _certain,
    "network": lambda: Specimen(cg.Network([2, 7, 3, 9, 2], init="uniform", seed=0), X, X),
    "regressor": lambda: _on_numbers(cg.MLPRegressor, X, y),
    "offset": lambda: _on_numbers(cg.MLPRegressor, X + np.array([1e6, 0]), y),
    "linear": lambda: _on_numbers(cg.MLPRegressor, X, y[:, None], hidden_layer_sizes=()),
    "poisson": lambda: _on_numbers(cg.MLPRegressor, X, np.exp(y), loss="poisson"),
    "ensemble": lambda: _on_table(
        cg.MLPRegressor, np.c_[y, 50 - 3 * y], n_networks=3, activation="silu", early_stopping=True
    ),
    "binary": lambda: _on_table(cg.MLPClassifier, y > 0.4, n_networks=2),
    "multiclass": lambda: _on_table(
        cg.MLPClassifier, np.array(["low", "mid", "top"], object)[THIRDS], n_networks=2
    ),
    "multilabel": lambda: _on_numbers(cg.MLPClassifier, X, (X > 0).astype(int)),
}
NAMES = list(_BUILDERS)


@cache
def specimen(name):
    """Shared between tests, which must not change it."""
    return _BUILDERS[name]()


def probe(activation, output):
    """A network that shows each function alone, and inputs that reach far into its tails."""
    net = cg.Network([2, 2, 2], activation, output)
    net.weights = np.tile(np.eye(2, 3).ravel(), 2)
    sizes = [0, 1e-30, 1e-8, 0.3, 1, 5, 19, 37, 80, 100, 709, 720, 800, 1e30]
    values = np.concatenate([sizes, np.negative(sizes)])
    # Past this the true value of exp is out of float32's range.
    values = values[values <= 80] if output == "exp" else values
    return net, np.c_[values, values[::-1]].astype(np.float32).astype(np.float64)
