"""Compiles the helper libraries, two small programs for load tests, and the loader that a jar holds.

They are committed, so that users need no compiler and every host makes the same bundles. Tests
build them again and compare the bytes.
"""

import io
import struct
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from cross_compiling import ANY_C_LIBRARY, DLLTOOL_MACHINES, SmallLibrary, compiled
from environment import ROOT
from packager.binary.elf import Image
from packager.binary.elf_format import DT_HASH
from packager.binary.reader import Reader
from packager.bundle.loader import CLASS_NAME, class_path_loader
from packager.files import disk
from packager.files.zip_writer import deflated, write_zip
from packager.formats import compiled_loader
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system

FOLDER = ROOT / "templates" / "preload"
MUSL_FOLDER = ROOT / "templates" / "musl"
RECORDER_FOLDER = ROOT / "templates" / "recorder"
WATCHER_FOLDER = ROOT / "templates" / "watcher"
MUSL_IMPORTS = ("dlopen", "dlerror", "dl_iterate_phdr", "dprintf", "_exit", "__libc_start_main")
HELPER_FOLDER = ROOT / "templates" / "helper"
VARIABLES_FOLDER = ROOT / "templates" / "variables"
LIB_SYSTEM = "/usr/lib/libSystem.B.dylib"
HELPER_IMPORTS = {
    Os.LINUX: {ANY_C_LIBRARY: ["dladdr", "dlopen", "dlsym"]},
    Os.MACOS: {LIB_SYSTEM: ["dladdr", "dlopen", "dlsym"]},
    Os.WINDOWS: {"kernel32.dll": ["GetModuleHandleExW", "GetModuleHandleA", "GetProcAddress"]},
}
VARIABLES_IMPORTS = {
    Os.LINUX: {ANY_C_LIBRARY: list[str]()},
    Os.MACOS: {LIB_SYSTEM: ["dladdr", "calloc", "realpath", "strlen", "strncmp", "_NSGetEnviron"]},
    Os.WINDOWS: {
        "kernel32.dll": [
            *("GetProcessHeap", "HeapAlloc", "HeapFree", "GetModuleFileNameW", "GetModuleHandleA", "GetProcAddress"),
            *("MultiByteToWideChar", "WideCharToMultiByte", "GetEnvironmentVariableA", "GetEnvironmentVariableW"),
            *("GetEnvironmentStringsW", "FreeEnvironmentStringsW", "SetLastError"),
        ]
    },
}
VARIABLES_LINK_OPTIONS = {
    Os.LINUX: ["--hash-style=sysv"],
    Os.MACOS: ["-reexport_library", "libSystem.B.tbd", "-headerpad", "400"],
    Os.WINDOWS: ["/entry:DllMain"],
}
IMPORTS = ("GetModuleFileNameW", "FindResourceW", "LoadResource", "LockResource", "LoadLibraryExW")


def build(arch: str) -> bytes:
    with tempfile.TemporaryDirectory() as work:
        Path(work, "kernel32.def").write_text("\n".join(["LIBRARY kernel32.dll", "EXPORTS", *IMPORTS]))
        source = str(FOLDER / "preload.c")
        link_options = ["/dll", "/entry:DllMain", "/nodefaultlib", "/timestamp:0", "/out:packager_preload.dll"]
        for command in (
            ["llvm-dlltool", "-m", DLLTOOL_MACHINES[arch], "-d", "kernel32.def", "-l", "kernel32.lib"],
            ["clang", f"--target={arch}-windows-msvc", "-Os", "-Wall", "-Werror", "-c", source, "-o", "preload.obj"],
            ["lld-link", *link_options, "preload.obj", "kernel32.lib"],
        ):
            subprocess.run(command, cwd=work, check=True)
        return Path(work, "packager_preload.dll").read_bytes()


def build_opener(arch: str) -> bytes:
    with tempfile.TemporaryDirectory() as work:
        Path(work, "stub.c").write_text("".join(f"void {name}(void) {{}}" for name in MUSL_IMPORTS))
        clang = [
            "clang",
            f"--target={arch}-linux-musl",
            "-ffreestanding",
            "-fno-ident",
            "-fPIC",
            "-Os",
            "-Wall",
            "-Werror",
        ]
        interpreter = f"--dynamic-linker=/lib/ld-musl-{arch}.so.1"
        for command in (
            [*clang, "-c", "stub.c", str(MUSL_FOLDER / "opener.c")],
            ["ld.lld", "-shared", "-soname=libc.so", "stub.o", "-o", "stub.so"],
            ["ld.lld", "-pie", "-s", interpreter, "opener.o", "stub.so", "-o", "opener"],
        ):
            subprocess.run(command, cwd=work, check=True)
        return Path(work, "opener").read_bytes()


