"""The kinds of network that held-out rows judge.

They were picked as a portfolio (Feurer et al. 2022): from a random search on many tables, each in
turn as the one that added most to the mixture of those before it, for its time.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Kind:
    """`widths` are multiples of the width that suits the rows.

    With `knots`, each numeric column also gets up to so many ramps, and a row for each of its
    levels if those repeat. The variances of the prior are those of the first layer.
    """

    activation: str
    widths: tuple[float, ...] = (1, 1)
    knots: int = 0
    # The first layer sets the length scales, so it bears only this share of the decay.
    first_layer: float = 0.3
    dense_variance: float = 1.0
    ramp_variance: float = 1.2  # of the whole rise across a column
    level_variance: float = 0.05
    category_variance: float = 0.15
    least_relevance: float = 0.02  # which lets a column come back that was dropped early
    step_power: float = 0.0  # how strongly a few steep ramps are preferred to many gentle ones
    start: float = 1.0  # multiplies the path's first decay
    window: int = 15  # iterations at each decay. Fewer end before the loss settles

    @property
    def is_smooth(self) -> bool:
        return not self.knots


LINEAR = Kind("identity", (), first_layer=1.0, category_variance=1.0)
SILU = Kind("silu")
RELU = Kind("relu", first_layer=0.15)
RAMPS = Kind("tanh", (0.6,), 48, first_layer=0.05, start=7.0)
STEPS = Kind(
    "tanh", (0.4,), 192, first_layer=0.15, start=6.0, step_power=1.0, least_relevance=0.003,
    dense_variance=0.1, ramp_variance=4.0, level_variance=0.02, category_variance=0.4,
)  # fmt: skip
BENDS = Kind(
    "tanh", (0.4,), 16, first_layer=0.02, start=9.0,
    dense_variance=4.0, ramp_variance=12.0, category_variance=0.4,
)  # fmt: skip
DEEP_BENDS = Kind(
    "relu", (0.4, 0.8), 6, first_layer=0.05, start=1.7, step_power=0.5,
    dense_variance=0.1, ramp_variance=0.4, level_variance=0.15,
)  # fmt: skip

# The first two show whether smooth networks and ramps are each worth more time.
FOR_REGRESSION = SILU, RAMPS, STEPS, RELU, BENDS, DEEP_BENDS
FOR_CLASSES = RELU, RAMPS, STEPS, SILU, BENDS, DEEP_BENDS

# For as long as a `max_time` lasts.
WITH_TIME_TO_SPARE = (
    Kind(
        "tanh", (1.2,), 128, first_layer=0.15, start=3.0, window=25,
        dense_variance=0.1, ramp_variance=0.4, level_variance=0.01, category_variance=0.06,
    ),
    replace(SILU, widths=(1.5, 1.5, 1.5), start=0.5, window=25),
    Kind(
        "relu", (1.2, 0.8, 0.8), 48, first_layer=0.02, start=2.7, least_relevance=0.003,
        ramp_variance=4.0, level_variance=0.15,
    ),
    replace(RELU, widths=(2, 2), start=0.5),
    replace(STEPS, knots=48, ramp_variance=1.2, start=1.5, least_relevance=0.3, window=25),
    replace(RAMPS, ramp_variance=4.0, category_variance=0.4, start=11.0, least_relevance=0.3),
    Kind("tanh", (1.5, 1.5), first_layer=0.05, start=3.0, window=25),
    replace(STEPS, activation="relu", widths=(0.6,), first_layer=0.05, dense_variance=1.0),
)  # fmt: skip
