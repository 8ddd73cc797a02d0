"""Writes the smoke test's model, in both of Paddle's formats.

It computes y = x @ w, which needs the BLAS library, and z = conv2d(y, kernel) + bias, which oneDNN takes over. It is
encoded here, field by field, because a model saved by Paddle holds local paths and attributes that older versions
reject.
"""

import json
import struct
from collections.abc import Iterable, Sequence
from typing import Any

from packager.files.resources import PLATFORMS

# Each parameter's shape and values. platforms/paddle/smoke/PaddleSmoke.java expects what these give.
PARAMETERS: dict[str, tuple[list[int], list[float]]] = {
    "w": ([3, 4], [0.5, -1.0, 2.0, 0.25, 1.5, 3.0, -2.0, 1.0, -0.75, 2.5, 4.0, -3.0]),
    "kernel": ([2, 1, 3, 3], [0, 1, 0, 1, -4, 1, 0, 1, 0, 1, 0, -1, 2, 0, -2, 1, 0, -1]),
    "bias": ([2], [0.5, -1.0]),
}
IMAGE, FEATURES = [1, 1, -1, 4], [1, 2, -1, 4]  # the shapes before and after the convolution
FLOAT32, DENSE_TENSOR, FEED_LIST, FETCH_LIST = 5, 7, 9, 10
# For each kind of attribute, its number in Paddle's AttrType, and the field that holds its value.
ATTRIBUTE_KINDS = {int: (0, 3), str: (2, 5), list: (3, 6), bool: (6, 10)}

Attribute = int | str | list[int] | bool


def varint(value: int) -> bytes:
    value &= (1 << 64) - 1
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def tensor(shape: Sequence[int], element_type: int = FLOAT32) -> bytes:
    return field(1, element_type) + b"".join(field(2, size) for size in shape)


def variable(name: str, shape: Sequence[int], element_type: int = FLOAT32, *, is_stored: bool = False) -> bytes:
    kind = field(1, DENSE_TENSOR) + field(3, field(1, tensor(shape, element_type)))
    return field(3, field(1, name) + field(2, kind) + field(3, is_stored))


def _attribute(name: str, value: Attribute) -> bytes:
    kind, number = ATTRIBUTE_KINDS[type(value)]
    values = value if isinstance(value, list) else [value]
    return field(4, field(1, name) + field(2, kind) + b"".join(field(number, each) for each in values))


def operator(kind: str, inputs: dict[str, str], outputs: dict[str, str], **attributes: Attribute) -> bytes:
    parts = [field(1, field(1, slot) + field(2, name)) for slot, name in inputs.items()]
    parts += [field(2, field(1, slot) + field(2, name)) for slot, name in outputs.items()]
    parts += [field(3, kind), *(_attribute(name, value) for name, value in attributes.items())]
    return field(4, b"".join(parts))


def program(variables: Iterable[bytes], inputs: list[str], operators: Iterable[bytes], outputs: list[str]) -> bytes:
    """Returns the content of a .pdmodel file."""
    lists = (("feed", FEED_LIST), ("fetch", FETCH_LIST))
    block = [
        field(1, 0) + field(2, -1),
        *(field(3, field(1, name) + field(2, field(1, kind)) + field(3, True)) for name, kind in lists),
        *variables,
        *(operator("feed", {"X": "feed"}, {"Out": name}, col=index) for index, name in enumerate(inputs)),
        *operators,
        *(operator("fetch", {"X": name}, {"Out": "fetch"}, col=index) for index, name in enumerate(outputs)),
    ]
    return field(1, b"".join(block)) + field(4, field(1, 0))


def parameters_file(parameters: dict[str, tuple[list[int], list[float]]]) -> bytes:
    """Returns the content of a .pdiparams file, which holds the tensors in the order of their names."""
    pieces = []
    for _, (shape, values) in sorted(parameters.items()):
        pieces += [struct.pack("<IQIi", 0, 0, 0, len(tensor(shape))), tensor(shape)]
        pieces.append(struct.pack(f"<{len(values)}f", *values))
    return b"".join(pieces)


CONVOLUTION: dict[str, Attribute] = {
    "strides": [1, 1],
    "paddings": [1, 1],
    "padding_algorithm": "EXPLICIT",
    "dilations": [1, 1],
    "groups": 1,
    "data_format": "NCHW",
}


