"""Whole applications: which files are checked, for which platform, and what is said of them."""

import gzip
import json
import os
import re
import struct
import time
from pathlib import Path

import pytest

import libs
import packager
from apps import ADD, LINUX, checked, classes, jar, library, with_gcc
from helpers import codes
from packager.binary import macho_format
from packager.jvm import jar as jars
from packager.reports.text import summary

GETS_A_CLASS = """
int JNI_OnLoad(void ***vm, void *reserved) {
    void ***env;
    ((int (*)(void *, void *, int))(*vm)[6])(vm, &env, 0x10008);
    void *found = ((void *(*)(void *, const char *))(*env)[6])(env, "com/example/Demo");
    %s
    return 0x10008;
}
"""
WHEN_IT_IS_ABSENT = {
    "throws": "if (!found) return -1;",
    "hides the exception": "if (!found) { ((void (*)(void *))(*env)[17])(env); return -1; }",
    "crashes": "if (!found) *(volatile int *)found = 1;",
}


def needing(name, symbol="f"):
    return library(needs={name: [symbol]})


def test_a_healthy_jar_loads_and_prints_only_its_table(run):
    status, out, _ = run("verify-load", jar())
    assert status == 0
    assert [line.split() for line in out.splitlines() if line][:-1] == [
        ["linux-x86_64-cpu", "ok", "1", "jar", "passed"],
        ["library", "linux-x86_64-cpu"],
        ["app.jar", "libdemo.so", "ok,", "loaded"],
        ["linux-x86_64-cpu:", "loaded", "(native)"],
    ]


@pytest.mark.parametrize("member", ["lib/demo.bin", "libdemo.so_linux_amd64", "x/libdemo.so.gz", "原生 库/libdemo.so"])
def test_native_files_are_found_by_content(member):
    data = needing("libgone.so")
    (result,) = checked(jar(files={member: gzip.compress(data) if member.endswith(".gz") else data}))
    assert [(finding.code, finding.file) for finding in result.findings] == [("missing-dependency", member)]


def test_other_platforms_files_are_no_findings():
    others = {
        "android/arm64-v8a/libdemo.so": library(needs={"liblog.so": ["f"]}, arch="aarch64"),
        "freebsd/amd64/libdemo.so": needing("libgone.so"),
        "a/libdemo.so": needing("libc.so.7"),
        "b/libdemo.so": needing("libc.so.1"),
        "c/libdemo.so": needing("liblog.so"),
        "d/libdemo.so": needing("libc.musl-x86_64.so.1"),
        "linux/mips64el/libdemo.so": needing("libgone.so"),
        "aix/libdemo.so": b"\x01\xf7" + bytes(100),
        "win/demo.dll": library(os="win", needs={"gone.dll": ["f"]}),
    }
    (result,) = checked(jar(files=classes() | {LINUX: library()} | others))
    assert (result.entries, result.findings, result.notes) == ((LINUX,), (), ())


def test_a_jar_that_lacks_the_platform_fails_unless_its_name_gives_another_os():
    for_windows = {"native/win/demo.dll": library(os="win")}
    (result,) = checked(jar("demo-1.0.jar", for_windows))
    assert codes(result) == ["unsupported-platform"]
    assert "win-x86_64, and none for linux-x86_64" in result.findings[0].message
    assert [each.origin for each in checked(jar(), jar("other-1.0-windows-x86_64.jar", for_windows))] == ["app.jar"]
    assert codes(*checked(jar(), platform="linux-aarch64-cpu")) == ["unsupported-platform"]


def test_a_file_in_another_cpus_folder():
    misplaced = "native/linux-aarch64/libdemo.so"
    (result,) = checked(jar(files={LINUX: library(), misplaced: library()}), platform="linux-aarch64-cpu")
    assert [(finding.code, finding.file) for finding in result.findings] == [("wrong-architecture", misplaced)]


def test_a_library_that_was_filtered_as_text():
    filtered = with_gcc("int f(void) { return 1; }").decode(errors="replace").encode()
    (result,) = checked(jar(files={LINUX: filtered}))
    assert codes(result) == ["malformed-binary"]
    assert "resource filtering" in result.findings[0].message


def test_all_platforms_checks_what_is_shipped():
    files = {
        LINUX: library(),
        "native/linux-musl-x86_64/libdemo.so": library(),
        "native/win-x86_64/demo.dll": library(os="win", needs={"gone.dll": ["f"]}),
        "native/osx-aarch64/libdemo.dylib": library(os="osx", arch="aarch64"),
    }
    outcomes = {result.platform: result.ok for result in checked(jar(files=files), all_platforms=True)}
    assert outcomes == {"linux-cpu": True, "linux-musl-cpu": True, "win-cpu": False, "osx-aarch64-cpu": True}


