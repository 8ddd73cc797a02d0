"""An application as one process, checked from its classes too. A real JVM says what is right."""

import gzip
import os
import random
from pathlib import Path

import pytest

import libs
from apps import ADD, LINUX, checked, classes, found, jar, library, loading, with_gcc, works
from helpers import codes, contents, output_of
from jvms import jdk

SUB = "Java_com_example_Demo_sub"
MULTI_RELEASE = {"META-INF/MANIFEST.MF": b"Manifest-Version: 1.0\r\nMulti-Release: TRUE\r\n"}
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
CALLS_RARELY = "void {name}(void); void rarely(void) {{ {name}(); }} int " + ADD + "(void) {{ return 1; }}"


def for_release(release, files):
    return {f"META-INF/versions/{release}/{name}": data for name, data in files.items()}


def newer_class():
    return loading(LINUX, method="sub")


def calling(name, *flags):
    return with_gcc(CALLS_RARELY.format(name=name), "-nodefaultlibs", "-lc", *flags)


# The files beside a class that loads LINUX; the errors; the warnings; and words of the finding.
ONE_JAR = {
    "sound": (lambda: {LINUX: library()}, [], [], ""),
    "no library": (dict, ["missing-file"], [], "no jar has it"),
    "another path": (lambda: {f"lib/{LINUX}": library()}, ["missing-file"], [], f"lies at /lib/{LINUX}"),
    "empty": (lambda: {LINUX: b""}, ["malformed-binary"], [], "is empty"),
    "a pointer beside a sound one": (
        lambda: {LINUX: LFS_POINTER, "other/libdemo.so": library()}, ["malformed-binary"], [], "not a native library"
    ),
    "the unwinder, lazily": (
        lambda: {LINUX: calling("_Unwind_Resume", "-Wl,-z,lazy")}, [], ["missing-symbol"], "kills the JVM"
    ),
    "a function, at once": (lambda: {LINUX: calling("gone", "-Wl,-z,now")}, ["missing-symbol"], [], "does not load"),
    "a later class": (
        lambda: {LINUX: library()} | MULTI_RELEASE | for_release(11, newer_class()),
        ["missing-jni-method"], [], "for Java 11 and later",
    ),
    "a later class with its library": (
        lambda: {LINUX: library(SUB)} | MULTI_RELEASE | for_release(11, newer_class()),
        [], ["missing-jni-method"], "none that the class",
    ),
    "a later class that Java ignores": (lambda: {LINUX: library()} | for_release(11, newer_class()), [], [], ""),
}  # fmt: skip


@pytest.mark.parametrize("case", ONE_JAR)
def test_one_jar(case):
    files, errors, warnings, words = ONE_JAR[case]
    app = jar(files=loading(LINUX) | files())
    (result,) = checked(app, verbose="unwinder" in case)
    assert works(app) == result.ok
    assert (codes(result), codes(result, "warning")) == (errors, warnings)
    assert all(words in finding.message for finding in result.findings)


def test_a_lazy_function_of_no_known_kind_is_an_error_that_says_when_it_strikes():
    app = jar(files=loading(LINUX) | {LINUX: calling("gone", "-Wl,-z,lazy")})
    (finding,) = checked(app)[0].findings
    assert works(app)
    assert (finding.severity, "It loads, and a call that reaches it kills" in finding.message) == ("error", True)


def test_a_jar_is_loaded_lazily_and_a_bundle_must_have_every_function():
    data = calling("_Unwind_Resume", "-Wl,-z,lazy")
    assert checked(jar(files={LINUX: data}), static=False)[0].level == "loaded"
    Path("libdemo.so").write_bytes(data)
    assert found(checked("libdemo.so")) == ["missing-symbol"]


def test_what_is_named_like_a_library_is_never_passed_over_in_silence():
    cut = gzip.compress(library() + random.Random(0).randbytes(50_000))[:-20_000]
    for member, data in {"linux/libmore.so.gz": cut, "linux/libmore.so": LFS_POINTER, "libmore.so.gz": b""}.items():
        assert found(checked(jar(files={LINUX: library(), member: data}))) == ["malformed-binary"], member
    (result,) = checked(jar(files={LINUX: library(), "linux/libmore.so": b"libdemo.so"}))
    assert (result.ok, "assumed to be a link" in result.notes[0]) == (True, True)


def test_the_only_library_is_in_a_jar_for_another_os():
    api, windows = jar("demo-1.jar", loading(LINUX)), jar("demo-1-windows-x86_64.jar", {"demo.dll": library(os="win")})
    result = next(each for each in checked(api, windows) if each.origin == str(windows))
    assert (codes(result), "demo-1-linux-x86_64.jar" in result.findings[0].fix) == (["unsupported-platform"], True)
    assert found(checked(api, windows, jar("demo-1-linux-x86_64.jar", {LINUX: library()}))) == []


@pytest.mark.parametrize(
    ("name", "questions"), [("com.example.Demo", ["library-not-found"]), ("shaded.org.apache.hadoop.io.Demo", [])]
)
def test_native_methods_with_no_library(name, questions):
    results = checked(jar(files=classes(name)))
    assert (found(results), found(results, "incomplete")) == ([], questions)


