"""Writes the smoke test's model, y = x @ weights, in the program format that Paddle 1.8 to 3.3 all read.

It is encoded here, field by field, because a model saved by Paddle holds local paths and
attributes that older versions reject.
"""

import struct

from packager.files.resources import PLATFORMS

# platforms/paddle/smoke/PaddleSmoke.java expects the product of its input and these.
WEIGHTS = [[0.5, -1.0, 2.0, 0.25], [1.5, 3.0, -2.0, 1.0], [-0.75, 2.5, 4.0, -3.0]]
FLOAT32, DENSE_TENSOR, FEED_LIST, FETCH_LIST = 5, 7, 9, 10


def varint(value: int) -> bytes:
    value &= (1 << 64) - 1
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def tensor(*shape: int) -> bytes:
    return field(1, FLOAT32) + b"".join(field(2, size) for size in shape)


def variable(name: str, kind: int, *shape: int, stored: bool = False) -> bytes:
    description = field(3, field(1, tensor(*shape))) if shape else b""
    return field(3, field(1, name) + field(2, field(1, kind) + description) + field(3, stored))


def operator(kind: str, inputs: dict[str, str], output: str, **attributes: int) -> bytes:
    parts = [field(1, field(1, slot) + field(2, name)) for slot, name in inputs.items()]
    parts += [field(2, field(1, "Out") + field(2, output)), field(3, kind)]
    parts += [field(4, field(1, name) + field(2, 0) + field(3, value)) for name, value in attributes.items()]
    return field(4, b"".join(parts))


def main() -> None:
    rows, columns = len(WEIGHTS), len(WEIGHTS[0])
    block = [
        field(1, 0) + field(2, -1),
        variable("feed", FEED_LIST, stored=True),
        variable("fetch", FETCH_LIST, stored=True),
        variable("x", DENSE_TENSOR, -1, rows),
        variable("w", DENSE_TENSOR, rows, columns, stored=True),
        variable("y", DENSE_TENSOR, -1, columns),
        operator("feed", {"X": "feed"}, "x", col=0),
        operator("mul", {"X": "x", "Y": "w"}, "y", x_num_col_dims=1, y_num_col_dims=1),
        operator("fetch", {"X": "y"}, "fetch", col=0),
    ]
    shape = tensor(rows, columns)
    values = struct.pack(f"<{rows * columns}f", *(value for row in WEIGHTS for value in row))
    program, parameters = (PLATFORMS / "paddle/smoke" / name for name in ("paddle.pdmodel", "paddle.pdiparams"))
    program.write_bytes(field(1, b"".join(block)) + field(4, field(1, 0)))
    parameters.write_bytes(struct.pack("<IQIi", 0, 0, 0, len(shape)) + shape + values)


if __name__ == "__main__":
    main()