def build_recorder(arch: str) -> bytes:
    with tempfile.TemporaryDirectory() as work:
        options = ["-ffreestanding", "-fno-ident", "-fno-stack-protector", "-Os", "-Wall", "-Werror"]
        for command in (
            ["clang", f"--target={arch}-linux-gnu", *options, "-c", str(RECORDER_FOLDER / "recorder.c")],
            ["ld.lld", "-static", "-s", "recorder.o", "-o", "recorder"],
        ):
            subprocess.run(command, cwd=work, check=True)
        return Path(work, "recorder").read_bytes()


def build_watcher(arch: str) -> bytes:
    with tempfile.TemporaryDirectory() as work:
        options = ["-ffreestanding", "-fPIC", "-fno-ident", "-fno-stack-protector", "-Os", "-Wall", "-Werror"]
        for command in (
            ["clang", f"--target={arch}-linux-gnu", *options, "-c", str(WATCHER_FOLDER / "watcher.c")],
            ["ld.lld", "-shared", "--no-undefined", "-s", "watcher.o", "-o", "watcher"],
        ):
            subprocess.run(command, cwd=work, check=True)
        return Path(work, "watcher").read_bytes()


def build_jvm_helper(os: Os, arch: str) -> bytes:
    name = operating_system(os).library_name.format("packager_helper")
    return compiled(SmallLibrary(name=name, sources=[HELPER_FOLDER / "helper.c"], imports=HELPER_IMPORTS[os]), os, arch)


def _with_one_hash_chain(library: bytes) -> bytes:
    """Puts all symbols of an ELF file into every bucket of its hash table, so that `bundle` can rename them."""
    file = io.BytesIO(library)
    image = Image(Reader(file))
    start = image.table_offset(DT_HASH)
    buckets, symbols = struct.unpack_from("<II", library, start)
    chains = [max(index - 1, 0) for index in range(symbols)]
    image.reader.write(
        start, struct.pack(f"<{2 + buckets + symbols}I", buckets, symbols, *[symbols - 1] * buckets, *chains)
    )
    return file.getvalue()


def build_variables_library(os: Os, arch: str) -> bytes:
    library = SmallLibrary(
        name=operating_system(os).library_name.format("packager_variables"),
        sources=[VARIABLES_FOLDER / ("windows.c" if os == Os.WINDOWS else "unix.c")],
        imports=VARIABLES_IMPORTS[os],
        link_options=VARIABLES_LINK_OPTIONS[os],
    )
    built = compiled(library, os, arch)
    return _with_one_hash_chain(built) if os == Os.LINUX else built


def compiled_classes(sources: Mapping[str, str], class_path: Sequence[Path] = ()) -> dict[str, bytes]:
    """Compiles sources, given by their paths, for Java 8. It takes JDK 17, since another gives other bytes."""
    with tempfile.TemporaryDirectory() as work:
        for name, text in sources.items():
            disk.write_file(Path(work, name), text.encode())
        options = ["--release", "8", "-Xlint:all", "-Werror", "-cp", ":".join([".", *map(str, class_path)])]
        subprocess.run(["javac", *options, "-d", "classes", *sources], cwd=work, check=True)
        return {name: Path(work, "classes", name).read_bytes() for name in sorted(disk.walk(Path(work, "classes")))}


def write_classes(classes: Mapping[str, bytes], path: Path) -> None:
    with path.open("wb") as file:
        write_zip(file, ((name, deflated(data)) for name, data in classes.items()))


def build_loader_classes() -> dict[str, bytes]:
    source = class_path_loader(compiled_loader.PACKAGE, CLASS_NAME, compiled_loader.PRODUCT, compiled_loader.GROUP)
    return {Path(name).name: data for name, data in compiled_classes({f"{CLASS_NAME}.java": source}).items()}


def main() -> None:
    for arch in DLLTOOL_MACHINES:
        (FOLDER / f"{arch}.dll").write_bytes(build(arch))
        (MUSL_FOLDER / arch).write_bytes(build_opener(arch))
        (RECORDER_FOLDER / arch).write_bytes(build_recorder(arch))
        (WATCHER_FOLDER / arch).write_bytes(build_watcher(arch))
        for os in Os:
            (HELPER_FOLDER / f"{os}-{arch}").write_bytes(build_jvm_helper(os, arch))
            (VARIABLES_FOLDER / f"{os}-{arch}").write_bytes(build_variables_library(os, arch))
    write_classes(build_loader_classes(), compiled_loader.CLASSES)


if __name__ == "__main__":
    main()
