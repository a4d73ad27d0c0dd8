"""A network as a list of stages, and where each stage's parameters lie in one flat vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._util import checks
from .._util.checks import Floats
from .description import Description
from .stages import Dense, Embedding, Lookup, Parameters, Stage

ACTIVATIONS = ("tanh", "logistic", "relu", "silu", "softplus", "sin", "identity")
OUTPUTS = ("identity", "logistic", "tanh", "softmax", "exp")
INITS = ("glorot", "uniform")
MAX_LAYERS = 1000


@dataclass(frozen=True)
class Architecture(Description):
    stages: tuple[Stage, ...]

    @classmethod
    def of(cls, sizes: Sequence[int], activations: Sequence[str]) -> "Architecture":
        return cls(tuple(map(Dense, sizes, sizes[1:], activations)))

    @classmethod
    def checked(cls, layer_sizes: Any, activation: Any, output: Any) -> "Architecture":
        """From a user's options: one activation for all the hidden layers."""
        if not np.iterable(layer_sizes) or not 2 <= len(sizes := list(layer_sizes)) <= MAX_LAYERS:
            raise ValueError(
                f"layer_sizes must list the inputs, any hidden layers and the outputs: 2 to "
                f"{MAX_LAYERS} sizes; got {layer_sizes!r:.200}."
            )
        hidden = [checks.choice("activation", activation, ACTIVATIONS)] * (len(sizes) - 2)
        self = cls.of(
            [checks.integer("each of the layer sizes", size, 1) for size in sizes],
            [*hidden, checks.choice("output", output, OUTPUTS)],
        )
        if output == "softmax" and sizes[-1] < 2:
            raise ValueError("output='softmax' needs at least 2 outputs; for one use 'logistic'.")
        checks.require_memory(
            2 * self.n_weights, f"A network of {self.n_weights:,} weights", "Use narrower layers."
        )
        return self

    def embedding(self, lookups: Sequence[Lookup], is_sparse: bool = False) -> "Architecture":
        """The same under a first stage with a table, if there is anything to look up."""
        if not lookups and not is_sparse:
            return self
        first = self.stages[0]
        sizes = first.n_inputs, first.n_units, first.activation
        return Architecture((Embedding(*sizes, tuple(lookups), is_sparse), *self.stages[1:]))

    @property
    def embedded(self) -> Embedding | None:
        """The first stage, if it has a table."""
        return self.stages[0] if isinstance(self.stages[0], Embedding) else None

    @property
    def is_sparse(self) -> bool:
        return bool(self.embedded and self.embedded.is_sparse)

    @cached_property
    def layer_sizes(self) -> tuple[int, ...]:
        return self.stages[0].n_inputs, *(stage.n_units for stage in self.stages)

    @cached_property
    def activations(self) -> tuple[str, ...]:
        return tuple(stage.activation for stage in self.stages)

    @property
    def output(self) -> str:
        return self.stages[-1].activation

    @cached_property
    def n_weights(self) -> int:
        return sum(stage.size for stage in self.stages)

    @cached_property
    def layers(self) -> _core.Layers:
        first = self.embedded
        embedding = (first.n_dense, first.lookups, first.is_sparse) if first else None
        return _core.Layers(self.layer_sizes, self.activations, embedding)

    def parameters(self, flat: Floats) -> list[Parameters]:
        """Each stage's blocks, as views. `flat` may have a leading axis for several networks."""
        views, first = [], 0
        for stage in self.stages:
            views.append(stage.parameters(flat[..., first : (first := first + stage.size)]))
        return views

    def draw(self, rng: np.random.Generator, init: str = "glorot") -> Floats:
        """Random weights: the paper's, or scaled as by Glorot and Bengio (2010)."""
        flat = rng.uniform(-0.5, 0.5, self.n_weights)
        if init == "glorot":
            for stage, blocks in zip(self.stages, self.parameters(flat), strict=True):
                for block in blocks:
                    block *= 2 * np.sqrt(6 / (stage.n_inputs + stage.n_units))
        if self.embedded:
            self.embedded.table(flat)[:] = 0  # a row that no data reaches must stay there
        return flat

    def made_dense(self, flat: Floats) -> tuple["Architecture", Floats]:
        """The same network, with a dense stage in place of a sparse one."""
        if not (first := self.embedded) or not first.is_sparse:
            return self, flat
        matrix = Architecture(()).followed_by(flat[..., :0], first.expanded(flat), "identity")[1]
        dense = Architecture.of(self.layer_sizes, self.activations)
        return dense, np.concatenate([matrix, flat[..., first.size :]], axis=-1)

    def taken_from(self, other: "Architecture", members: Floats) -> Floats | None:
        """Its weights out of those of another that starts with the same stages, made dense."""
        dense = Architecture.of(self.layer_sizes, self.activations) if self.is_sparse else self
        if other.stages[: len(dense.stages)] != dense.stages:
            return None
        members = members[:, : dense.n_weights]
        if not self.is_sparse:
            return members
        weights, biases = dense.parameters(members)[0]
        table = weights.mT.reshape(len(members), -1)
        return np.hstack([table, biases, members[:, dense.stages[0].size :]])

    def followed_by(
        self, flat: Floats, head: Parameters, activation: str
    ) -> tuple["Architecture", Floats]:
        """The same network with one more stage. Several networks may share one head."""
        n_units, n_inputs = head.weights.shape[-2:]
        last = np.concatenate([head.weights, head.biases[..., None]], axis=-1)
        last = np.broadcast_to(last, (*flat.shape[:-1], n_units, n_inputs + 1))
        weights = np.concatenate([flat, last.reshape(*flat.shape[:-1], -1)], axis=-1)
        return Architecture((*self.stages, Dense(n_inputs, n_units, activation))), weights

    def with_head(
        self, flat: Floats, head: Parameters, output: str
    ) -> tuple["Architecture", Floats]:
        """The same network under another last stage."""
        body = flat[..., : self.n_weights - self.stages[-1].size]
        return Architecture(self.stages[:-1]).followed_by(body, head, output)
