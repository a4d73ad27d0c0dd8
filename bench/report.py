"""What every benchmark's printed report needs."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

import numpy as np


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def geometric_mean(values: Iterable[float]) -> float:
    """Return the geometric mean. A zero or NaN shows in the result and is never dropped."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.exp(np.mean(np.log(list(values)))))


def cell(value: float, template: str) -> str:
    """Format a figure, or a dash for NaN, which stands for "not measured"."""
    return "-" if np.isnan(value) else template.format(value)


def duration(seconds: float) -> str:
    if not np.isfinite(seconds):
        return "-"
    for unit, size in (("us", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def hardware_line(*packages: str) -> str:
    """Describe the processor and the versions of NumPy, SciPy and any further packages."""
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.+)", text)
    name = model[1] if model else platform.processor() or platform.machine()
    simd = [label for flag, label in (("avx2", "AVX2"), ("avx512f", "AVX-512")) if flag in text]
    versions = [f"{name} {metadata.version(name)}" for name in ("numpy", "scipy", *packages)]
    machine = ", ".join([name, f"{os.cpu_count()} cores", *simd, platform.system()])
    return f"{machine}; Python {platform.python_version()}, {', '.join(versions)}"
