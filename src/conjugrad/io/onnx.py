"""A model as an ONNX graph, made only of operators that ONNX Runtime has in both precisions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._util.checks import Floats
from .._util.extras import require_extra
from ..model import calendar
from ..model.ensemble import Ensemble
from ..model.scaling import Scaling
from ..model.stages import Embedding
from .formula import Formula, Slot

with require_extra("onnx"):
    from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

# Those of ONNX 1.8. The package's own default is often newer than any runtime reads.
OPSET = 13
IR_VERSION = 7
# Protocol Buffers cannot write a larger message.
MAX_BYTES = 2**31 - 1


def to_onnx(formula: Formula, dtype: DTypeLike) -> ModelProto:
    graph = _Graph(_precision(dtype))
    if sum(term.members.size for term in formula.terms) * graph.dtype.itemsize > MAX_BYTES:
        raise ValueError("The weights exceed the 2 GB that one ONNX file can hold.")
    x = "X" if formula.table is None else _complete(graph, "X", formula)
    terms = []
    for term in formula.terms:
        z = _scale(graph, x, term.scaling)
        y = graph.node("Sum", *_networks(graph, z, term))
        terms.append(graph.times(y, term.y_scale / len(term.members)))
    graph.shift(
        graph.node("Sum", *terms), np.sum([term.y_offset for term in formula.terms], axis=0)
    )
    graph.nodes[-1].output[0] = "Y"

    inputs = [helper.make_tensor_value_info("X", graph.element, ["rows", formula.n_inputs])]
    outputs = [helper.make_tensor_value_info("Y", graph.element, ["rows", formula.n_outputs])]
    return helper.make_model(
        helper.make_graph(graph.nodes, "conjugrad", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="conjugrad",
        doc_string="\n".join(formula.describe()),
    )


def _precision(dtype: DTypeLike) -> np.dtype[Any]:
    try:
        if np.dtype(dtype) in (np.float64, np.float32):
            return np.dtype(dtype)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"dtype must be float64 or float32; got {dtype!r}.")


class _Graph:
    """Nodes in the order of their making. A value is its name; anything else is a constant."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype, self.element = dtype, helper.np_dtype_to_tensor_dtype(dtype)
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def rounded(self, values: ArrayLike) -> Any:
        try:
            with np.errstate(over="raise"):
                return np.asarray(values, np.float64).astype(self.dtype)
        except FloatingPointError:
            raise ValueError(
                "The model's weights or scales are beyond the range of float32. Export float64."
            ) from None

    def constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(self.rounded(x)) for x in inputs]
        result = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], result, **attributes))
        return result

    def columns(self, x: str, indices: ArrayLike) -> str:
        return self.node("Gather", x, self.constant(np.array(indices, np.int64)), axis=1)

    # ONNX Runtime drops an Add or a Mul whose one constant is 0 or 1 once rounded to float32,
    # even from a float64 graph. These two keep such a step out of its sight.

    def shift(self, x: str, offset: Floats) -> str:
        return self.node("Sum", x, offset) if offset.any() else x

    def times(self, x: str, factor: Floats) -> str:
        if (factor == 1).all():
            return x
        if (np.abs(factor - 1) < 1e-6).all():
            x, factor = self.node("Mul", x, 0.5), 2 * factor
        self.rounded(1 / factor[factor != 0])  # refuses a factor that would round to zero
        return self.node("Mul", x, factor)


