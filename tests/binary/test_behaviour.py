"""An edit must change no behaviour: exceptions, thread-locals, constructors and the program headers in memory.

Nothing here can run Mach-O, so its edits are compared through llvm's tools instead.
"""

import random
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pefile
import pytest

import libs
import packager
from helpers import codes, contents, need, need_strict_wine, output_of
from packager.binary import Edit, Import, read_library, write_edited
from packager.sandbox.child import run_child
from packager.sandbox.choice import runner_for
from packager.systems.platforms import Platform
from test_windows import results

SOURCES = Path(__file__).with_name("behaviour")
SYSTEM = Path("/usr/lib/x86_64-linux-gnu")
ALL_WORKS = [
    "headers by dl_iterate_phdr: 1",
    "headers by e_phoff: 1",
    "has thread-locals: 1",
    "can unwind: 1",
    "check: 15",
]


@cache
def driver(arch):
    path = libs.WORK / f"driver-{arch}"
    output_of(need(f"{arch}-linux-gnu-gcc"), SOURCES / "driver.c", "-o", path, "-shared-libgcc", "-ldl")
    return path


def build_pair(compiler, seed, names, *options):
    rng = random.Random(seed)
    Path("in").mkdir(exist_ok=True)
    for source, name, needed in (("thrower", names[0], []), ("catcher", names[1], [f"-l:{names[0]}"])):
        sizes = [f"-DDATA_SIZE={rng.randint(1, 9000)}", f"-DBSS_SIZE={rng.choice([8, 900, 4096, 70_000, 3_000_000])}"]
        stripped = ["-s"] if rng.random() < 0.8 else []
        source_path = SOURCES / f"{source}.cc"
        output_of(
            need(compiler),
            "-shared",
            "-fPIC",
            *sizes,
            *stripped,
            *options,
            source_path,
            "-Lin",
            *needed,
            "-o",
            f"in/{name}",
        )


def bundled(platform, main, more=""):
    (result,) = packager.make_bundles(recipe=libs.recipe(platform, main, more), static=True).bundles
    assert codes(result) == []
    return libs.fetched(platform) / main


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.huge) for seed in range(3, 40))])
@pytest.mark.parametrize(
    ("arch", "page", "linker"),
    [
        ("x86_64", 4096, "bfd"), ("x86_64", 4096, "gold"), ("x86_64", 4096, "lld"), ("x86_64", 0x200000, "bfd"),
        ("aarch64", 65536, "bfd"), ("aarch64", 65536, "gold"),
    ],
)  # fmt: skip
def test_elf_behaves_as_before(arch, page, linker, seed):
    # A foreign search path makes the dependency need an edit too.
    options = [f"-fuse-ld={linker}", f"-Wl,-z,max-page-size={page},-rpath,/build"]
    build_pair(f"{arch}-linux-gnu-g++", f"{seed}{page}{linker}", ("libthrower.so", "libcatcher.so"), *options)
    main = bundled(f"linux-{arch}-cpu", "libcatcher.so")
    if arch == "x86_64":
        launchers = [[]]
    else:
        launchers = [[need("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu", "-p", size] for size in (4096, 65536)]
    for launcher in launchers:
        assert output_of(*launcher, driver(arch), main, "check").splitlines() == ALL_WORKS


def test_a_huge_bss_is_not_written_out_as_padding():
    output_of(
        need("g++"),
        "-shared",
        "-fPIC",
        "-s",
        "-DDATA_SIZE=1",
        "-DBSS_SIZE=100000000",
        SOURCES / "thrower.cc",
        "-o",
        "a.so",
    )
    write_edited(read_library(Path("a.so")), Edit(rpath=("$ORIGIN",)), Path("b.so"))
    assert Path("b.so").stat().st_size < 100_000


def seen_by_the_process(path, function):
    done = subprocess.run([driver("x86_64"), path, function], capture_output=True, timeout=60, check=False)
    return done.returncode, re.findall(rb"(?m)^[a-z_ -]+: [01]$", done.stdout)


@pytest.mark.slow
def test_system_libraries_behave_as_before(tmp_path):
    """Those that load as they are, and that find nothing through a search path of their own."""
    paths = sorted(path for path in SYSTEM.glob("lib*.so.*") if not path.is_symlink() and path.stat().st_size < 20e6)
    compared = 0
    for library in map(read_library, paths):
        if library.os != "linux" or library.search_paths or library.soname in ("libc.so.6", "libgcc_s.so.1"):
            continue
        function = min(library.exports, default="none").partition("@")[0]
        status, before = seen_by_the_process(library.path, function)
        if status == 0 and before:
            copy = tmp_path / library.name
            write_edited(library, Edit(rpath=("$ORIGIN",), link=(Import("", "libm.so.6"),)), copy)
            assert seen_by_the_process(copy, function) == (0, before), library.name
            assert read_library(copy).defects == library.defects
            copy.unlink()
            compared += 1
    print(f"{compared} libraries")
    assert compared > 200


def test_exceptions_pass_through_an_edited_cpp_runtime(tmp_path):
    build_pair("g++", 0, ("libthrower.so", "libcatcher.so"), "-Wl,-rpath,$ORIGIN")
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        write_edited(read_library(SYSTEM / name), Edit(rpath=("$ORIGIN",)), Path("in", name))
    printed = output_of(driver("x86_64"), tmp_path / "in/libcatcher.so", "check", env={"LD_LIBRARY_PATH": "in"})
    assert printed.splitlines() == ALL_WORKS


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(2), *(pytest.param(seed, marks=pytest.mark.huge) for seed in range(2, 12))])
def test_pe_behaves_as_before(seed):
    """With MinGW's C++ runtime, whose DLLs are bundled and edited too."""
    compiler = "x86_64-w64-mingw32-g++"
    build_pair(compiler, seed, ("thrower.dll", "catcher.dll"), f"-Wl,--file-alignment={512 << 3 * (seed % 2)}")
    for name in ("libstdc++-6.dll", "libgcc_s_seh-1.dll"):
        shutil.copy(output_of(compiler, f"-print-file-name={name}").strip(), "in")
    main = bundled("win-cpu", "catcher.dll")
    assert results([main], main) == [15]


