"""Learns a regressor's uncertainty from the errors of its held-out predictions."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, stdtrit

from .._util import checks
from .._util.checks import Floats
from ..data.packing import Encoding, LocalRows, as_given, spread_sample
from ..model.architecture import Architecture
from ..model.ensemble import Ensemble, Mixture
from ..model.losses import Gamma
from ..model.stages import Embedding, Parameters
from ..model.table import Table
from ..model.uncertainty import NORMAL_SCORES, Reach, Uncertainty
from ..training.trainer import Trainer
from . import constants as c
from . import influence, stacking
from .candidates import Workshop
from .parts import Choice, Job, Part
from .path import Path
from .sample import Sample
from .trial import Trial
from .views import TargetScale, View, input_scalings


def calibrate(
    job: Job, choice: Choice, sample: Sample, rows: Any, predictions: Floats, trainer: Trainer
) -> Uncertainty:
    """`predictions` are of the sample's `rows`.

    Sample weights play no part: they may be precisions, and a new row comes without one.
    """
    kept = spread_sample(len(rows), _most_rows(job.loss.n_outputs))
    rows, predictions, parts, model = rows[kept], predictions[kept], choice.parts, choice.model
    inputs, y = choice.table.inputs(sample.values[rows]), sample.y[rows]
    scale = TargetScale.plain(sample.y, sample.weights, job.loss).scale
    is_log = np.dot([part.is_log for part in parts], model.shares) > 0.5
    power = np.where(is_log, 2.0, job.loss.variance_power)
    errors = np.clip((y - predictions) / scale, -1e100, 1e100)
    noise = _mean(errors**2 / Uncertainty.growth(predictions / scale, power))
    # The evidence tells the noise from the doubt about the weights. Held-out errors mix the two.
    posteriors, left_out, (own_noise, raced) = [], np.zeros_like(y), np.zeros((2, len(scale)))
    for part in parts:
        if part.posterior and (shares := part.shares * (is_log == part.is_log)).any():
            posteriors.append(one := replace(part.posterior, gains=part.posterior.gains * shares))
            left_out += part.variances[kept] * one.gains
            own_noise, raced = own_noise + part.noise * one.gains, raced + shares
    noise = np.maximum(own_noise + np.maximum(1 - raced, 0) * noise, 1e-32)
    trained = [part for part in parts if part.recipe and part.shares.any()]
    probe = (
        _probe(trained[0], inputs, job.size(choice.size), sample.row_weight) if trained else None
    )
    uncertainty = Uncertainty(scale, noise, power, probe, tuple(posteriors))

    with np.errstate(all="ignore"):
        mean, variance = uncertainty.base(model, inputs, left_out, 1)
        scores = np.where(
            np.isnan(y), np.nan, np.nan_to_num(errors / np.sqrt(variance)).clip(-1e50, 1e50)
        )
    is_pooled = len(scale) > c.FEW_OUTPUTS
    seen = checks.floats(inputs[:, : 1 if job.is_sparse else max(choice.table.n_dense, is_pooled)])
    features = seen if is_pooled else np.hstack([seen, np.nan_to_num(mean)])
    sizes = np.sqrt(_mean(scores.T**2))[:, None] if is_pooled else np.abs(scores)
    multiplier = _multiplier(features, sizes, sample.only(rows).unweighted(), trainer)
    scores /= multiplier.compute("outputs", features, 1)
    unit = np.sqrt(_mean(scores.reshape(-1, sizes.shape[1]) ** 2)).clip(1e-3)
    quantiles = _quantiles(scores / unit, len(np.unique(sample.groups[rows])))
    # Leave-one-out errors flatter features that were fitted too, so they narrow a posterior less.
    unit = np.maximum(unit, unit ** (1 - np.mean(raced) / 2))
    nonlinear = [bool(part.recipe and not part.recipe.candidate.is_linear) for part in parts]
    return replace(
        uncertainty,
        multiplier=replace(multiplier, y_scale=multiplier.y_scale * unit),
        reach=_reach(model, choice.table, inputs, y, scale, np.dot(nonlinear, model.shares)),
        quantiles=quantiles,
    )


def calibrate_on_training(
    job: Job, choice: Choice, sample: Sample, trainer: Trainer
) -> Uncertainty:
    """For networks that no fold judged. Validation rows serve if there are any.

    Training errors are too small, by a factor that generalised cross-validation estimates (Craven
    and Wahba 1979).
    """
    rows = sample.validation.rows if sample.validation else np.arange(len(sample.y))
    rows = rows[spread_sample(len(rows), c.SCALING_ROWS)]
    inputs, y = choice.table.inputs(sample.values[rows]), sample.y[rows]
    predictions = choice.model.compute("outputs", inputs, 1)
    uncertainty = calibrate(job, choice, sample, rows, predictions, trainer)
    if sample.validation:
        return uncertainty
    size = job.size(sample.size)
    fitted = _determined(choice.parts[0], inputs, y, size * sample.row_weight) / (size * y.shape[1])
    return uncertainty.times(1 / (1 - fitted / np.hypot(1, fitted / 0.9)))


def gain_of_training(before: Mixture, after: Mixture, table: Table, sample: Sample) -> Floats:
    """The factor by which training on all the rows shrank each output's errors, if it did."""
    rows = spread_sample(len(sample.y), _most_rows(sample.y.shape[1]))
    inputs, y = table.inputs(sample.values[rows]), sample.y[rows]
    old, new = (_mean(np.abs(model.compute("outputs", inputs, 1) - y)) for model in (before, after))
    return np.clip(new / np.maximum(old, 1e-300), 0.01, 1)