def _complete(graph: _Graph, x: str, formula: Formula) -> str:
    """The table's inputs, which are made by kind and then put in order."""
    table, sources, parts, order = formula.table, formula.sources, [], list[int]()
    assert table is not None
    if len(numbers := table.quantities.inputs):
        values = graph.columns(x, sources[table.quantities.values])
        parts.append(graph.node("Where", graph.node("IsNaN", values), table.fills[numbers], values))
        order += numbers.tolist()
    if len(flagged := table.flagged.values):
        missing = graph.node("IsNaN", graph.columns(x, sources[flagged]))
        parts.append(graph.node("Cast", missing, to=graph.element))
    for place, feature in table.cycles:
        own = sources[place.value : place.value + place.column.n_values]
        parts.append(
            _cycle(graph, graph.node("Sum", *(graph.columns(x, [i]) for i in own)), feature)
        )
    order += range(table.width, table.n_dense)
    for slot, n, inputs in formula.categories():
        parts.append(_place(graph, x, slot, n))
        if slot.place.column.width:
            whole = graph.node("Cast", parts[-1], to=TensorProto.INT64)
            parts[-1] = graph.node("GatherND", np.vstack([np.eye(n), table.fills[inputs]]), whole)
        order += range(inputs.start, inputs.stop)
    return graph.columns(graph.node("Concat", *parts, axis=1), np.argsort(order))


def _place(graph: _Graph, x: str, slot: Slot, n: int) -> str:
    """That of a row's category, or n if it has none."""
    node, own = graph.node, graph.columns(x, range(slot.start, slot.start + slot.size))
    if slot.codes is None:
        switches = node("Cast", node("Less", 0.5, own), to=graph.element)
        return node("Gemm", switches, np.arange(-n, 0)[:, None], [n])
    numbers, places, of_missing = slot.codes
    if len(np.unique(graph.rounded(numbers))) < len(numbers):
        raise ValueError(
            f"float32 cannot tell the codes of column {slot.place.column.name!r} apart. "
            "Export float64."
        )
    near = _search(graph, own, [numbers])
    gap = node("Abs", node("Sub", node("Gather", numbers, near), own))
    found = node("Where", node("Less", 0, gap), n, node("Gather", places, near))
    return node("Where", node("IsNaN", own), of_missing, found)


