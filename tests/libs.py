"""Builds small ELF, PE and Mach-O libraries with clang and lld. They use no C library."""

import atexit
import random
import shutil
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import packager
from helpers import need, output_of
from packager.systems.platforms import parse_platform

TRIPLES = {"linux": "{}-linux-gnu", "win": "{}-windows-msvc", "osx": "{}-apple-macos11"}
NAMES = {"linux": "lib{}.so", "win": "{}.dll", "osx": "lib{}.dylib"}
LIB_SYSTEM = """--- !tapi-tbd
tbd-version: 4
targets: [x86_64-macos, arm64-macos]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [x86_64-macos, arm64-macos]
    symbols: [dyld_stub_binder]
...
"""
WORK = Path(tempfile.mkdtemp(prefix="packager-fixtures-"))
atexit.register(shutil.rmtree, WORK, ignore_errors=True)


def fresh(name):
    return Path(tempfile.mkdtemp(dir=WORK), name)


@cache
def _compile(os, arch, source):
    path = fresh("code.o")
    pic = [] if os == "win" else ["-fPIC"]
    output_of(need("clang"), "-target", TRIPLES[os].format(arch), *pic, "-xc", "-c", "-o", path, "-", input=source)
    return path


def _plain(symbol):
    """A symbol is `name`, `name@version` for ELF, `name#ordinal` for PE, or `name=dll.other`."""
    return symbol.split("@")[0].split("#")[0].split("=")[0]


def _source(os, exports, imports, weak):
    lines = [f"int {_plain(name)}(void) {{ return 1; }}" for name in exports if "=" not in name]
    lines += [f"int {name}(void);" for name in imports]
    lines += [f"int {name}(void) __attribute__((weak));" for name in weak]
    calls = "".join(f"{name}(); " for name in (*imports, *weak) if name not in map(_plain, exports))
    # Wine loads a DLL that lacks an import, so the DLL calls each one as it starts.
    return "\n".join(
        [*lines, f"{'' if os == 'win' else '__attribute__((used)) static '}int start(void) {{ {calls}return 1; }}"]
    )


def _link_elf(path, exports, soname, _arch):
    versions = {}
    for name, _, version in (symbol.partition("@") for symbol in exports):
        versions.setdefault(version, []).append(name)
    script = fresh("versions")
    script.write_text("".join(f"{v} {{ global: {'; '.join(names)}; }};" for v, names in versions.items() if v))
    options = [f"--version-script={script}"] if script.read_text() else []
    if soname:
        options.append(f"-soname={soname}")
    return [need("ld.lld"), "-shared", "-o", path, *options]


def _link_pe(path, exports, _own_name, _arch):
    listed = (f"/export:{name.replace('#', ',@')}{',NONAME' if '#' in name else ''}" for name in exports)
    return [need("lld-link"), "/dll", "/entry:start", "/nodefaultlib", "/timestamp:0", f"/out:{path}", *listed]


def _link_macho(path, _exports, soname, arch):
    target = ["-arch", arch.replace("aarch64", "arm64"), "-platform_version", "macos", "11.0", "11.0"]
    system = fresh("libSystem.tbd")
    system.write_text(LIB_SYSTEM)
    names = [system, "-install_name", soname or f"@rpath/{path.name}", "-headerpad", "400"]
    return [need("ld.lld"), "-flavor", "darwin", "-dylib", *target, *names, "-undefined", "dynamic_lookup", "-o", path]


@cache
def stub(os, arch, name, symbols):
    """Something to link against, which need not resemble what is there at load time."""
    path = fresh(name if os == "win" else "stub")
    build(os, path, exports=symbols or ("unused",), soname=name, arch=arch, keep_import_library=True)
    return path.with_suffix(".lib") if os == "win" else path


