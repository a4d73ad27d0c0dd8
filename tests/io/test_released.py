"""Files and pickles that a released version wrote give the answers that it gave."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import conjugrad as cg

FOLDER = Path(__file__).parents[1] / "models" / "0.1.0"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
FILES = [path.name for name in EXPECTED for path in sorted(FOLDER.glob(f"{name}.*"))]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def read(file):
    path = FOLDER / file
    return cg.load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())


def rows_for(file):
    X = EXPECTED[Path(file).stem]["X"]
    return pd.DataFrame(X) if isinstance(X, dict) else np.array(X)


def check(model, file):
    X = rows_for(file)
    for method, expected in EXPECTED[Path(file).stem]["answers"].items():
        if method == "std":
            found = model.predict(X, return_std=True)[1]
        else:
            found = getattr(model, method)(X)
        assert found.shape == np.shape(expected)
        if found.dtype.kind == "f":
            assert_allclose(found, expected, rtol=1e-9, atol=1e-13, err_msg=method)
        else:
            assert found.tolist() == expected


@pytest.mark.parametrize("file", FILES)
def test_the_answers_are_the_same(file, tmp_path):
    model = read(file)
    check(model, file)
    check(pickle.loads(pickle.dumps(model)), file)
    if hasattr(model, "save"):
        model.save(tmp_path / "again")
        check(cg.load(tmp_path / "again"), file)


@pytest.mark.parametrize("file", ["regressor.npz", "regressor.pickle"])
def test_options_and_fitted_attributes_come_back(file):
    model = read(file)
    assert clone(model).get_params()["hidden_layer_sizes"] == (5, 4)
    assert (model.status_, model.n_iter_, len(model.loss_curve_)) == (cg.Status.MAX_ITER, 25, 25)
    assert len(model.validation_loss_curve_) == 25
    assert model.feature_names_in_.tolist() == list(rows_for(file))
    assert [layer.shape[::2] for layer in model.coefs_] == [(3, 5), (3, 4), (3, 2)]


@pytest.mark.parametrize("file", ["huber.npz", "huber.pickle", "default_regressor.pickle"])
def test_training_can_go_on(file):
    X = rows_for(file)
    model = read(file).set_params(warm_start=True, max_iter=5).fit(X, np.arange(len(X)) / 9)
    assert np.isfinite(model.predict(X, return_std=True)).all()


def test_an_unfitted_estimator_and_a_result():
    model = read("unfitted.pickle").fit([[0], [1]] * 9, [0, 1] * 9)
    assert (model.alpha_, model.predict([[1]])) == (2.0, [1])
    assert read("result.pickle").status is cg.Status.MAX_ITER
