"""Each finding code and each loader rule, on small libraries."""

import ctypes
import json
import shutil
import struct
from pathlib import Path

import pytest

import libs
import packager
from helpers import codes, need, output_of, result_of_one
from libs import build
from packager.binary import read_library
from packager.inputs.bundle import Bundle
from packager.linker import link
from packager.systems.platforms import Platform
from packager.verify.planning.files_on_disk import FilesOnDisk

ORIGIN = ["-rpath=$ORIGIN", "--disable-new-dtags"]


def patch(path, old, new):
    data = path.read_bytes()
    assert old in data
    path.write_bytes(data.replace(old, new))


def with_toolset(path, minor):
    data = bytearray(path.read_bytes())
    struct.pack_into("BB", data, struct.unpack_from("<I", data, 0x3C)[0] + 26, 14, minor)
    path.write_bytes(data)


def test_one_missing_library_is_one_finding_with_its_chain(tmp_path):
    build("linux", tmp_path / "liba.so", ["a"], {"libb.so": ["b"]}, flags=ORIGIN)
    build("linux", tmp_path / "libb.so", ["b"], {"libgomp.so.1": [f"omp{n}" for n in range(50)]})
    (finding,) = result_of_one(tmp_path).findings
    assert (finding.code, finding.file) == ("missing-dependency", "libb.so")
    assert finding.chain == ("liba.so", "libb.so", "libgomp.so.1")


def test_every_finding_comes_in_one_run(tmp_path, run):
    needs = {"libb.so": ["b", "gone"], "libc2.so": ["c"], "libnone.so": ["n@V"], "libarm.so": ["r@V"]}
    build("linux", tmp_path / "liba.so", ["a"], needs, flags=[*ORIGIN, "-z", "execstack"])
    build("linux", tmp_path / "libb.so", ["b"])
    build("linux", tmp_path / "sub/libc2.so", ["c"])
    build("linux", tmp_path / "libarm.so", ["r"], arch="aarch64")
    status, out, _ = run("verify-load", tmp_path, "--json", "--platform", "linux")
    (bundle,) = json.loads(out)["bundles"]
    assert (status, json.loads(out)["ok"], bundle["level"], bundle["runner"]) == (1, False, "static", None)
    assert sorted(finding["code"] for finding in bundle["findings"]) == [
        "executable-stack", "missing-dependency", "missing-symbol", "unreachable-dependency", "wrong-architecture",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("tag", "errors"), [("--disable-new-dtags", []), ("--enable-new-dtags", ["unreachable-dependency"])]
)
def test_rpath_is_inherited_and_runpath_is_not(tmp_path, tag, errors):
    build("linux", tmp_path / "liba.so", ["a"], {"libb.so": ["b"]}, flags=["-rpath=$ORIGIN", tag])
    build("linux", tmp_path / "libb.so", ["b"], {"libd.so": ["d"]})
    build("linux", tmp_path / "libd.so", ["d"])
    assert codes(result_of_one(tmp_path)) == errors


def test_the_hosts_libraries_and_absolute_paths_do_not_count(tmp_path):
    build(
        "linux", tmp_path / "liba.so", ["a"], {"libb.so": ["b"], "libtinfo.so.6": ["t"]}, flags=[f"-rpath={tmp_path}"]
    )
    build("linux", tmp_path / "libb.so", ["b"])
    result = result_of_one(tmp_path)
    assert codes(result) == ["missing-dependency", "unreachable-dependency"]
    assert codes(result, "warning") == ["foreign-search-path"]


@pytest.mark.parametrize(
    ("symbol", "errors"),
    [
        ("memcpy@GLIBC_2.14", []),
        ("memcpy@GLIBC_2.13", ["missing-symbol"]),
        ("no_such_function", ["missing-symbol"]),
        ("later@GLIBC_2.40", []),
        ("_dl_sym@GLIBC_PRIVATE", ["private-system-symbol"]),
    ],
)
def test_system_symbols(tmp_path, symbol, errors):
    build("linux", tmp_path / "liba.so", ["a"], {"libc.so.6": [symbol]})
    assert codes(result_of_one(tmp_path)) == errors