@pytest.mark.parametrize(
    "statement",
    [
        'System.load(System.getProperty("home") + "/linux-x86_64/libdemo.so");',
        'System.load("/usr/lib/x86_64-linux-gnu/libdemo.so");',
        'System.load(new java.io.File("natives/linux/libdemo.so").getAbsolutePath());',
        'Demo.class.getResource("/win-x86_64/demo.dll"); Demo.class.getResource("/linux-aarch64/libdemo.so");',
        f'Demo.class.getResource("/old/linux-x86_64/libdemo.so"); Demo.class.getResource("/{LINUX}");',
    ],
    ids=["a path's end", "the system's", "on disk", "other platforms", "a fallback"],
)
def test_paths_that_need_not_be_in_a_jar(statement):
    files = classes(body=f"native int add(); static {{ {statement} }}") | {LINUX: library()}
    assert checked(jar(files=files))[0].findings == ()


def test_the_first_jar_hides_the_others_file():
    newer = jar("newer.jar", newer_class() | {LINUX: library(ADD, SUB)})
    leftover = jar("leftover.jar", {LINUX: library()})
    for order, errors in (((newer, leftover), []), ((leftover, newer), ["missing-jni-method"])):
        results = checked(os.pathsep.join(map(str, order)))
        assert works(*order) == (not errors)
        assert (found(results), found(results, "warning")) == (errors, ["shadowed-library"])
    assert "leftover.jar hides it" in results[1].findings[0].message


def test_two_applications_do_not_hide_each_others_files():
    def application(name, files):
        return jar(name, {"BOOT-INF/lib/demo.jar": jar("inner.jar", files).read_bytes()})

    old = application("old.jar", loading(LINUX) | {LINUX: library()})
    new = application("new.jar", newer_class() | {LINUX: library(SUB)})
    assert [result.findings for result in checked(old, new)] == [(), ()]


def test_one_process_has_one_file_for_a_soname():
    for name in "ab":
        paths = f"{name}/libdep.so", f"{name}/lib{name}.so"
        dependency = library(f"dep_{name}", soname="libdep.so")
        jni = library(f"Java_{name}_Demo_add", needs={"libdep.so": [f"dep_{name}"]}, flags=["-z", "now"])
        jar(f"{name}.jar", loading(*paths, name=f"{name}.Demo") | dict(zip(paths, (dependency, jni), strict=True)))
    assert works("b.jar", main="b.Demo")
    assert not works("a.jar", "b.jar", main="a.Demo", then=["b.Demo"])
    first, second = checked(f"a.jar{os.pathsep}b.jar", static=False)
    assert (first.level, codes(first, "warning"), codes(second)) == ("loaded", ["missing-symbol"], ["missing-symbol"])
    assert "a.jar has loaded another libdep.so" in second.findings[0].message


@pytest.mark.parametrize(("supplier", "warnings"), [("stranger-1.jar", ["assumed-preload"]), ("demo-core-1.jar", [])])
def test_a_dependency_from_another_jar(supplier, warnings):
    user = jar("demo-jni-1.jar", {LINUX: library(needs={"libgomp.so.1": ["f"]})})
    results = checked(user, jar(supplier, {"linux/libgomp.so.1": library("f", soname="libgomp.so.1")}))
    assert (found(results), found(results, "warning")) == ([], warnings)


FOREIGN = """package com.example;
import java.lang.foreign.*;
public class Demo {
    static SymbolLookup lookup;
    static MemorySegment address(String name, int unused) { return lookup.find(name).orElseThrow(); }
    public static void main(String[] args) throws Exception {
        java.nio.file.Path copy = java.nio.file.Files.createTempDirectory("demo").resolve("libdemo.so");
        java.nio.file.Files.copy(Demo.class.getResourceAsStream("/%s"), copy);
        lookup = SymbolLookup.libraryLookup(copy, Arena.global());
        switch (args.length) { case 5: case 6: case 7: return; case 9000: System.exit(1); default: }
        lookup.findOrThrow("direct");
        lookup.find("insisted").get();
        address("helped", 1);
        lookup.find("optional").ifPresent(System.out::println);
        Linker.nativeLinker().defaultLookup().findOrThrow("strlen");
    }
}"""


@pytest.mark.real
def test_names_that_are_looked_up_through_java_lang_foreign():
    Path("Demo.java").write_text(FOREIGN % LINUX)
    output_of(jdk(25) / "bin/javac", "-d", "classes", "Demo.java")
    needed = {"direct", "insisted", "helped"}
    for lacking in (None, *needed):
        app = jar(files=contents("classes") | {LINUX: library(*sorted(needed - {lacking}))})
        (result,) = checked(app)
        assert works(app, java=jdk(25) / "bin/java") == (lacking is None)
        outcomes = [(each.severity, each.code, f"export {lacking}," in each.message) for each in result.findings]
        assert outcomes == ([("error", "missing-symbol", True)] if lacking else [])


@pytest.mark.slow
@pytest.mark.parametrize(("hard_limit", "level"), [(1024, "loaded"), (256, "static")])
def test_many_jars_take_one_jvm_and_few_open_files(spawn, hard_limit, level):
    """A JVM raises its own limit to the hard one."""
    template = libs.build("linux", "t.so", ["Java_nTHIS_A_f"]).read_bytes()
    for number in range(250):
        jar(f"lib/{number}.jar", {f"{number}/libdemo.so": template.replace(b"nTHIS", b"n%04d" % number)})
    prelude = f"""
import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (256, {hard_limit}))
sys = __import__("sys")
sys.addaudithook(lambda event, args: event == "subprocess.Popen" and "PackagerLauncher" in args[1] and print("JVM"))
"""
    out, _ = spawn("verify-load", "--verbose", "lib", prelude=prelude).communicate()
    assert (out.count(f"ok, {level}"), out.count("JVM\n")) == (250, 1)
    assert ("Raise `ulimit -n`" in " ".join(out.split())) == (level == "static")
