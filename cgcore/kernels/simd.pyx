"""The choice among the kernels' instruction sets."""

cdef extern from "tiles.h":
    const Kernels* supported_kernels(int index)

kernels = supported_kernels(0)

ACTIVATION_CODES = {
    "identity": IDENTITY, "tanh": TANH, "logistic": LOGISTIC, "relu": RELU,
    "silu": SILU, "softplus": SOFTPLUS, "exp": EXP, "softmax": SOFTMAX, "sin": SIN,
}


def instruction_sets():
    """Those this processor can run, fastest first."""
    names = []
    while supported_kernels(len(names)):
        names.append(supported_kernels(len(names)).name.decode())
    return names


def instruction_set():
    return kernels.name.decode()


def use_instruction_set(name):
    global kernels
    kernels = supported_kernels(instruction_sets().index(name))
