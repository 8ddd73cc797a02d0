"""Compiles Paddle's bridge for every platform, and the classes of the Java library that calls it.

The results are committed, so that users need no compiler and every host makes the same bundles. Tests build them
again and compare the bytes. It takes clang 14 with lld, and JDK 17.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from build_helper import CLANG_VERSION, DLLTOOL_MACHINES, compiled_classes, write_classes
from packager.bundle.loader import engine_loaders
from packager.formats.engine_jar import CLASSES, SOURCES
from packager.recipes.bridges import Bridge, bridge_of
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system
from pinned import pinned_file

TARGETS = (
    (Os.LINUX, "x86_64"),
    (Os.LINUX, "aarch64"),
    (Os.MACOS, "x86_64"),
    (Os.MACOS, "aarch64"),
    (Os.WINDOWS, "x86_64"),
)
OPTIONS = ["-std=gnu++17", "-Os", "-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter", "-nostdlibinc", "-fno-ident"]
OPTIONS += ["-Wno-missing-field-initializers", "-fno-stack-protector", "-fvisibility=hidden", "-fno-builtin", "-I."]

# What the bridge imports. It is linked against stubs that have just these names.
C_LIBRARY = ["calloc", "free", "memcpy", "memset", "memcmp", "strlen", "fopen", "fread", "fclose"]
DYNAMIC_LINKER = ["dladdr", "dlopen", "dlsym"]
SIGNALS = ["sigaction"]
UNWINDER = ["_Unwind_Resume"]
CPP_LIBRARY = ["__cxa_allocate_exception", "__cxa_free_exception", "__cxa_throw", "__cxa_begin_catch"]
CPP_LIBRARY += ["__cxa_end_catch", "__gxx_personality_v0", "_ZSt9terminatev"]
CPP_DATA = ["_ZTISt9exception", "_ZTVN10__cxxabiv117__class_type_infoE"]
WINDOWS_IMPORTS = {
    "kernel32": [
        "GetModuleHandleExW",
        "GetModuleFileNameW",
        "GetModuleHandleW",
        "GetProcAddress",
        "MultiByteToWideChar",
    ],
    "ucrtbase": [*C_LIBRARY, "__CxxFrameHandler3", "_CxxThrowException", "__std_terminate"],
}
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

Command = list[str]


def paddle_bridge() -> Bridge:
    bridge = bridge_of("paddlepaddle")
    assert bridge
    return bridge


def _functions_header(bridge: Bridge, os: Os) -> str:
    names = list(bridge.functions)
    symbols = [
        f"{{{name.upper()}, {json.dumps(each)}}}" for name in names for each in bridge.functions[name].names_on(os)
    ]
    return f"""#pragma once