def older_format() -> bytes:
    shapes = {"x": [-1, 3], "y": [-1, 4], "image": IMAGE, "old_shape": [0, -1, 4], "features": FEATURES, "z": FEATURES}
    variables = [variable(name, shape) for name, shape in shapes.items()]
    variables += [variable(name, shape, is_stored=True) for name, (shape, _) in PARAMETERS.items()]
    operators = [
        operator("mul", {"X": "x", "Y": "w"}, {"Out": "y"}, x_num_col_dims=1, y_num_col_dims=1),
        operator("reshape2", {"X": "y"}, {"Out": "image", "XShape": "old_shape"}, shape=IMAGE),
        operator(
            "conv2d", {"Input": "image", "Filter": "kernel"}, {"Output": "features"}, use_mkldnn=False, **CONVOLUTION
        ),
        operator("elementwise_add", {"X": "features", "Y": "bias"}, {"Out": "z"}, axis=1, use_mkldnn=False),
    ]
    return program(variables, ["x"], operators, ["y", "z"])


class _JsonProgram:
    """The format of Paddle 3, in which each operation's result has a number."""

    def __init__(self) -> None:
        self.operations: list[dict[str, Any]] = []

    def _result(self, shape: list[int], element_type: str = "f32") -> dict[str, Any]:
        description = [{"#": f"0.t_{element_type}"}, shape, "NCHW", [], 0]
        return {"%": len(self.operations) + 1, "TT": {"#": "0.t_dtensor", "D": description}}

    def _value(self, value: Any, number_type: str) -> dict[str, Any]:
        if isinstance(value, dict):
            return value
        if isinstance(value, list):
            return {"#": "0.a_array", "D": [self._value(each, number_type) for each in value]}
        return {"#": "0.a_" + {bool: "bool", str: "str", int: number_type}[type(value)], "D": value}

    def parameter(self, name: str) -> int:
        flags = [1, 0, 1]  # it is stored, has a gradient, and can be trained
        self.operations.append({"#": "p", "A": [0, 1, 1, name], "O": self._result(PARAMETERS[name][0]), "OA": flags})
        return len(self.operations)

    def add(self, kind: str, inputs: list[int], shape: list[int], attributes: dict[str, Any]) -> int:
        element_type, number_type = ("i64", "i64") if kind == "full_int_array" else ("f32", "i32")
        listed = [{"AT": self._value(value, number_type), "N": name} for name, value in attributes.items()]
        operands = [{"%": number} for number in inputs]
        results = [self._result(shape, element_type)]
        self.operations.append({"#": f"1.{kind}", "A": listed, "I": operands, "O": results, "OA": []})
        return len(self.operations)

    def reshape(self, operand: int, shape: list[int]) -> int:
        on_cpu = {"dtype": {"#": "1.a_dtype", "D": "int64"}, "place": {"#": "1.a_place", "D": [1, 0, ""]}}
        sizes = self.add("full_int_array", [], [len(shape)], {"value": shape, **on_cpu})
        return self.add("reshape", [operand, sizes], shape, {})


def newer_format() -> bytes:
    model = _JsonProgram()
    bias, kernel, weights = map(model.parameter, sorted(PARAMETERS))
    described = {
        "name": "x",
        "shape": {"#": "1.a_intarray", "D": [-1, 3]},
        "dtype": {"#": "1.a_dtype", "D": "float32"},
        "place": {"#": "1.a_place", "D": [0, 0, ""]},
    }
    x = model.add("data", [], [-1, 3], described)
    y = model.add("matmul", [x, weights], [-1, 4], {"transpose_x": False, "transpose_y": False})
    features = model.add("conv2d", [model.reshape(y, IMAGE), kernel], FEATURES, CONVOLUTION)
    z = model.add("add", [features, model.reshape(bias, [1, 2, 1, 1])], FEATURES, {})
    model.add("fetch", [y], [-1, 4], {"name": "y", "col": 0})
    model.add("fetch", [z], FEATURES, {"name": "z", "col": 1})
    region = {"#": "region_0", "blocks": [{"#": "block_0", "args": [], "ops": model.operations}]}
    header = {"magic": "pir", "trainable": True, "version": 1}
    return json.dumps({"base_code": header, "program": {"regions": [region]}}).encode() + b"\n"


def main() -> None:
    files = {"pdmodel": older_format(), "json": newer_format(), "pdiparams": parameters_file(PARAMETERS)}
    for ending, data in files.items():
        (PLATFORMS / "paddle" / "smoke" / f"paddle.{ending}").write_bytes(data)


if __name__ == "__main__":
    main()
