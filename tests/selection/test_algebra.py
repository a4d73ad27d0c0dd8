"""The engine's steps, evidence and posteriors against dense textbook formulas."""

import numpy as np
import pytest
from evidence_helpers import curvatures, forward, jacobian, output_variance
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import multivariate_normal

from conjugrad import _core
from conjugrad.selection.evidence import Network, View
from conjugrad.selection.evidence.bases import AdditiveBasis, JointBasis
from conjugrad.selection.evidence.candidate import Fit
from conjugrad.selection.evidence.designs import FourierDesign, LinearDesign
from conjugrad.selection.evidence.posterior import laplace
from conjugrad.selection.evidence.problem import Problem
from conjugrad.selection.evidence.regression import Solution

SIZES, ACTIVATIONS, NOISE = (3, 5, 4, 1), ("sin", "silu"), 0.3
COLUMNS = np.r_[np.tile(np.arange(4), 5), np.tile(4 + np.arange(6), 4), 10 + np.arange(5)]


def problem_of(rng, rows, binary=False):
    X = rng.normal(size=(rows, 3))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=rows)
    return Problem.of(0, View(X, 1.0 * (y > 0) if binary else y), rng.uniform(0.5, 2, rows), binary)


def design_of(problem, rng):
    curves = AdditiveBasis(problem.inputs, np.array([0, 2]), 0.8, np.array([0, 2.0]))
    return FourierDesign(problem.inputs, JointBasis(3, 1.0, rng), curves)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("in_rows", [False, True])
@pytest.mark.parametrize("rows", [13, 270])
def test_step_and_occam_factor(isa, rng, rows, in_rows, binary):
    problem, weights = problem_of(rng, rows, binary), 0.5 * rng.normal(size=len(COLUMNS))
    X, y, precisions = problem.inputs, problem.target, problem.precisions
    solver = _core.Marquardt(SIZES, ACTIVATIONS, weights, X, y, precisions, binary, in_rows)
    solver.set_variances(np.ones(15))  # so that the next call reweighs
    by_column = rng.uniform(0.1, 2, 15)
    solver.set_variances(by_column)

    prior, outputs = by_column[COLUMNS], forward(SIZES, ACTIVATIONS, weights, X)
    J = jacobian(SIZES, ACTIVATIONS, weights, X)
    hessian = J.T * (precisions * curvatures(outputs, binary)) @ J / NOISE + np.diag(1 / prior)
    determined = 1 - np.diag(np.linalg.inv(hessian)) / prior
    complexity, by_columns, left = solver.occam(NOISE)
    assert_allclose(complexity, weights**2 @ (1 / prior) + np.linalg.slogdet(hessian * prior)[1])
    assert_allclose(by_columns, np.bincount(COLUMNS, determined))
    assert_allclose(left, rows - determined.sum())
    assert_allclose(solver.misfit, problem.misfit(outputs))

    errors, damping = y - (expit(outputs) if binary else outputs), 1000.0
    downhill = J.T @ (precisions * errors) / NOISE - weights / prior
    assert solver.step(NOISE, damping, 0)
    step = np.linalg.solve(hessian + np.diag(damping / prior), downhill)
    assert_allclose(solver.weights - weights, step, atol=1e-12)


@pytest.mark.parametrize("rows", [25, 300])
@pytest.mark.parametrize("linear", [False, True])
def test_a_regressions_evidence_and_its_gradient(rng, rows, linear):
    problem = problem_of(rng, rows)
    design = LinearDesign(problem.inputs) if linear else design_of(problem, rng)
    parameters = np.append(np.log(NOISE), design.start)

    def at(point):
        return Solution(problem, design, point, np.zeros(rows))

    values, variances = design.features(design.start)[:2]
    covariance = values * variances @ values.T + np.diag(NOISE / problem.precisions)
    expected = multivariate_normal(cov=covariance).logpdf(problem.target)
    assert_allclose(at(parameters).log_marginal, expected)
    steps = 1e-5 * np.eye(len(parameters))
    slopes = [at(parameters + h).log_marginal - at(parameters - h).log_marginal for h in steps]
    gradient = at(parameters).derivatives(problem.inputs)[0]
    assert_allclose(gradient, np.divide(slopes, 2e-5), rtol=1e-3, atol=1e-3)


