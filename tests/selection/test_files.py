"""What the evidence keeps for its intervals is bounded, and is not the rows."""

import numpy as np
from test_choosing import R

from conjugrad.selection.evidence import constants


def saved_numbers(model, path):
    model.save(path)
    with np.load(path) as arrays:
        return np.concatenate([a.ravel() for a in arrays.values() if a.dtype.kind == "f"])


def test_outputs_share_the_room_for_posteriors(rng, tmp_path, monkeypatch):
    X = rng.uniform(size=(120, 3))
    y = np.sin(X @ rng.normal(0, 3, size=(3, 4)))
    monkeypatch.setattr(constants, "POSTERIOR_ROOM", 8000)
    posteriors = R(max_iter=200).fit(X, y)._fitted.uncertainty.posteriors
    assert len(posteriors) >= 4
    assert sum(posterior.reduction.size for posterior in posteriors) <= 1.1 * 8000


def test_a_file_holds_no_training_rows(rng, tmp_path):
    X = rng.uniform(size=(100, 3))
    y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2]
    numbers = saved_numbers(R().fit(X, y), tmp_path / "model")
    assert len(numbers) > X.size
    # A column's least, greatest and middle values may be kept, raw or standardised.
    for column in np.column_stack([X, y]).T:
        for values in (column, (column - column.mean()) / column.std()):
            assert np.isin(values.round(11), numbers.round(11)).sum() <= 3
