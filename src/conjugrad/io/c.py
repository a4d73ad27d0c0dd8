"""A model as one C99 source file."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..model import calendar
from ..model.ensemble import Ensemble
from ..model.stages import Embedding, Lookup
from ..model.table import Table
from . import c_jacobian
from .formula import Formula, Slot

# Each is finite wherever its true value is, and passes a NaN on.
_UNITS = {
    "tanh": "tanh(z[i])",
    "logistic": "z[i] < 0 ? exp(z[i]) / (1 + exp(z[i])) : 1 / (1 + exp(-z[i]))",
    "relu": "z[i] < 0 ? 0 : z[i]",
    "silu": "z[i] < -700 ? 0 : z[i] / (1 + exp(-z[i]))",
    "softplus": "(z[i] < 0 ? 0 : z[i]) + log1p(exp(-fabs(z[i])))",
    "sin": "sin(z[i])",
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

_SCALE = """\
/* s has five numbers for each input: centre, 1 / width (or 0), offset, 1 / scale and knee. */
static void {name}_scale(const double *s, long n, const double *x, double *z)
{{
    for (long i = 0; i < n; i++, s += 5) {{
        const double u = s[1] > 0 ? asinh(fmax(fmin((x[i] - s[0]) * s[1], 1e300), -1e300)) : x[i];
        /* The offset is its own step: folded into the biases, it would lose digits. */
        const double scaled = (u - s[2]) * s[3], excess = fabs(scaled) - s[4];
        z[i] = excess > 0 ? copysign(s[4] + log1p(fmin(excess, 1e308)), scaled) : scaled;
    }}
}}
"""

_POSITION = """\
/* From 0 to n - 1: where x lies among n increasing knots. */
static double {name}_position(const double *knots, long n, double x)
{{
    long low = 0, high = n - 1;
    if (!(x > knots[low])) return 0;
    if (x >= knots[high]) return (double)high;
    while (high - low > 1) {{
        const long middle = (low + high) / 2;
        if (knots[middle] <= x) low = middle; else high = middle;
    }}
    return (double)low + (x - knots[low]) / (knots[high] - knots[low]);
}}
"""

_LOOK_UP = """\
/* Adds the table's row at a position, which may lie between two rows. */
static void {name}_look_up(const double *table, long n_out, double position, double *out)
{{
    const long knot = (long)position;
    const double above = position - (double)knot, *low = table + knot * n_out;
    const double *high = above > 0 ? low + n_out : low;
    for (long j = 0; j < n_out; j++) out[j] += (1 - above) * low[j] + above * high[j];
}}
"""


def to_c(formula: Formula, name: str, with_jacobian: bool) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(
            "name must be a C identifier: ASCII letters, digits and underscores, not starting "
            f"with a digit; got {name!r:.80}."
        )
    return "\n".join(_Source(formula, name, with_jacobian).lines()) + "\n"


class _Source:
    """Every name in the file starts with the model's, so that several can be included together."""

    def __init__(self, formula: Formula, name: str, with_jacobian: bool) -> None:
        self.with_jacobian = with_jacobian
        self.formula, self.terms, self.name = formula, formula.terms, name
        sizes = [term.architecture.layer_sizes for term in self.terms]
        # One buffer keeps the inputs, and the layers take turns in two more.
        self.widths = sizes[0][0], *(max(max(own[k::2]) for own in sizes) for k in (0, 1))
        self.signature = f"void {name}_predict(const double *x, double *y)"

    def lines(self) -> Iterator[str]:
        yield from self._header()
        yield f"#include <math.h>\n\n{self.signature};\n"
        blocks = [block for term in self.terms for block in _blocks(term)]
        yield self._array("weights", np.concatenate(blocks, axis=None))
        yield self._array("y_offset", sum(term.y_offset for term in self.terms))
        for index, term in enumerate(self.terms):
            yield self._array(f"y_factor{index}", term.y_scale / len(term.members))
            if (one := term.scaling).compiled:
                steps = one.centre, 1 / one.width, one.offset, 1 / one.scale, one.knee
                yield self._array(f"x_scaling{index}", np.column_stack(steps))
            if knots := [k for _, kind, own in _lookups(term) if kind != "categories" for k in own]:
                yield self._array(f"knots{index}", knots)
        kinds = {lookup.kind for term in self.terms for lookup in _lookups(term)}
        if kinds - {"categories"} or any(slot.codes for slot in self.formula.slots):
            yield _POSITION.format(name=self.name)
        if kinds:
            yield _LOOK_UP.format(name=self.name)
        yield from self._inputs()
        if any(term.scaling.compiled for term in self.terms):
            yield _SCALE.format(name=self.name)
        yield _LAYER.format(name=self.name)
        functions = {name for term in self.terms for name in term.architecture.activations}
        for function in sorted(functions - {"identity"}):
            yield f"static void {self.name}_apply_{function}(long n, double *z)\n{{"
            if function == "softmax":
                yield _SOFTMAX
            else:
                yield f"    for (long i = 0; i < n; i++)\n        z[i] = {_UNITS[function]};"
            yield "}\n"
        yield from self._predict()
        if self.with_jacobian:
            yield f"\n{c_jacobian.signature(self.name)};\n"
            forward = [list(self._net_inputs(index)) for index in range(len(self.terms))]
            yield from c_jacobian.lines(self.formula, self.name, forward)

    def _header(self) -> Iterator[str]:
        notes = [
            *self.formula.describe(),
            "",
            "One call computes one row; x and y must not overlap. It is thread-safe, and its",
            f"buffers take {8 * sum(self.widths)} bytes of stack. Link with -lm, and do not use",
            "-ffast-math, which drops the tests for NaN and may reorder the scaling.",
        ]
        if self.with_jacobian:
            notes += [
                "",
                c_jacobian.signature(self.name),
                "writes the derivative of y[k] by x[i] to jacobian[k * (values in x) + i]. It is",
                "zero for categories and missing cells. Its buffers take "
                f"{8 * sum(c_jacobian.buffer_sizes(self.formula).values())} bytes.",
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
        name, table, sources = self.name, self.formula.table, self.formula.sources
        if table is None:
            body = [f"    for (long i = 0; i < {self.formula.n_inputs}; i++) z[i] = x[i];\n"]
        else:
            body = [*_cycles(table, sources)]
            if table.width:
                yield self._array("x_fill", table.fills)
            if n_numbers := len(table.quantities.values):
                yield self._array("x_from", sources[table.quantities.values], "long")
                yield self._array("x_to", table.quantities.inputs, "long")
                body += f"""\
    for (long i = 0; i < {n_numbers}; i++) {{
        const double value = x[{name}_x_from[i]];
        z[{name}_x_to[i]] = isnan(value) ? {name}_x_fill[{name}_x_to[i]] : value;
    }}
"""
            if n_flags := len(table.flagged.values):
                yield self._array("x_flagged", sources[table.flagged.values], "long")
                body += (
                    f"    for (long i = 0; i < {n_flags}; i++) "
                    f"z[{table.width} + i] = isnan(x[{name}_x_flagged[i]]) ? 1 : 0;\n"
                )
            for slot, n_categories, inputs in self.formula.categories():
                if slot.codes:
                    yield self._array(f"codes{slot.start}", slot.codes.numbers)
                    yield self._array(f"places{slot.start}", slot.codes.places)
                lines = self._category(slot, n_categories, inputs)
                body += "    {\n", *(f"        {line}\n" for line in lines), "    }\n"
        yield f"static void {name}_inputs(const double *x, double *z)\n{{\n{''.join(body)}}}\n"

    def _category(self, slot: Slot, n: int, inputs: slice) -> Iterator[str]:
        name, at, first = self.name, slot.start, inputs.start
        yield f"double place = {n};"
        if slot.codes:
            codes, size = f"{name}_codes{at}", len(slot.codes.numbers)
            yield f"const long near = (long){name}_position({codes}, {size}, x[{at}]);"
            yield f"if ({codes}[near] == x[{at}]) place = {name}_places{at}[near];"
            yield f"if (isnan(x[{at}])) place = {slot.codes.of_missing};"
        else:
            yield f"for (long i = 0; i < {n}; i++) if (x[{at} + i] > 0.5) place = (double)i;"
        if slot.place.column.width:
            value = f"place == {n} ? {name}_x_fill[{first} + i] : place == (double)i"
            yield f"for (long i = 0; i < {n}; i++) z[{first} + i] = {value};"
        else:
            yield f"z[{first}] = place;"

    def _embedding(self, stage: Embedding, knots: str) -> Iterator[str]:
        """A first stage, which reads a and writes b."""
        name, n_units, first_knot = self.name, stage.n_units, 0
        matrix = f"w + {stage.n_rows * n_units}"
        yield f"        {name}_layer({matrix}, {stage.n_dense}, {n_units}, a, b);"
        for (source, kind, own), span in zip(stage.lookups, stage.spans, strict=True):
            position = f"a[{source}]"
            if kind != "categories":
                position = f"{name}_position({knots} + {first_knot}, {len(own)}, {position})"
                first_knot += len(own)
            yield f"        {name}_look_up(w + {span.start * n_units}, {n_units}, {position}, b);"

    def _net_inputs(self, index: int) -> Iterator[list[str]]:
        """For each stage of a term. They take turns in a and b, and w is the stage's weights."""
        for depth, stage in enumerate(self.terms[index].architecture.stages):
            if isinstance(stage, Embedding):
                yield list(self._embedding(stage, f"{self.name}_knots{index}"))
            else:
                given = f"{stage.n_inputs}, {stage.n_units}, {('a, b', 'b, a')[depth % 2]}"
                yield [f"        {self.name}_layer(w, {given});"]

    def _predict(self) -> Iterator[str]:
        name, each_output = self.name, f"for (long j = 0; j < {self.formula.n_outputs}; j++)"
        n_inputs, even, odd = self.widths
        yield f"""\
{self.signature}
{{
    double inputs[{n_inputs}], a[{even}], b[{odd}];
    const double *w = {name}_weights;
    {name}_inputs(x, inputs);
    {each_output} y[j] = 0;"""
        for index, term in enumerate(self.terms):
            yield f"    for (long network = 0; network < {len(term.members)}; network++) {{"
            if term.scaling.compiled:
                yield f"        {name}_scale({name}_x_scaling{index}, {n_inputs}, inputs, a);"
            else:
                yield f"        for (long i = 0; i < {n_inputs}; i++) a[i] = inputs[i];"
            here, there = "a", "b"
            for stage, own in zip(term.architecture.stages, self._net_inputs(index), strict=True):
                yield from own
                if stage.activation != "identity":
                    yield f"        {name}_apply_{stage.activation}({stage.n_units}, {there});"
                yield f"        w += {stage.size};"
                here, there = there, here
            yield f"        {each_output} y[j] += {here}[j] * {name}_y_factor{index}[j];\n    }}"
        yield f"    {each_output} y[j] += {name}_y_offset[j];\n}}"


def _lookups(term: Ensemble) -> tuple[Lookup, ...]:
    return first.lookups if (first := term.architecture.embedded) else ()


def _blocks(term: Ensemble) -> Iterator[ArrayLike]:
    """Its networks' weights, in the order in which the file reads them."""
    for flat in term.members:
        if first := term.architecture.embedded:
            yield first.table(flat)
        for weights, biases in term.architecture.parameters(flat):
            yield from (weights.T, biases)


def _cycles(table: Table, sources: Any) -> Iterator[str]:
    for index, (place, feature) in enumerate(table.cycles, table.first_cycle):
        clock = " + ".join(f"x[{sources[place.value + i]}]" for i in range(place.column.n_values))
        if isinstance(feature, calendar.Wave):
            value = f"sin({c_jacobian.angle(clock, feature)})"
        else:
            value = f"fmod(fmod(floor(({clock}) / {calendar.DAY}), 7) + 7, 7) == {feature.day}"
        yield f"    z[{index}] = isnan({clock}) ? 0 : {value};\n"
