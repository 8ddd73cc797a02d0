"""Sets up a Wine that follows Windows on embedded manifests, and prints the folder that holds its `wine`.

On Windows, a DLL that a manifest loaded does not answer to its bare name. Wine 8 and 10 lack that rule, and so
load bundles that Windows would not. This unpacks Debian 13's Wine 10 beside the system's, and adds the rule to
its ntdll.dll. Nothing else about it is changed. It needs Debian on x86_64, with apt and patchelf.

    PATH=$(.venv/bin/python scripts/strict_wine.py):$PATH packager bundle --platform win-cpu
"""

import hashlib
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from packager.sources import debian

HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "packager-strict-wine-10"
ROOT = HOME / "libexec"  # a sandbox shows such a folder beside that of the program `wine`
LIBRARIES = ROOT / "usr/lib/x86_64-linux-gnu"
PROGRAMS = ROOT / "usr/lib/wine"
DLLS = LIBRARIES / "wine/x86_64-windows"
PACKAGES = ("wine", "wine64", "libwine", "libc6", "libgcc-s1", "libunwind8", "liblzma5", "libz-mingw-w64")

# Offsets in the ntdll.dll of Wine 10.0~repack-6, which has this hash. There, a file offset is also an address.
NTDLL_SHA256 = "5e3846b0c3cdcb4009a5837719cbc02f2635892ed788bc2e592e344cced6b0c2"
SPARE_CODE = 0x70700
SPARE_BYTE = 0x71F00  # set while the look-up under way is one that a manifest answered
LOOKUP_STARTS = 0x472A2  # a call, of the function below
CALLED_AT_LOOKUP = 0x38E50
MANIFEST_WAS_ASKED = 0x476F6
MODULE_IS_CREATED = 0x43D9A
NAME_CACHE_IS_TESTED = 0x47192
MODULE_IS_COMPARED = 0x4720A

CALL, JUMP, SHORT_JUMP, NO_OPERATION = b"\xe8", b"\xe9", b"\xeb", b"\x90"


class Instruction(NamedTuple):
    """x86-64 code. With a `target`, the distance to it stands between `start` and `end`."""

    start: bytes
    target: int | None = None
    end: bytes = b""

    def at(self, address: int) -> bytes:
        if self.target is None:
            return self.start
        following = address + len(self.start) + struct.calcsize("<i") + len(self.end)
        return self.start + struct.pack("<i", self.target - following) + self.end


CLEAR_FLAG = Instruction(b"\xc6\x05", SPARE_BYTE, b"\0")  # mov byte [flag], 0
SET_FLAG_IF_FOUND = Instruction(b"\x0f\x94\x05", SPARE_BYTE)  # sete [flag]
TEST_FLAG = Instruction(b"\x80\x3d", SPARE_BYTE, b"\0")  # cmp byte [flag], 0
MARK_MODULE_IF_SET = Instruction(b"\x74\x08\x41\x81\x4e\x68\0\0\0\x10")  # je over: or [r14+Flags], LDR_REDIRECTED
# eax = (module.Flags & LDR_REDIRECTED) | module.system, and the loop skips a module for which that is not 0.
SKIP_MARKED_MODULE = Instruction(b"\x8b\x43\xf8\x25\0\0\0\x10\x0b\x83\xbc\0\0\0")


class Patcher:
    def __init__(self, code: bytes) -> None:
        self.code, self.free = bytearray(code), SPARE_CODE

    def original(self, address: int, size: int) -> Instruction:
        return Instruction(bytes(self.code[address : address + size]))

    def divert(self, address: int, size: int, body: list[Instruction], then: int | None = None) -> None:
        """Runs `body` in place of `size` bytes. With `then`, those bytes were a call of that function."""
        entry = Instruction(CALL if then else JUMP, self.free)
        self.code[address : address + size] = entry.at(address).ljust(size, NO_OPERATION)
        for instruction in [*body, Instruction(JUMP, then or address + size)]:
            encoded = instruction.at(self.free)
            self.code[self.free : self.free + len(encoded)] = encoded
            self.free += len(encoded)


def add_the_rule(ntdll: Path) -> None:
    if hashlib.sha256(ntdll.read_bytes()).hexdigest() != NTDLL_SHA256:
        sys.exit("Debian 13's Wine has changed. Find the new offsets for scripts/strict_wine.py.")
    patcher = Patcher(ntdll.read_bytes())
    patcher.divert(LOOKUP_STARTS, 5, [CLEAR_FLAG], then=CALLED_AT_LOOKUP)
    patcher.divert(MANIFEST_WAS_ASKED, 5, [patcher.original(MANIFEST_WAS_ASKED, 5), SET_FLAG_IF_FOUND])
    patcher.divert(
        MODULE_IS_CREATED, 7, [patcher.original(MODULE_IS_CREATED, 7), TEST_FLAG, MARK_MODULE_IF_SET, CLEAR_FLAG]
    )
    patcher.code[NAME_CACHE_IS_TESTED : NAME_CACHE_IS_TESTED + 1] = SHORT_JUMP  # the cached module may be a marked one
    patcher.divert(MODULE_IS_COMPARED, 6, [SKIP_MARKED_MODULE])
    ntdll.write_bytes(patcher.code)


def finish_installation() -> None:
    """What the packages' own scripts would do, and what lets them run from here on an older glibc."""
    zlib = (ROOT / "usr/x86_64-w64-mingw32/lib/zlib1.dll").read_bytes()
    dos_header_size, mark = 64, b"Wine builtin DLL".ljust(32, b"\0")
    (DLLS / "zlib1.dll").write_bytes(zlib[:dos_header_size] + mark + zlib[dos_header_size + len(mark) :])
    options = ["--set-interpreter", str(LIBRARIES / "ld-linux-x86-64.so.2"), "--set-rpath", str(LIBRARIES)]
    subprocess.run(["patchelf", "--force-rpath", *options, PROGRAMS / "wine64", PROGRAMS / "wineserver64"], check=True)


def write_launchers() -> None:
    server = f'exec "{PROGRAMS}/wineserver64" -p0 "$@"'
    wine = f'export WINELOADER="{PROGRAMS}/wine64" WINESERVER="{PROGRAMS}/wineserver"\nexec "$WINELOADER" "$@"'
    (HOME / "bin").mkdir()
    for path, script in (
        (PROGRAMS / "wineserver", server),
        (HOME / "bin/wineserver", server),
        (HOME / "bin/wine", wine),
    ):
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)


def set_up() -> Path | None:
    """The folder to put on PATH, or None where this cannot be done."""
    if not (HOME / "bin/wine").exists():
        if not debian.mirror() or not shutil.which("patchelf") or os.uname().machine != "x86_64":
            return None
        shutil.rmtree(HOME, ignore_errors=True)
        debian.unpack(debian.Packages(suite="trixie", architecture="amd64", names=PACKAGES), ROOT)
        finish_installation()
        add_the_rule(DLLS / "ntdll.dll")
        write_launchers()
    return HOME / "bin"


if __name__ == "__main__":
    print(set_up() or sys.exit("This needs Debian on x86_64, with apt and patchelf."))
