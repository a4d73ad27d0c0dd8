"""Drops the lookups that a search left idle, which would cost as much time as any others."""

from dataclasses import replace

import numpy as np

from ..model.architecture import Architecture
from ..training.problem import Decays
from . import constants as c
from .parts import Recipe


def pruned(recipe: Recipe) -> Recipe:
    """Those of categories always stay. A lookup that goes leaves its mean row in the biases."""
    old, members = recipe.candidate.architecture, recipe.members.copy()
    if not (first := old.embedded) or first.is_sparse:
        return recipe
    table = first.table(members)
    with np.errstate(all="ignore"):
        sizes = np.array([table[:, span].var(axis=1).sum() for span in first.spans])
    is_idle = sizes < c.IDLE_LOOKUP * sizes.max()
    is_idle &= [lookup.kind != "categories" for lookup in first.lookups]
    if not is_idle.any():
        return recipe
    is_kept = np.repeat(~is_idle, [len(lookup.knots) for lookup in first.lookups])
    for index in np.flatnonzero(is_idle):
        first.parameters(members).biases[:] += table[:, first.spans[index]].mean(axis=1)
    lookups = [lookup for lookup, idle in zip(first.lookups, is_idle, strict=True) if not idle]
    new = Architecture.of(old.layer_sizes, old.activations).embedding(lookups)
    members = np.hstack([table[:, is_kept].reshape(len(members), -1), members[:, table[0].size :]])
    features = np.append(np.ones(first.n_dense, bool), is_kept)
    decays: list[Decays] = [[np.asarray(own[0])[features], *own[1:]] for own in recipe.decays]
    candidate = replace(recipe.candidate, architecture=new)
    return replace(
        recipe, candidate=candidate, members=np.ascontiguousarray(members), decays=decays
    )
