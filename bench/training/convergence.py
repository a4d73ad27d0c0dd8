"""Time to come within 1% of the loss that L-BFGS-B has after 200 and 2,000 evaluations.

Everyone gets the same standardised data, tanh network, start, objective and two cores. Peers are
not charged for compiling; conjugrad is charged for all its set-up. Each seed is judged against
whichever peer was fastest on that seed.
"""

import argparse
import sys
from pathlib import Path
from statistics import median, mode

from bench import cores, datasets
from bench.problem import Problem
from bench.report import duration, geometric_mean, hardware_line, markdown_table
from bench.training import ours, plot, race
from bench.training.race import BUDGETS, Race

Races = dict[str, list[Race]]  # by data set, one for each seed


def _speed_up(races: list[Race], budget: int) -> float:
    return median(one.speed_up(budget) for one in races)


def _set_row(name: str, races: list[Race], budget: int) -> list[str]:
    times, winners = zip(*(one.fastest_peer(budget) for one in races), strict=True)
    runs = [one.runs[budget] for one in races]
    return [
        name,
        datasets.group(name),
        mode(winners),
        duration(median(times)),
        duration(median(run.seconds for run in runs)),
        mode(run.method for run in runs),
        f"{median(run.evaluations for run in runs):.0f}",
        f"**{_speed_up(races, budget):.1f}x**",
        ", ".join(f"{one.speed_up(budget):.1f}" for one in races),
    ]


def _summary_row(task: str, group: str, races: Races) -> list[object]:
    row = [task, group, len(races)]
    for budget in BUDGETS:
        ratios = {name: _speed_up(seeds, budget) for name, seeds in races.items()}
        reached = [ratio for ratio in ratios.values() if ratio > 0]
        mean = f"**{geometric_mean(reached):.1f}x**" if reached else "-"
        if missed := len(ratios) - len(reached):
            mean += f" without {missed} missed"
        worst = min(ratios, key=ratios.get)
        row += [mean, f"{ratios[worst]:.1f}x ({worst})"]
    return row


def report(tasks: dict[str, Races]) -> None:
    print(hardware_line("jax", "torch"))
    print("Medians over the seeds. A speed-up of 0 means that conjugrad missed the goal.")
    header = ["Set", "Group", "Fastest peer", "Its time", "conjugrad", "Method", "Evaluations"]
    for budget in BUDGETS:
        rows = [_set_row(*item, budget) for races in tasks.values() for item in races.items()]
        print(f"\n### To L-BFGS-B's loss after {budget:,} evaluations\n")
        print(markdown_table([*header, "Speed-up", "By seed"], rows))

    rows = []
    for task, races in tasks.items():
        for group in (*datasets.GROUPS, "all"):
            members = {n: r for n, r in races.items() if group in (datasets.group(n), "all")}
            if members:
                rows.append(_summary_row(task, group, members))
    columns = [f"{budget:,}: {kind}" for budget in BUDGETS for kind in ("geometric mean", "worst")]
    print(f"\n### Summary\n\n{markdown_table(['Task', 'Group', 'Sets', *columns], rows)}")


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[32, 32], help="hidden layers")
    parser.add_argument("--alpha", type=float, default=0.1)
    parser.add_argument("--max-rows", type=int, default=4000)
    parser.add_argument("--seeds", type=int, default=3, help="number of starts")
    parser.add_argument("--method", default="auto", help="conjugrad's method")
    parser.add_argument("--plot", type=Path, help="PNG file for the first seed's loss against time")
    parser.add_argument("--results", type=Path, default=Path(__file__).parents[1] / "results/races")
    parser.add_argument(
        "--reuse-peers", action="store_true", help="read the peers' runs from --results, if there"
    )
    return datasets.parse_with_sets(parser)


def main() -> None:
    args = _parse()
    tasks: dict[str, Races] = {"regression": {}, "classification": {}}
    with cores.limited_to(ours.THREADS):
        for name in args.sets:
            print(f"racing on {name}", file=sys.stderr)
            data = datasets.load(name, args.data).sample(args.max_rows).standardised()
            races = tasks["classification" if data.is_classification else "regression"][name] = []
            for seed in range(args.seeds):
                problem = Problem.from_dataset(data, args.widths, args.alpha, seed)
                key = "_".join(map(str, [name, problem.rows, *args.widths, args.alpha, seed]))
                saved = args.results / f"{key}.json"
                races.append(race.run(problem, args.method, saved, args.reuse_peers))
    print(f"Hidden layers {args.widths}, alpha {args.alpha}, at most {args.max_rows:,} rows.")
    report(tasks)
    if args.plot:
        plot.save({n: r[0] for races in tasks.values() for n, r in races.items()}, args.plot)


if __name__ == "__main__":
    main()
