"""Time calls with pytest-benchmark, and end the run with tables of ratios."""

from collections.abc import Callable, Iterator
from typing import Any

import pytest

from bench import cores
from bench.network import speed_tables

_MEDIANS = pytest.StashKey[speed_tables.Medians]()


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_MEDIANS] = {}
    if config.option.verbose <= 0:  # pytest-benchmark's own table is long; -v brings it back
        config.option.benchmark_quiet = True


@pytest.fixture(scope="module")
def threads(request: pytest.FixtureRequest) -> Iterator[int]:
    """Hold every library to two threads, or to the count that a test is parametrised with."""
    count = getattr(request, "param", 2)
    with cores.limited_to(count):
        yield count


@pytest.fixture
def timed(request: pytest.FixtureRequest, benchmark: Any, threads: int) -> Callable:
    """Return a function that times a call, notes its median and returns the call's result."""

    def run(task: str, case: object, library: str, call: Callable[[], Any]) -> Any:
        cores.settle()
        call()  # compiles, and wakes the library's threads
        benchmark.group = f"{task}, {case}, {threads} threads"
        result = benchmark(call)
        if benchmark.stats:  # there are none under --benchmark-disable
            cases = request.config.stash[_MEDIANS].setdefault((task, threads), {})
            cases.setdefault(case, {})[library] = benchmark.stats.stats.median
        return result

    return run


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if medians := config.stash[_MEDIANS]:
        terminalreporter.section("ratios of median times")
        terminalreporter.write_line(speed_tables.render(medians))