@pytest.mark.parametrize(
    ("library", "symbol", "floor", "too_old", "enough"),
    [
        ("libc.so.6", "fcntl64@GLIBC_2.28", ("glibc", "2.28"), "2.27", "glibc-2.28"),
        ("libc.so.6", "__cxa_thread_atexit_impl", ("glibc", "2.18"), "2.17", "2.18"),
        ("libstdc++.so.6", "_ZNSt6thread6_StateD2Ev@GLIBCXX_3.4.22", ("libstdc++ GLIBCXX", "3.4.22"), "2.17", "2.28"),
    ],
)
def test_oldest_linux(tmp_path, library, symbol, floor, too_old, enough):
    build("linux", tmp_path / "liba.so", ["a"], {library: [symbol]})
    assert [(f.name, f.version, f.file) for f in result_of_one(tmp_path).oldest_os] == [(*floor, "liba.so")]
    assert codes(result_of_one(tmp_path, min_os=too_old)) == ["needs-newer-os"]
    assert result_of_one(tmp_path, min_os=enough).ok


def test_misaligned_segment(tmp_path):
    data = bytearray(build("linux", tmp_path / "liba.so", ["a"]).read_bytes())
    loads = [at for at in range(64, 64 + 56 * data[56], 56) if data[at] == 1]
    struct.pack_into("<Q", data, loads[-1] + 48, 0x200000)
    (tmp_path / "liba.so").write_bytes(data)
    assert codes(result_of_one(tmp_path)) == ["malformed-binary"]


def test_elf_warnings_and_clashes(tmp_path):
    tls = '\n__attribute__((tls_model("initial-exec"))) __thread int slot; int get(void) { return slot; }'
    build("linux", tmp_path / "liba.so", ["a"], {"libgomp.so.1": ["g"], "libiomp5.so": ["i"]}, flags=ORIGIN, code=tls)
    build("linux", tmp_path / "libgomp.so.1", ["g"], soname="libgomp.so.1")
    build("linux", tmp_path / "libiomp5.so", ["i"])
    shutil.copy(tmp_path / "libgomp.so.1", tmp_path / "libGOMP.so.1")
    result = result_of_one(tmp_path, entry="liba.so")
    assert codes(result, "warning") == ["duplicate-library", "multiple-openmp", "static-tls"]
    assert codes(result) == ["name-clash"]


def test_windows_does_not_look_beside_a_dll(tmp_path):
    needs = {"B.DLL": ["b#3"], "KERNEL32.dll": ["Sleep"], "api-ms-win-crt-heap-l1-1-0.dll": ["free"]}
    build("win", tmp_path / "b.dll", ["b#3"])
    build("win", tmp_path / "a.dll", ["a"], needs)
    assert codes(result_of_one(tmp_path)) == ["unreachable-dependency"]
    build("win", tmp_path / "a.dll", ["a"], needs, flags=libs.with_manifest("b.dll"))
    assert result_of_one(tmp_path).ok
    build("win", tmp_path / "b.dll", ["b#2"])
    assert "#3" in result_of_one(tmp_path).findings[0].message


@pytest.mark.parametrize(
    ("name", "delayed", "errors"),
    [
        ("b.dll", True, ["unreachable-dependency"]),
        ("none.dll", True, ["missing-dependency"]),
        ("ext-ms-win-x-l1-1-0.dll", True, []),
        ("ext-ms-win-x-l1-1-0.dll", False, ["missing-dependency"]),
    ],
)
def test_delay_loads(tmp_path, name, delayed, errors):
    build("win", tmp_path / "b.dll", ["b"])
    flags = [*libs.with_manifest("b.dll"), *[f"/delayload:{name}"] * delayed]
    build("win", tmp_path / "a.dll", ["a"], {name: ["b"]}, flags=flags, code="\nvoid __delayLoadHelper2(void) {}")
    assert codes(result_of_one(tmp_path, entry="A.DLL")) == errors


