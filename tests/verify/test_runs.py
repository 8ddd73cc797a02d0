"""`--run` decides who needs a library by running the user's command with that library made to fail."""

import os
from pathlib import Path

import pytest

import packager
from apps import below, checked, compiled, findings_of, jar, library, main_class, runnable, with_gcc
from jvms import jdk
from known_jars import JARS, paths
from packager.verify.policy import runs
from pinned import pinned_file

pytestmark = pytest.mark.real

ARM, NATIVE, SUM = "debian-12@aarch64", "native/linux-x86_64/libfast.so", "Java_org_fast_Fast_sum"
FAST = f"""public class Fast {{ public static native int sum(int way);
    static {{ try {{ java.nio.file.Path copy = java.nio.file.Files.createTempFile(java.nio.file.Paths.get("."), "", "");
        java.nio.file.Files.write(copy, Fast.class.getResourceAsStream("/{NATIVE}").readAllBytes());
        System.load(copy.toAbsolutePath().toString());
    }} catch (java.io.IOException e) {{ throw new Error(e); }} }} }}"""
BY_ARGUMENT = """Runnable fast = () -> org.fast.Fast.sum(a.length - 1);
    if (!a[0].equals("off")) try { fast.run(); } catch (LinkageError e) { if (a[0].equals("insist")) throw e; }"""


def application(statements, native=None):
    main = f"public class Main {{ public static void main(String[] a) throws Exception {{ {statements} }} }}"
    files = compiled({"org.fast.Fast": FAST, "com.acme.Main": main})
    return [
        jar("app.jar", below(files, "com/") | runnable("com.acme.Main")),
        jar("fast-1.0.jar", below(files, "org/") | {NATIVE: native or library(SUM)}),
    ]


def starting(jars, *arguments, release=17):
    return f"{jdk(release)}/bin/java -cp {os.pathsep.join(map(str, jars))} com.acme.Main {' '.join(arguments)}"


@pytest.mark.parametrize("release", [17, 25])
@pytest.mark.parametrize(
    ("way", "need", "evidence"),
    [
        ("off", "optional", "never loads it"),
        ("try", "optional", "passes without it"),
        ("insist", "needed", "org.fast.Fast loads it, and the command fails without it"),
    ],
)
def test_a_run_decides_what_the_classes_leave_open(release, way, need, evidence):
    jars = application(BY_ARGUMENT)
    assert [each.severity for each in findings_of(checked(*jars, system=ARM))] == ["incomplete"]
    (finding,) = findings_of(checked(*jars, system=ARM, run=starting(jars, way, release=release)))
    assert (finding.need, evidence in finding.evidence) == (need, True), finding


def test_a_run_on_linux_does_not_clear_another_os():
    jars = application(BY_ARGUMENT)
    assert [each.need for each in findings_of(checked(*jars, system="windows-11", run=starting(jars, "off")))] == [
        "undecided"
    ]


@pytest.mark.parametrize(("command", "words"), [("echo oh no; exit 4", "status 4"), ("java -version", "no class")])
def test_a_command_that_shows_nothing_is_incomplete(command, words, monkeypatch):
    jars = application(BY_ARGUMENT)
    (finding,) = findings_of(checked(*jars, run=command))
    assert (finding.code, finding.severity, words in finding.message) == ("no-run", "incomplete", True)
    monkeypatch.setattr(runs, "why_unwatchable", lambda: "It is not Linux.")
    assert [each.fix for each in findings_of(checked(*jars, run=command))] == ["It is not Linux."]


@pytest.mark.parametrize(("arguments", "severity"), [(["insist"], "warning"), (["insist", "more"], "error")])
def test_a_function_that_musl_lacks_counts_only_if_it_is_called(arguments, severity):
    source = f"char *gnu_get_libc_version(void); int {SUM}(void *e, void *c, int way)"
    jars = application(BY_ARGUMENT, with_gcc(f"{source} {{ return way && gnu_get_libc_version(); }}", "-Wl,-z,lazy"))
    (finding,) = findings_of(checked(*jars, system="alpine", run=starting(jars, *arguments)))
    assert (finding.code, finding.severity) == ("missing-symbol", severity)


BINDINGS = {
    "JNA": "com.sun.jna.NativeLibrary.getInstance(name);",
    "JNR": "jnr.ffi.LibraryLoader.create(C.class).failImmediately().load(name).f();",
    "foreign": "java.lang.foreign.SymbolLookup.libraryLookup(name, java.lang.foreign.Arena.global());",
}


@pytest.mark.parametrize("binding", BINDINGS)
def test_a_name_from_the_configuration_is_seen_and_checked(binding, monkeypatch):
    monkeypatch.setenv("PATH", f"{jdk(25)}/bin{os.pathsep}{os.environ['PATH']}")
    others = {"JNA": paths(JARS["JNA"]), "JNR": [*map(pinned_file, ("jnr-ffi", "asm")), *paths(JARS["jffi"])]}
    others = others.get(binding, [])
    main = main_class(f'String name = System.getenv("LIBRARY"); {BINDINGS[binding]}', "public interface C { int f(); }")
    files = compiled({"com.acme.Main": main}, os.pathsep.join(map(str, others)))
    jars = [jar(files=files | runnable("com.acme.Main")), *others]
    Path("libacme.so").write_bytes(with_gcc("int f(void) { return 1; }"))
    assert [each.code for each in findings_of(checked(*jars, system="debian-12"))] == ["unknown-library"]
    command = f"LIBRARY={Path('libacme.so').absolute()} {starting(jars, release=25)}"
    (finding,) = findings_of(checked(*jars, system="debian-12", run=command))
    assert (finding.code, finding.file, finding.severity) == ("library-not-found", "libacme.so", "error")


def test_a_smoke_test_that_passes_clears_the_guess():
    statements = BY_ARGUMENT.replace("a[0]", '"try"')
    jars = application(statements, library(SUM, needs={"libgone.so": []}))
    outcomes = [packager.verify_load(jars, smoke=smoke).outcome for smoke in (None, "com.acme.Main")]
    assert outcomes == ["incomplete", "passed"]


def test_a_copy_that_is_installed_here_does_not_stand_in_for_the_one_in_the_jar():
    source = "char *gnu_get_libc_version(void); int f(void) { return !gnu_get_libc_version(); }"
    native, jna = with_gcc(source, "-Wl,-z,lazy"), paths(JARS["JNA"])
    Path("installed").mkdir()
    Path("installed/libacme.so").write_bytes(with_gcc("int f(void) { return 0; }"))
    main = main_class('com.sun.jna.NativeLibrary.getInstance("acme").getFunction("f").invokeInt(null);')
    files = compiled({"com.acme.Main": main}, os.pathsep.join(map(str, jna)))
    jars = [jar(files=files | runnable("com.acme.Main") | {"linux-x86-64/libacme.so": native}), *jna]
    command = f"LD_LIBRARY_PATH={Path('installed').absolute()} {starting(jars)}"
    assert findings_of(checked(*jars, system="debian-12", run=command)) == []
    (finding,) = findings_of(checked(*jars, system="alpine", run=command))
    assert (finding.code, finding.severity, finding.need) == ("missing-symbol", "error", "needed")
