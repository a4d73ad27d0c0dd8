"""Error, intervals and fit time of the default regressor on small designs, beside kriging's.

Every fit is saved as one JSON record and the tables are printed from all the records. A peer's
record is reused, and ours is measured afresh. `--models` with no names only prints.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

from bench.estimators.emulation import studies, tables
from bench.estimators.emulation.functions import FUNCTIONS, HELD_OUT, TUNING
from bench.estimators.emulation.measure import Case, Record, measure
from bench.estimators.emulation.models import MODELS, PEERS
from bench.report import hardware_line

HALVES = {"tuning": TUNING, "held-out": HELD_OUT}
# A peer takes most of a minute on 1,000 rows, so by default those run on four of each half,
# exact and with 10% noise, for one seed.
LARGE = ["borehole", "ishigami", "friedman", "front", "piston", "hartmann_6", "franke", "genz_step"]
STUDIES = {  # the function, its peers, its title, and what its error is
    "field": (studies.field, ["mlp"], "A field of 2,000 outputs", "error"),
    "optimisation": (studies.optimisation, ["gp"], "Bayesian optimisation of Branin", "regret"),
}


def _save(folder: Path, model: str, key: tuple, run: Callable[[], Record]) -> None:
    path = folder / (".".join(map(str, (*key, model))) + ".json")
    if model == "conjugrad" or not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(run() | {"model": model}))


def _load(folder: Path) -> list[Record]:
    return [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]


def run_designs(args: argparse.Namespace) -> None:
    names = [name for word in args.functions or FUNCTIONS for name in HALVES.get(word, [word])]
    cases = [
        Case(name, rows, noise, seed)
        for rows, seed, name, noise in product(args.sizes, range(args.seeds), names, args.noise)
        if args.functions or rows < 1000 or (name in LARGE and seed == 0 and noise in (0, 0.1))
    ]
    for case, model in product(cases, args.models):
        run = partial(measure, MODELS[model](case.seed), case, args.threads)
        _save(args.results / "designs", model, case, run)

    fits: tables.Fits = defaultdict(dict)
    for record in _load(args.results / "designs"):
        if (case := Case(*(record[field] for field in Case._fields))) in cases:
            fits[case][record["model"]] = record
    print(
        "Ratios are geometric means of test RMSE over that of the better peer on the same design.\n"
        "Coverage is of 95% intervals, and width is over the least that would cover 95%."
    )
    for model, (half, members) in product(args.show, HALVES.items()):
        if chosen := [name for name in names if name in members]:
            print(f"\n### {model}, {half} functions\n\n{tables.of_model(fits, model, chosen)}")


def run_study(name: str, args: argparse.Namespace) -> None:
    study, peers, title, quantity = STUDIES[name]
    makers = MODELS | {"mlp": studies.sklearn_mlp}
    models = peers if set(args.models) & set(PEERS) else []
    models = models + [model for model in args.models if model not in PEERS]
    for seed, model in product(range(args.seeds), models):
        run = partial(study, makers[model], seed, args.threads)
        _save(args.results / name, model, (seed,), run)
    print(f"\n### {title}\n\n{tables.of_study(_load(args.results / name), quantity)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["designs", *STUDIES]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--models", nargs="*", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--show", nargs="*", choices=list(MODELS), default=["conjugrad"])
    parser.add_argument("--functions", nargs="+", choices=[*HALVES, *FUNCTIONS], metavar="NAME")
    parser.add_argument("--sizes", nargs="+", type=int, default=[30, 100, 300, 1000])
    parser.add_argument("--noise", nargs="+", type=float, default=[0.0, 0.01, 0.1])
    parser.add_argument("--seeds", type=int, default=2, help="number of designs of each kind")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--results", type=Path, default=Path(__file__).parents[2] / "results")
    args = parser.parse_args()
    args.results /= "emulation"

    print(hardware_line("scikit-learn", "smt"))
    for part in args.parts:
        run_designs(args) if part == "designs" else run_study(part, args)


if __name__ == "__main__":
    main()
