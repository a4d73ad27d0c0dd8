"""A network and its derivatives by the inputs in 40-digit arithmetic, by mpmath's differences."""

import mpmath as mp
import numpy as np
from reference import matrices

FUNCTIONS = {
    "identity": lambda z: z,
    "tanh": mp.tanh,
    "logistic": lambda z: 1 / (1 + mp.exp(-z)),
    "relu": lambda z: max(z, 0),
    "silu": lambda z: z / (1 + mp.exp(-z)),
    "softplus": lambda z: mp.log(1 + mp.exp(z)),
    "sin": mp.sin,
    "exp": mp.exp,
}


def _outputs(net, layers, x):
    for depth, layer in enumerate(layers, 1):
        nets = [mp.fdot(row, [*x, 1]) for row in layer]
        name = net.output if depth == len(layers) else net.activation
        if name == "softmax":
            return [mp.exp(z) / mp.fsum(map(mp.exp, nets)) for z in nets]
        x = list(map(FUNCTIONS[name], nets))
    return x


def derivative(net, x, output, *inputs):
    layers = [layer.tolist() for layer in matrices(net, net.weights)]
    orders = np.bincount(inputs, minlength=len(x)).tolist() if inputs else [0] * len(x)
    with mp.workdps(40):
        return float(mp.diff(lambda *at: _outputs(net, layers, at)[output], x.tolist(), orders))
