"""Compiles the helper libraries, two small programs for load tests, and the loader that a jar holds.

They are committed, so that users need no compiler and every host makes the same bundles. Tests
build them again and compare the bytes.
"""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from environment import ROOT
from packager.bundle.loader import CLASS_NAME, class_path_loader
from packager.files import disk
from packager.files.zip_writer import deflated, write_zip
from packager.formats import compiled_loader
from packager.systems.kinds import Os

FOLDER = ROOT / "templates" / "preload"
MUSL_FOLDER = ROOT / "templates" / "musl"
RECORDER_FOLDER = ROOT / "templates" / "recorder"
MUSL_IMPORTS = ("dlopen", "dlerror", "dl_iterate_phdr", "dprintf", "_exit", "__libc_start_main")
CLANG_VERSION = "14"  # Debian 12's. Another version gives other bytes.
DLLTOOL_MACHINES = {"x86_64": "i386:x86-64", "aarch64": "arm64"}
HELPER_FOLDER = ROOT / "templates" / "helper"
HELPER_IMPORTS = ("SetEnvironmentVariableW", "GetModuleHandleA", "GetProcAddress")
LIB_SYSTEM = """--- !tapi-tbd
tbd-version: 4
targets: [x86_64-macos, arm64-macos]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [x86_64-macos, arm64-macos]
    symbols: [_setenv, dyld_stub_binder]
...
"""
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


def _helper_commands(os: str, arch: str) -> list[list[str]]:
    clang = ["clang", "-ffreestanding", "-fno-ident", "-fno-stack-protector", "-Os", "-Wall", "-Werror"]
    clang += ["-c", str(HELPER_FOLDER / "helper.c"), "-o", "helper.o"]
    if os == "linux":
        page = 65536 if arch == "aarch64" else 4096
        link = ["ld.lld", "-shared", "-s", "-z", "noexecstack", "-z", f"max-page-size={page}", "helper.o", "-o", "out"]
        return [[*clang, f"--target={arch}-linux-gnu", "-fPIC"], link]
    if os == "win":
        return [
            ["llvm-dlltool", "-m", DLLTOOL_MACHINES[arch], "-d", "kernel32.def", "-l", "kernel32.lib"],
            [*clang, f"--target={arch}-windows-msvc"],
            ["lld-link", "/dll", "/noentry", "/nodefaultlib", "/timestamp:0", "/out:out", "helper.o", "kernel32.lib"],
        ]
    cpu, oldest = ("arm64", "11.0") if arch == "aarch64" else (arch, "10.9")
    link = [f"ld64.lld-{CLANG_VERSION}", "-dylib", "--threads=1", "-arch", cpu, "-platform_version", "macos", oldest]
    link += ["11.0", "-install_name", "@rpath/libpackager_helper.dylib", "helper.o", "libSystem.tbd", "-o", "out"]
    return [[*clang, f"--target={cpu}-apple-macos{oldest}"], link]


def build_jvm_helper(os: str, arch: str) -> bytes:
    with tempfile.TemporaryDirectory() as work:
        Path(work, "kernel32.def").write_text("\n".join(["LIBRARY kernel32.dll", "EXPORTS", *HELPER_IMPORTS]))
        Path(work, "libSystem.tbd").write_text(LIB_SYSTEM)
        for command in _helper_commands(os, arch):
            subprocess.run(command, cwd=work, check=True)
        return Path(work, "out").read_bytes()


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
    source = class_path_loader(compiled_loader.PACKAGE, CLASS_NAME, compiled_loader.PRODUCT)
    return {Path(name).name: data for name, data in compiled_classes({f"{CLASS_NAME}.java": source}).items()}


def main() -> None:
    for arch in DLLTOOL_MACHINES:
        (FOLDER / f"{arch}.dll").write_bytes(build(arch))
        (MUSL_FOLDER / arch).write_bytes(build_opener(arch))
        (RECORDER_FOLDER / arch).write_bytes(build_recorder(arch))
        for os in Os:
            (HELPER_FOLDER / f"{os}-{arch}").write_bytes(build_jvm_helper(os, arch))
    write_classes(build_loader_classes(), compiled_loader.CLASSES)


if __name__ == "__main__":
    main()
