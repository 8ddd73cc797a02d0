"""How a call passes each value on one platform, in the codes that templates/api/support/Link.java explains."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from packager.api.libclang import Type, kind_of
from packager.formats.api_model import CType
from packager.systems.kinds import Os
from packager.systems.platforms import Platform

_INTEGERS = {8: "b", 16: "s", 32: "i", 64: "j"}
_FLOATS = {32: "f", 64: "d"}
MOST_BITS_IN_REGISTERS = 128
MOST_FLOATS_IN_ARM_REGISTERS = 4
ARM_REGISTERS = 8
NOT_IN_JAVA = (
    "LONGDOUBLE",
    "INT128",
    "UINT128",
    "FLOAT128",
    "HALF",
    "COMPLEX",
    "VECTOR",
    "EXTVECTOR",
    "ATOMIC",
    "UNKNOWN",
    "UNEXPOSED",
)


class UnsupportedError(Exception):
    """A declaration cannot be bound. The text says why."""


class _Part(NamedTuple):
    """A number or a pointer in a struct. All is in bits."""

    offset: int
    bits: int
    is_float: bool
    is_padding: bool = False


def _parts_of(c_type: Type, offset: int) -> Iterator[_Part]:
    c_type = c_type.get_canonical()
    kind, bits = kind_of(c_type), 8 * c_type.get_size()
    if kind == "RECORD":
        for field in c_type.get_fields():
            start = offset + field.get_field_offsetof()
            if field.is_bitfield():
                yield _Part(start, field.get_bitfield_width(), is_float=False, is_padding=not field.spelling)
            else:
                yield from _parts_of(field.type, start)
    elif kind == "CONSTANTARRAY" and bits > 0:
        # Later elements lie beyond what any register takes.
        for index in range(min(c_type.element_count, MOST_BITS_IN_REGISTERS // 8 + 1)):
            yield from _parts_of(c_type.element_type, offset + 8 * index * c_type.element_type.get_size())
    elif kind in NOT_IN_JAVA or bits <= 0:
        raise UnsupportedError(f"it passes a struct with a {c_type.spelling} by value")
    elif offset % bits:
        raise UnsupportedError("it passes a packed struct by value")
    else:
        yield _Part(offset, bits, is_float=kind in ("FLOAT", "DOUBLE"))


def _pieces_for_x86(parts: Sequence[_Part], bits: int, step: int) -> Iterator[str]:
    """A piece goes into a floating-point register if it holds nothing else."""
    for start in range(0, bits, step):
        inside = [each for each in parts if each.offset < start + step and each.offset + each.bits > start]
        if not inside and step == max(_INTEGERS):
            raise UnsupportedError("it passes a struct with unusual padding by value")
        is_float = step in _FLOATS and all(each.is_float for each in inside)
        yield (_FLOATS if is_float else _INTEGERS)[step]


def code_of_record(record: Type, platform: Platform) -> str:
    """Returns a struct of plain numbers that this platform passes just as it passes the real one."""
    bits, step = 8 * record.get_size(), 8 * record.get_align()
    if bits <= 0 or step not in _INTEGERS:
        raise UnsupportedError("it passes an incomplete, empty or over-aligned struct by value")
    parts = list(_parts_of(record, 0))
    floats = [each for each in parts if each.is_float]
    if floats and (step < max(each.bits for each in floats) or any(each.is_padding for each in parts)):
        raise UnsupportedError("it passes a struct by value that compilers pass in different ways")
    is_uniform = bool(floats) and len(floats) == len(parts) and all(each.bits == step for each in floats)
    if platform.arch == "x86_64" and bits <= MOST_BITS_IN_REGISTERS:
        pieces = list(_pieces_for_x86(parts, bits, step))
    elif platform.arch == "aarch64" and is_uniform and bits <= MOST_FLOATS_IN_ARM_REGISTERS * step:
        pieces = [_FLOATS[step]] * (bits // step)
    elif floats == parts and len({each.bits for each in floats}) == 1 and not is_uniform:
        raise UnsupportedError("it passes an over-aligned struct by value")
    else:
        pieces = [_INTEGERS[step]] * (bits // step)
    return "{" + ",".join(f"{code}{len(list(same))}" for code, same in groupby(pieces)) + "}"


def code_of_scalar(c_type: CType) -> str:
    if c_type.kind == "integer":
        return _INTEGERS[c_type.bits] if c_type.is_signed else _INTEGERS[c_type.bits].upper()
    return _FLOATS[c_type.bits] if c_type.kind == "float" else {"void": "v", "bool": "Z", "pointer": "p"}[c_type.kind]


def with_bytes_on_the_stack(codes: Sequence[str], platform: Platform) -> list[str]:
    """Apple's Arm takes an unsigned byte widened in a register, and as a single byte on the stack."""
    if (platform.os, platform.arch) != (Os.MACOS, "aarch64"):
        return list(codes)
    adapted, least_used, most_used = [], 0, 0
    for code in codes:
        if code == "B" and least_used < ARM_REGISTERS <= most_used:
            raise UnsupportedError("it takes an unsigned char after several structs")
        adapted.append("c" if code == "B" and least_used >= ARM_REGISTERS else code)
        is_struct = code.startswith("{")
        least_used += not is_struct and code not in _FLOATS.values()
        most_used += 2 if is_struct else code not in _FLOATS.values()
    return adapted