def test_forwarders_add_a_dependency_only_when_used(tmp_path):
    build("win", tmp_path / "b.dll", ["b", "moved=c.there"])
    for symbol, errors in (("b", []), ("moved", ["missing-dependency"])):
        build("win", tmp_path / "a.dll", ["a"], {"b.dll": [symbol]}, flags=libs.with_manifest("b.dll"))
        assert codes(result_of_one(tmp_path)) == errors


def test_windows_warnings(tmp_path):
    folder = tmp_path / "模型"
    with_toolset(
        build("win", folder / "a.dll", ["a"], {"MSVCP140.dll": ["m"]}, flags=libs.with_manifest("msvcp140.dll")), 42
    )
    with_toolset(build("win", folder / "msvcp140.dll", ["m"]), 44)
    assert codes(result_of_one(folder), "warning") == ["non-ascii-path", "old-jdk-runtime"]


def test_dyld_rpath_stack_belongs_to_each_owner(tmp_path):
    build("osx", tmp_path / "sub/libb.dylib", ["b"], {"@rpath/libd.dylib": ["d"], "/usr/lib/libz.1.dylib": ["crc32"]})
    build("osx", tmp_path / "sub/libd.dylib", ["d"])
    for rpath, errors in (("@loader_path/sub", []), ("@loader_path", ["unreachable-dependency"])):
        build("osx", tmp_path / "liba.dylib", ["a"], {"@loader_path/sub/libb.dylib": ["b"]}, flags=["-rpath", rpath])
        assert codes(result_of_one(tmp_path)) == errors


@pytest.mark.parametrize("name", ["/usr/local/lib/libb.dylib", "/usr/libfoo/libb.dylib", "@executable_path/libb.dylib"])
def test_dyld_paths_that_are_not_the_systems(tmp_path, name):
    build("osx", tmp_path / "liba.dylib", ["a"], {name: ["b"]})
    assert codes(result_of_one(tmp_path)) == ["missing-dependency"]


def test_dyld_weak_and_reexported_libraries(tmp_path):
    weak = libs.stub("osx", "x86_64", "/w", ("w",))
    build(
        "osx",
        tmp_path / "liba.dylib",
        ["a"],
        {"@loader_path/libb.dylib": ["d"]},
        loose=["w"],
        flags=["-weak_library", weak],
    )
    build("osx", tmp_path / "libd.dylib", ["d"])
    build("osx", tmp_path / "libb.dylib", ["b"], {"@loader_path/libd.dylib": ["d"]})
    assert codes(result_of_one(tmp_path)) == ["missing-symbol"], "two-level lookup does not see through libb"
    patch(tmp_path / "libb.dylib", b"\x0c\0\0\0\x30\0\0\0\x18", b"\x1f\0\0\x80\x30\0\0\0\x18")
    assert result_of_one(tmp_path).ok


def test_dyld_flat_lookup_sees_every_library(tmp_path):
    build("osx", tmp_path / "libb.dylib", ["b", "flat"])
    for symbol, errors in (("flat", []), ("PyType_Ready", ["missing-symbol"])):
        build("osx", tmp_path / "liba.dylib", ["a"], {"@loader_path/libb.dylib": ["b"]}, loose=[symbol])
        assert codes(result_of_one(tmp_path)) == errors


def test_fat_files_are_checked_by_the_targets_slice(tmp_path):
    intel = build("osx", libs.WORK / "fat/intel", ["a"])
    arm = build("osx", libs.WORK / "fat/arm", ["a"], {"/opt/homebrew/libb.dylib": ["b"]}, arch="aarch64")
    slices = [path.read_bytes() for path in (intel, arm)]
    header = struct.pack(">II", 0xCAFEBABE, 2) + b"".join(
        struct.pack(">5I", cpu, 0, 65536 * n, len(data), 14)
        for n, cpu, data in zip((1, 2), (0x1000007, 0x100000C), slices, strict=True)
    )
    (tmp_path / "liba.dylib").write_bytes(b"".join(part.ljust(65536, b"\0") for part in (header, *slices)))
    assert result_of_one(tmp_path, platform="macOS").ok
    assert codes(result_of_one(tmp_path, platform="macOS-arm64")) == ["missing-dependency"]


