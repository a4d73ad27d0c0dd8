"""Which close rows count as one observation repeated."""

import numpy as np
import pytest

from conjugrad.selection import groups


@pytest.fixture
def clusters(rng):
    labels = np.arange(600) // 10
    offsets = 0.01 * rng.normal(size=(600, 3))
    return labels, rng.normal(size=(60, 3))[labels] + offsets, offsets


def test_a_sweep_within_clusters_is_measured(rng, clusters):
    labels, points, offsets = clusters
    sweep = 50 * offsets[:, :1]
    y = rng.normal(size=(60, 1))[labels] + sweep
    expected = sweep.reshape(60, 10).var(axis=1).mean() / y.var()
    assert groups.explained_within(labels, points, y) == pytest.approx(expected)


def test_noise_within_clusters_explains_nothing(rng, clusters):
    labels, points, _ = clusters
    y = points[:, :2] + rng.normal(size=(600, 2))
    y[::7, 0] = np.nan
    assert abs(groups.explained_within(labels, points, y)) < 0.01
