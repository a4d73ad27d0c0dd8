"""A network's derivatives by its weights, row by row."""

import numpy as np

from .. import _core
from .._util.checks import Floats
from .architecture import Architecture


def linearise(
    architecture: Architecture, weights: Floats, inputs: Floats, output: int = 0
) -> tuple[Floats, list[Floats], list[Floats]]:
    """One output's raw score, each stage's inputs with a constant 1, and each stage's deltas.

    The derivative by a weight is its unit's delta times its input.
    """
    stages, ones = architecture.parameters(weights), np.ones((len(inputs), 1))
    units, slopes = [np.hstack([inputs, ones])], []
    for (matrix, biases), name in zip(stages[:-1], architecture.activations, strict=False):
        inputs, slope = _core.activate(name, inputs @ matrix.T + biases)
        units.append(np.hstack([inputs, ones]))
        slopes.append(slope)
    deltas = [ones * (np.arange(architecture.layer_sizes[-1]) == output)]
    for stage, slope in zip(stages[:0:-1], slopes[::-1], strict=True):
        deltas.insert(0, deltas[0] @ stage.weights * slope)
    return inputs @ stages[-1].weights[output] + stages[-1].biases[output], units, deltas


def weight_jacobian(units: list[Floats], deltas: list[Floats], factors: Floats) -> Floats:
    """A column for each weight whose factor is not zero, multiplied by that factor."""
    parts, first = [], 0
    for unit, delta in zip(units, deltas, strict=True):
        own = factors[first : (first := first + unit.shape[1] * delta.shape[1])]
        chosen = np.flatnonzero(own)
        outs, ins = np.divmod(chosen, unit.shape[1])
        parts.append(delta.T[outs] * unit.T[ins] * own[chosen, None])
    return np.vstack(parts).T