@pytest.mark.parametrize("folder", ["BOOT-INF/lib", "WEB-INF/lib"])
def test_nested_jars_have_the_outer_classes(folder):
    inner = jar("inner.jar", {LINUX: with_gcc(GETS_A_CLASS % WHEN_IT_IS_ABSENT["throws"])})
    own_classes = {f"{folder.removesuffix('lib')}classes/{name}": data for name, data in classes().items()}
    (result,) = checked(jar("app.war", {f"{folder}/inner.jar": inner.read_bytes()} | own_classes), static=False)
    assert (result.origin, result.level) == (f"app.war!/{folder}/inner.jar", "loaded")


@pytest.mark.slow
@pytest.mark.parametrize(
    "targets", [["lib"], ["lib/*"], [f"lib/a.jar{os.pathsep}lib/b.jar"], ["lib/a.jar", "lib/b.jar"], ["main.jar"]]
)
def test_a_dependency_comes_from_any_jar_by_its_soname(targets):
    jar("lib/a.jar", {LINUX: needing("libcore.so.2")})
    jar("lib/b.jar", {"linux/libcore.so": library("f", soname="libcore.so.2")})
    jar("main.jar", {"META-INF/MANIFEST.MF": b"Class-Path: lib/a.jar\r\n  lib/b.jar\r\n"})
    first, second = checked(*targets, static=False)
    assert (first.loads, first.level, first.ok, second.ok) == (("libcore.so", "libdemo.so"), "loaded", True, True)
    assert codes(first, "warning") == ["assumed-preload"]
    assert codes(*checked("lib/a.jar")) == ["missing-dependency"]


def test_every_jni_library_is_checked_and_one_can_be_ignored(run):
    jar(files={LINUX: library(), "native/libgui.so": library("Java_a_Gui_f", needs={"libX11.so.6": ["f"]})})
    status, out, _ = run("verify-load", "--static", "app.jar")
    assert status == 1
    assert re.search(r"libdemo.so +ok, static\n.*libgui.so +FAILED: missing-dependency", out)
    assert "apt-get install libx11-6" in out
    status, out, _ = run("verify-load", "--static", "app.jar", "--ignore", "libgui*")
    assert (status, "Ignored: libgui.so" in out) == (0, True)


def test_a_link_is_assumed_only_of_a_loader_that_makes_it():
    def outcome(code):
        jni = library(needs={"libblas_lite.so.0": ["f"]}, flags=["-rpath=$ORIGIN"], code=code)
        files = {"linux/libjniblas.so": jni, "linux/libblas.so.0": library("f", soname="libblas.so.0")}
        (result,) = checked(jar(files=files), static=False)
        return result.level, codes(result)

    assert outcome('const char loader[] = "org/bytedeco/javacpp/Loader";') == ("loaded", [])
    assert outcome("") == ("static", ["missing-dependency"])


def test_a_program_in_a_jar_is_not_a_library():
    program = bytearray(library(os="osx"))
    program[12] = macho_format.MH_EXECUTE  # the header's filetype
    fat_header = struct.pack(">7I", 0xCAFEBABE, 1, 0x01000007, 3, 4096, len(program), 12).ljust(4096, b"\0")
    files = {"osx/libdemo.dylib": library(os="osx"), "osx/helper": fat_header + program, "osx/thin": bytes(program)}
    (result,) = checked(jar(files=files), platform="osx-cpu")
    assert (result.entries, result.findings) == (("osx/libdemo.dylib",), ())


def test_on_macos_a_flat_lookup_may_find_the_cpp_runtime():
    files = {"osx/libdemo.dylib": library(os="osx", loose=["_ZSt9terminatev"])}
    assert codes(*checked(jar(files=files), platform="osx-cpu", verbose=True), "warning") == ["unchecked-imports"]
    files = {"osx/libdemo.dylib": library(os="osx", loose=["gone"])}
    assert codes(*checked(jar(files=files), platform="osx-cpu")) == ["missing-symbol"]


@pytest.mark.parametrize("reaction", WHEN_IT_IS_ABSENT)
def test_a_class_that_on_load_needs_and_nobody_gave(reaction):
    natives = jar("natives.jar", {LINUX: with_gcc(GETS_A_CLASS % WHEN_IT_IS_ABSENT[reaction])})
    (result,) = checked(natives, static=False)
    assert (result.ok, result.level) == (True, "static")
    assert "needs the class com.example.Demo" in result.notes[0]
    assert checked(natives, jar("classes.jar", classes()), static=False)[0].level == "loaded"