def build(
    os, path, exports=(), needs=None, *, loose=(), weak=(), soname=None, arch="x86_64", flags=(), code="",
    keep_import_library=False,
):  # fmt: skip
    """`dependencies` maps each dependency's name to the symbols taken from it. `loose` ones name no library."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    needs = needs or {}
    imports = [*(_plain(symbol) for symbols in needs.values() for symbol in symbols), *loose]
    linker = {"linux": _link_elf, "win": _link_pe, "osx": _link_macho}[os]
    extra = [f"/implib:{fresh('unused.lib')}"] if os == "win" and not keep_import_library else []
    stubs = [stub(os, arch, name, tuple(symbols)) for name, symbols in needs.items()]
    unit = _compile(os, arch, _source(os, exports, imports, weak) + code)
    output_of(*linker(path, exports, soname, arch), *extra, *flags, unit, *stubs)
    return path


def with_manifest(*files):
    """lld-link's flags for an embedded manifest that lists these files."""
    path = fresh("manifest.xml")
    listed = "".join(f'<file name="{name}"/>' for name in files)
    path.write_text(f'<assembly xmlns="urn:schemas-microsoft-com:asm.v1" manifestVersion="1.0">{listed}</assembly>')
    script = path.with_name("manifest.rc")
    script.write_text(f'2 24 "{path.name}"')
    output_of(need("llvm-rc"), "/no-preprocess", script)
    return [script.with_suffix(".res")]


def demo_package(folder, platform="linux-cpu", salt=0, padding=0):
    """main -> mid -> leaf, and a plug-in that main opens by name, in folders that lead nowhere.

    Returns the recipe. `salt` changes the bytes; `padding` adds that many incompressible ones.
    """
    os, arch, *_ = parse_platform(platform)

    def name(stem):
        return NAMES[os].format(stem)

    def reference(stem):
        return f"/opt/build/{name(stem)}" if os == "osx" else name(stem)

    def make(place, stem, *needed):
        needs = {reference(other): [other] for other in needed}
        flags = {"linux": ["-rpath=/opt/build"], "osx": ["-rpath", "/opt/build"], "win": []}[os] if needed else []
        exports = [stem, f"salt_{stem}_{salt}"]
        return build(os, folder / place / name(stem), exports, needs, soname=reference(stem), arch=arch, flags=flags)

    make("package/lib", "main", "mid")
    make("package/third_party/a", "mid", "leaf")
    leaf = make("package/third_party/b", "leaf")
    make("package/third_party/b", "plugin", "leaf")
    make("package/third_party/b", "spare")
    leaf.write_bytes(leaf.read_bytes() + random.Random(salt).randbytes(padding))
    (folder / "package/LICENSE").write_text("The demo's terms.\n")
    recipe = folder / "demo.toml"
    recipe.write_text(
        f'platform = "{platform}"\nname = "demo"\nmain = ["lib/{name("main")}"]\n'
        f'runtime = [{{ name = "{name("plugin")}" }}]\n\n[versions."1.0.0"]\npath = "package"\nlicense = "MIT"\n'
    )
    return recipe


def demo_dist(out, *platforms, **options):
    for platform in platforms or ["linux-cpu"]:
        recipe = demo_package(fresh("demo"), platform, **options)
        result = packager.make_bundles(recipe=recipe, out=out, static=True)
        assert result.ok, result
    return Path(out)


def recipe(platform, main, more="", name="t", version="1.0.0", source="in"):
    """Writes a recipe for the libraries in ./in. `more` is TOML."""
    path = Path(f"{name}-{platform}.toml")
    head = f'platform = "{platform}"\nname = "{name}"\nmain = ["{main}"]\n{more}\n'
    path.write_text(head + f'[versions."{version}"]\npath = "{source}"\nlicense = "MIT"\n')
    return path


def fetched(platform, name="t", version="1.0.0", dist="dist"):
    """The cache folder of a bundle."""
    return packager.fetch_bundle(dist, version, platform=platform, product=name)


def extracted(jar, ending):
    """The file of a jar whose name ends so."""
    with zipfile.ZipFile(jar) as archive:
        return Path(archive.extract(next(name for name in archive.namelist() if name.endswith(ending)), fresh("jar")))