def _most_rows(n_outputs: int) -> int:
    """Fewer where there are many outputs, since several arrays of errors are held at once."""
    return min(c.SCALING_ROWS, c.MOST_SAMPLE_VALUES // 4 // n_outputs + 2)


def _mean(values: Floats) -> Floats:
    """Of each column's known cells."""
    is_known = ~np.isnan(values)
    return np.where(is_known, np.minimum(values, 1e300), 0).sum(axis=0) / np.maximum(
        is_known.sum(axis=0), 1
    )


def _probe(part: Part, inputs: Floats, size: float, row_weight: float) -> Ensemble | None:
    """The first network under a root of its last layer's covariance, for a unit of noise."""
    assert part.recipe is not None
    architecture, weights = part.recipe.candidate.architecture, part.recipe.members[0]
    *body, last = architecture.stages
    if last.n_inputs > c.WIDEST_LEVERAGE or isinstance(last, Embedding):
        return None
    architecture, weights = architecture.made_dense(weights)
    scaling, inputs = part.recipe.candidate.view.scaling, inputs[:1000]
    if body:
        hidden = Architecture(architecture.stages[:-1]), weights[: -last.size].copy()
        units = Ensemble.unscaled(*hidden, scaling).compute("outputs", inputs, 1)
    else:
        units = scaling.apply(inputs)
    units = np.c_[units, np.ones(len(units))]
    values, vectors = np.linalg.eigh(
        np.nan_to_num(units.T @ units / len(units), posinf=0, neginf=0)
    )
    root = (vectors / np.sqrt(size * (values.clip(0) + 1e-12) + part.alpha / row_weight)).T
    probe = architecture.with_head(weights, Parameters(root[:, :-1], root[:, -1]), "identity")
    return Ensemble.unscaled(*probe, scaling)


def _determined(part: Part, inputs: Floats, y: Floats, total_weight: float) -> float:
    """How many weights the data fixes, and not the decay, by a network's K-FAC factors."""
    assert part.recipe is not None
    candidate, members, decays = part.recipe.candidate, part.recipe.members, part.recipe.decays[0]
    encoding = Encoding(candidate.architecture, part.recipe.loss, candidate.view.scaling, as_given)
    sums = LocalRows(encoding, inputs, candidate.view.target.encode(y), None).sums(1)
    factors = np.nan_to_num(sums.factors(members[0], 0), posinf=0, neginf=0)
    spectra: dict[tuple[int, bool], list[float]] = {}
    for stage, is_input, _, block in sums.layout.means(factors):
        spectra.setdefault((stage, bool(is_input)), []).extend(np.linalg.eigvalsh(block).clip(0))
    products = (np.outer(spectra[k, False], spectra[k, True]) for k in range(len(decays)))
    least = (max(np.mean(decay) / total_weight, 1e-12) for decay in decays)
    return sum((p / (p + decay)).sum() for p, decay in zip(products, least, strict=True))


def _multiplier(features: Floats, sizes: Floats, sample: Sample, trainer: Trainer) -> Ensemble:
    """A small network for how the errors' sizes vary, if it beats a constant on held-out rows."""
    (n_rows, n_features), n_outputs = features.shape, sizes.shape[1]
    constant = Architecture.of([n_features, n_outputs], ["exp"])
    chosen = Ensemble.unscaled(constant, np.zeros(constant.n_weights))
    if n_rows < c.LEAST_ROWS_FOR_VARYING_NOISE or trainer.spent() >= 1:
        return chosen
    loss, weights = Gamma("exp", n_outputs, has_gaps=True), np.ones(n_rows)
    # An exact zero has no logarithm, and one wild error should not shape the rest.
    sizes = np.clip(sizes / _mean(sizes).clip(1e-300), 0.01, 20)
    scalings, varies = input_scalings(features, weights)
    view = View(scalings[-1], TargetScale.plain(sizes, weights, loss))
    folds, owners = sample.folds(2, 2), np.arange(n_features)
    trial = Trial(features, sizes, sample.groups, folds, False, loss, n_rows, 1.0, varies, owners)
    path = Path(trainer, Workshop.of(features, (), loss).small(view, "tanh"), trial)
    members = path.candidate.draw(path.count, varies, np.random.default_rng(0))
    tuned = path.follow(members, c.STRONGEST_START, np.ones(n_outputs))[0]
    if not stacking.is_better(loss, tuned.outputs, np.ones_like(tuned.outputs), path.held):
        return chosen
    return view.target.ensemble(path.candidate.architecture, tuned.members, view.scaling, 1.0)


def _quantiles(scores: Floats, n_rows: int) -> Floats:
    """Those of the scores, drawn toward Student's t where there are few rows to go by."""
    scores, chances = scores[~np.isnan(scores)], ndtr(NORMAL_SCORES)
    student = stdtrit(max(n_rows, 3), chances)
    if len(scores) < 2:
        return student
    # Fitted to the bulk, since one wild error can make up most of the standard deviation.
    low, middle, high = np.quantile(scores, [0.05, 0.5, 0.95])
    believed = n_rows / (n_rows + c.PRIOR_ROWS)
    student = believed * middle + student * min((high - low) / 2.5, 1)
    # This method makes room for one more row, as conformal prediction does.
    found = np.quantile(scores, chances, method="weibull")
    # Beyond the last rows, the tails go on as the prior's do.
    seen = np.interp(
        np.clip(chances, 1 / (len(scores) + 1), len(scores) / (len(scores) + 1)), chances, student
    )
    return believed * (found + student - seen) + (1 - believed) * student


def _reach(
    model: Mixture, table: Table, inputs: Floats, y: Floats, scale: Floats, nonlinear: Floats
) -> Reach:
    """From how much the predictions change when one column is taken away.

    Past an input's range, a network's slope is taken to be wrong by about its own size. A linear
    model's is not, and the evidence's posterior widens by itself.
    """
    unknown = table.inputs(np.full((1, table.n_values), np.nan))
    variances = influence.changes(model, table, inputs, unknown, scale)
    with np.errstate(all="ignore"):
        ceiling = _mean(((y - model.compute("outputs", unknown, 1)) / scale) ** 2)
    # Training has shown what a gap in a flagged column means.
    is_new = np.array([[not column.is_flagged] for column in table.columns])
    # A line's variance over a range is a twelfth of its squared rise.
    beyond = 12 * variances[table.owners] * nonlinear
    beyond[table.n_dense :] = 0  # the number of a category has no range
    found = [beyond, variances * is_new, np.maximum(ceiling, variances.max(axis=0))[None]]
    if len(scale) > c.FEW_OUTPUTS:
        found = [part.mean(axis=1, keepdims=True) for part in found]
    low, high = (checks.floats(ends).ravel() for ends in (inputs.min(axis=0), inputs.max(axis=0)))
    return Reach(low, high, *(part.clip(0, 1e100) for part in found))