def test_a_crash_with_every_class_at_hand_is_an_error():
    crashes = with_gcc(GETS_A_CLASS % "*(volatile int *)0 = 1;")
    assert codes(*checked(jar(files=classes() | {LINUX: crashes}), static=False)) == ["load-failed"]


@pytest.mark.slow
@pytest.mark.parametrize(("expected", "level", "errors"), [(1, "ran", []), (2, "loaded", ["run-failed"])])
def test_the_users_smoke_class_runs_the_jars_own_loader(expected, level, errors):
    body = f"""
        static native int add(int a, int b);
        public static void main(String[] args) throws Exception {{
            java.nio.file.Path copy = java.nio.file.Files.createTempDirectory("demo").resolve("libdemo.so");
            java.nio.file.Files.copy(Demo.class.getResourceAsStream("/{LINUX}"), copy);
            System.load(copy.toString());
            if (add(0, 1) != {expected}) throw new AssertionError("wrong sum");
        }}"""
    results = checked(jar(files=classes(body=body) | {LINUX: library(ADD)}), static=False, smoke="com.example.Demo")
    assert (results[0].level, codes(results[-1])) == (level, errors)
    assert all("wrong sum" in finding.message for finding in results[-1].findings)


def test_one_bad_target_does_not_stop_the_others(run):
    Path("cut.jar").write_bytes(jar().read_bytes()[:300])
    status, out, _ = run("verify-load", "--static", "--json", "cut.jar", "gone.jar", "app.jar")
    outcomes = {each["target"]: [found["code"] for found in each["findings"]] for each in json.loads(out)["bundles"]}
    assert (status, outcomes) == (
        1,
        {"app.jar": [], "cut.jar": ["unreadable-target"], "gone.jar": ["unreadable-target"]},
    )


def test_a_jar_with_no_native_code_passes():
    (result,) = checked(jar(files=classes(body="")))
    assert (result.ok, result.notes) == (True, ("It holds no native code.",))


def test_the_report_has_the_table(run):
    jar("<b>.jar", {LINUX: library(needs={"libstdc++.so.6": ["_Znwm"]})})
    run("verify-load", "--static", "<b>.jar", "--system=alpine", "--system=rhel-9", "--report=report.html")
    table = re.search("<h2>Libraries</h2>.*?</table>", Path("report.html").read_text(), re.DOTALL)[0]
    assert re.findall(">([^<\n]+)<", table) == [
        "Libraries",
        "Library",
        "alpine@x86_64",
        "rhel-9@x86_64",
        "&lt;b&gt;.jar",
        "libdemo.so",
        "FAILED: missing-dependency",
        "ok, static",
    ]


def test_nesting_has_a_limit():
    path = jar("0.jar")
    for depth in range(1, jars.MAX_NESTING + 2):
        assert checked(path)[0].entries == (LINUX,)
        path = jar(f"{depth}.jar", {"lib/inner.jar": path.read_bytes()})
    with pytest.raises(packager.PackagerError, match="nested more than 4 deep"):
        checked(path)


def test_what_nested_jars_expand_to_has_a_limit(monkeypatch):
    monkeypatch.setattr("packager.files.archive_streams.most_expanded", lambda size: 1 << 20)
    inner = jar("inner.jar", {LINUX: library() + bytes(2 << 20)})
    with pytest.raises(packager.PackagerError, match=r"outer\.jar is above the limits"):
        checked(jar("outer.jar", {"inner.jar": inner.read_bytes()}))


def test_an_entry_cannot_leave_its_folder():
    with pytest.raises(packager.PackagerError, match="leaves its folder"):
        checked(jar(files={"../libdemo.so": library()}))


def numbered(template, number):
    """A copy of a library in which nTHIS is its own number, and nNEXT the next."""
    return template.replace(b"nTHIS", b"n%04d" % number).replace(b"nNEXT", b"n%04d" % (number + 1))


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["folder", "jar"])
def test_time_grows_linearly(shape):
    if shape == "folder":
        template = libs.build("linux", "t/t.so", ["f"], {"libnNEXT.so": ["f"]}, flags=["-rpath=$ORIGIN"]).read_bytes()
    else:
        template = library("Java_nTHIS_f", needs={"libgone.so": ["f"]})

    def seconds(count):
        files = {f"libn{number:04}.so": numbered(template, number) for number in range(count)}
        Path(str(count)).mkdir()
        for name, data in files.items():
            Path(str(count), name).write_bytes(data)
        target = str(count) if shape == "folder" else jar(f"{count}.jar", files)
        start = time.process_time()
        result = packager.verify_load([target], static=True)
        summary(result)
        assert len(result.bundles[0].files) == count
        return time.process_time() - start

    seconds(2)  # reads the data files
    assert seconds(1500) < 25 * seconds(150)
