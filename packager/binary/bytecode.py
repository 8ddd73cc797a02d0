"""A method's code, reduced to what decides where it goes and what it touches. See the JVM specification, chapter 6."""

import struct
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol

LDC, LDC_W, IINC, TABLESWITCH, LOOKUPSWITCH, WIDE, GOTO_W = 0x12, 0x13, 0x84, 0xAA, 0xAB, 0xC4, 0xC8
GETSTATIC, PUTSTATIC, INVOKESTATIC = 0xB2, 0xB3, 0xB8
INVOKES = range(0xB6, 0xBA)  # all but invokedynamic
# The size of each instruction that has operands of a fixed size.
INSTRUCTION_SIZES = {
    **dict.fromkeys((0x10, LDC, *range(0x15, 0x1A), *range(0x36, 0x3B), 0xA9, 0xBC), 2),
    **dict.fromkeys((0x11, LDC_W, 0x14, IINC, *range(0x99, 0xA9), *range(0xB2, 0xB9)), 3),
    **dict.fromkeys((0xBB, 0xBD, 0xC0, 0xC1, 0xC6, 0xC7), 3),
    0xC5: 4,
    **dict.fromkeys((0xB9, 0xBA, GOTO_W, 0xC9), 5),
}


class Kind(Enum):
    OTHER = auto()
    TEXT = auto()  # pushes a string constant
    FALSE = auto()  # pushes 0 or null
    TRUE = auto()
    LOAD = auto()  # pushes a local variable
    STORE = auto()
    INCREMENT = auto()
    READ = auto()  # pushes a field
    WRITE = auto()
    CALL = auto()
    LAMBDA = auto()  # invokedynamic, which also joins strings
    NEW = auto()
    IF_FALSE = auto()
    IF_TRUE = auto()
    IF_SAME = auto()  # compares two references
    IF_DIFFERENT = auto()
    BRANCH = auto()  # any other conditional jump
    JUMP = auto()  # goto, or a switch
    RETURN = auto()
    THROW = auto()


# iload_0, aload_0, istore_0 and astore_0. Each is followed by those for the next three variables.
_WITH_FIXED_VARIABLE = {0x1A: Kind.LOAD, 0x2A: Kind.LOAD, 0x3B: Kind.STORE, 0x4B: Kind.STORE}
_FIXED_VARIABLES = {first + number: number for first in _WITH_FIXED_VARIABLE for number in range(4)}
_KINDS = {
    **dict.fromkeys((0x01, 0x03), Kind.FALSE),
    0x04: Kind.TRUE,
    **dict.fromkeys((0x15, 0x19), Kind.LOAD),
    **dict.fromkeys((0x36, 0x3A), Kind.STORE),
    **{opcode: _WITH_FIXED_VARIABLE[opcode - number] for opcode, number in _FIXED_VARIABLES.items()},
    IINC: Kind.INCREMENT,
    **dict.fromkeys((GETSTATIC, 0xB4), Kind.READ),
    **dict.fromkeys((PUTSTATIC, 0xB5), Kind.WRITE),
    **dict.fromkeys(INVOKES, Kind.CALL),
    0xBA: Kind.LAMBDA,
    0xBB: Kind.NEW,
    **dict.fromkeys((0x99, 0xC6), Kind.IF_FALSE),
    **dict.fromkeys((0x9A, 0xC7), Kind.IF_TRUE),
    0xA5: Kind.IF_SAME,
    0xA6: Kind.IF_DIFFERENT,
    **dict.fromkeys((*range(0x9B, 0xA5), 0xA8), Kind.BRANCH),
    **dict.fromkeys((0xA7, GOTO_W, TABLESWITCH, LOOKUPSWITCH), Kind.JUMP),
    **dict.fromkeys(range(0xAC, 0xB2), Kind.RETURN),
    0xBF: Kind.THROW,
}
_JUMPS = (Kind.IF_FALSE, Kind.IF_TRUE, Kind.IF_SAME, Kind.IF_DIFFERENT, Kind.BRANCH, Kind.JUMP)


INITIALISER = "<clinit>"
CONSTRUCTOR = "<init>"
NAMES_IN_LAMBDAS = {INITIALISER: "static", CONSTRUCTOR: "new"}  # javac calls a lambda `lambda$<its method>$<number>`


