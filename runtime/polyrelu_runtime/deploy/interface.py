"""What a file claims and how it is called. Any graph will do, even one that a quantiser has rewritten."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import InputError
from ..file.container import MAX_BATCH, parse, schema
from ..file.statement import Statement, read_statement

ELEMENTS: dict[int, str] = {
    schema.TensorProto.FLOAT16: "float16",
    schema.TensorProto.FLOAT: "float32",
    schema.TensorProto.DOUBLE: "float64",
}


class Interface(NamedTuple):
    metadata: dict[str, str]
    statement: Statement
    element: str  # the dtype of the graph's input
    batch: int | None  # the fixed number of rows, if there is one

    @property
    def dtype(self) -> str:
        """That of points and outputs. A file that was converted to float16 is given float32 points."""
        return "float32" if self.element == "float16" else self.element


def read_interface(data: bytes, name: str) -> Interface:
    model = parse(data, name)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if not all(isinstance(text, str) for text in metadata.values()):  # protobuf gives bytes for those
        raise InputError("the model's metadata is not UTF-8")
    statement = read_statement(metadata)
    tensors = {value.name: value.type.tensor_type for value in (*model.graph.input, *model.graph.output)}
    shapes = {key: [dim.dim_value for dim in tensor.shape.dim] for key, tensor in tensors.items()}
    match shapes:
        case {"x": [rows, inputs], "y": [_, outputs]} if tensors["x"].elem_type in ELEMENTS:
            if (inputs, outputs) != (len(statement.variables), len(statement.outputs)):
                raise InputError(
                    "the variables and outputs in the model's statement are not those of its graph"
                )
            if not 0 <= rows <= MAX_BATCH:
                raise InputError(f"the model's batch size is not between 1 and {MAX_BATCH:,}")
            return Interface(metadata, statement, ELEMENTS[tensors["x"].elem_type], rows or None)
    raise InputError("the model's graph does not map a matrix of floats, x, to a matrix y")
