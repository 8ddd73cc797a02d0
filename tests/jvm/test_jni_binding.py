"""Classes' native methods against a library's exports."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hello
from apps import ADD, LINUX, checked, classes, jar, library, with_gcc
from helpers import codes, need, output_of
from packager.binary.class_file import ClassFile
from packager.linker.jni import class_of, symbols_for

CODE = "missing-jni-method"
DEMO_CLASS = "com/example/Demo.class"
TWO_METHODS = "static native int add(int a, int b); static native int sub(int a, int b);"


def only_finding(files, **options):
    (result,) = checked(jar(files=files), **options)
    (finding,) = result.findings
    assert (finding.code, finding.file) == (CODE, LINUX)
    return finding


def test_a_relocated_class():
    finding = only_finding(classes("shaded.com.example.Demo") | {LINUX: library()})
    assert (finding.severity, "relocated to shaded.com.example.Demo" in finding.message) == ("error", True)


def test_a_missing_extern_c():
    mangled = with_gcc(f"int {ADD}(void *, void *, int, int) {{ return 1; }}", compiler="g++")
    finding = only_finding(classes() | {LINUX: mangled})
    assert (finding.severity, 'extern "C"' in finding.fix) == ("error", True)


@pytest.mark.parametrize(("body", "severity"), [("static native int plus();", "error"), (TWO_METHODS, "warning")])
def test_classes_of_another_version(body, severity):
    assert only_finding(classes(body=body) | {LINUX: library()}).severity == severity


@pytest.mark.parametrize("os", ["win", "osx"])
def test_other_oses_exports_are_compared_too(os):
    files = classes(body="static native int plus();") | {f"{os}/demo": library(os=os)}
    assert codes(*checked(jar(files=files), platform=os)) == [CODE]


def test_methods_that_a_published_jar_never_had_are_shown_only_when_asked():
    many = classes(body=" ".join(f"native void m{number}();" for number in range(10)))
    natives = {LINUX: library(*(f"Java_com_example_Demo_m{number}" for number in range(9)))}
    published = jar("whole-1.jar", many | natives)
    assert checked(published)[0].findings == ()
    assert codes(*checked(published, verbose=True), "warning") == [CODE]
    assert "1 of the 10" in only_finding(many | natives).message
    assert codes(*checked(jar("demo-1.jar", many), jar("natives-2.jar", natives)), "warning") == [CODE]


NO_FINDINGS = {
    "RegisterNatives": lambda: (
        classes(body=TWO_METHODS) | {LINUX: library(ADD, "JNI_OnLoad", code='const char *table[] = {"sub", "(II)I"};')}
    ),
    "only RegisterNatives, relocated": lambda: classes("shaded.Demo") | {LINUX: library("JNI_OnLoad")},
    "JNA's direct mapping": lambda: classes() | {LINUX: library("add")},
    "another OS's class": lambda: classes() | classes("com.example.Windows") | {LINUX: library()},
    "another OS's method": lambda: (
        classes(body=TWO_METHODS)
        | {LINUX: library(), "win/demo.dll": library(ADD, "Java_com_example_Demo_sub", os="win")}
    ),
    "two libraries for one class": lambda: (
        classes(body=TWO_METHODS) | {LINUX: library(), "native/libmore.so": library("Java_com_example_Demo_sub")}
    ),
    "no classes": lambda: {LINUX: library()},
}


@pytest.mark.parametrize("case", NO_FINDINGS)
def test_no_false_finding(case):
    assert checked(jar(files=NO_FINDINGS[case]()))[0].findings == ()


def test_names_are_those_that_javac_writes_into_a_header():
    body = """native void plain(); native void under_score(); native void 加(); native void a$b();
        native void twice(int[] a); native void twice(String s, Odd_Name o); static class In { native void f(); }"""
    Path("Odd_Name.java").write_text(f"package a_b._1; class Odd_Name {{ {body} }}", "utf-8")
    output_of(need("javac"), "-encoding", "UTF-8", "-h", "headers", "-d", "classes", "Odd_Name.java")
    words = " ".join(path.read_text("utf-8") for path in Path("headers").iterdir()).split()
    by_javac = {word for word in words if word.startswith("Java_")}
    assert len(by_javac) == 7
    for path in Path("classes").rglob("*.class"):
        name = path.relative_to("classes").as_posix().removesuffix(".class")
        for method in ClassFile(path.read_bytes()).native_methods():
            (symbol,) = by_javac & set(symbols_for(name, method))
            by_javac.remove(symbol)
    assert not by_javac
    assert class_of("Java_a_1b_Odd_1Name_00024In_twice___3I") == "a_b/Odd_Name$In"


@pytest.mark.slow
def test_bundle_checks_its_class_path(run):
    recipe = hello.write_product("linux-cpu")
    for name, data in classes("com.example.Hello", "static native int total();").items():
        Path("classes", name).write_bytes(data)
    status, out, _ = run("bundle", "--static", "--all", "--recipe", recipe)
    assert (status, CODE in out, Path("dist/hello-1.0.0").exists()) == (1, True, False)


@pytest.mark.slow
@settings(max_examples=100, deadline=5000, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_corrupt_class_files_give_a_result(data):
    content = bytearray(classes(body=f"{TWO_METHODS} long big = 1L << 40;")[DEMO_CLASS])
    for at in data.draw(st.lists(st.integers(0, len(content) - 1), max_size=4)):
        content[at] = data.draw(st.integers(0, 255))
    del content[data.draw(st.integers(1, 2 * len(content))) :]
    (result,) = checked(jar(files={DEMO_CLASS: bytes(content), LINUX: library()}))
    assert all(finding.code == CODE and finding.fix for finding in result.findings)
