"""Graphs that take a table's columns, some of them text or with gaps, as graphs that take one row of numbers.

What a graph does with a category or a gap is found by asking onnxruntime, and not by following its nodes.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from core.base.errors import InputError
from core.data.tables.header import MISSING
from core.models import limits
from core.models.columns import ModelColumn
from core.models.onnx.outputs import prune
from core.models.onnx.runtime import Runtime, as_type

ROW = "netassay/row"
_UNKNOWN, _UNKNOWN_CODE = "\x7f", -(2**23)
"""Categories that no model knows."""
_MOVES = ("Identity", "Cast", "Concat", "Reshape", "Gather", "ArrayFeatureExtractor")
_MOST_BATCH = 4096
_MOST_COLUMNS, _MOST_WORDS = 2000, 3000
"""Round limits. The questions put to the graph grow with their squares."""
_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)


@dataclass(frozen=True)
class GraphInput:
    name: str
    element: int
    shape: tuple[int, ...]
    """Without the batch axis: (columns,), or () for a single one."""

    @property
    def width(self) -> int:
        return self.shape[0] if self.shape else 1


@dataclass(frozen=True)
class Layout:
    """Which values of a row go to which input. It is the graph's Feed."""

    inputs: tuple[GraphInput, ...]
    columns: tuple[ModelColumn, ...]

    @property
    def starts(self) -> list[int]:
        """Where each column starts in a row, and then the row's length."""
        return np.cumsum([0, *(column.width for column in self.columns)]).tolist()

    @property
    def elements(self) -> list[int]:
        """The type that the graph takes each column as."""
        return [each.element for each in self.inputs for _ in range(each.width)]

    def __call__(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        cells = map(_cells, self.columns, self.elements, np.split(rows, self.starts[1:-1], 1))
        return {
            each.name: np.stack([next(cells) for _ in range(each.width)], 1).reshape(-1, *each.shape)
            for each in self.inputs
        }

    def allowed(self, noise: np.ndarray) -> np.ndarray:
        """Rows (N, D) with one category on in each column of those, and whole numbers where the graph takes them."""
        parts = np.split(noise, self.starts[1:-1], 1)
        for place, (column, element, part) in enumerate(zip(self.columns, self.elements, parts, strict=True)):
            if column.categories is not None:
                parts[place] = part == part.max(1, keepdims=True, initial=0)
            elif element not in _FLOATS:
                parts[place] = (part * (1 if element == TensorProto.BOOL else 4)).round()
        return np.concatenate(parts, 1, dtype=np.float32)


def _cells(column: ModelColumn, element: int, values: np.ndarray) -> np.ndarray:
    if column.categories is None:
        return as_type(values[:, 0], element)
    chosen = np.c_[values, np.full(len(values), 0.5)].argmax(1)
    if element == TensorProto.STRING:
        return np.array([*column.categories, _UNKNOWN], object)[chosen]
    return as_type(np.array([*map(int, column.categories), _UNKNOWN_CODE]), element)[chosen]


def layout_of(model: onnx.ModelProto, inputs: Sequence[onnx.ValueInfoProto], batch: int | None) -> Layout | None:
    """None for an ordinary graph, with one input of numbers and no rule for gaps."""
    nodes, is_plain = model.graph.node, inputs[0].type.tensor_type.elem_type in (*_FLOATS, TensorProto.UINT8)
    shapes = [tuple(dim.dim_value for dim in each.type.tensor_type.shape.dim[1:]) for each in inputs]
    are_columns = all(len(shape) <= 1 and all(0 < size <= _MOST_COLUMNS for size in shape) for shape in shapes)
    has_imputer = any(node.op_type == "Imputer" for node in nodes)
    if len(inputs) == 1 and is_plain and not (has_imputer and are_columns):
        return None
    are_named = all(shape in ((), (1,)) for shape in shapes)
    if not are_columns or not (are_named or any(node.domain == "ai.onnx.ml" for node in nodes)):
        raise InputError(
            f"The model takes {'several inputs' if inputs[1:] else 'whole numbers or text'}, and not as the columns "
            "of a table. Export it with one input: a batch of images, or of rows."
        )
    taken = [
        GraphInput(each.name, each.type.tensor_type.elem_type, shape)
        for each, shape in zip(inputs, shapes, strict=True)
    ]
    limits.require_within(sum(each.width for each in taken), _MOST_COLUMNS, "columns")
    limits.require_within(batch or 1, _MOST_BATCH, "rows in its fixed batch")
    are_named = are_named and len(inputs) > 1
    columns = []
    for each in taken:
        is_category = each.element == TensorProto.STRING or (are_named and _encoders_of(model, each.name))
        columns += [ModelColumn(each.name if are_named else "", () if is_category else None)] * each.width
    for attribute in (each for node in nodes if node.op_type == "OneHotEncoder" for each in node.attribute):
        if attribute.name == "zeros":
            # onnxruntime would otherwise stop at a value that is in no category.
            attribute.i = 1
    layout = _with_categories(model, Layout(tuple(taken), tuple(columns)), batch)
    return _with_gaps(model, layout, batch) if has_imputer else layout


def _asking(model: onnx.ModelProto, names: Sequence[str], layout: Layout, batch: int | None) -> Runtime:
    """The graph with these values as its outputs."""
    asked = onnx.ModelProto()
    asked.CopyFrom(model)
    del asked.graph.output[:]
    asked.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    prune(asked.graph, keep_inputs=True)
    return Runtime(asked.SerializeToString(), layout, batch)


def _side_by_side(outputs: Sequence[np.ndarray]) -> np.ndarray:
    return np.nan_to_num(np.concatenate([each.reshape(len(each), -1) for each in outputs], 1, dtype=np.float32), nan=-1)


def _encoders_of(model: onnx.ModelProto, name: str) -> list[str]:
    """The one-hot encodings of an input of numbers, if it has no other use. Its numbers are then codes."""
    moved, found = {name}, []
    for node in model.graph.node:
        if moved.isdisjoint(node.input):
            continue
        if node.op_type == "OneHotEncoder":
            found += node.output
        elif node.op_type in _MOVES:
            moved.update(node.output)
        else:
            return []
    return found if moved.isdisjoint(output.name for output in model.graph.output) else []


def _encoded(model: onnx.ModelProto, layout: Layout) -> list[str]:
    """The values in which categories have last become numbers."""
    named = [column.name for column in layout.columns if column.name and column.categories is not None]
    of_codes = {value for name in named for value in _encoders_of(model, name)}
    makers = {name: node for node in model.graph.node for name in node.output}
    found, seen, waiting = [], set(), [output.name for output in model.graph.output]
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        given = {attribute.name for attribute in makers[name].attribute} if name in makers else set()
        if name in of_codes or "cats_strings" in given or ("keys_strings" in given and "values_strings" not in given):
            found.append(name)
        elif name in makers:
            waiting += makers[name].input
    if free := [each.name for each in layout.inputs if each.element == TensorProto.STRING and each.name in seen]:
        raise InputError(f"The model reads {free[0]:.80} as free text. Only numbers and categories can be tested.")
    return found


def _with_categories(model: onnx.ModelProto, layout: Layout, batch: int | None) -> Layout:
    """A column's categories are those of the graph's words that it treats otherwise than an unknown one."""
    texts = [place for place, column in enumerate(layout.columns) if column.categories is not None]
    if not texts:
        return layout
    lists = [each for node in model.graph.node for each in node.attribute if each.name.startswith(("cats_", "keys_"))]
    strings = tuple(sorted({word.decode(errors="replace") for each in lists for word in each.strings}))
    codes = tuple(map(str, sorted({code for each in lists for code in each.ints})))
    limits.require_within(len(strings) + len(codes), _MOST_WORDS, "categories")
    runtime = _asking(model, _encoded(model, layout), layout, batch)
    session, columns = runtime.open(), list(layout.columns)
    for place in texts:
        trial, words = list(layout.columns), strings if layout.elements[place] == TensorProto.STRING else codes
        trial[place] = replace(trial[place], categories=words)
        asked = replace(layout, columns=tuple(trial))
        rows = np.eye(len(words) + 1, asked.starts[-1], asked.starts[place], np.float32)
        rows[-1] = 0
        *answers, unknown = _side_by_side(replace(runtime, feed=asked).outputs(rows, session))
        known = {
            word: answer.tobytes() for word, answer in zip(words, answers, strict=True) if (answer != unknown).any()
        }
        gap = next((word for word in known if word.casefold() in MISSING), None)
        # An imputer makes its sign for a gap into one of the other categories.
        if gap is not None and (twins := [word for word in known if word != gap and known[word] == known[gap]]):
            del known[gap]
            gap = twins[0]
        columns[place] = replace(columns[place], categories=tuple(known), gap=gap)
    layout = replace(layout, columns=tuple(columns))
    limits.require_within(layout.starts[-1], _MOST_COLUMNS + _MOST_WORDS, "columns and categories")
    return layout


def _with_gaps(model: onnx.ModelProto, layout: Layout, batch: int | None) -> Layout:
    """A number stands in for a gap if every imputer gives the same for both, and nothing else notices the gap."""
    imputed = [node.output[0] for node in model.graph.node if node.op_type == "Imputer"]
    runtime = _asking(model, [model.graph.output[0].name, *imputed], layout, batch)
    session, columns = runtime.open(), list(layout.columns)
    row = layout.allowed(np.random.default_rng(0).random((1, layout.starts[-1])))
    before = _side_by_side(runtime.outputs(row, session)[1:])[0]
    for place, start in enumerate(layout.starts[:-1]):
        if columns[place].categories is not None:
            continue
        pair = row.repeat(2, 0)
        pair[0, start] = np.nan
        with suppress(InputError):
            after = _side_by_side(runtime.outputs(pair[:1], session)[1:])[0]
            pair[1, start] = next(iter(after[after != before]), np.nan)
            with_gap, with_number = _side_by_side(runtime.outputs(pair, session))
            if np.isfinite(pair[1, start]) and np.allclose(with_gap, with_number, rtol=1e-5):
                columns[place] = replace(columns[place], gap=float(pair[1, start]))
    return replace(layout, columns=tuple(columns))


def take_rows(model: onnx.ModelProto, layout: Layout, batch: int | None) -> None:
    """Make the graph take one input, ROW. Only the converter can run it then, for it no longer minds types.

    Each encoder of categories becomes a product with the row: every value that it gives depends on one column alone.
    """
    graph, width, nodes = model.graph, layout.starts[-1], []

    def constant(name: str, values: np.ndarray | list[int]) -> str:
        graph.initializer.append(numpy_helper.from_array(np.asarray(values), f"{ROW}/{name}"))
        return graph.initializer[-1].name

    def add(operator: str, inputs: list[str], name: str, shape: Sequence[int], **attributes: Any) -> None:
        flat, sizes = f"{ROW}/{name}/flat", constant(f"{name}/shape", [-1, *shape])
        nodes.append(helper.make_node(operator, [ROW, *inputs], [flat], **attributes))
        nodes.append(helper.make_node("Reshape", [flat, sizes], [name]))

    encoded = _encoded(model, layout)
    answers = (
        _asking(model, encoded, layout, batch).outputs(np.eye(width + 1, width, dtype=np.float32)) if encoded else []
    )
    for name, answer in zip(encoded, answers, strict=True):
        table = _side_by_side([answer])
        weights = [constant(f"{name}/weights", table[:-1] - table[-1]), constant(f"{name}/bias", table[-1])]
        add("Gemm", weights, name, answer.shape[1:])
    starts = iter(zip(layout.starts, layout.columns, strict=False))
    for each in layout.inputs:
        places = [start for start, column in islice(starts, each.width) if column.categories is None]
        if places:
            add("Gather", [constant(f"{each.name}/places", places)], each.name, each.shape, axis=1)
    nodes += [node for node in graph.node if not set(node.output).intersection(encoded)]
    kept = onnx.GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(kept.node)
    prune(graph)
