"""NIST's 27 certified nonlinear regressions (Statistical Reference Datasets), from both starts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy import cos, exp, pi, sin

from .problem import RELATIVE_GAP, Problem, Vector
from .squares import Batch, SquaresProblem, SumOfSquares, power


def _saturation(b: Batch, x: Batch) -> Batch:
    return b[0] * (1 - exp(-b[1] * x))


def _chwirut(b: Batch, x: Batch) -> Batch:
    return exp(-b[0] * x) / (b[1] + b[2] * x)


def _enso(b: Batch, x: Batch) -> Batch:
    cycles = [(12, b[1], b[2]), b[3:6], b[6:9]]
    return b[0] + sum(c * cos(2 * pi * x / t) + s * sin(2 * pi * x / t) for t, c, s in cycles)


def _gauss(b: Batch, x: Batch) -> Batch:
    peaks = sum(b[k] * exp(-(((x - b[k + 1]) / b[k + 2]) ** 2)) for k in (2, 5))
    return b[0] * exp(-b[1] * x) + peaks


def _lanczos(b: Batch, x: Batch) -> Batch:
    return sum(b[k] * exp(-b[k + 1] * x) for k in (0, 2, 4))


def _rational(b: Batch, x: Batch) -> Batch:
    degree = len(b) // 2
    powers = np.vander(x[:, 0], degree + 1, increasing=True)
    return powers @ b[: degree + 1] / (1 + powers[:, 1:] @ b[degree + 1 :])


_MODELS: dict[str, Callable[..., Batch]] = {
    "Bennett5": lambda b, x: b[0] * power(b[1] + x, -1 / b[2]),
    "BoxBOD": _saturation,
    "Chwirut1": _chwirut,
    "Chwirut2": _chwirut,
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": _enso,
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss1": _gauss,
    "Gauss2": _gauss,
    "Gauss3": _gauss,
    "Hahn1": _rational,
    "Kirby2": _rational,
    "Lanczos1": _lanczos,
    "Lanczos2": _lanczos,
    "Lanczos3": _lanczos,
    "MGH09": lambda b, x: b[0] * x * (x + b[1]) / (x * (x + b[2]) + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1a": _saturation,
    "Misra1b": lambda b, x: b[0] * (1 - 1 / (1 + b[1] * x / 2) ** 2),
    "Misra1c": lambda b, x: b[0] * (1 - power(1 + 2 * b[1] * x, -0.5)),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, time, heat: b[0] - b[1] * time * exp(-b[2] * heat),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] * (1 + exp(b[1] - b[2] * x)) ** (-1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - np.arctan(b[2] / (x - b[3])) / pi,
    "Thurber": _rational,
}


@dataclass(frozen=True)
class _Lanczos1(SquaresProblem):
    """Its minimum, 1e-25, is rounding error, so four digits of each parameter count instead."""

    certified: Vector

    def is_solved(self, x: Vector, value: float) -> bool:
        terms = x.reshape(3, 2)
        by_rate = terms[np.argsort(terms[:, 1])].ravel()
        return bool(np.all(np.abs(by_rate - self.certified) <= 1e-4 * self.certified))


def _read(path: Path) -> list[Problem]:
    text = path.read_text()
    *starts, certified, _ = np.loadtxt(re.findall(r"^ *b\d+ *=(.*)", text, re.MULTILINE)).T
    minimum = float(text.partition("Residual Sum of Squares:")[2].split()[0])
    table = np.loadtxt(text.rpartition("Data:")[2].splitlines()[1:])
    y, *predictors = table.T[:, :, None]
    if path.stem == "Nelson":
        y = np.log(y)
    model = _MODELS[path.stem]
    fun = SumOfSquares(lambda b: model(b, *predictors) - y, certified.size)
    kind, extra = (_Lanczos1, [certified]) if path.stem == "Lanczos1" else (SquaresProblem, [])
    return [
        kind(f"{path.stem} start {number}", fun, x0, minimum, RELATIVE_GAP * minimum, *extra)
        for number, x0 in enumerate(starts, 1)
    ]


def problems(directory: Path) -> list[Problem]:
    """Read NIST's own `.dat` files from `directory`."""
    return [problem for name in _MODELS for problem in _read(directory / f"{name}.dat")]
