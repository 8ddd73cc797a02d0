"""Compiles a small library for any platform with clang and lld, and with no SDK.

The library is linked against stubs that have just the names that it imports.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packager.systems.kinds import Os

CLANG_VERSION = "14"  # Debian 12's. Another version gives other bytes.
DLLTOOL_MACHINES = {"x86_64": "i386:x86-64", "aarch64": "arm64"}
OPTIONS = ("-Os", "-Wall", "-Werror", "-nostdlibinc", "-fno-ident", "-fno-stack-protector", "-fno-builtin", "-I.")
JNI_FOR_ANY_OS = """
#ifdef _WIN32
#define JNIEXPORT __declspec(dllexport)
#else
#define JNIEXPORT __attribute__((visibility("default")))
#endif
#define JNIIMPORT
#define JNICALL
typedef int jint;
typedef long long jlong;
typedef signed char jbyte;
"""
# On Linux a stub of this name is not recorded as a dependency, so its functions may come from glibc or from musl.
ANY_C_LIBRARY = ""

Command = list[str]


@dataclass(frozen=True, kw_only=True)
class SmallLibrary:
    name: str  # its file's
    sources: Sequence[Path]
    imports: Mapping[str, Sequence[str]]  # by the name that the OS knows their library by
    options: Sequence[str] = ()
    link_options: Sequence[str] = ()
    headers: Mapping[str, str] = field(default_factory=dict)  # generated ones, by name

    @property
    def objects(self) -> list[str]:
        return [f"{source.stem}.o" for source in self.sources]


def _for_linux(library: SmallLibrary, arch: str, work: Path) -> tuple[Command, list[Command]]:
    target, commands = [f"--target={arch}-linux-gnu", "-fPIC"], list[Command]()
    stubs = [soname for soname in library.imports if soname != ANY_C_LIBRARY]
    for soname in stubs:
        # Type information and tables of virtual methods are data.
        names = library.imports[soname]
        definitions = (f"int {each};" if each.startswith("_ZT") else f"void {each}(void) {{}}" for each in names)
        (work / f"{soname}.c").write_text("\n".join(definitions))
        commands.append(["clang", *target, "-fno-builtin", "-w", "-c", f"{soname}.c", "-o", f"{soname}.o"])
        commands.append(["ld.lld", "-shared", f"-soname={soname}", f"{soname}.o", "-o", soname])
    page = 65536 if arch == "aarch64" else 4096
    link = [
        "ld.lld",
        "-shared",
        "-s",
        "--eh-frame-hdr",
        "-z",
        "noexecstack",
        "-z",
        "now",
        "-z",
        f"max-page-size={page}",
    ]
    link += [] if ANY_C_LIBRARY in library.imports else ["--no-undefined"]
    return target, [*commands, [*link, *library.link_options, *library.objects, *stubs, "-o", "out"]]


def _for_macos(library: SmallLibrary, arch: str, work: Path) -> tuple[Command, list[Command]]:
    stubs = []
    for path, names in library.imports.items():
        symbols = [*(f"_{name}" for name in names), *(["___bzero", "dyld_stub_binder"] if "libSystem" in path else [])]
        targets = "targets: [x86_64-macos, arm64-macos]"
        lines = ["--- !tapi-tbd", "tbd-version: 4", targets, f"install-name: {path}", "exports:", f"  - {targets}"]
        stubs.append(f"{Path(path).stem}.tbd")
        (work / stubs[-1]).write_text("\n".join([*lines, f"    symbols: {symbols}", "...\n"]))
    cpu, oldest = ("arm64", "11.0") if arch == "aarch64" else (arch, "10.9")
    link = [f"ld64.lld-{CLANG_VERSION}", "-dylib", "--threads=1", "-arch", cpu, "-platform_version", "macos", oldest]
    link += ["11.0", "-install_name", f"@rpath/{library.name}", *library.link_options, *library.objects, *stubs]
    return [f"--target={cpu}-apple-macos{oldest}"], [[*link, "-o", "out"]]


def _for_windows(library: SmallLibrary, arch: str, work: Path) -> tuple[Command, list[Command]]:
    commands = []
    for dll, names in library.imports.items():
        (work / f"{dll}.def").write_text("\n".join([f"LIBRARY {dll}", "EXPORTS", *names]))
        commands.append(["llvm-dlltool", "-m", DLLTOOL_MACHINES[arch], "-d", f"{dll}.def", "-l", f"{dll}.lib"])
    link = ["lld-link", "/dll", "/nodefaultlib", "/timestamp:0", "/out:out", *(library.link_options or ["/noentry"])]
    libraries = [f"{dll}.lib" for dll in library.imports]
    return [f"--target={arch}-windows-msvc"], [*commands, [*link, *library.objects, *libraries]]


def compiled(library: SmallLibrary, os: Os, arch: str) -> bytes:
    """It takes JDK 17's jni.h, too."""
    plan = {Os.LINUX: _for_linux, Os.MACOS: _for_macos, Os.WINDOWS: _for_windows}[os]
    jdk = Path(shutil.which("javac") or "javac").resolve().parents[1]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        shutil.copy(jdk / "include" / "jni.h", work)
        # jni.h includes stdio.h, and uses nothing of it.
        for name, text in {"jni_md.h": JNI_FOR_ANY_OS, "stdio.h": "", **library.headers}.items():
            (work / name).write_text(text)
        target, commands = plan(library, arch, work)
        compiler = ["clang", *target, *OPTIONS, "-fvisibility=hidden", *library.options]
        for command in ([*compiler, "-c", *map(str, library.sources)], *commands):
            subprocess.run(command, cwd=work, check=True)
        return (work / "out").read_bytes()
