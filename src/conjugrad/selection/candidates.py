"""The kinds of model that are judged on held-out rows, and the decays that each gets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._util import checks
from .._util.checks import Floats
from ..model.architecture import Architecture
from ..model.ensemble import Ensemble
from ..model.losses import LogLoss, Loss
from ..training.problem import Decays
from . import constants as c
from .options import Options
from .views import View

_NAMES = {"silu": "SiLU", "relu": "ReLU", "sin": "sine"}


@dataclass(frozen=True, eq=False)
class Candidate:
    """`count` networks of one architecture. A steep one starts with narrow bends."""

    architecture: Architecture
    view: View
    count: int = 1
    is_steep: bool = False

    @property
    def is_linear(self) -> bool:
        return set(self.architecture.activations[:-1]) <= {"identity"}

    def draw(self, count: int, varies: Any, rng: np.random.Generator) -> Floats:
        architecture = self.architecture
        members = np.array([architecture.draw(rng) for _ in range(count)])
        first, last = (architecture.parameters(members)[k] for k in (0, -1))
        # Nothing would ever correct the weights of a constant input.
        first.weights[:] *= varies
        if self.is_steep:
            # Each bend about as narrow as the gap to the next.
            for block in first:
                block *= max(4, 0.7 * architecture.layer_sizes[1] ** (1 / max(varies.sum(), 1)))
        if architecture.output == "exp" or len(architecture.stages) == 1:
            # Random scores could overflow on a wild input, and a linear model has no need of them.
            last.weights[:] = last.biases[:] = 0
        return members

    def decays(self, alpha: float, members: Floats, loss: Loss) -> Decays:
        """A regressor's first layer is held most lightly on the inputs in use (Neal's ARD)."""
        decays: list[Any] = [alpha] * len(self.architecture.stages)
        if len(decays) > 1 and not isinstance(loss, LogLoss):
            use = np.square(self.architecture.parameters(members)[0].weights).sum(axis=(0, 1))
            logs = 0.5 * np.log(use / (use.mean() + 1e-300) + 0.1)
            decays[0] *= c.FIRST_LAYER_DECAY * np.exp(logs.mean() - logs)
        return decays


def describe(architecture: Architecture, count: int) -> str:
    if len(architecture.stages) == 1:
        return "a linear model"
    units = " and ".join(dict.fromkeys(_NAMES.get(a, a) for a in architecture.activations[:-1]))
    widths = "-".join(map(str, architecture.layer_sizes[1:-1]))
    return f"{'a network' if count == 1 else f'{count} networks'} of {widths} {units} units"


def linear(view: View, n_inputs: int, loss: Loss) -> Candidate:
    return Candidate(Architecture.of([n_inputs, loss.n_outputs], [loss.output]), view)


def small(view: View, n_inputs: int, loss: Loss, activation: str) -> Candidate:
    sizes = n_inputs, c.SMALL_WIDTH, loss.n_outputs
    return Candidate(Architecture.of(sizes, [activation, loss.output]), view)


def check_warm_start(last: Ensemble, loss: Loss, options: Options) -> None:
    """A network that the user names must be the one that the last fit trained."""
    if options.hidden is None:
        return
    old, count = last.architecture, options.n_networks or 1
    sizes = old.layer_sizes[0], *options.hidden, loss.n_outputs
    new = Architecture.checked(sizes, options.activation or "tanh", loss.output)
    if (new, count) != (old, len(last.members)):
        raise ValueError(
            "warm_start=True needs the hidden_layer_sizes, activation, outputs and n_networks of "
            f"the last fit, {describe(old, len(last.members))}; got {describe(new, count)}."
        )


def networks(
    view: View, n_inputs: int, loss: Loss, size: float, options: Options
) -> list[Candidate]:
    """The user's network, or else the default kinds, of which the first is the usual choice."""
    hidden, count, activations = options.hidden, 1, ["tanh"]
    if hidden is None:
        # Little data is best served by several small networks, and much by one larger.
        width = 32 * (min(size, 32_000) * loss.n_outputs / 2000) ** 0.25
        width = 8 * round(min(max(width, 32), 128) / 8)
        # Deeper networks vary more, which only a large ensemble averages away.
        hidden = (width,) * (3 if (options.n_networks or 1) >= c.LARGE_ENSEMBLE else 2)
        count = 1 if width > 56 or n_inputs > 500 or size > c.MOST_ROWS_FOR_VARIETY else 2
        count = max(min(count, c.MOST_WEIGHTS // (2 * width * (n_inputs + loss.n_outputs))), 1)
        activations = ["relu", "silu"] if isinstance(loss, LogLoss) else ["silu", "relu"]
        activations = activations[:1] if size > c.MOST_ROWS_FOR_VARIETY else activations
    count, found = options.n_networks or count, []
    for activation in [options.activation] if options.activation else activations:
        sizes = n_inputs, *hidden, loss.n_outputs
        architecture = Architecture.checked(sizes, activation, loss.output)
        checks.require_memory(
            50 * count * architecture.n_weights,
            f"Training {count} network(s) of {architecture.n_weights:,} weights",
            "Use narrower layers.",
        )
        found.append(Candidate(architecture, view, count))
    return found
