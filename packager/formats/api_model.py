"""`packager-api.json`: what a library's C headers declare on one platform. A bundle with an API holds it."""

from typing import Literal

import msgspec
from msgspec import Struct

from packager.errors import DamagedError

NAME = "packager-api.json"
FORMAT = 1

Kind = Literal["void", "bool", "integer", "float", "pointer", "record", "bytes"]


class CType(Struct, frozen=True, omit_defaults=True):
    """`bytes` stands for an array, and for any type that Java lacks."""

    kind: Kind
    bits: int = 0  # an array with no length has none
    is_signed: bool = False
    name: str = ""  # of a record, or of the record or the callback that a pointer leads to
    is_text: bool = False  # const char *


class Signature(Struct, frozen=True, omit_defaults=True):
    result: CType
    parameters: tuple[CType, ...] = ()
    is_variadic: bool = False
    # How a call passes the result and each parameter. templates/api/support/Link.java explains the codes.
    codes: tuple[str, ...] = ()


class Declared(Struct, frozen=True, omit_defaults=True, kw_only=True):
    declaration: str = ""  # in C
    comment: str = ""


class Function(Declared, frozen=True, kw_only=True):
    """A callback's type is one with no library."""

    signature: Signature
    parameter_names: tuple[str, ...] = ()
    library: str = ""  # the plain name of the one that exports it
    symbol: str = ""
    keeps_errno: bool = False


class Field(Declared, frozen=True, kw_only=True):
    """An exported variable is one that lies at the start of its symbol."""

    type: CType
    offset: int = 0  # in bits
    bits: int = 0  # fewer than its type's, in a bit field
    is_constant: bool = False
    library: str = ""
    symbol: str = ""


class Record(Declared, frozen=True, kw_only=True):
    """A struct or a union. An opaque handle has no size."""

    size: int | None = None
    alignment: int = 1
    fields: dict[str, Field] = {}


class Constant(Declared, frozen=True, kw_only=True):
    type: CType
    value: str  # a number in decimal, or the text itself


class Api(Struct, kw_only=True):
    """All tables are by C name."""

    format: int = FORMAT
    headers: list[str] = []
    license: str = ""
    license_texts: list[str] = []
    functions: dict[str, Function] = {}
    variables: dict[str, Field] = {}
    constants: dict[str, Constant] = {}
    records: dict[str, Record] = {}
    callbacks: dict[str, Function] = {}
    unbound: dict[str, str] = {}  # the reason for each function or variable
    not_exported: dict[str, str] = {}  # the same for what is in no library, such as macros and inline functions

    def outline(self) -> dict[str, object]:
        """Returns all that a caller relies on, under titles such as `function open`."""
        layouts = {
            name: (record.size, {key: (each.type, each.offset, each.bits) for key, each in record.fields.items()})
            for name, record in self.records.items()
        }
        return {
            **{f"function {name}": each.signature for name, each in self.functions.items()},
            **{f"callback {name}": each.signature for name, each in self.callbacks.items()},
            **{f"variable {name}": each.type for name, each in self.variables.items()},
            **{f"constant {name}": each.value for name, each in self.constants.items()},
            **{f"type {name}": layout for name, layout in layouts.items()},
        }


def parse_api(data: bytes, label: object) -> Api:
    try:
        api = msgspec.json.decode(data, type=Api)
    except msgspec.DecodeError as error:
        raise DamagedError(f"is not an API that this release reads: {error}", "Bundle it again.", file=label) from None
    if api.format > FORMAT:
        raise DamagedError(f"has format {api.format}, which is too new", "Upgrade packager.", file=label)
    return api
