"""The kinds of network that held-out rows judge.

They were picked as a portfolio (Feurer et al. 2022): from a random search on many tables, each in
turn as the one that added most to the mixture of those before it, for its time.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Kind:
    """`widths` are multiples of the width that suits the rows.

    With `knots`, each numeric column also gets up to so many ramps, and a row for each of its
    levels if those repeat. The variances of the prior are relative to a dense weight's.
    """

    activation: str
    widths: tuple[float, ...] = (1, 1)
    knots: int = 0
    # The first layer sets the length scales, so it bears only this share of the decay.
    first_layer: float = 0.3
    ramp_variance: float = 1.2  # of the whole rise across a column
    level_variance: float = 0.05
    category_variance: float = 0.15
    start: float = 1.0  # multiplies the path's first decay
    window: int = 15  # iterations at each decay. Fewer end before the loss settles

    @property
    def is_smooth(self) -> bool:
        return not self.knots


LINEAR = Kind("identity", (), first_layer=1.0, category_variance=1.0)
SILU = Kind("silu")
RELU = Kind("relu", first_layer=0.15)
RAMPS = Kind("tanh", (0.6,), 48, first_layer=0.05, start=7.0)
FINE_RAMPS = Kind("tanh", (0.4,), 96, 0.15, 4.0, 0.02, 0.4, start=2.0, window=10)
DEEP_RAMPS = Kind("relu", (0.4, 0.8), 24, 0.15, 4.0, 0.15, start=1.5, window=10)

# The first two show whether smooth networks and ramps are each worth more time.
FOR_REGRESSION = SILU, RAMPS, RELU, FINE_RAMPS, DEEP_RAMPS
FOR_CLASSES = RELU, RAMPS, SILU, FINE_RAMPS, DEEP_RAMPS

# For as long as a `max_time` lasts.
WITH_TIME_TO_SPARE = (
    replace(RAMPS, widths=(1.2,), knots=96, level_variance=0.01, window=25),
    replace(RELU, widths=(2, 2), start=0.5),
    Kind("tanh", (0.8, 0.8), 32, 0.1, 0.4, 0.02, start=3.0, window=25),
    Kind("silu", (1.5, 1.5, 1.5), window=25, start=0.5),
    replace(FINE_RAMPS, widths=(1,), knots=192, window=20),
    Kind("relu", (1.5,), 48, 0.1, start=3.0, window=20),
    Kind("tanh", (1.5, 1.5), first_layer=0.05, start=3.0, window=25),
    replace(DEEP_RAMPS, widths=(1, 2, 1), knots=12, window=20),
)
