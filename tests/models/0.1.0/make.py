"""How this folder was made, by conjugrad 0.1.0 (commit 318601b).

Never run it with a later version: the files stand for those that users hold.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import conjugrad as cg

HERE = Path(__file__).parent
SMALL = {"hidden_layer_sizes": (5, 4), "max_iter": 25, "random_state": 0}

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (150, 2)) * [1, 40]
X[0, 1] = 4000
y = np.sin(3 * X[:, 0]) + np.tanh(X[:, 1] / 40) ** 2 + 0.05 * rng.normal(size=150)
thirds = np.digitize(y, [0, 0.8])
NEW_X = [[0.3, -7.0], [-0.9, 35.0], [25.0, 0.0], [0.0, -1e7]]

# Version 0.1.0 took every text column as categories, each spelled exactly as it came.
TABLE = pd.DataFrame(
    {
        "colour": np.array(["red", "blue", None], object)[thirds],
        "size": np.where(X[:, 0] > 0.7, np.nan, 100 * X[:, 0]),
        "age": X[:, 1],
        "sex": rng.choice(["male", "male ", "Male", "female", "", "nan"], 150),
        "zone": rng.choice(["01", "1", "2.0", "2A"], 150),
        "grade": rng.choice(["1", "2", "3.5"], 150),
        "day": rng.choice(["2020-01-01", "2020-06-01"], 150),
        "code": pd.Categorical(rng.choice([3, 7], 150)),
        "stamp": pd.Categorical(pd.to_datetime(rng.choice(["2021-03-01", "2021-04-01"], 150))),
        "new": rng.choice([True, False], 150),
    }
)
NEW_TABLE = {
    "colour": ["red", "blue", None, "rust", "red", "blue"],
    "size": [20, None, -1e9, 5, 0, 1],
    "age": [0.5, -20, None, 1e6, 3, 4],
    "sex": ["male", "male ", "Male", "", "nan", None],
    "zone": ["01", "1", "2.0", "2A", "77", None],
    "grade": ["1", "2", "3.5", "4", None, "1"],
    "day": ["2020-01-01", "2020-06-01", "2020-07-01", None, "2020-01-01", "2020-06-01"],
    "code": [3, 7, 5, None, 3, 7],
    "stamp": ["2021-03-01 00:00:00", "2021-04-01 00:00:00", None, None, None, None],
    "new": [True, False, None, True, False, True],
}

net = cg.Network([2, 7, 3, 2], "silu", "softmax", init="uniform", seed=0)
result = cg.train(net, X / [1, 40], y > 0.4, loss="log_loss", max_iter=10)
labels = np.array(["low", "mid", "top"], object)[thirds]
ON_NUMBERS = {
    "network": net,
    "default_regressor": cg.MLPRegressor(random_state=0, n_networks=2).fit(X, y),
    "linear": cg.MLPRegressor((), random_state=0).fit(X, y[:, None]),
    "poisson": cg.MLPRegressor(loss="poisson", n_networks=2, **SMALL).fit(X, np.exp(y)),
    "multilabel": cg.MLPClassifier(**SMALL).fit(X, (X > 0).astype(int)),
    "numbered_columns": cg.MLPRegressor(**SMALL).fit(pd.DataFrame(X, columns=[5, 2]), y),
    "pipeline": make_pipeline(StandardScaler(), cg.MLPRegressor(**SMALL)).fit(X, y),
}
ON_TABLE = {
    "regressor": cg.MLPRegressor(n_networks=3, early_stopping=True, **SMALL).fit(
        TABLE, np.c_[y, 50 - 3 * y]
    ),
    "huber": cg.MLPRegressor(loss="huber", activation="softplus", **SMALL).fit(TABLE, y),
    "binary": cg.MLPClassifier(n_networks=2, class_weight="balanced", **SMALL).fit(TABLE, y > 0.4),
    "multiclass": cg.MLPClassifier(n_networks=2, activation="relu", **SMALL).fit(TABLE, labels),
}

answers = {}
for name, model in (ON_NUMBERS | ON_TABLE).items():
    given = NEW_TABLE if name in ON_TABLE else NEW_X
    rows = pd.DataFrame(given) if name in ON_TABLE else np.array(given)
    methods = ("predict", "predict_proba", "predict_log_proba", "jacobian", "network_inputs")
    found = {m: getattr(model, m)(rows).tolist() for m in methods if hasattr(model, m)}
    if isinstance(model, cg.MLPRegressor) or name == "pipeline":
        found["std"] = model.predict(rows, return_std=True)[1].tolist()
    answers[name] = {"X": given, "answers": found}
    (HERE / f"{name}.pickle").write_bytes(pickle.dumps(model))
    if name != "pipeline":
        model.save(HERE / f"{name}.npz")
(HERE / "expected.json").write_text(json.dumps(answers) + "\n")
(HERE / "result.pickle").write_bytes(pickle.dumps(result))
(HERE / "unfitted.pickle").write_bytes(pickle.dumps(cg.MLPClassifier((7,), alpha=2.0)))
