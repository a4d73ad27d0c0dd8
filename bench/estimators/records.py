"""One JSON file for each fit, so that models can be measured at different times."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

Record = dict[str, Any]
RESULTS = Path(__file__).parents[1] / "results"


def save(folder: Path, record: Record) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "{set}.{split}.{model}.json".format(**record)).write_text(json.dumps(record))


class Records:
    """The saved records of some sets and splits."""

    def __init__(self, folder: Path, sets: list[str], splits: int) -> None:
        self._splits = splits
        self._records: dict[tuple[str, str], list[Record]] = defaultdict(list)
        for path in folder.glob("*.json"):
            record = json.loads(path.read_text())
            if record["set"] in sets and record["split"] < splits:
                self._records[record["set"], record["model"]].append(record)
        self.models = {model for _, model in self._records}

    def mean(self, name: str, model: str, field: str) -> float:
        """Return the mean over the splits; NaN if one is missing, as means would not compare."""
        records = self._records.get((name, model), [])
        if len(records) < self._splits:
            return np.nan
        return float(np.mean([record.get(field, np.nan) for record in records]))

    def ratio(self, name: str, model: str, peer: str, field: str) -> float:
        return self.mean(name, model, field) / self.mean(name, peer, field)

    def threads(self, model: str) -> str:
        counts = {r["threads"] for rs in self._records.values() for r in rs if r["model"] == model}
        return " and ".join(map(str, sorted(counts)))
