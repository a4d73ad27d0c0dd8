"""The network shapes that the speed benchmarks time."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bench.datasets import Dataset
from bench.problem import Problem


@dataclass(frozen=True)
class Shape:
    layer_sizes: tuple[int, ...]
    rows: int
    output: str = "identity"

    def __str__(self) -> str:
        head = "" if self.output == "identity" else f" {self.output}"
        return f"{'-'.join(map(str, self.layer_sizes))}{head} x {self.rows}"

    @property
    def width(self) -> int:
        return max(self.layer_sizes[1:-1])

    @property
    def gradient_flops(self) -> int:
        """Count the matrix products only: three per layer, but the first passes no deltas back."""
        weights = [n_in * n_out for n_in, n_out in pairwise(self.layer_sizes)]
        return 2 * self.rows * (3 * sum(weights) - weights[0])

    def problem(self) -> Problem:
        """Return a problem of this shape on random data, which takes as long as real data."""
        rng = np.random.default_rng(0)
        n_inputs, *hidden, n_outputs = self.layer_sizes
        X = rng.normal(size=(self.rows, n_inputs))
        if self.output == "identity":
            y = rng.normal(size=(self.rows, n_outputs))
        else:
            y = rng.permutation(self.rows) % max(n_outputs, 2)
        return Problem.from_dataset(Dataset(X, y), hidden, alpha=0.1, seed=0)


SHAPES = (
    Shape((5, 5, 5, 1), 96),
    Shape((8, 16, 1), 1056),
    Shape((8, 32, 32, 1), 9600),
    Shape((16, 64, 64, 26), 19200),
    Shape((9, 64, 64, 1), 192000),
    Shape((64, 256, 256, 10), 9600),
    Shape((784, 128, 10), 4800),
    # Sizes that fill no SIMD register or tile evenly, and classification.
    Shape((3, 7, 2), 211),
    Shape((13, 37, 19, 1), 5003, "logistic"),
    Shape((21, 50, 33, 17, 7), 4449),
    Shape((17, 61, 47, 26), 20011, "softmax"),
    Shape((101, 203, 131, 11), 3001, "softmax"),
)
LARGE_BATCH = 4000
