"""The Jacobian's part of a C file. It reads the arrays and functions that c.py has defined."""

from collections.abc import Iterator

import numpy as np

from ..model import calendar
from ..model.ensemble import Ensemble
from ..model.stages import Embedding
from .formula import Formula

# Each is the slope at z[i], where e is exp(-|z[i]|) and so cannot overflow.
_GATE = "(z[i] < 0 ? e : 1) / (1 + e)"
_SLOPES = {
    "identity": "(void)z, 1",
    "tanh": "4 * e * e / ((1 + e * e) * (1 + e * e))",
    "logistic": "e / ((1 + e) * (1 + e))",
    "relu": "z[i] > 0",
    "silu": f"{_GATE} + (e > 0 ? z[i] * e / ((1 + e) * (1 + e)) : 0)",
    "softplus": _GATE,
    "sin": "cos(z[i])",
    "exp": "exp(z[i])",
}

_BACK = """\
/* The transpose of a layer's product, without its biases. */
static void {name}_back(const double *w, long n_in, long n_out, const double *out, double *in)
{{
    for (long i = 0; i < n_in; i++, w += n_out) {{
        double sum = 0;
        for (long j = 0; j < n_out; j++) sum += w[j] * out[j];
        in[i] = sum;
    }}
}}
"""

_SCALE_SLOPES = """\
/* z is x after scaling. Past the knee, its slope falls by as much as z has risen. */
static void {name}_scale_slopes(const double *s, long n, const double *x, const double *z,
    double *slopes)
{{
    for (long i = 0; i < n; i++, s += 5) {{
        const double warp = s[1] > 0 ? s[1] / hypot(1, (x[i] - s[0]) * s[1]) : 1;
        slopes[i] = warp * s[3] * exp(-fmax(fabs(z[i]) - s[4], 0));
    }}
}}
"""

_RISE = """\
/* A lookup's slope along the deltas. At a knot it is the mean of the slopes on either side. */
static double {name}_rise(const double *table, long n_out, const double *knots, long n, double x,
    const double *deltas)
{{
    const long near = (long){name}_position(knots, n, x);
    double total = 0;
    for (long k = near > 0 ? near - 1 : 0; k <= near && k < n - 1; k++) {{
        const double *row = table + k * n_out;
        double sum = 0;
        if (x < knots[k] || x > knots[k + 1]) continue;
        for (long j = 0; j < n_out; j++) sum += (row[n_out + j] - row[j]) * deltas[j];
        total += (x > knots[k] && x < knots[k + 1] ? 1 : 0.5) * sum / (knots[k + 1] - knots[k]);
    }}
    return total;
}}
"""


def signature(name: str) -> str:
    return f"void {name}_jacobian(const double *x, double *jacobian)"


def buffer_sizes(formula: Formula) -> dict[str, int]:
    sizes = [term.architecture.layer_sizes for term in formula.terms]
    n_inputs, widest, n_units = sizes[0][0], max(map(max, sizes)), max(sum(s[1:]) for s in sizes)
    by_input = dict.fromkeys(("inputs", "scaled", "stretch"), n_inputs)
    return by_input | {"slopes": n_units, "result": formula.n_outputs, "a": widest, "b": widest}


def lines(formula: Formula, name: str, forward: list[list[list[str]]]) -> Iterator[str]:
    """`forward` has, for each term and stage, the statements that compute its net inputs."""
    terms, n_outputs = formula.terms, formula.n_outputs
    yield _BACK.format(name=name)
    if any(term.scaling.compiled for term in terms):
        yield _SCALE_SLOPES.format(name=name)
    if any(_interpolated(term) for term in terms):
        yield _RISE.format(name=name)
    for function in sorted(
        {f for term in terms for f in term.architecture.activations} - {"softmax"}
    ):
        yield f"static void {name}_slopes_{function}(long n, const double *z, double *slopes)\n{{"
        yield "    for (long i = 0; i < n; i++) {"
        if "e " in _SLOPES[function]:
            yield "        const double e = exp(-fabs(z[i]));"
        yield f"        slopes[i] = ({_SLOPES[function]});\n    }}\n}}\n"
    yield from _to_columns(formula, name)
    buffers = ", ".join(f"{label}[{size}]" for label, size in buffer_sizes(formula).items())
    yield f"""\
{signature(name)}
{{
    double {buffers};
    const double *w = {name}_weights;
    (void)result; /* only softmax reads it */
    {name}_inputs(x, inputs);
    for (long i = 0; i < {n_outputs * formula.n_inputs}; i++) jacobian[i] = 0;"""
    for index, term in enumerate(terms):
        n_inputs = term.architecture.layer_sizes[0]
        each_input = f"for (long i = 0; i < {n_inputs}; i++)"
        if term.scaling.compiled:
            given = f"{name}_x_scaling{index}, {n_inputs}, inputs, scaled"
            yield f"    {name}_scale({given});\n    {name}_scale_slopes({given}, stretch);"
        else:
            yield f"    {each_input} scaled[i] = inputs[i], stretch[i] = 1;"
        yield f"    for (long network = 0; network < {len(term.members)}; network++) {{"
        yield f"        {each_input} a[i] = scaled[i];"
        yield from _forward(term, name, forward[index])
        yield f"        for (long k = 0; k < {n_outputs}; k++) {{"
        yield from (f"            {line}" for line in _backward(term, name, index))
        yield f"            {each_input} a[i] *= stretch[i] * {name}_y_factor{index}[k];"
        yield f"            {name}_to_columns(x, a, jacobian + k * {formula.n_inputs});"
        yield "        }\n    }"
    yield "}"


def _interpolated(term: Ensemble) -> bool:
    first = term.architecture.embedded
    return first is not None and any(lookup.kind != "categories" for lookup in first.lookups)


def _forward(term: Ensemble, name: str, statements: list[list[str]]) -> Iterator[str]:
    """The layers take turns in a and b, as they do in a prediction."""
    first_unit = 0
    for depth, (stage, own) in enumerate(zip(term.architecture.stages, statements, strict=True)):
        given = f"{stage.n_units}, {'ba'[depth % 2]}"
        yield from own
        if stage.activation != "softmax":
            yield f"        {name}_slopes_{stage.activation}({given}, slopes + {first_unit});"
        if stage.activation != "identity":
            yield f"        {name}_apply_{stage.activation}({given});"
        yield f"        w += {stage.size};"
        first_unit += stage.n_units
    yield f"        for (long i = 0; i < {stage.n_units}; i++) result[i] = {'ba'[depth % 2]}[i];"


def _backward(term: Ensemble, name: str, index: int) -> Iterator[str]:
    """For output k, from the end of the network's weights. It leaves the gradient in a."""
    stages, first_unit, behind = term.architecture.stages, sum(term.architecture.layer_sizes[1:]), 0
    for depth, stage in reversed(list(enumerate(stages))):
        here, there = "ba"[depth % 2], "ab"[depth % 2]
        first_unit, behind = first_unit - stage.n_units, behind + stage.size
        each = f"for (long i = 0; i < {stage.n_units}; i++) {here}[i]"
        if stage.activation == "softmax":
            yield f"{each} = result[k] * ((i == k) - result[i]);"
        else:
            step = "= (i == k) *" if depth == len(stages) - 1 else "*="
            yield f"{each} {step} slopes[{first_unit} + i];"
        if not isinstance(stage, Embedding):
            yield f"{name}_back(w - {behind}, {stage.n_inputs}, {stage.n_units}, {here}, {there});"
            continue
        matrix, first_knot = behind - stage.n_rows * stage.n_units, 0
        yield f"for (long i = 0; i < {stage.n_inputs}; i++) a[i] = 0;"
        yield f"{name}_back(w - {matrix}, {stage.n_dense}, {stage.n_units}, b, a);"
        for (source, kind, knots), span in zip(stage.lookups, stage.spans, strict=True):
            if kind != "categories":
                table = f"w - {behind - span.start * stage.n_units}, {stage.n_units}"
                own = f"{name}_knots{index} + {first_knot}, {len(knots)}"
                yield f"a[{source}] += {name}_rise({table}, {own}, scaled[{source}], b);"
                first_knot += len(knots)


def _to_columns(formula: Formula, name: str) -> Iterator[str]:
    """Adds derivatives by the networks' inputs to those by x. Categories and gaps get none."""
    table = formula.table
    yield f"static void {name}_to_columns(const double *x, const double *g, double *row)\n{{"
    yield "    (void)x, (void)g, (void)row;"
    if table is None:
        yield f"    for (long i = 0; i < {formula.n_inputs}; i++) row[i] += g[i];\n}}\n"
        return
    if n_numbers := len(table.quantities.values):
        yield f"    for (long i = 0; i < {n_numbers}; i++)"
        at = f"{name}_x_from[i]"
        yield f"        if (!isnan(x[{at}])) row[{at}] += g[{name}_x_to[i]];"
    for index, (place, feature) in enumerate(table.cycles, table.first_cycle):
        if isinstance(feature, calendar.Wave):
            own = formula.sources[place.value : place.value + place.column.n_values]
            clock = " + ".join(f"x[{source}]" for source in own)
            slope = f"cos({angle(clock, feature)}) * {2 * np.pi / feature.period}"
            yield from (f"    if (!isnan({clock})) row[{i}] += g[{index}] * {slope};" for i in own)
    yield "}\n"


def angle(clock: str, wave: calendar.Wave) -> str:
    return f"(fmod({clock}, {wave.period}) / {wave.period} + {wave.phase}) * {2 * np.pi}"
