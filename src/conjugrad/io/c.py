"""A model as one C99 source file."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ..model import calendar
from ..model.table import Table
from .formula import Formula

# Each is finite wherever its true value is, and passes a NaN on.
_UNITS = {
    "tanh": "tanh(z[i])",
    "logistic": "z[i] < 0 ? exp(z[i]) / (1 + exp(z[i])) : 1 / (1 + exp(-z[i]))",
    "relu": "z[i] < 0 ? 0 : z[i]",
    "silu": "z[i] < -700 ? 0 : z[i] / (1 + exp(-z[i]))",
    "softplus": "(z[i] < 0 ? 0 : z[i]) + log1p(exp(-fabs(z[i])))",
    "exp": "exp(z[i])",
}

_SOFTMAX = """\
    double top = z[0], sum = 0;
    for (long i = 1; i < n; i++) top = z[i] > top ? z[i] : top;
    for (long i = 0; i < n; i++) sum += z[i] = exp(z[i] - top);
    for (long i = 0; i < n; i++) z[i] /= sum;"""

_LAYER = """\
/* w has a row for each input and then a row of biases, so that the inner loop vectorises. */
static void {name}_layer(const double *w, long n_in, long n_out, const double *in, double *out)
{{
    for (long j = 0; j < n_out; j++) out[j] = w[n_in * n_out + j];
    for (long i = 0; i < n_in; i++, w += n_out) {{
        const double value = in[i];
        for (long j = 0; j < n_out; j++) out[j] += w[j] * value;
    }}
}}
"""


def to_c(formula: Formula, name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(
            "name must be a C identifier: ASCII letters, digits and underscores, not starting "
            f"with a digit; got {name!r:.80}."
        )
    return "\n".join(_Source(formula, name).lines()) + "\n"


class _Source:
    """Every name in the file starts with the model's, so that several can be included together."""

    def __init__(self, formula: Formula, name: str) -> None:
        self.formula, self.model, self.name = formula, formula.model, name
        self.architecture = formula.model.architecture
        self.sizes = self.architecture.layer_sizes
        self.functions = self.architecture.activations
        # Layers take turns in two buffers.
        self.widths = max(self.sizes[::2]), max(self.sizes[1::2])
        self.signature = f"void {name}_predict(const double *x, double *y)"

    def lines(self) -> Iterator[str]:
        yield from self._header()
        yield f"#include <math.h>\n\n{self.signature};\n"
        stages = (stage for x in self.model.members for stage in self.architecture.parameters(x))
        yield self._array("weights", np.concatenate([np.append(w.T, b) for w, b in stages]))
        yield self._array("y_offset", self.model.y_offset)
        yield self._array("y_factor", self.model.y_scale / len(self.model.members))
        yield from self._inputs()
        yield _LAYER.format(name=self.name)
        for function in sorted(set(self.functions) - {"identity"}):
            yield f"static void {self.name}_apply_{function}(long n, double *z)\n{{"
            if function == "softmax":
                yield _SOFTMAX
            else:
                yield f"    for (long i = 0; i < n; i++)\n        z[i] = {_UNITS[function]};"
            yield "}\n"
        yield from self._predict()

    def _header(self) -> Iterator[str]:
        notes = [
            *self.formula.describe(),
            "",
            "One call computes one row; x and y must not overlap. It is thread-safe, and its",
            f"buffers take {8 * sum(self.widths)} bytes of stack. Link with -lm, and do not use",
            "-ffast-math, which drops the tests for NaN and may reorder the scaling.",
        ]
        yield f"/* {self.signature}\n *"
        yield from (f" * {line}".rstrip() for line in notes)
        yield " */"

    def _array(self, label: str, values: ArrayLike, kind: str = "double") -> str:
        # repr gives the shortest digits that read back as the same double.
        items = [repr(value).replace("inf", "INFINITY") for value in np.ravel(values).tolist()]
        rows = "".join(f"    {', '.join(items[i : i + 4])},\n" for i in range(0, len(items), 4))
        return f"static const {kind} {self.name}_{label}[{len(items)}] = {{\n{rows}}};\n"

    def _inputs(self) -> Iterator[str]:
        name, table, scaling = self.name, self.formula.table, self.model.scaling
        n_coded = self.formula.n_inputs
        if table is None:
            body = f"    for (long i = 0; i < {n_coded}; i++) z[i] = x[i];"
        else:
            yield self._array("x_fill", table.fills)
            yield self._array("x_offset", scaling.offset)
            yield self._array("x_factor", 1 / scaling.scale)
            yield self._array("x_knee", scaling.knee)
            body = (
                f"    for (long i = 0; i < {n_coded}; i++) "
                f"z[i] = isnan(x[i]) ? {name}_x_fill[i] : x[i];\n"
            )
            if n_flags := len(table.flagged.inputs):
                yield self._array("x_flagged", table.flagged.inputs, "long")
                body += (
                    f"    for (long i = 0; i < {n_flags}; i++) "
                    f"z[{n_coded} + i] = isnan(x[{name}_x_flagged[i]]) ? 1 : 0;\n"
                )
            body += "".join(_cycles(table))
            body += f"""\
    for (long i = 0; i < {self.sizes[0]}; i++) {{
        /* The offset is its own step: folded into the biases, it would lose digits. */
        const double scaled = (z[i] - {name}_x_offset[i]) * {name}_x_factor[i];
        const double knee = {name}_x_knee[i], excess = fabs(scaled) - knee;
        z[i] = excess > 0 ? copysign(knee + log1p(fmin(excess, 1e308)), scaled) : scaled;
    }}"""
        yield f"static void {name}_inputs(const double *x, double *z)\n{{\n{body}\n}}\n"

    def _predict(self) -> Iterator[str]:
        name, each_output = self.name, f"for (long j = 0; j < {self.sizes[-1]}; j++)"
        yield f"""\
{self.signature}
{{
    double a[{self.widths[0]}], b[{self.widths[1]}];
    const double *w = {name}_weights;
    {each_output} y[j] = 0;
    for (long network = 0; network < {len(self.model.members)}; network++) {{
        {name}_inputs(x, a);"""
        here, there = "a", "b"
        for (n_in, n_out), function in zip(pairwise(self.sizes), self.functions, strict=True):
            yield f"        {name}_layer(w, {n_in}, {n_out}, {here}, {there});"
            if function != "identity":
                yield f"        {name}_apply_{function}({n_out}, {there});"
            yield f"        w += {(n_in + 1) * n_out};"
            here, there = there, here
        yield f"        {each_output} y[j] += {here}[j];\n    }}"
        yield f"    {each_output} y[j] = y[j] * {name}_y_factor[j] + {name}_y_offset[j];"
        yield "}"


def _cycles(table: Table) -> Iterator[str]:
    for index, (place, feature) in enumerate(table.cycles, table.n_inputs - len(table.cycles)):
        clock = " + ".join(f"x[{place.input + i}]" for i in range(place.column.n_values))
        if isinstance(feature, calendar.Wave):
            turns = f"fmod({clock}, {feature.period}) / {feature.period} + {feature.phase}"
            value = f"sin(({turns}) * {2 * np.pi})"
        else:
            value = f"fmod(fmod(floor(({clock}) / {calendar.DAY}), 7) + 7, 7) == {feature.day}"
        yield f"    z[{index}] = isnan({clock}) ? 0 : {value};\n"