constexpr char MAIN_LIBRARY[] = {json.dumps(operating_system(os).library_name.format(bridge.main_library))};
enum Function {{ {", ".join(map(str.upper, names))}, FUNCTION_COUNT }};
constexpr const char *FUNCTION_NAMES[] = {{ {", ".join(map(json.dumps, names))} }};
struct Symbol {{ Function function; const char *mangled_name; }};
constexpr Symbol SYMBOLS[] = {{ {", ".join(symbols)} }};
"""


def _write_headers(bridge: Bridge, os: Os, work: Path) -> None:
    jdk = Path(shutil.which("javac") or "javac").resolve().parents[1]
    shutil.copy(jdk / "include" / "jni.h", work)
    (work / "jni_md.h").write_text(JNI_FOR_ANY_OS)
    (work / "stdio.h").touch()  # jni.h includes it, and uses nothing of it
    (work / "functions.h").write_text(_functions_header(bridge, os))


def _for_linux(name: str, arch: str, objects: list[str], work: Path) -> tuple[Command, list[Command]]:
    target = [f"--target={arch}-linux-gnu", "-fPIC"]
    stubs = {
        "libstdc++.so.6": (CPP_LIBRARY, CPP_DATA),
        "libgcc_s.so.1": (UNWINDER, []),
        "libdl.so.2": (DYNAMIC_LINKER, []),
        "libc.so.6": ([*C_LIBRARY, *SIGNALS], []),
    }
    commands = []
    for soname, (functions, data) in stubs.items():
        definitions = [*(f"void {each}(void) {{}}" for each in functions), *(f"int {each};" for each in data)]
        (work / f"{soname}.c").write_text("\n".join(definitions))
        commands.append(["clang", *target, "-fno-builtin", "-w", "-c", f"{soname}.c", "-o", f"{soname}.o"])
        commands.append(["ld.lld", "-shared", f"-soname={soname}", f"{soname}.o", "-o", soname])
    page = 65536 if arch == "aarch64" else 4096
    link = ["ld.lld", "-shared", "-s", "--eh-frame-hdr", "--no-undefined", "-z", "noexecstack", "-z", "now"]
    return target, [*commands, [*link, "-z", f"max-page-size={page}", *objects, *stubs, "-o", "out"]]


def _for_macos(name: str, arch: str, objects: list[str], work: Path) -> tuple[Command, list[Command]]:
    stubs = {
        "libc++.1": [f"_{each}" for each in (*CPP_LIBRARY, *CPP_DATA)],
        "libSystem.B": [
            *(f"_{each}" for each in (*C_LIBRARY, *SIGNALS, *DYNAMIC_LINKER, *UNWINDER)),
            "___bzero",
            "dyld_stub_binder",
        ],
    }
    for library, symbols in stubs.items():
        targets = "targets: [x86_64-macos, arm64-macos]"
        lines = ["--- !tapi-tbd", "tbd-version: 4", targets, f"install-name: /usr/lib/{library}.dylib", "exports:"]
        (work / f"{library}.tbd").write_text("\n".join([*lines, f"  - {targets}", f"    symbols: {symbols}", "...\n"]))
    cpu, oldest = ("arm64", "11.0") if arch == "aarch64" else (arch, "10.9")
    link = [f"ld64.lld-{CLANG_VERSION}", "-dylib", "--threads=1", "-arch", cpu, "-platform_version", "macos", oldest]
    link += ["11.0", "-install_name", f"@rpath/{name}", *objects, *(f"{each}.tbd" for each in stubs), "-o", "out"]
    return [f"--target={cpu}-apple-macos{oldest}"], [link]


def _for_windows(name: str, arch: str, objects: list[str], work: Path) -> tuple[Command, list[Command]]:
    commands = []
    for dll, functions in WINDOWS_IMPORTS.items():
        (work / f"{dll}.def").write_text("\n".join([f"LIBRARY {dll}.dll", "EXPORTS", *functions]))
        commands.append(["llvm-dlltool", "-m", DLLTOOL_MACHINES[arch], "-d", f"{dll}.def", "-l", f"{dll}.lib"])
    link = ["lld-link", "/dll", "/noentry", "/nodefaultlib", "/timestamp:0", "/out:out", *objects]
    return [f"--target={arch}-windows-msvc"], [*commands, [*link, *(f"{dll}.lib" for dll in WINDOWS_IMPORTS)]]


def build(os: Os, arch: str) -> bytes:
    bridge = paddle_bridge()
    sources = sorted((bridge.folder / "bridge").glob("*.cc"))
    plan = {Os.LINUX: _for_linux, Os.MACOS: _for_macos, Os.WINDOWS: _for_windows}[os]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        _write_headers(bridge, os, work)
        target, commands = plan(bridge.file_name(os), arch, [f"{source.stem}.o" for source in sources], work)
        for command in (["clang++", *target, *OPTIONS, "-c", *map(str, sources)], *commands):
            subprocess.run(command, cwd=work, check=True)
        return (work / "out").read_bytes()


def build_engine_classes() -> dict[str, bytes]:
    bridge = paddle_bridge()
    folder = bridge.folder / SOURCES
    sources = {path.relative_to(folder).as_posix(): path.read_text() for path in sorted(folder.rglob("*.java"))}
    return compiled_classes(sources | engine_loaders(bridge), [pinned_file("djl-api-0-36")])


def main() -> None:
    bridge = paddle_bridge()
    (bridge.folder / "bridge" / "built").mkdir(exist_ok=True)
    for os, arch in TARGETS:
        (bridge.folder / "bridge" / "built" / f"{os}-{arch}").write_bytes(build(os, arch))
    write_classes(build_engine_classes(), bridge.folder / CLASSES)


if __name__ == "__main__":
    main()
