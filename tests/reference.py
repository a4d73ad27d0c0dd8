"""The network and its losses in plain NumPy, sharing no code with the package."""

import subprocess
import sys
from itertools import pairwise
from textwrap import dedent

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax, xlogy

FUNCTIONS = {
    "identity": (lambda z: z, np.ones_like),
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "logistic": (expit, lambda z: expit(z) * expit(-z)),
    "relu": (lambda z: np.maximum(z, 0), lambda z: 1.0 * (z > 0)),
    "silu": (lambda z: z * expit(z), lambda z: expit(z) * (1 + z * expit(-z))),
    "softplus": (lambda z: np.logaddexp(0, z), expit),
    "sin": (np.sin, np.cos),
    "exp": (np.exp, np.exp),
    "softmax": (lambda z: softmax(z, axis=1), None),
}
ACTIVATIONS = ["tanh", "logistic", "relu", "silu", "softplus", "sin", "identity"]
OUTPUTS = ["identity", "logistic", "tanh", "softmax", "exp"]
PAIRS = [
    *((loss, output) for loss in ("squared_error", "huber") for output in OUTPUTS),
    ("log_loss", "logistic"),
    ("log_loss", "softmax"),
    ("poisson", "exp"),
    ("gamma", "exp"),
]


def matrices(net, weights):
    shapes = [(n_out, n_in + 1) for n_in, n_out in pairwise(net.layer_sizes)]
    parts = np.split(weights, np.cumsum([a * b for a, b in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def forward(net, weights, X):
    """Each layer's inputs with a column of ones, and its net inputs."""
    inputs, nets = [], []
    for layer in matrices(net, weights):
        values = FUNCTIONS[net.activation][0](nets[-1]) if nets else X
        inputs.append(np.c_[values, np.ones(len(X))])
        nets.append(inputs[-1] @ layer.T)
    return inputs, nets


def predict(net, X):
    return FUNCTIONS[net.output][0](forward(net, net.weights, X)[1][-1])


def through_output(net, z, errors):
    if net.output == "softmax":
        p = softmax(z, axis=1)
        return p * (errors - (p * errors).sum(axis=1, keepdims=True))
    return errors * FUNCTIONS[net.output][1](z)


def backward(net, weights, nets, last):
    deltas = [last]
    for layer, z in zip(matrices(net, weights)[:0:-1], nets[-2::-1], strict=True):
        deltas.insert(0, deltas[0] @ layer[:, :-1] * FUNCTIONS[net.activation][1](z))
    return deltas


def jacobian(net, X):
    nets = forward(net, net.weights, X)[1]
    first = matrices(net, net.weights)[0][:, :-1]
    seeds = (
        through_output(net, nets[-1], np.tile(e, (len(X), 1))) for e in np.eye(nets[-1].shape[1])
    )
    return np.stack([backward(net, net.weights, nets, seed)[0] @ first for seed in seeds], axis=1)


def objective(net, weights, X, y, loss="squared_error", alpha=0.0, sample_weight=None):
    share = np.ones(len(X)) if sample_weight is None else sample_weight
    inputs, nets = forward(net, weights, X)
    z = nets[-1]
    error = FUNCTIONS[net.output][0](z) - y
    if loss == "squared_error":
        losses, last = error**2 / 2, through_output(net, z, error)
    elif loss == "huber":
        losses = np.where(abs(error) < 1, error**2 / 2, abs(error) - 0.5)
        last = through_output(net, z, error.clip(-1, 1))
    elif loss == "poisson":
        losses, last = xlogy(y, y) - y * z + error, error
    elif loss == "gamma":
        ratio = y * np.exp(-z)
        losses, last = ratio - np.log(ratio) - 1, 1 - ratio
    elif net.output == "softmax":
        losses, last = -y * log_softmax(z, axis=1), error
    else:
        losses, last = -y * log_expit(z) - (1 - y) * log_expit(-z), error
    decayed = weights.copy()
    for layer in matrices(net, decayed):
        layer[:, -1] = 0
    deltas = backward(net, weights, nets, last * share[:, None])
    gradient = np.concatenate([(d.T @ a).ravel() for d, a in zip(deltas, inputs, strict=True)])
    value = share @ losses.sum(axis=1) + alpha / 2 * decayed @ decayed
    return value / share.sum(), (gradient + alpha * decayed) / share.sum()


def targets(rng, n_rows, n_outputs, loss, output):
    if loss == "poisson":
        return rng.poisson(2, (n_rows, n_outputs)).astype(float)
    if loss == "gamma":
        return rng.gamma(3, size=(n_rows, n_outputs))
    if loss != "log_loss":
        return 2 * rng.normal(size=(n_rows, n_outputs))
    if output == "softmax":
        return rng.dirichlet(np.ones(n_outputs), n_rows)
    return rng.integers(2, size=(n_rows, n_outputs)).astype(float)


def run_python(code, env=None):
    """The output of a script in a new interpreter."""
    command = [sys.executable, "-c", "import numpy as np, conjugrad as cg\n" + dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout
