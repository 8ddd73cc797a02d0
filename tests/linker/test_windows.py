"""Windows bundles under a Wine that follows Windows' rules on manifests. Each is tested by calling it."""

import json
import re
import struct
from pathlib import Path

import pytest

import build_helper
import cross_compiling
import libs
import packager
from helpers import codes, contents, need, need_strict_wine, output_of, result_of_one
from jvms import SOURCES, compile_java, jvm
from libs import build
from packager.binary import read_library
from packager.recipes.keys import Source
from packager.recipes.recipe import Smoke
from packager.sandbox.choice import runner_for
from packager.sandbox.compiler import resolve_classpath
from packager.sources.tools import pinned_tools
from packager.systems.platforms import Platform
from pinned import pinned_file

KERNEL32 = ("LoadLibraryA", "GetProcAddress", "SetDllDirectoryA")
DECLARATIONS = "\nvoid *LoadLibraryA(const char *), *GetProcAddress(void *, const char *); int _fltused;"
# The least that a delay import needs: it loads the DLL by name, as Microsoft's helper does.
DELAY_HELPER = """
extern char __ImageBase;
void *__delayLoadHelper2(unsigned *descriptor, void **slot) {
    char *base = &__ImageBase;
    long long *names = (long long *)(base + descriptor[4]), index = slot - (void **)(base + descriptor[3]);
    return *slot = GetProcAddress(LoadLibraryA(base + descriptor[1]), base + names[index] + 2);
}"""


def dll(path, exports, needs=None, code="", flags=()):
    """`code` may use kernel32, and defines the function `check` if it is not empty."""
    kernel32 = libs.stub("win", "x86_64", "kernel32.dll", KERNEL32)
    exported = ["/export:check"] if "void check(" in code else []
    return build("win", path, exports, needs, code=DECLARATIONS + code, flags=[kernel32, *exported, *flags])


def opening(name, function):
    return f"""void check(float *out) {{
        int (*found)(void) = GetProcAddress(LoadLibraryA("{name}"), "{function}");
        *out = found ? found() : -1;
    }}"""


def dll_that_sets_the_dll_directory():
    code = 'int SetDllDirectoryA(const char *); int begin(void) { return SetDllDirectoryA("C:\\\\windows"); }'
    return dll(Path("application/setter.dll").absolute(), ["s"], code=code, flags=["/entry:begin"])


def results(loads, *called):
    """What `check` gives in each of `called`, after one System.load of each of `loads`."""
    need_strict_wine()
    work = Path("work").absolute()
    work.mkdir(exist_ok=True)
    classpath = resolve_classpath(Smoke((Source(path=str(SOURCES / "Check.java")), *pinned_tools()["jna"])), work)
    with runner_for(Platform("win"), work) as wine:
        commands = [("load", wine.guest_path(path.absolute())) for path in loads]
        for path in called:
            commands += [("property", "packager.main", wine.guest_path(path.absolute())), ("smoke", "Check")]
        transcript = wine.run(commands, 60, classpath)
    values = re.findall(r"^value (.*)", transcript.output, re.MULTILINE)
    assert len(values) == len(called), transcript.output
    return list(map(float, values))


def bundled(main, more="", name="t", source="in"):
    (result,) = packager.make_bundles(
        recipe=libs.recipe("win-cpu", main, more, name, source=source), static=True
    ).bundles
    assert result.ok, result.findings
    return libs.fetched("win-cpu", name), result


def signed(path):
    """Gives a DLL a certificate table, which is all that is looked at."""
    data = bytearray(path.read_bytes())
    certificate_directory = struct.unpack_from("<I", data, 0x3C)[0] + 168
    struct.pack_into("<II", data, certificate_directory, len(data), 8)
    path.write_bytes(data + struct.pack("<IHH", 8, 0x200, 2))
    return path


def like_paddle_with_mkl(name):
    """The main DLL opens a signed one by name. That has a manifest of its own, and both import a third."""
    dll(f"{name}/omp_{name}.dll", ["omp"])
    signed(dll(f"{name}/mkl_{name}.dll", ["gemm"], {f"omp_{name}.dll": ["omp"]}, flags=libs.with_manifest()))
    dll(f"{name}/{name}.dll", ["main"], {f"omp_{name}.dll": ["omp"]}, opening(f"mkl_{name}.dll", "gemm"))
    folder, result = bundled(f"{name}.dll", f'runtime = [{{ name = "mkl_{name}.dll" }}]', name, source=name)
    assert (result.findings, result.loads) == ((), (f"{name}.dll",))
    return folder / f"{name}.dll"


@pytest.mark.slow
def test_one_load_is_enough_whatever_the_application_does_later():
    first, second = like_paddle_with_mkl("one"), like_paddle_with_mkl("two")
    assert results([first], first) == [1]
    assert results([first, dll_that_sets_the_dll_directory(), second], first, second) == [1, 1]


def test_a_dll_that_a_manifest_loaded_does_not_answer_to_its_name():
    dll("in/omp.dll", ["omp"])
    dll("in/mkl.dll", ["gemm"], {"omp.dll": ["omp"]}, flags=libs.with_manifest())
    dll("in/a.dll", ["a"], {"omp.dll": ["omp"], "mkl.dll": ["gemm"]}, flags=libs.with_manifest("omp.dll", "mkl.dll"))
    (finding,) = result_of_one("in").findings
    assert (finding.code, finding.severity, finding.file) == ("unreachable-dependency", "error", "mkl.dll")
    assert "does not answer to its bare name" in finding.message
    assert "System.load on omp.dll before a.dll" in finding.fix


def test_a_jni_library_cannot_import_what_only_a_manifest_loaded():
    dll("in/common.dll", ["common"])
    dll("in/a.dll", ["a"], {"common.dll": ["common"]})
    folder, _ = bundled("a.dll")
    assert result_of_one(folder, consumer=dll("good.dll", ["jni"], {"a.dll": ["a"]})).ok
    assert codes(result_of_one(folder, consumer=dll("bad.dll", ["jni"], {"common.dll": ["common"]}))) == [
        "unreachable-dependency"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("case", ["signed main", "signed import", "imported and opened", "plug-in that imports main"])
def test_the_manifest_records_the_loads_where_one_cannot_be_enough(case, site, run):
    dll("in/leaf.dll", ["leaf"])
    opened = opening("other.dll", "other")
    if case == "signed main":
        dll("in/other.dll", ["other"])
        signed(dll("in/a.dll", ["a"], {"leaf.dll": ["leaf"]}, opened))
        loads = ("leaf.dll", "other.dll", "a.dll")
    elif case == "signed import":
        signed(dll("in/mid.dll", ["mid"], {"leaf.dll": ["leaf"]}, flags=libs.with_manifest()))
        dll("in/other.dll", ["other"])
        dll("in/a.dll", ["a"], {"mid.dll": ["mid"]}, opened)
        loads = ("leaf.dll", "a.dll")
    elif case == "imported and opened":
        dll("in/other.dll", ["other"])
        dll("in/a.dll", ["a"], {"other.dll": ["other"]}, opened)
        loads = ("other.dll", "a.dll")
    else:
        dll("in/other.dll", ["other"], {"a.dll": ["a"]})
        dll("in/a.dll", ["a"], code=opened)
        loads = ("a.dll", "other.dll")
    folder, result = bundled("a.dll", 'runtime = [{ name = "other.dll" }]')
    assert result.loads == loads == tuple(json.loads((folder / "manifest.json").read_text())["loads"])
    assert any(", ".join(loads) in note for note in result.notes)
    assert results([folder / name for name in loads], folder / "a.dll") == [1]


@pytest.mark.real
@pytest.mark.parametrize(
    ("package", "main"), [("onnxruntime", "win-x64/onnxruntime.dll"), ("tbb-win", "tbbmalloc.dll")]
)
def test_real_signed_dlls(package, main, site, run):
    need_strict_wine()
    recipe, name = libs.recipe("win-cpu", main, source=pinned_file(package)), Path(main).name
    (result,) = packager.make_bundles(recipe=recipe).bundles
    assert (codes(result), result.level) == ([], "loaded")
    assert (result.loads[0].lower(), result.loads[-1]) == ("vcruntime140.dll", name)
    assert read_library(libs.fetched("win-cpu") / name).vendor_signed
    packager.publish_dist(site.root)
    compile_java(
        run("loader", "--package=com.example", "--url", site.url, "--out=src").out.strip(), SOURCES / "UseLoader.java"
    )
    with jvm("win") as java:
        assert java("UseLoader").status == 0


def test_the_advice_for_a_signed_dll_is_not_to_edit_it():
    dll("in/leaf.dll", ["leaf"])
    signed(dll("in/a.dll", ["a"], {"leaf.dll": ["leaf"]}))
    (finding,) = result_of_one("in").findings
    assert ("is signed" in finding.fix, "System.load on leaf.dll" in finding.fix, "Run `" in finding.fix) == (
        True,
        True,
        False,
    )


@pytest.mark.slow
def test_delay_loads_are_preloaded_and_follow_a_rename():
    calls = "void check(float *out) {{ int {0}(void); *out = {0}(); }}"
    late = DELAY_HELPER + "\nint engine(void); int late(void) { return engine() + 6; }"
    engine = libs.stub("win", "x86_64", "old.pyd", ("engine",))
    dll("in/late.dll", [], code=late, flags=[engine, "/delayload:old.pyd", "/export:late"])
    flags = [libs.stub("win", "x86_64", "late.dll", ("late",)), "/delayload:late.dll"]
    dll("in/old.pyd", ["engine"], code=DELAY_HELPER + calls.format("late"), flags=flags)
    folder, result = bundled("old.pyd", 'library = "new"')
    assert result.loads == ("new.dll",)
    assert "old.pyd" not in output_of(need("llvm-readobj"), "--coff-imports", folder / "late.dll")
    assert results([folder / "new.dll"], folder / "new.dll") == [7]


@pytest.mark.slow
def test_forwarders_follow_a_rename():
    code = "void check(float *out) { int moved(void), kept(void); *out = moved() + 2 * kept(); }"
    dll("in/leaf.dll", ["leaf"])
    dll("in/shim.dll", ["shim", "moved=old.engine", "kept=leaf.leaf"])
    dll("in/old.dll", ["engine"], code=code, flags=[libs.stub("win", "x86_64", "shim.dll", ("moved", "kept"))])
    folder, _ = bundled("old.dll", 'library = "new"')
    assert results([folder / "new.dll"], folder / "new.dll") == [3]


@pytest.mark.slow
def test_a_dll_that_the_helper_cannot_load_fails_the_load_test():
    need_strict_wine()
    dll("in/other.dll", ["other"], code="int refuse(void) { return 0; }", flags=["/entry:refuse"])
    dll("in/a.dll", ["a"])
    (result,) = packager.make_bundles(
        recipe=libs.recipe("win-cpu", "a.dll", 'runtime = [{ name = "other.dll" }]')
    ).bundles
    assert [(finding.code, finding.file) for finding in result.findings] == [("load-failed", "other.dll")]


@pytest.mark.parametrize("arch", cross_compiling.DLLTOOL_MACHINES)
def test_the_committed_helper_is_what_its_source_gives(arch):
    if not output_of(need("clang"), "-dumpversion").startswith(f"{cross_compiling.CLANG_VERSION}."):
        pytest.skip(f"the bytes are those of clang {cross_compiling.CLANG_VERSION}")
    assert build_helper.build(arch) == contents(build_helper.FOLDER)[f"{arch}.dll"]
    assert build_helper.build_opener(arch) == contents(build_helper.MUSL_FOLDER)[arch]
    assert build_helper.build_recorder(arch) == contents(build_helper.RECORDER_FOLDER)[arch]
