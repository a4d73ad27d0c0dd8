"""One race: every optimizer from the same start, to losses that L-BFGS-B sets."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.problem import Problem
from bench.training import optimizers, ours
from bench.training.optimizers import REFERENCE
from bench.training.trace import Trace

BUDGETS = (200, 2000)  # L-BFGS-B's losses after so many evaluations are the goals
MARGIN = 1.01  # two runs often end in minima a fraction of a percent apart


@dataclass(frozen=True)
class Race:
    peers: dict[str, Trace]
    runs: dict[int, ours.Run]  # by budget

    def fastest_peer(self, budget: int) -> tuple[float, str]:
        """Return the seconds and the name of the first peer to reach a goal."""
        loss = goal(self.peers, budget)
        return min((trace.time_to(loss), name) for name, trace in self.peers.items())

    def speed_up(self, budget: int) -> float:
        """Return the fastest peer's time over ours; 0 if we missed the goal."""
        return self.fastest_peer(budget)[0] / self.runs[budget].seconds


def goal(peers: dict[str, Trace], budget: int) -> float:
    return MARGIN * peers[REFERENCE].loss_after(budget)


def _run_peers(problem: Problem) -> dict[str, Trace]:
    traces = {REFERENCE: optimizers.run(REFERENCE, problem, max_evals=max(BUDGETS)).trace}
    lowest = goal(traces, max(BUDGETS))
    for name in optimizers.suited_to(problem):
        if name != REFERENCE:
            # Whoever has reached the lowest goal has passed the others, so no later time can win.
            best = min(trace.time_to(lowest) for trace in traces.values())
            traces[name] = optimizers.run(name, problem, goal=lowest, max_time=best).trace
    return traces


def run(problem: Problem, method: str, saved: Path, reuse_peers: bool) -> Race:
    """Hold a race. The peers' traces are written to `saved`, or read from it if asked."""
    if reuse_peers and saved.exists():
        peers = {name: Trace(**trace) for name, trace in json.loads(saved.read_text()).items()}
    else:
        peers = _run_peers(problem)
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps({name: asdict(trace) for name, trace in peers.items()}))
    limit = 2 * peers[REFERENCE].seconds[-1]
    runs = {
        budget: ours.train(problem, method=method, f_goal=goal(peers, budget), max_time=limit)
        for budget in BUDGETS
    }
    return Race(peers, runs)