def _search(graph: _Graph, x: str, knots: Sequence[Any]) -> str:
    """For each column of x, the knot that starts its interval, numbered through all the columns'.

    ONNX has no search, so the steps of a bisection are written out.
    """
    node, left = graph.node, np.array([len(own) - 1 for own in knots], np.int64)
    joined = graph.constant(graph.rounded(np.concatenate(knots)))
    low = node("Expand", graph.constant(np.cumsum(left + 1) - left - 1), node("Shape", x))
    while (half := left // 2).any():
        middle = node("Add", low, graph.constant(half))
        low = node("Where", node("Less", x, node("Gather", joined, middle)), low, middle)
        left = left - half
    return low


def _locate(graph: _Graph, x: str, stage: Embedding) -> list[tuple[str, str]]:
    """The two rows of the table that each lookup reads, with their shares."""
    node, knots = graph.node, [lookup.knots for lookup in stage.lookups]
    x = graph.columns(x, [lookup.input for lookup in stage.lookups])
    low = _search(graph, x, knots)
    slopes = np.concatenate([np.append(1 / np.diff(own), 0) for own in knots])
    above = node("Sub", x, node("Gather", np.concatenate(knots), low))
    above = node("Max", node("Min", node("Mul", above, node("Gather", slopes, low)), 1), 0)
    above = node("Unsqueeze", above, graph.constant(np.array([2], np.int64)))
    high = node("Add", low, graph.constant(np.array(1, np.int64)))
    return [(low, node("Sub", 1, above)), (high, above)]


def _cycle(graph: _Graph, clock: str, feature: calendar.Wave | calendar.Weekday) -> str:
    node = graph.node
    if isinstance(feature, calendar.Wave):
        turns = node("Div", node("Mod", clock, feature.period, fmod=1), feature.period)
        value = node("Sin", node("Mul", node("Sum", turns, feature.phase), 2 * np.pi))
    else:
        # The first remainder is negative before 1970.
        week = 7 * calendar.DAY
        shifted = node(
            "Sum", node("Mod", clock, week, fmod=1), 2 * week - feature.day * calendar.DAY
        )
        is_that_day = node("Less", node("Mod", shifted, week, fmod=1), calendar.DAY)
        value = node("Cast", is_that_day, to=graph.element)
    return node("Where", node("IsNaN", clock), 0, value)


def _standardise(graph: _Graph, x: str, offset: Floats, scale: Floats) -> str:
    # What float32 rounds off a large offset is taken away in a second step.
    leading = graph.rounded(offset)
    return graph.times(graph.shift(graph.shift(x, -leading), leading - offset), 1 / scale)


def _asinh(graph: _Graph, u: str) -> str:
    """ONNX Runtime's own has no float64 kernel. Divided by `unit`, no square overflows."""
    node = graph.node
    size = node("Min", node("Abs", u), min(1e300, float(np.finfo(graph.dtype).max) / 4))
    unit = node("Max", size, 1)
    legs = node("Div", size, unit), node("Div", 1, unit)
    root = node("Mul", unit, node("Sqrt", node("Sum", *(node("Mul", leg, leg) for leg in legs))))
    return node("Mul", node("Sign", u), node("Log", node("Add", size, root)))


def _scale(graph: _Graph, x: str, scaling: Scaling) -> str:
    if (is_warped := np.isfinite(scaling.width)).any():
        u = _standardise(graph, x, scaling.centre, np.where(is_warped, scaling.width, 1))
        x = graph.node("Where", graph.constant(is_warped), _asinh(graph, u), x)
    z = _standardise(graph, x, scaling.offset, scaling.scale)
    if np.isinf(scaling.knee).all():
        return z
    node = graph.node
    # As in the core, an input that overflowed when scaled still gives a finite value.
    size = node("Min", node("Abs", z), min(1e308, float(np.finfo(graph.dtype).max)))
    inside = node("Min", size, scaling.knee)
    beyond = node("Log", node("Add", node("Sub", size, inside), 1))
    return node("Mul", node("Sign", z), node("Add", inside, beyond))


def _networks(graph: _Graph, z: str, term: Ensemble) -> Iterator[str]:
    node, architecture, first = graph.node, term.architecture, term.architecture.embedded
    reads = _locate(graph, z, first) if first else []
    if first:
        # Gemm needs a column, so with no dense inputs it gets one, and zeros for its weights.
        z = graph.columns(z, range(max(first.n_dense, 1)))
    for flat in term.members:
        x, stages = z, zip(architecture.parameters(flat), architecture.stages, strict=True)
        for (weights, biases), stage in stages:
            weights = weights if weights.size else np.zeros((stage.n_units, 1))
            # Not MatMul: ONNX Runtime would fold a scale next to it into a float32 attribute.
            x = node("Gemm", x, weights.T, biases)
            if isinstance(stage, Embedding):
                table = graph.constant(graph.rounded(stage.table(flat)))
                rows = (node("Mul", node("Gather", table, at), share) for at, share in reads)
                lookups = graph.constant(np.array([1], np.int64))
                x = node("Sum", x, node("ReduceSum", node("Sum", *rows), lookups, keepdims=0))
            x = _activate(graph, x, stage.activation)
        yield x


def _activate(graph: _Graph, z: str, function: str) -> str:
    node = graph.node
    match function:
        case "identity":
            return z
        case "logistic" | "silu":
            # ONNX Runtime's Sigmoid loses small probabilities, and in a product it becomes an
            # operator that has no float64 kernel. The bound keeps -inf from giving NaN.
            top = 1 if function == "logistic" else node("Max", z, -750)
            return node("Div", top, node("Add", node("Exp", node("Neg", z)), 1))
        case "softplus":
            small = node("Exp", node("Neg", node("Abs", z)))
            return node("Add", node("Relu", z), node("Log", node("Add", small, 1)))
        case _:
            # ONNX has tanh, relu, sin, exp and softmax under the same names.
            return node(function.capitalize(), z)
