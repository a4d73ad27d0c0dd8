"""Reads and checks the numerical parts of a saved model: its networks and its uncertainty."""

import sys

import numpy as np

from .._util.checks import Floats
from ..model.architecture import ACTIVATIONS, MAX_LAYERS, OUTPUTS, Architecture
from ..model.ensemble import Ensemble, Mixture
from ..model.scaling import Scaling
from ..model.stages import LOOKUPS, Lookup
from ..model.table import Table
from ..model.uncertainty import NORMAL_SCORES, Posterior, Reach, Uncertainty
from .contents import Contents, Fields, require


def read_architecture(fields: Fields) -> Architecture:
    hidden = (*ACTIVATIONS, "exp")
    sizes, activations = fields.items("layer_sizes", int), fields.items("activations", str)
    require(
        2 <= len(sizes) <= MAX_LAYERS and all(0 < size < 2**31 for size in sizes),
        f"no network has the layer sizes {sizes!r:.80}",
    )
    require(len(activations) == len(sizes) - 1, "'activations' must name one for each layer")
    require(set(activations[:-1]) <= set(hidden), f"each activation must be in {hidden}")
    require(activations[-1] in OUTPUTS, f"the output function must be in {OUTPUTS}")
    require(activations[-1] != "softmax" or sizes[-1] > 1, "softmax needs at least 2 outputs")
    return Architecture.of(sizes, activations)


def _embedded(contents: Contents, fields: Fields, prefix: str, dense: Architecture) -> Architecture:
    lookups, n_inputs, joined = [], dense.layer_sizes[0], np.empty(0)
    if f"{prefix}knots" in contents.arrays:
        joined = contents.floats(f"{prefix}knots", None)
    for own in fields.objects("lookups"):
        source, kind, n_rows = own.get("input", int), own.get("kind", str), own.get("rows", int)
        is_sound = kind in LOOKUPS and 0 <= source < n_inputs and 2 <= n_rows < 2**31
        require(is_sound, f"{own.name} must have a known kind, an input, and 2 rows or more")
        if kind == "categories":
            lookups.append(Lookup(source, kind, range(n_rows)))
            continue
        knots, joined = joined[:n_rows], joined[n_rows:]
        is_sound = len(knots) == n_rows and bool((knots[:-1] < knots[1:]).all())
        require(is_sound, f"'{prefix}knots' must have {n_rows} increasing knots for {own.name}")
        lookups.append(Lookup(source, kind, tuple(knots.tolist())))
    require(not len(joined), f"'{prefix}knots' is too long")
    last = [lookup.input for lookup in lookups if lookup.kind == "categories"]
    is_sound = last == list(range(n_inputs - len(last), n_inputs))
    require(is_sound, "the lookups of categories must read the last inputs, in order")
    return dense.embedding(lookups)


def read_ensemble(contents: Contents, fields: Fields, prefix: str = "") -> Ensemble:
    architecture = _embedded(contents, fields, prefix, read_architecture(fields))
    n_inputs, *_, n_outputs = architecture.layer_sizes
    members = contents.floats(f"{prefix}weights", None, architecture.n_weights)
    require(len(members), f"'{prefix}weights' holds no network")
    scaling = Scaling(
        *(
            contents.floats(f"{prefix}x_{name}", n_inputs, finite=name not in ("width", "knee"))
            for name in Scaling.field_names()
        )
    )
    y_offset, y_scale = (contents.floats(f"{prefix}y_{n}", n_outputs) for n in ("offset", "scale"))
    # The core multiplies by the reciprocals.
    is_positive = np.minimum(scaling.scale, scaling.width) > 1 / sys.float_info.max
    require(is_positive.all(), f"'{prefix}x_scale' and '{prefix}x_width' must be positive")
    require((scaling.knee >= 0).all(), f"'{prefix}x_knee' must not be negative or NaN")
    require((y_scale > 0).all(), f"'{prefix}y_scale' must be positive")
    return Ensemble(architecture, members, scaling, y_offset, y_scale)


def _ends(ensemble: Ensemble) -> tuple[int, int]:
    return ensemble.architecture.layer_sizes[0], ensemble.architecture.layer_sizes[-1]


def read_mixture(contents: Contents) -> Mixture:
    leader, others = read_ensemble(contents, contents.metadata), contents.metadata.objects("others")
    ensembles = leader, *(read_ensemble(contents, f, f"other{i}.") for i, f in enumerate(others))
    require(len(set(map(_ends, ensembles))) == 1, "its networks differ in their inputs or outputs")
    shares = contents.floats("shares", len(ensembles), len(leader.y_scale))
    is_whole = (shares >= 0).all() and np.allclose(shares.sum(axis=0), 1)
    require(is_whole, "'shares' must not be negative, and must sum to one")
    return Mixture(ensembles, shares)


def read_uncertainty(contents: Contents, model: Mixture, table: Table) -> Uncertainty:
    metadata, (n_inputs, n_outputs) = contents.metadata, _ends(model.leader)

    def sizes(name: str, *shape: int | None) -> Floats:
        values = contents.floats(name, *shape)
        require((values >= 0).all(), f"{name!r} must not be negative")
        return values

    def helper(name: str) -> Ensemble | None:
        fields = metadata.get(name, dict, None)
        return None if fields is None else read_ensemble(contents, Fields(fields, name), f"{name}.")

    probe, multiplier = helper("probe"), helper("multiplier")
    require(not probe or _ends(probe)[0] == n_inputs, "'probe' has the wrong number of inputs")
    if multiplier:
        n_features, n_sizes = _ends(multiplier)
        n_seen = n_features - n_outputs * (n_sizes == n_outputs)
        is_sound = n_sizes in (1, n_outputs) and 0 <= n_seen <= n_inputs
        require(is_sound, "'multiplier' has the wrong size")
    posteriors = []
    for index, fields in enumerate(metadata.objects("posteriors")):
        network = read_ensemble(contents, fields, prefix := f"posterior{index}.")
        require(_ends(network) == (n_inputs, 1), f"posterior {index} has the wrong size")
        require(not network.architecture.embedded, f"posterior {index} cannot have lookups")
        deviations = sizes(f"{prefix}deviations", network.architecture.n_weights)
        reduction = contents.floats(f"{prefix}reduction", None, int(np.count_nonzero(deviations)))
        gains = sizes(f"{prefix}gains", n_outputs)
        posteriors.append(Posterior(network, deviations, reduction, gains))
    reach = quantiles = None
    if "reach.low" in contents.arrays:
        low, high = (contents.floats(f"reach.{name}", n_inputs) for name in ("low", "high"))
        beyond = sizes("reach.beyond", n_inputs, None)
        require(beyond.shape[1] in (1, n_outputs), "'reach.beyond' has the wrong size")
        unknown = sizes("reach.unknown", len(table.columns), beyond.shape[1])
        reach = Reach(low, high, beyond, unknown, sizes("reach.ceiling", 1, beyond.shape[1]))
    if "quantiles" in contents.arrays:
        quantiles = contents.floats("quantiles", len(NORMAL_SCORES))
    scale, noise, power = (sizes(name, n_outputs) for name in ("noise_scale", "noise", "power"))
    require(scale.all(), "'noise_scale' must be positive")
    return Uncertainty(scale, noise, power, probe, tuple(posteriors), multiplier, reach, quantiles)
