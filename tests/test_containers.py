"""Limits as proclimits would report them inside a container."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import proclimits
import pytest

import conjugrad as cg
from conjugrad import _core


@pytest.mark.parametrize(("quota", "most"), [(0.25, 1), (1.0, 1), (1.5, 2), (4096.0, 4096)])
@pytest.mark.skipif(proclimits.get_cpu_limit() is not None, reason="a real quota applies")
def test_a_cpu_quota_limits_the_default_threads(quota, most):
    code = (
        f"import proclimits; proclimits.get_cpu_limit = lambda: {quota}\n"
        "import conjugrad; conjugrad.show_config()"
    )
    report = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert f"threads: {min(most, _core.default_threads())}\n" in report


def test_a_memory_limit_refuses_what_the_machine_could_hold(monkeypatch):
    net, X = cg.Network([100, 1], seed=0), np.broadcast_to(1.0, (100_000, 100))
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(limit=70e6))
    with pytest.raises(MemoryError, match="GB of memory"):
        cg.Objective(net, X, X[:, 0])
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(limit=200e6))
    assert np.isfinite(cg.Objective(net, X, X[:, 0])(net.weights)[0])