def test_signatures(tmp_path):
    path = build("osx", tmp_path / "liba.dylib", ["a"], arch="aarch64", flags=["-rpath", "/one", "-rpath", "/two"])
    assert result_of_one(path).ok
    assert codes(result_of_one(path, min_os="10.15")) == ["needs-newer-os"]
    patch(path, b"/two", b"/one")
    assert codes(result_of_one(path)) == ["bad-signature"]
    build("osx", path, ["a"], arch="aarch64", flags=["-no_adhoc_codesign"])
    assert codes(result_of_one(path)) == ["bad-signature"]


def test_consumer_with_another_cpp_abi(tmp_path):
    build("linux", tmp_path / "b/libengine.so", ["_Z3runRKSs"], soname="libengine.so")
    good = build("linux", tmp_path / "libgood.so", ["jni"], {"libengine.so": ["_Z3runRKSs"]})
    bad = build("linux", tmp_path / "libbad.so", ["jni"], {"libengine.so": ["_Z3runRKNSt7__cxx1112basic_stringE"]})
    assert result_of_one(tmp_path / "b", consumer=good).ok
    (finding,) = result_of_one(tmp_path / "b", consumer=bad).findings
    assert (finding.code, finding.file) == ("missing-symbol", "libbad.so")
    assert "CXX11_ABI" in finding.fix


def test_clients_bring_their_own_name_and_preloads(tmp_path):
    folder = tmp_path / "2.3.2-cpu-win-x86_64"
    build("win", folder / "paddle_inference.dll", ["p"], {"onnxruntime.dll": ["o"]})
    build("win", folder / "onnxruntime.dll", ["o"])
    assert codes(result_of_one(folder)) == ["unreachable-dependency"]
    assert result_of_one(folder, client="DJL-0.27.0").findings == ()
    assert codes(result_of_one(folder, client="djl-0.10")) == ["missing-file"]
    old = result_of_one(folder, client="djl-0.12")
    assert "openblas.dll" in [finding.file for finding in old.findings]
    assert codes(old, "warning") == ["client-mismatch"]


def test_a_program_or_text_is_not_a_library(tmp_path):
    (tmp_path / "liba.so").write_text("INPUT(libb.so)")
    assert codes(result_of_one(tmp_path / "liba.so")) == ["malformed-binary"]
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    output_of(need("clang"), "-fPIE", "-pie", "main.c", "-o", "libb.so")
    assert codes(result_of_one(tmp_path / "libb.so")) == ["malformed-binary"]


def test_of_a_library_built_for_every_platform_the_hosts_is_checked(tmp_path):
    for os, arch in (("linux", "aarch64"), ("linux", "x86_64"), ("win", "x86_64")):
        build(os, tmp_path / f"{os}-{arch}" / libs.NAMES[os].format("a"), ["a"], arch=arch)
    assert [result_of_one(tmp_path, **options).platform for options in ({}, {"platform": "win"})] == [
        "linux-cpu",
        "win-cpu",
    ]


def test_a_djl_cache_without_its_main_library_does_not_pass(tmp_path):
    build("linux", tmp_path / "paddle/2.3.2-cpu-linux-x86_64/libonnxruntime.so", ["o"])
    assert codes(result_of_one(tmp_path)) == ["missing-file"]


def test_a_versioned_import_from_a_library_with_no_version_table(tmp_path):
    build("linux", tmp_path / "liba.so", ["a"], {"libb.so": ["b@V1"]}, flags=ORIGIN)
    build("linux", tmp_path / "libb.so", ["b"])
    assert codes(result_of_one(tmp_path)) == ["missing-symbol"]
    build("linux", tmp_path / "libb.so", ["b"], {"libc.so.6": ["getpid@GLIBC_2.2.5"]})
    assert result_of_one(tmp_path, static=False).level == "loaded"


@pytest.mark.parametrize("name", ["liba.so", "libb.so"])
def test_nodlopen_is_refused_as_dlopen_refuses_it(tmp_path, name):
    for file, needs in (("liba.so", {"libb.so": ["b"]}), ("libb.so", {})):
        build(
            "linux", tmp_path / file, [file[3]], needs, flags=[*ORIGIN, *(["-z", "nodlopen"] if file == name else [])]
        )
    assert [(f.code, f.file) for f in result_of_one(tmp_path).findings] == [("no-dlopen", name)]
    with pytest.raises(OSError, match="cannot be dlopen"):
        ctypes.CDLL(tmp_path / "liba.so")


