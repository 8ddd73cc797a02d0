"""Writes `module-info.class`, so that a jar is an explicit module, which jlink accepts."""

import struct
from collections.abc import Sequence

NAME = "module-info.class"
MAGIC, JAVA_9 = 0xCAFEBABE, 53
ACC_MODULE = ACC_MANDATED = 0x8000
ACC_TRANSITIVE = 0x20
UTF8, CLASS, MODULE, PACKAGE = 1, 7, 19, 20


def _numbers(*values: int) -> bytes:
    return struct.pack(f">{len(values)}H", *values)


class _Constants:
    def __init__(self) -> None:
        self.entries: list[bytes] = []

    def text(self, value: str) -> int:
        self.entries.append(bytes([UTF8]) + _numbers(len(value.encode())) + value.encode())
        return len(self.entries)

    def named(self, kind: int, name: str) -> int:
        self.entries.append(bytes([kind]) + _numbers(self.text(name)))
        return len(self.entries)

    def attribute(self, name: str, content: bytes) -> bytes:
        return _numbers(self.text(name)) + struct.pack(">I", len(content)) + content


def encode(module: str, packages: Sequence[str], requires: Sequence[str] = ()) -> bytes:
    """The module exports all its packages, and passes on those that it requires."""
    pool = _Constants()
    this_class = pool.named(CLASS, "module-info")
    exported = [pool.named(PACKAGE, package.replace(".", "/")) for package in packages]
    needed = [("java.base", ACC_MANDATED), *((name, ACC_TRANSITIVE) for name in requires)]
    no_flags = no_version = no_targets = no_opens = no_uses = no_provides = 0
    description = [
        _numbers(pool.named(MODULE, module), no_flags, no_version, len(needed)),
        *(_numbers(pool.named(MODULE, name), flags, no_version) for name, flags in needed),
        _numbers(len(exported)),
        *(_numbers(package, no_flags, no_targets) for package in exported),
        _numbers(no_opens, no_uses, no_provides),
    ]
    attributes = [
        pool.attribute("Module", b"".join(description)),
        pool.attribute("ModulePackages", _numbers(len(exported), *exported)),
    ]
    no_superclass = no_interfaces = no_fields = no_methods = 0
    return b"".join(
        [
            struct.pack(">IHHH", MAGIC, 0, JAVA_9, len(pool.entries) + 1),
            *pool.entries,
            _numbers(ACC_MODULE, this_class, no_superclass, no_interfaces, no_fields, no_methods, len(attributes)),
            *attributes,
        ]
    )