@pytest.mark.real
def test_a_windows_jdk_with_every_dll_edited_still_compiles(tmp_path):
    """These are MSVC's output. The JVM itself depends on structured exceptions and thread-locals."""
    need_strict_wine()
    Path("A.java").write_text('class A { public static void main(String[] a) { System.out.print(6 * 7 + "!"); } }')
    with runner_for(Platform("win"), tmp_path) as wine:
        original, wine.jdk = (
            wine.jdk,
            shutil.copytree(wine.jdk, tmp_path / "jdk", ignore=shutil.ignore_patterns("*.dll")),
        )
        dlls = list(original.rglob("*.dll"))
        for path in dlls:
            edit = Edit(link=(Import("GetTickCount", "kernel32.dll"),), siblings=("absent.dll",))
            is_system_copy = path.name.startswith(("api-ms-", "ucrtbase"))
            target = wine.jdk / path.relative_to(original)
            shutil.copy(path, target) if is_system_copy else write_edited(read_library(path), edit, target)
        status, output = run_child([*wine.java(), "A.java"], wine.environment, tmp_path, 120)
    shutil.rmtree(tmp_path / "jdk")
    assert (status, "42!" in output, len(dlls) > 30) == (0, True, True), output


def pe_contents(path):
    image = pefile.PE(data=path.read_bytes(), fast_load=True)
    image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
    descriptors = getattr(image, "DIRECTORY_ENTRY_IMPORT", ())
    imports = [(each.dll, [(symbol.name, symbol.address) for symbol in each.imports]) for each in descriptors]
    sections = [(each.VirtualAddress, each.Characteristics, each.get_data()) for each in image.sections]
    rewritten = ("_ENTRY_IMPORT", "_ENTRY_RESOURCE", "_ENTRY_BOUND_IMPORT")
    tables = [each.VirtualAddress for each in image.OPTIONAL_HEADER.DATA_DIRECTORY if not each.name.endswith(rewritten)]
    return imports, sections, tables


@pytest.mark.slow
def test_wines_dlls_keep_their_sections_and_imports(tmp_path):
    folder = next(Path("/usr/lib").glob("*/wine/x86_64-windows"), None) or need("wine's DLLs")
    paths = [path for path in sorted(folder.glob("*.dll")) if path.stat().st_size < 400_000][:250]
    for path in paths:
        write_edited(
            read_library(path), Edit(link=(Import("f", "first.dll"),), siblings=("first.dll",)), tmp_path / path.name
        )
        (imports, sections, tables), after = pe_contents(path), pe_contents(tmp_path / path.name)
        assert (after[0][1:], after[1][:-1], after[2]) == (imports, sections, tables), path.name
    assert len(paths) > 200


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
@pytest.mark.parametrize("seed", range(3))
def test_macho_keeps_its_code_unwind_tables_and_bindings(tmp_path, arch, seed):
    rng = random.Random(seed)
    code = f"""
        _Thread_local int local = 1; char data[{rng.randint(1, 40_000)}] = {{1}}, bss[{rng.randint(1, 90_000)}];
        __attribute__((constructor)) void begin(void) {{ local++; }}"""
    path = libs.build("osx", tmp_path / "a.dylib", ["a"], {"/x/libb.dylib": ["b"]}, arch=arch, code=code)
    edit = Edit("@rpath/a.dylib", ("@loader_path",), {"/x/libb.dylib": "@loader_path/libb.dylib"}, (Import("", "/c"),))
    write_edited(read_library(path, arch), edit, tmp_path / "edited")
    options = [
        "--macho",
        "--full-contents",
        "--unwind-info",
        "--rebase",
        "--bind",
        "--lazy-bind",
        "--exports-trie",
        "--syms",
    ]
    before, after = (
        output_of(need("llvm-objdump"), *options, file).replace(str(file), "") for file in (path, tmp_path / "edited")
    )
    assert before == after
    assert all(text in before for text in ("__thread_vars", "__mod_init_func", "_b"))


@pytest.mark.parametrize("platform", ["linux-cpu", "win-cpu", "osx-cpu", "osx-aarch64-cpu"])
def test_bundling_a_bundle_changes_nothing(tmp_path, platform):
    recipe = libs.demo_package(tmp_path, platform)
    text = recipe.read_text().replace('"lib/', '"').replace("runtime =", 'library = "renamed"\nruntime =')
    recipe.write_text(text.replace('main = ["', 'main = ["*renamed*", "'))
    assert packager.make_bundles(recipe=recipe, static=True).ok
    assert packager.make_bundles(recipe=recipe, source=libs.fetched(platform, "demo"), static=True, out="again").ok
    assert contents("again") == contents("dist")
