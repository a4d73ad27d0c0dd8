"""Time to predict from a mixed table: one row beside boosting, and the coding of many rows."""

import argparse
import statistics
import timeit
from collections.abc import Callable

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.ensemble import HistGradientBoostingRegressor

import conjugrad as cg
from bench.report import duration, hardware_line, markdown_table

HOLDERS: dict[str, Callable[[pd.DataFrame], object]] = {
    "pandas, categorical": lambda frame: frame,
    "pandas, text": lambda frame: _as_text(frame),
    "Polars, text": lambda frame: pl.from_pandas(_as_text(frame)),
    "Arrow, text": lambda frame: pa.Table.from_pandas(_as_text(frame), preserve_index=False),
}


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str"))


def mixed_frame(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """27 columns: 14 of floats, 2 of them with gaps, 4 of integers and 9 of 2 to 18 categories."""
    rng = np.random.default_rng(0)
    columns = {f"float {i}": rng.normal(size=n_rows) for i in range(14)}
    y = np.sin(columns["float 2"]) + columns["float 3"] * columns["float 4"]
    for name in ("float 0", "float 1"):
        columns[name][rng.random(n_rows) < 0.1] = np.nan
    columns |= {f"integer {i}": rng.integers(50, size=n_rows) for i in range(4)}
    for count in range(2, 20, 2):
        codes = rng.integers(count, size=n_rows)
        columns[f"kind {count}"] = pd.Categorical.from_codes(codes, [f"k{i}" for i in range(count)])
        y += rng.normal(size=count)[codes]
    return pd.DataFrame(columns), y + 0.3 * rng.normal(size=n_rows)


def _seconds(call: Callable[..., object], *arguments: object, repeats: int) -> float:
    return statistics.median(timeit.repeat(lambda: call(*arguments), number=1, repeat=repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000, help="of the large frame")
    frame, y = mixed_frame(parser.parse_args().rows)
    ours = cg.MLPRegressor(random_state=0).fit(frame[:5000], y[:5000])
    boosting = HistGradientBoostingRegressor(random_state=0).fit(frame[:5000], y[:5000])
    peer = _seconds(boosting.predict, frame[:1], repeats=200)
    # No public call runs the networks alone.
    inputs = np.ascontiguousarray(ours._table.inputs(ours._values(frame)))
    networks = _seconds(ours._fitted.model.compute, "outputs", inputs, 0, repeats=9)
    rows = []
    for name, hold in HOLDERS.items():
        one = _seconds(ours.predict, hold(frame[:1]), repeats=200)
        coding = _seconds(ours.predict, hold(frame), repeats=9) - networks
        rows.append([name, duration(one), f"{peer / one:.1f}x", f"{coding / networks:.2f}"])
    print(hardware_line("pandas", "polars", "pyarrow", "scikit-learn"))
    print(f"Boosting, one row: {duration(peer)}. Our networks, all rows: {duration(networks)}.")
    print(
        markdown_table(["Table", "One row", "Sooner than boosting", "Coding over networks"], rows)
    )


if __name__ == "__main__":
    main()
