"""All that Java reads: each form leads to its libraries, and what cannot be read is a finding."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

import libs
from apps import ADD, LINUX, checked, classes, found, jar, library, loading, works
from helpers import codes, need, output_of

MANIFEST = "META-INF/MANIFEST.MF"


def broken():
    return library(needs={"libgone.so": ["f"]})


def broken_jar(name):
    return jar(name, loading(LINUX) | {LINUX: broken()})


def write_files(folder, files):
    for name, data in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(data)
    return Path(folder)


@pytest.mark.parametrize(
    "entry", ["a%20库/lib.jar", "file:{here}/a%20库/lib.jar", "file://{here}/classes/", "classes/"]
)
def test_all_of_class_path(entry):
    main = jar("main.jar", {MANIFEST: f"class-path: {entry.format(here=Path.cwd())}\r\n".encode()})
    for data, errors in ((library(), []), (broken(), ["missing-dependency"])):
        write_files("classes", loading(LINUX) | {LINUX: data})
        jar("a 库/lib.jar", loading(LINUX) | {LINUX: data})
        (result,) = checked(main)
        assert (result.entry, codes(result)) == (LINUX, errors)
        assert entry.isascii() is False or works(main) == result.ok


def test_what_an_applications_class_path_names_in_vain():
    main = jar("main.jar", {MANIFEST: b"Main-Class: a.B\r\nClass-Path: lib/gone.jar http://[::/x.jar\r\n"})
    assert found(checked(main), "warning") == ["unreadable-target"]
    assert found(checked(jar("library.jar", {MANIFEST: b"Class-Path: lib/gone.jar\r\n"})), "warning") == []


def test_quarkus():
    jar("app/quarkus-run.jar", {MANIFEST: b"Main-Class: io.quarkus.bootstrap.runner.QuarkusEntryPoint\n"})
    broken_jar("app/lib/main/demo.jar")
    (result,) = checked("app/quarkus-run.jar")
    assert (result.origin, codes(result)) == ("app/lib/main/demo.jar", ["missing-dependency"])


def test_a_distribution():
    broken_jar("app-1/lib/demo.jar")
    (result,) = checked(Path(shutil.make_archive("app", "gztar", ".", "app-1")).name)
    assert (result.origin, codes(result)) == ("app.tar.gz!/app-1/lib/demo.jar", ["missing-dependency"])


def test_an_executable_jar_with_no_ending():
    Path("app").write_bytes(b"#!/bin/sh\n" + b"# a long launch script\n" * 500 + broken_jar("x.jar").read_bytes())
    assert found(checked("app")) == ["missing-dependency"]


@pytest.mark.parametrize(
    "text",
    [
        '# -cp gone.jar\n-Xmx1g -cp "a b/\\\n     demo.jar" com.example.Demo',
        "--class-path='a b/demo.jar'\r\ncom.example.Demo\r\n",
        '\ufeff-cp gone.jar -jar "a b"/demo.jar',
        '-p "a b" -m demo',
        '"a b/*"',
    ],
)
def test_an_argument_file(text):
    broken_jar("a b/demo.jar")
    Path("arguments").write_text(text, "utf-8")
    assert [(each.origin, codes(each)) for each in checked("@arguments")] == [("a b/demo.jar", ["missing-dependency"])]


def test_one_bad_entry_does_not_stop_the_others():
    jar("lib/good.jar")
    Path("lib/loop.jar").symlink_to("loop.jar")
    Path("cut.jar").write_bytes(b"PK\3\4")
    results = checked(os.pathsep.join(["gone.jar", "lib/*", "lbi/*", "cut.jar"]))
    unreadable = dict.fromkeys(("gone.jar", "lib/loop.jar", "lbi/*", "cut.jar"), ("unreadable-target",))
    assert {each.target: tuple(codes(each)) for each in results} == {"lib/good.jar": ()} | unreadable


def test_a_name_cannot_steer_the_terminal(run):
    _, out, err = run("verify-load", jar("outer.jar", {"lib/\x1b[31m.jar": b"PK\3\4"}))
    assert ("\x1b" in out + err, "\\x1b[31m.jar" in out + err) == (False, True)


@pytest.mark.parametrize("with_jar", [False, True])
@pytest.mark.parametrize("fault", [broken, bytes], ids=["broken", "empty"])
def test_every_loose_jni_library_is_checked(with_jar, fault):
    libs.build("linux", "app/native/libbig.so", ["Java_a_Big_f"], {"libdep.so": ["f"]}, flags=["-rpath=$ORIGIN"])
    libs.build("linux", "app/native/libdep.so", ["f"])
    if with_jar:
        jar("app/lib/demo.jar", classes())
    write_files("app", {"native/libdemo.so": library()})
    assert [result.findings for result in checked("app")] == [()]
    write_files("app", {"native/libdemo.so": fault()})
    assert found(checked("app")) == ["missing-dependency" if fault is broken else "malformed-binary"]


def test_loose_libraries_are_compared_with_the_jars_and_get_no_help_with_their_dependencies():
    jar("app/demo.jar", classes(body="native int sub();"))
    write_files("app", {"libdemo.so": library(needs={"libdep.so": ["f"]}), "libdep.so": library("f")})
    assert found(checked("app")) == ["missing-jni-method", "unreachable-dependency"]


@pytest.mark.slow
def test_a_jmod_and_its_jlink_image():
    write_files("classes", classes(body="native int add();") | {"packed/libpacked.so": library("Java_a_B_c")})
    Path("module-info.java").write_text("module demo {}")
    output_of(need("javac"), "-d", "classes", "module-info.java")
    write_files("native", {"libdemo.so": library(ADD), "libother.so": library("Java_a_C_d", needs={"libgone.so": []})})
    output_of(need("jmod"), "create", "--class-path=classes", "--libs=native", "demo.jmod")
    output_of(need("jlink"), "--module-path=demo.jmod", "--add-modules=demo", "--compress=2", "--output=image")
    for target in ("demo.jmod", "image"):
        results = checked(target)
        assert sorted(Path(entry).name for each in results for entry in each.entries) == [
            "libdemo.so",
            "libother.so",
            "libpacked.so",
        ]
        assert [(f.code, f.file) for each in results for f in each.findings] == [
            ("missing-dependency", "lib/libother.so")
        ]
        assert {each.level for each in checked(target, ignore="libother.so", static=False)} == {"loaded"}
    Path("image/lib/libdemo.so").write_bytes(library("Java_com_example_Demo_sub"))
    assert found(checked("image", ignore="libother.so")) == ["missing-jni-method"]


@pytest.mark.huge
def test_a_jar_of_450_000_classes_is_within_the_limit():
    (data,) = classes(body="").values()
    with zipfile.ZipFile(jar(), "a") as archive:
        for number in range(450_000):
            archive.writestr(f"org/example/{'deeply/' * 15}Class{number}.class", data)
    assert checked("app.jar")[0].ok