class Member(NamedTuple):
    """A method or a field."""

    owner: str  # a class's name, with slashes
    name: str = ""
    descriptor: str = ""

    @property
    def title(self) -> str:
        """A lambda goes by the method that it is written in."""
        owner = self.owner.replace("/", ".")
        name = self.name
        if name.startswith("lambda$"):
            _, name, *_ = name.split("$")
        is_an_initialiser = name in NAMES_IN_LAMBDAS or name in NAMES_IN_LAMBDAS.values()
        return f"{owner}.{name}" if name and not is_an_initialiser else owner


NO_MEMBER = Member("")


class Instruction(NamedTuple):
    kind: Kind
    member: Member = NO_MEMBER  # for NEW, only its owner is set
    is_static: bool = False
    text: str = ""
    variable: int = -1
    targets: tuple[int, ...] = ()  # positions in the list of instructions


class Handler(NamedTuple):
    covered: range
    start: int
    caught: str  # a class's name; empty for `finally`


class Body(NamedTuple):
    member: Member
    is_static: bool
    is_private: bool
    instructions: Sequence[Instruction]
    handlers: Sequence[Handler]


class Constants(Protocol):
    def string_at(self, index: int, /) -> str | None: ...

    def class_at(self, index: int, /) -> str: ...

    def member_at(self, index: int, /) -> Member: ...


def offsets_in(code: bytes) -> Iterator[int]:
    """Yields where each instruction starts."""
    at = 0
    while at < len(code):
        yield at
        opcode, aligned = code[at], (at + 4) & ~3
        if opcode == TABLESWITCH:
            low, high = struct.unpack_from(">2i", code, aligned + 4)
            at = aligned + 12 + 4 * max(high - low + 1, 0)
        elif opcode == LOOKUPSWITCH:
            at = aligned + 8 + 8 * struct.unpack_from(">I", code, aligned + 4)[0]
        elif opcode == WIDE:
            at += 6 if code[at + 1] == IINC else 4
        else:
            at += INSTRUCTION_SIZES.get(opcode, 1)


def constant_index(code: bytes, at: int) -> int:
    return code[at + 1] if code[at] == LDC else code[at + 1] << 8 | code[at + 2]


def _distances(code: bytes, at: int) -> Sequence[int]:
    """Returns how far a jump leads, or each case of a switch."""
    opcode, aligned = code[at], (at + 4) & ~3
    if opcode == TABLESWITCH:
        default, low, high = struct.unpack_from(">3i", code, aligned)
        return (default, *struct.unpack_from(f">{max(high - low + 1, 0)}i", code, aligned + 12))
    if opcode == LOOKUPSWITCH:
        default, count = struct.unpack_from(">iI", code, aligned)
        return (default, *struct.unpack_from(f">{2 * count}i", code, aligned + 8)[1::2])
    return struct.unpack_from(">i" if opcode == GOTO_W else ">h", code, at + 1)


def _instruction(code: bytes, at: int, positions: dict[int, int], constants: Constants) -> Instruction:
    opcode = code[at]
    kind = _KINDS.get(opcode, Kind.OTHER)
    if opcode in (LDC, LDC_W) and (text := constants.string_at(constant_index(code, at))) is not None:
        return Instruction(Kind.TEXT, text=text)
    if kind in (Kind.CALL, Kind.READ, Kind.WRITE):
        is_static = opcode in (GETSTATIC, PUTSTATIC, INVOKESTATIC)
        return Instruction(kind, constants.member_at(constant_index(code, at)), is_static)
    if kind == Kind.NEW:
        return Instruction(kind, Member(constants.class_at(constant_index(code, at))))
    if kind in (Kind.LOAD, Kind.STORE, Kind.INCREMENT):
        return Instruction(kind, variable=_FIXED_VARIABLES[opcode] if opcode in _FIXED_VARIABLES else code[at + 1])
    if kind in _JUMPS:
        return Instruction(kind, targets=tuple(positions[at + distance] for distance in _distances(code, at)))
    return Instruction(kind)


def decoded(code: bytes, exception_table: bytes, constants: Constants) -> tuple[list[Instruction], list[Handler]]:
    positions = {at: position for position, at in enumerate(offsets_in(code))}
    handlers = [
        Handler(
            range(positions[start], positions.get(end, len(positions))),
            positions[handler],
            constants.class_at(caught) if caught else "",
        )
        for start, end, handler, caught in struct.iter_unpack(">4H", exception_table)
    ]
    return [_instruction(code, at, positions, constants) for at in positions], handlers
