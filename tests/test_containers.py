"""Limits as proclimits would report them inside a container."""

from types import SimpleNamespace

import numpy as np
import proclimits
import pytest

import conjugrad as cg


def test_a_memory_limit_refuses_what_the_machine_could_hold(monkeypatch):
    net, X = cg.Network([100, 1], seed=0), np.broadcast_to(1.0, (100_000, 100))
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(limit=70e6))
    with pytest.raises(MemoryError, match="GB of memory"):
        cg.Objective(net, X, X[:, 0])
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(limit=200e6))
    assert np.isfinite(cg.Objective(net, X, X[:, 0])(net.weights)[0])
