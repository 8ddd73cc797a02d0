"""Fixed-size headers as named tuples. Each field's annotation gives its size and byte order."""

import struct
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args

# The second part of each annotation is a code of the `struct` module.
U8 = Annotated[int, "B"]
U16 = Annotated[int, "H"]
U32 = Annotated[int, "I"]
U64 = Annotated[int, "Q"]
BigU32 = Annotated[int, ">I"]
BigU64 = Annotated[int, ">Q"]
Bytes4 = Annotated[bytes, "4s"]
Bytes8 = Annotated[bytes, "8s"]
Bytes16 = Annotated[bytes, "16s"]

ByteOrder = Literal["<", ">"]  # of the fields that do not fix their own
Record = TypeVar("Record", bound=NamedTuple)


@cache
def _layout(record_type: type[Any], byte_order: ByteOrder = "<") -> struct.Struct:
    codes = "".join(get_args(annotation)[1] for annotation in record_type.__annotations__.values())
    byte_order = ">" if ">" in codes else byte_order
    return struct.Struct(byte_order + codes.replace(">", ""))


def size_of(record_type: type[NamedTuple]) -> int:
    return _layout(record_type).size


def pack(record: NamedTuple) -> bytes:
    return _layout(type(record)).pack(*record)


def unpack(record_type: type[Record], data: bytes, offset: int = 0, byte_order: ByteOrder = "<") -> Record:
    return record_type._make(_layout(record_type, byte_order).unpack_from(data, offset))


def unpack_all(record_type: type[Record], data: bytes, byte_order: ByteOrder = "<") -> Iterator[Record]:
    return map(record_type._make, _layout(record_type, byte_order).iter_unpack(data))
