"""Compiles Paddle's bridge for every platform, and the classes of the Java library that calls it.

The results are committed, so that users need no compiler and every host makes the same bundles. Tests build them
again and compare the bytes. It takes clang 14 with lld, and JDK 17.
"""

import json

from build_helper import compiled_classes, write_classes
from cross_compiling import SmallLibrary, compiled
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
OPTIONS = ["-std=gnu++17", "-Wextra", "-Wno-unused-parameter", "-Wno-missing-field-initializers"]

# What the bridge imports.
C_LIBRARY = ["calloc", "free", "memcpy", "memset", "memcmp", "strlen", "fopen", "fread", "fclose"]
DYNAMIC_LINKER = ["dladdr", "dlopen", "dlsym"]
CPP_LIBRARY = ["__cxa_allocate_exception", "__cxa_free_exception", "__cxa_throw", "__cxa_begin_catch"]
CPP_LIBRARY += ["__cxa_end_catch", "__gxx_personality_v0", "_ZSt9terminatev"]
CPP_LIBRARY += ["_ZTISt9exception", "_ZTVN10__cxxabiv117__class_type_infoE"]
OF_WINDOWS = ["GetModuleHandleExW", "GetModuleFileNameW", "GetModuleHandleW", "GetProcAddress", "MultiByteToWideChar"]
IMPORTS = {
    Os.LINUX: {
        "libstdc++.so.6": CPP_LIBRARY,
        "libgcc_s.so.1": ["_Unwind_Resume"],
        "libdl.so.2": DYNAMIC_LINKER,
        "libc.so.6": [*C_LIBRARY, "sigaction"],
    },
    Os.MACOS: {
        "/usr/lib/libc++.1.dylib": CPP_LIBRARY,
        "/usr/lib/libSystem.B.dylib": [*C_LIBRARY, *DYNAMIC_LINKER, "sigaction", "_Unwind_Resume"],
    },
    Os.WINDOWS: {
        "kernel32.dll": OF_WINDOWS,
        "ucrtbase.dll": [*C_LIBRARY, "__CxxFrameHandler3", "_CxxThrowException", "__std_terminate"],
    },
}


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


def build(os: Os, arch: str) -> bytes:
    bridge = paddle_bridge()
    library = SmallLibrary(
        name=bridge.file_name(os),
        sources=sorted((bridge.folder / "bridge").glob("*.cc")),
        imports=IMPORTS[os],
        options=OPTIONS,
        headers={"functions.h": _functions_header(bridge, os)},
    )
    return compiled(library, os, arch)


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
