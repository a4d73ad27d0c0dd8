import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from conjugrad import MLPClassifier, MLPRegressor

N = 300
each_frame = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])


@pytest.fixture
def table(rng):
    size, colour = rng.uniform(0, 100, N), rng.choice(["red", "green", "blue"], N)
    is_new, is_unmeasured, is_unnamed = rng.uniform(size=(3, N)) < [[0.5], [0.1], [0.1]]
    columns = {
        "size": np.where(is_unmeasured, None, size).tolist(),
        "colour": np.where(is_unnamed, None, colour).tolist(),
        "new": is_new.tolist(),
    }
    effect = np.where(is_unnamed, -40, 30 * (colour == "red"))
    return columns, np.where(is_unmeasured, 150, size) + effect + 20 * is_new


def fit(X, y):
    return MLPRegressor((8,), max_iter=100, random_state=0).fit(X, y)


def test_every_way_of_holding_a_table_gives_the_same_model(table):
    columns, y = table
    plain = pd.DataFrame(columns)
    model = fit(plain, y)
    assert model.score(plain, y) > 0.999
    for X in (
        plain.astype({"colour": "category"}),
        plain.astype(object),
        plain.convert_dtypes(),
        plain.to_numpy(),
        plain.to_numpy().tolist(),
        pl.DataFrame(columns),
        pl.DataFrame(columns).cast({"colour": pl.Categorical}),
    ):
        assert_array_equal(fit(X, y).predict(X), model.predict(plain))


@each_frame
def test_unseen_categories_and_new_gaps_predict(table, frame):
    model = fit(frame(table[0]), table[1])
    rows = frame({"size": [50.0, None], "colour": ["mauve", None], "new": [None, True]})
    mean, std = model.predict(rows, return_std=True)
    assert 0 < mean[0] < 110
    assert abs(mean[1] - 130) < 10
    assert (std > 0).all()


def test_a_numeric_category_has_one_spelling(rng):
    codes = rng.integers(3, size=N)
    model = fit(pd.DataFrame({"code": pd.Categorical(codes)}), codes == 1)
    assert model.predict(pd.DataFrame({"code": [0.0, 1.0, 2.0]})).round().tolist() == [0, 1, 0]


def test_the_jacobian_follows_the_tables_columns(table):
    X = pd.DataFrame(table[0])
    slopes = fit(X, table[1]).jacobian(X)[:, 0]
    assert abs(slopes[:, 0] - X["size"].notna()).mean() < 0.05
    assert not slopes[:, 1].any()


@each_frame
@pytest.mark.parametrize(
    "cells",
    [
        [f"id{i}" for i in range(N)],
        [str(i % 100) if i else "?" for i in range(N)],
        [np.inf] * N,
    ],
    ids=["identifiers", "numbers as text", "infinite"],
)
def test_an_unusable_column_is_named(table, frame, cells):
    with pytest.raises(ValueError, match="'odd'"):
        fit(frame({**table[0], "odd": cells}), table[1])


@each_frame
@pytest.mark.parametrize(
    ("kind", "cells"), [(MLPRegressor, [1.5, None]), (MLPClassifier, ["a", None])]
)
def test_a_missing_target_is_named(frame, kind, cells):
    with pytest.raises(ValueError, match=r"'price'.*row 1"):
        kind().fit([[1], [2]], frame({"price": cells})["price"])


@each_frame
@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"size": [1.0], "colour": ["red"]}, "new"),
        ({"size": [1.0], "colour": ["red"], "new": [True], "extra": [1]}, "extra"),
        ({"colour": ["red"], "size": [1.0], "new": [True]}, "colour"),
        ({"size": ["big"], "colour": ["red"], "new": [True]}, "size"),
    ],
)
def test_a_changed_column_is_named(table, frame, columns, name):
    model = fit(frame(table[0]), table[1])
    with pytest.raises(ValueError, match=name):
        model.predict(frame(columns))