def test_nodefaultlib_hides_the_systems_libraries(tmp_path):
    build("linux", tmp_path / "liba.so", ["a"], {"libz.so.1": ["crc32"]}, flags=["-z", "nodefaultlib"])
    assert codes(result_of_one(tmp_path)) == ["unreachable-dependency"]


@pytest.mark.parametrize(("option", "errors"), [("--filter", ["missing-dependency"]), ("--auxiliary", [])])
def test_a_filtee_must_load_and_an_auxiliary_one_need_not(tmp_path, option, errors):
    build("linux", tmp_path / "liba.so", ["a"], flags=[*ORIGIN, f"{option}=libreal.so"])
    assert codes(result_of_one(tmp_path)) == errors
    build("linux", tmp_path / "libreal.so", ["a"])
    result = result_of_one(tmp_path, static=False)
    assert (result.level, [file.name for file in result.files]) == ("loaded", ["liba.so", "libreal.so"])


@pytest.mark.parametrize("floor", ["centos7", "CentOS-7", "rhel 8", "amazonlinux-2", "glibc 2.33"])
def test_a_floor_can_be_a_distribution(tmp_path, floor):
    build("linux", tmp_path / "liba.so", ["a"], {"libc.so.6": ["dlopen@GLIBC_2.34"]})
    assert codes(result_of_one(tmp_path, min_os=floor)) == ["needs-newer-os"]
    assert result_of_one(tmp_path, min_os="rhel9").ok


@pytest.mark.parametrize("floor", ["7", "13.0", "windows 10", "manylinux2014", "fedora40", "glibc7"])
def test_a_floor_that_is_not_linuxs_is_refused(tmp_path, run, floor):
    build("linux", tmp_path / "liba.so", ["a"], {"libc.so.6": ["dlopen@GLIBC_2.34"]})
    status, _, err = run("verify-load", tmp_path, "--static", "--min-os", floor)
    assert (status, "2.28" in err) == (2, True)


@pytest.mark.parametrize(
    ("host", "errors", "unchecked"),
    [("libcuda.so.1", ["missing-symbol"], "1 import "), ("libvendor.so", [], "2 imports")],
)
def test_a_host_library_excuses_only_what_it_may_export(tmp_path, host, errors, unchecked):
    build("linux", "in/liba.so", ["a"], {host: ["cuInit"]}, loose=["nobody_has_this"])
    recipe = libs.recipe("linux-cpu", "liba.so", f'[components.h]\nfiles = ["{host}"]\nsupplied_by = "driver"')
    (result,) = packager.make_bundles(recipe=recipe, static=True).bundles
    assert (codes(result), codes(result, "warning")) == (errors, ["unchecked-imports"])
    assert unchecked in result.findings[-1].message


def test_dyld_gives_dlopen_the_rpaths_of_its_caller_alone():
    system = {"/usr/lib/system/libdyld.dylib": ["dlopen"]}
    build("osx", "in/libb.dylib", ["b"], system)
    build("osx", "in/libpaddle_inference.dylib", ["a"], {"@rpath/libb.dylib": ["b"]}, flags=["-rpath", "@loader_path"])
    plugin = build("osx", "in/libplugin.dylib", ["p"])
    folder = FilesOnDisk(Bundle("in", Path("in").absolute()), Platform("osx"))
    graph = link(Platform("osx"), folder, folder.named("libpaddle_inference.dylib"), runtime=[plugin.name])
    assert [(edge.source.name, edge.status) for edge in graph.failures()] == [("libb.dylib", "unreachable")]
    recipe = libs.recipe("osx-cpu", "libpaddle_inference.dylib", 'runtime = [{ name = "libplugin.dylib" }]')
    assert packager.make_bundles(recipe=recipe).bundles[0].findings == ()
    assert read_library(libs.fetched("osx-cpu") / "libb.dylib").rpath == ("@loader_path",)
