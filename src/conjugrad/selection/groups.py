"""Finds the rows that repeat one observation, and so must never straddle a split."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import radius_neighbors_graph

from .._util.checks import Floats
from ..data.packing import spread_sample
from . import constants as c

Labels = NDArray[np.intp]

# Enough rows to show whether clusters are common, and enough directions to keep distances.
PROBES, DIRECTIONS = 40, 32


def _keys(matrix: Floats) -> Any:
    """Each row as one item of bytes, with one spelling for NaN and for zero."""
    plain = np.add(matrix, 0.0, order="C")
    plain[np.isnan(plain)] = np.nan
    return plain.view(np.dtype((np.void, 8 * plain.shape[1]))).ravel()


def equal_rows(matrix: Floats) -> tuple[Labels, Labels]:
    """The first of each distinct row, sorted by their bytes, and each row's place among them."""
    return np.unique(_keys(matrix), return_index=True, return_inverse=True)[1:]


def runs(matrix: Floats) -> tuple[Labels, Labels]:
    """The same, for rows whose equals are already next to them."""
    keys = _keys(matrix)
    is_first = np.append(True, keys[1:] != keys[:-1])
    return np.flatnonzero(is_first), is_first.cumsum() - 1


def repeats_by_chance(values: Floats, distinct: Labels) -> bool:
    """Whether these distinct rows fill much of the grid that their columns' levels span."""
    expected = float(len(distinct))
    for column in values.T:
        shares = np.unique(column[distinct], return_counts=True)[1] / len(distinct)
        if (expected := expected * float(shares @ shares)) < c.CHANCE_COPIES:
            return False
    return True


def projection(n_columns: int, directions: int = DIRECTIONS) -> Callable[[Any], Floats]:
    """A map onto so many random directions, if there are more columns."""
    if n_columns <= directions:
        return np.asarray
    matrix = np.random.default_rng(0).normal(size=(n_columns, directions))
    return lambda points: points @ matrix


def near_rows(points: Floats) -> Labels:
    """Labels for distinct points, alike within each tight cluster, by single linkage."""
    radius = _cluster_radius(points)
    if not radius:
        return np.arange(len(points))
    graph = radius_neighbors_graph(points, radius)
    labels = csgraph.connected_components(graph, directed=False)[1]
    return without(labels, np.bincount(labels)[labels] > _largest_cluster(len(points)))


def explained_within(labels: Labels, points: Floats, y: Floats) -> float:
    """The share of y's variance that the points' differences within clusters account for.

    This is the fixed-effects regression of panel data, less what it would explain by chance.
    """
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(counts) == len(labels):
        return 0.0
    centred = np.nan_to_num(y - np.nansum(y, 0) / np.maximum(np.isfinite(y).sum(0), 1))
    both = np.hstack([points, centred / np.maximum(centred.std(axis=0), 1e-300)])
    means = coo_array((1 / counts[labels], (labels, np.arange(len(labels))))).tocsr() @ both
    inputs, targets = np.hsplit(both - means[labels], [-y.shape[1]])
    slopes, _, rank, _ = np.linalg.lstsq(inputs, targets)
    freedom = len(labels) - len(counts)
    if freedom <= 2 * rank:
        return 0.0
    left = np.mean((targets - inputs @ slopes) ** 2) * freedom / (freedom - rank)
    return float(np.mean(targets**2) - left)


def without(labels: Labels, is_freed: NDArray[np.bool_]) -> Labels:
    """The same labels, with each of these rows in a group of its own."""
    return np.where(is_freed, labels.max() + 1 + np.arange(len(labels)), labels)


def joined(first: Labels, second: Labels) -> Labels:
    """The finest grouping that keeps the groups of both whole, numbered from zero."""
    first, second = (np.unique(labels, return_inverse=True)[1] for labels in (first, second))
    n = len(first)
    graph = coo_array((np.ones(n, bool), (first, n + second)), shape=(2 * n, 2 * n))
    return np.unique(
        csgraph.connected_components(graph, directed=False)[1][first], return_inverse=True
    )[1]


def _largest_cluster(n_points: int) -> int:
    return min(c.LARGEST_CLUSTER, n_points // (2 * c.FOLDS))


def _cluster_radius(points: Floats) -> float:
    """The typical middle of a gap in the distances to a point's neighbours, or 0 if gaps are rare.

    Among points spread smoothly in D dimensions, the ratio of the distances to neighbours k + 1 and
    k exceeds t with the chance t^(-kD). That also gives D (Levina and Bickel 2005).
    """
    most = _largest_cluster(len(points))
    if most < 2:
        return 0.0
    probes = points[spread_sample(len(points), PROBES)]
    distances = np.sort(np.partition(euclidean_distances(probes, points), most)[:, : most + 1])
    # The first is the probe itself, and rounding hides anything this close.
    logs = np.log(distances[:, 1:] + 1e-6)
    gaps, ranks = np.diff(logs), np.arange(1, most)
    dimensions = np.log(2) / max(np.median(gaps * ranks), 1e-3)
    is_gap = gaps > np.maximum(np.log(c.LEAST_GAP), -np.log(c.GAP_CHANCE) / (ranks * dimensions))
    clustered = np.flatnonzero(is_gap.any(axis=1))
    if len(clustered) < 10 * c.GAP_CHANCE * len(probes):
        return 0.0
    widest = np.where(is_gap, gaps, 0).argmax(axis=1)[clustered]
    return float(np.exp(np.median(logs[clustered, widest] + gaps[clustered, widest] / 2)))
