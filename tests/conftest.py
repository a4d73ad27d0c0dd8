import signal

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from conjugrad import _core

quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=40, derandomize=True, **quiet)
settings.register_profile("long", max_examples=1500, **quiet)
settings.load_profile("quick")

# A shell's background job ignores Ctrl-C, for which some tests wait.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=_core.instruction_sets())
def isa(request):
    """Runs a test on each instruction set that this processor has."""
    before = _core.instruction_set()
    _core.use_instruction_set(request.param)
    yield request.param
    _core.use_instruction_set(before)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def wave(rng):
    """A smooth, noise-free function of two inputs."""
    X = rng.uniform(-1, 1, (200, 2))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] ** 2