def test_curves_have_the_squared_exponential_kernel(rng):
    x = rng.uniform(-2, 2, (40, 1))
    units = AdditiveBasis(x, np.array([0]), 1.0, np.zeros(1)).units(np.log([2, 1 / 0.3]))
    values = np.sin(x @ units.matrix[:, :-1].T + units.matrix[:, -1])
    kernel = 2 * np.exp(-(((x - x.T) / 0.3) ** 2) / 2)
    assert_allclose(values * units.variances @ values.T, kernel, atol=1e-5)


@pytest.mark.parametrize("rows", [20, 90])
def test_predictive_variance(rng, rows):
    problem, new = problem_of(rng, rows), 2 * rng.normal(size=(600, 3))
    network = Network(SIZES, ACTIVATIONS, rng.normal(size=len(COLUMNS)))
    prior = rng.uniform(0.1, 2, len(COLUMNS))
    posterior = laplace(problem, Fit(network, prior, NOISE, 0, 0, 0), 10**6)[0]
    J, J_new = jacobian(*network, problem.inputs), jacobian(*network, new)
    covariance = np.linalg.inv(J.T * problem.precisions @ J / NOISE + np.diag(1 / prior))
    expected = (J_new @ covariance * J_new).sum(axis=1)
    assert_allclose(output_variance(network, posterior, new), expected, rtol=0.01)


@pytest.mark.parametrize("rows", [3, 30])
def test_leave_one_out_is_that_of_refitting(rng, rows):
    problem, prior = problem_of(rng, rows), rng.uniform(0.5, 2, 4)
    F, scaled = np.c_[problem.inputs, np.ones(rows)], problem.precisions / NOISE

    def refit(kept):
        covariance = np.linalg.inv(F.T * (scaled * kept) @ F + np.diag(1 / prior))
        return covariance @ F.T @ (scaled * kept * problem.target), covariance

    fit = Fit(Network((3, 1), (), refit(np.ones(rows))[0]), prior, NOISE, 0, 0, 0)
    _, outputs, variances = laplace(problem, fit, 10**6)
    for row, kept in enumerate(1 - np.eye(rows)):
        weights, covariance = refit(kept)
        assert_allclose(outputs[row], F[row] @ weights)
        assert_allclose(variances[row], F[row] @ covariance @ F[row])


def test_a_posterior_in_little_room_keeps_its_scale(rng):
    problem, new = problem_of(rng, 30), rng.normal(size=(200, 3))
    network = Network((3, 40, 40, 1), ("tanh", "tanh"), 0.3 * rng.normal(size=1841))
    fit = Fit(network, np.full(1841, 0.1), NOISE, 0, 0, 0)
    whole, thinned = (laplace(problem, fit, room)[0] for room in (10**6, 12_000))
    assert thinned.reduction.size <= 12_000 < whole.reduction.size
    ratios = output_variance(network, thinned, new) / output_variance(network, whole, new)
    assert 0.7 < np.median(ratios) < 1.3


def test_the_posterior_does_not_tell_the_rows_apart(rng):
    problem, order = problem_of(rng, 20), rng.permutation(20)
    parts = {name: getattr(problem, name)[order] for name in ("inputs", "target", "precisions")}
    network = Network(SIZES, ACTIVATIONS, rng.normal(size=len(COLUMNS)))
    fit = Fit(network, np.ones(len(COLUMNS)), NOISE, 0, 0, 0)
    first, second = (laplace(p, fit, 10**6)[0] for p in (problem, problem._replace(**parts)))
    assert_allclose(abs(first.reduction), abs(second.reduction), atol=1e-8)
