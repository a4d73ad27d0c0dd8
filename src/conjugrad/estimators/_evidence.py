"""Weight decay chosen from the data, by MacKay's evidence updates on the Kronecker factors."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._checks import Floats
from .._losses import Loss

T = dict(start=1.0, ard=1.0, gain=1.0, cgain=1.0, count=1.0, cap=0.9, step=4.0, pool=1.0, floor=0.0, hid=0, lastg=1.0, cstart=1.0, rate=1.0)


@dataclass
class Spectrum:
    """One layer's curvature, in the basis where its weight decay is the identity."""

    determined: Floats  # for each input, how many of its weights the data determines
    inputs: list[tuple[slice, Floats, Floats]]  # each block of A: place, eigenvalues, vectors


class Evidence:
    """Holds each layer's decay for each of its inputs, per effective row.

    `size` is the effective number of rows.
    """

    def __init__(
        self, objective: _core.NetworkObjective, loss: Loss, size: float, alphas: list[Floats]
    ) -> None:
        self.objective, self.loss, self.alphas = objective, loss, alphas
        self.rows_per_weight = size / objective.sums.total_weight
        self.round = 0
        self.n_determined = 0.0
        self._apply()

    @property
    def size(self) -> float:
        return self.rows_per_weight * self.objective.sums.total_weight

    @property
    def n_targets(self) -> float:
        return self.size * self.loss.architecture.layer_sizes[-1]

    def _apply(self) -> None:
        for k, alphas in enumerate(self.alphas):
            self.objective.set_alpha(k, alphas / self.rows_per_weight)

    def data_loss(self, weights: Floats, value: float) -> float:
        layers = self.loss.architecture.matrices(weights)
        pairs = zip(self.alphas, layers, strict=True)
        decay = sum(alphas @ (layer[:, :-1] ** 2).sum(axis=0) for alphas, layer in pairs)
        return max(value - 0.5 * decay / self.size, 0.0)

    def spectra(self, weights: Floats) -> list[Spectrum]:
        """Takes one pass over a sample, and sets `n_determined`."""
        sums = self.objective.sums
        self.round += 1
        self.objective.evaluations += 1
        factors = sums.factors(weights, self.round)
        factors = np.nan_to_num(factors / factors[-1], posinf=0, neginf=0)
        blocks: list[tuple[list, list]] = [([], []) for _ in self.alphas]
        for layer, is_input, place, block in sums.layout.split(factors):
            blocks[layer][is_input].append((place, block))
        self.dispersion = factors[-2] / max(sum(np.trace(g) for _, g in blocks[-1][0]), 1e-300)
        spectra = [self._spectrum(a, *pair) for a, pair in zip(self.alphas, blocks, strict=True)]
        total = T["count"] * sum(spectrum.determined.sum() for spectrum in spectra)
        # Layers are counted apart, so what they share is counted twice; the rows set a ceiling.
        self.n_determined = total / (1 + (total / (T["cap"] * self.n_targets)) ** 2) ** 0.5
        for spectrum in spectra:
            spectrum.determined *= T["count"] * self.n_determined / max(total, 1e-300)
        return spectra

    def _spectrum(self, alphas: Floats, deltas: list, inputs: list) -> Spectrum:
        of_deltas = np.concatenate([np.linalg.eigvalsh(block) for _, block in deltas]).clip(0)
        roots = np.append(alphas, 1e-2 * alphas.min()).clip(1e-14) ** -0.5
        spectrum = Spectrum(np.empty(len(roots)), [])
        for place, block in inputs:
            values, vectors = np.linalg.eigh(block * np.outer(roots[place], roots[place]))
            values = self.size * values.clip(0)
            products = np.outer(values, of_deltas)
            spectrum.determined[place] = vectors**2 @ (products / (1 + products)).sum(axis=1)
            spectrum.inputs.append((place, values, roots[place, None] * vectors))
        return spectrum

    def update(self, weights: Floats, value: float) -> float:
        """Moves the decays towards the evidence's fixed point. Returns how far they moved."""
        spectra = self.spectra(weights)
        noise = T["cgain"]
        if self.loss.name != "log_loss":
            residual = 2 * self.size * self.data_loss(weights, value)
            if self.loss.name == "huber":
                # Outliers inflate this loss, but not its clipped errors.
                residual = self.dispersion * self.n_targets
            noise = T["gain"] * residual / (self.n_targets - self.n_determined)
        moved = 0.0
        for k, layer in enumerate(self.loss.architecture.matrices(weights)):
            squares = (layer[:, :-1] ** 2).sum(axis=0) + 1e-30
            determined = spectra[k].determined[:-1] + 1e-30
            variance = squares.sum() / determined.sum()
            if (k == 0 and T["ard"]) or T["hid"]:
                # Each input has its own, drawn towards the layer's where it has little evidence.
                prior = T["pool"]
                variance = (squares + prior * variance) / (determined + prior)
            if k == len(spectra) - 1:
                variance = variance / T["lastg"]
            ratio = np.clip((noise / variance / self.alphas[k]) ** T["rate"], 1 / T["step"], T["step"])
            self.alphas[k] = np.clip(self.alphas[k] * ratio, 1e-20, 1e6)
            moved += determined @ np.abs(np.log(ratio))
        self._apply()
        return moved / max(self.n_determined, 1.0)
