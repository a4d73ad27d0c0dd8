"""From a task to a fitted state. This is all that the estimators know of model selection."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._util import checks
from .._util.checks import Floats
from .._util.runtime import serial_blas
from ..data import coding
from ..data.dataset import Dataset
from ..data.packing import Encoding
from ..model.architecture import Architecture
from ..model.ensemble import Ensemble
from ..model.fitted import Fitted, Report, Targets
from ..model.losses import Huber, Loss
from ..model.table import Table
from ..optimize.status import MESSAGES
from ..training.descent import uses_kronecker
from ..training.trainer import Trainer
from .course import LARGE_ENSEMBLE, Fit
from .noise import fit_uncertainty
from .options import Options
from .scaling import complete_table, fit_inputs, moments


@dataclass(frozen=True)
class Task:
    """`size` is the effective number of rows."""

    table: Table
    targets: Targets
    loss: Loss
    data: Dataset
    held: Dataset | None
    size: float


def select(task: Task, options: Options, last: Fitted | None, rng: np.random.Generator) -> Fitted:
    """`last` is the fit that a warm start goes on from."""
    table, data, held, size = task.table, task.data, task.held, task.size
    missing = coding.find_missing(data.X, table)
    if last:
        model = last.model
        _check_warm_start(model, task, options)
    else:
        learn = partial(complete_table, table, missing)
        table = data.on_sample(lambda X, _, weights: learn(X, weights))
        model = _untrained(replace(task, table=table), options, rng)
    if options.validation_fraction and held is None:
        data, held = data.split(options.validation_fraction, rng)
        size *= 1 - options.validation_fraction
    scale_targets = partial(_scale_targets, model.y_offset, model.y_scale)
    encoding = Encoding(model.architecture, task.loss, model.scaling, table.inputs, scale_targets)
    method = options.method
    limits = options.stopping, options.n_threads, 1e-9
    trainer = Trainer(method, uses_kronecker(method, "auto"), *limits, is_local=data.is_local)
    earlier = last.report if last else None
    with trainer, serial_blas():
        fit = Fit(trainer, encoding, data, held, size, len(model.members), options)
        weights, loss, status = fit.run(model.members, earlier.alpha if earlier else None, rng)
        model = replace(model, members=weights)
        uncertainty = fit_uncertainty(model, table, fit) if task.targets.classes is None else None
    report = Report(
        fit.alpha * fit.prior.row_weight if options.alpha is None else options.alpha,
        loss,
        trainer.iterations,
        trainer.evaluations,
        trainer.runs[0].name,
        status,
        MESSAGES[status],
        (earlier.loss_curve if earlier else [])
        + trainer.history.columns(with_starts=False)[0].tolist(),
        fit.stopper.losses if fit.stopper else None,
    )
    return Fitted(model, task.targets, table, report, uncertainty)


def _shape(task: Task, options: Options, auto: tuple[Any, int]) -> tuple[Architecture, int]:
    """The architecture and the number of networks, given what "auto" stands for."""
    hidden, count, activation = options.hidden, 1, "tanh"
    if hidden is None:
        (hidden, count), activation = auto, "silu" if task.targets.classes is None else "relu"
    sizes = task.table.n_inputs, *hidden, task.targets.n_outputs
    architecture = Architecture.checked(sizes, options.activation or activation, task.loss.output)
    return architecture, options.n_networks or count


def _untrained(task: Task, options: Options, rng: np.random.Generator) -> Ensemble:
    table, data, n_outputs = task.table, task.data, task.targets.n_outputs
    architecture, count = _shape(task, options, _auto_shape(task, options.n_networks or 1))
    checks.require_memory(
        50 * count * architecture.n_weights,
        f"Training {count} network(s) of {architecture.n_weights:,} weights",
        "Use narrower layers.",
    )
    is_linear = set(architecture.activations[:-1]) <= {"identity"}
    scaling, varies = data.on_sample(lambda X, _, w: fit_inputs(table.inputs(X), w, is_linear))
    members = np.array([architecture.draw(rng) for _ in range(count)])
    first, last = (architecture.parameters(members)[k] for k in (0, -1))
    # Nothing would ever correct the weights of a constant input.
    first.weights[:] *= varies
    if architecture.output == "exp":
        # Random scores could overflow on a wild input.
        last.weights[:] = last.biases[:] = 0
    offset, scale = np.zeros(n_outputs), np.ones(n_outputs)
    if task.targets.classes is None:
        is_robust = isinstance(task.loss, Huber)
        mean, deviation = data.on_sample(lambda _, y, w: moments(checks.floats(y), w, is_robust))
        if architecture.output == "exp":
            scale = np.where(mean > 0, mean, 1.0)
        else:
            offset, scale = (
                mean,
                np.where(deviation > 0, deviation, np.where(mean == 0, 1, abs(mean))),
            )
    return Ensemble(architecture, members, scaling, offset, scale)


def _check_warm_start(model: Ensemble, task: Task, options: Options) -> None:
    old, count = model.architecture, len(model.members)
    new, n_networks = _shape(task, options, (old.layer_sizes[1:-1], count))
    if (new, n_networks) != (old, count):
        raise ValueError(
            "warm_start=True needs the hidden_layer_sizes, activation, outputs and n_networks "
            f"of the last fit, {count} x {old}; got {n_networks} x {new}."
        )


def _scale_targets(offset: Floats, scale: Floats, y: Any) -> Floats:
    y = checks.floats(y)
    return y if y.ndim == 1 else (y - offset) / scale


def _auto_shape(task: Task, n_networks: int) -> tuple[tuple[int, ...], int]:
    """Little data is best served by several small networks, and much by one larger."""
    width = 32 * (min(task.size, 32_000) * task.targets.n_outputs / 2000) ** 0.25
    width = 8 * round(min(max(width, 32), 128) / 8)
    # Deeper networks vary more, which only a large ensemble averages away.
    depth = 3 if n_networks >= LARGE_ENSEMBLE else 2
    is_wide = width > 56 or task.table.n_inputs > 500
    return (width,) * depth, 1 if task.size > 100_000 else 2 if is_wide else 4
