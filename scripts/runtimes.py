"""Makes a runtime jar: the tool with a Python of its own, for one platform. Any host can make any."""

import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from environment import ROOT
from packager.binary import elf_format
from packager.binary.headers import HEAD_SIZE
from packager.files import cache, disk
from packager.files.archives import Archive
from packager.files.names import matches
from packager.recipes.keys import Source
from packager.sources import download, registries

PINS = msgspec.convert(tomllib.loads((ROOT / "plugins/runtime.toml").read_text()), dict[str, list[Source]])
PLATFORMS = [name for name in PINS if name != "all"]
MOST_BYTES = 25_000_000
FIXED_TIME = (1980, 2, 1, 0, 0, 0)

# Of conda's packages. A library is taken under the one name that others ask for.
WANTED = [
    "bin/python3.12", "lib/python3.12/*.py", "lib/python3.12/lib-dynload/*", "lib/lib*.so.[0-9]", "lib/libbz2.so.1.0",
    "lib/lib*.[0-9].dylib", "lib/libbz2.dylib", "python.exe", "*.dll", "Lib/*.py", "DLLs/*.pyd", "info/licenses/*",
]  # fmt: skip
UNWANTED = [
    "*/test/*", "*/idlelib/*", "*/tkinter/*", "*/turtle*", "*/lib2to3/*", "*/ensurepip/*", "*/pydoc_data/*", "*/venv/*",
    "*/curses/*", "*/sqlite3/*", "*/dbm/*", "*/config-3.12*", "*/site-packages/*", "*/ossl-modules/*",
    "*/engines-3/*", "*/_test*", "*/_xx*", "*/xx*", "*/_ctypes_test*", "*/_tkinter*", "*/_curses*", "*/readline*",
    "*/_sqlite3*", "*/_dbm*",
    "*/_uuid*", "*/_crypt.*", "*/nis.*", "*/_msi*", "*/winsound*", "*/libpython*", "*/libatomic*", "*/libitm*",
    "*/libquadmath*", "*/libgomp*", "*/lib*.*.*.dylib", "*concrt*", "*msvcp*", "*vcamp*", "*vccorlib*", "*vcomp*",
    "*vcruntime140_threads*", "Library/bin/vcruntime*", "Library/bin/zlib*",
]  # fmt: skip
# By conda's package.
LICENCES_LEFT_OUT = {"libgcc": ("GPL-3.0.txt", "GCC-exception-3.1.txt")}
# Of wheels: sources, and zstandard's second copy of its library, for PyPy.
UNWANTED_IN_WHEELS = ["*.pyi", "*.c", "*.h", "*.pyx", "*.data/scripts/*", "zstandard/_cffi*"]


def _of_conda(source: Source, folder: Path) -> Iterator[tuple[str, Path]]:
    package = registries.file_name(source).rsplit("-", 2)[0]
    archive = Archive(download.cached(source), folder, lambda name: "/__pycache__/" not in name)
    for name in archive.paths:
        if matches(name, WANTED) and not matches(name, UNWANTED):
            # Windows finds a DLL beside the program, and conda's own way there is the PATH.
            place = re.sub("^info/licenses/", f"licenses/{package}/", name).removeprefix("Library/bin/")
            yield place, archive.file(name)
    for name in LICENCES_LEFT_OUT.get(package, ()):
        yield f"licenses/{package}/{name}", ROOT / "templates/licenses" / name


def _of_wheel(source: Source, folder: Path) -> Iterator[tuple[str, Path]]:
    archive = Archive(download.cached(source), folder, lambda name: not matches(name, UNWANTED_IN_WHEELS))
    return ((name, archive.file(name)) for name in archive.paths)


def _of_the_tool() -> Iterator[tuple[str, Path]]:
    """As its wheel has them."""
    for folder, place in (("packager", ""), ("platforms", "packager/"), ("templates", "packager/")):
        names = (name for name in disk.walk(ROOT / folder) if "__pycache__" not in name)
        yield from ((f"{place}{folder}/{name}", ROOT / folder / name) for name in names)


def _stripped(path: Path) -> Path:
    """Builds for Linux hold their debugging data, which is most of their size."""
    with path.open("rb") as file:
        is_elf = file.read(HEAD_SIZE).startswith(elf_format.MAGIC)
    if is_elf:
        subprocess.run(
            [shutil.which("llvm-strip") or sys.exit("Install LLVM first."), "--strip-unneeded", path], check=True
        )
    return path


def write_runtime(platform: str, jar: Path) -> None:
    """The same pins and sources give the same bytes."""
    packages = "Lib/site-packages" if platform.startswith("win") else "lib/python3.12/site-packages"
    files = {"licenses/packager/LICENSE": ROOT / "LICENSE"}
    files |= {f"{packages}/{name}": path for name, path in _of_the_tool()}
    with cache.scratch() as scratch:
        for number, source in enumerate((*PINS[platform], *PINS["all"])):
            if source.conda:
                files |= _of_conda(source, scratch / str(number))
            else:
                files |= {f"{packages}/{name}": path for name, path in _of_wheel(source, scratch / str(number))}
        with disk.replacing(jar) as part, zipfile.ZipFile(part, "w") as archive:
            for name, path in sorted(files.items()):
                content = _stripped(path) if path.is_relative_to(scratch) else path
                archive.writestr(zipfile.ZipInfo(name, FIXED_TIME), content.read_bytes(), zipfile.ZIP_DEFLATED)
    if jar.stat().st_size > MOST_BYTES:
        raise SystemExit(f"{jar} has {jar.stat().st_size:,} bytes, and may have {MOST_BYTES:,}.")
