"""The three things that a library is built for. Their values are the words of names, manifests and data files."""

from enum import StrEnum


class BinaryFormat(StrEnum):
    ELF = "ELF"
    PE = "PE"
    MACH_O = "Mach-O"


class Os(StrEnum):
    LINUX = "linux"
    WINDOWS = "win"
    MACOS = "osx"


class Libc(StrEnum):
    """The C library of a Linux. Windows and macOS have one C library each, and leave this at its default."""

    GLIBC = "glibc"
    MUSL = "musl"
