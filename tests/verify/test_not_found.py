"""Libraries that a loader never finds. A real JVM shows which it finds."""

import shutil
from pathlib import Path

import pytest

from apps import below, checked, compiled, findings_of, found, jar, library, main_class, runnable, works
from jvms import jdk
from known_jars import JARS, paths
from pinned import pinned_file

ADD = "Java_com_acme_Main_add"
NOT_FOUND = ["library-not-found"]


def main(statements, members="", class_path="", more=None):
    return compiled({"com.acme.Main": main_class(statements, members)} | (more or {}), class_path) | runnable(
        "com.acme.Main"
    )


def calculator(loading='System.loadLibrary("calc");'):
    return main("add();", f"static native int add(); static {{ {loading} }}")


def starts(*class_path, options=(), java="java"):
    return works(*class_path, main="com.acme.Main", options=options, java=java)


def test_a_library_in_a_jar_that_nothing_extracts():
    app = jar(files=calculator() | {"libcalc.so": library(ADD)})
    (finding,) = findings_of(checked(app))
    assert (starts(app), finding.code, finding.severity) == (False, "library-not-found", "error")
    assert ("nothing extracts it" in finding.message, "-Djava.library.path=" in finding.fix) == (True, True)


def test_a_loader_that_tries_the_name_first():
    extracting = """try { System.loadLibrary("calc"); } catch (UnsatisfiedLinkError absent) { try {
        java.nio.file.Path copy = java.nio.file.Files.createTempDirectory("calc").resolve("libcalc.so");
        java.nio.file.Files.copy(Main.class.getResourceAsStream("/libcalc.so"), copy);
        System.load(copy.toAbsolutePath().toString()); } catch (java.io.IOException e) { } }"""
    app = jar(files=calculator(extracting) | {"libcalc.so": library(ADD)})
    assert (starts(app), findings_of(checked(app, static=False))) == (True, [])


def test_a_load_test_that_sees_the_error_does_not_pass():
    app = jar(files=calculator('System.loadLibrary("xcalc".substring(1));') | {"libcalc.so": library(ADD)})
    assert (starts(app), found(checked(app)), found(checked(app, static=False))) == (False, [], NOT_FOUND)


@pytest.fixture
def folder():
    jar("app/calc.jar", calculator())
    Path("app/lib").mkdir()
    Path("app/lib/libcalc.so").write_bytes(library(ADD))
    return "app"


def test_a_folder_that_is_not_on_the_path(folder):
    (finding,) = findings_of(checked(folder))
    option = "-Djava.library.path=app/lib"
    assert (starts("app/calc.jar"), finding.severity, f"--jvm-option={option}" in finding.fix) == (False, "error", True)
    assert (starts("app/calc.jar", options=[option]), findings_of(checked(folder, jvm_option=option))) == (True, [])
    assert findings_of(checked(folder, env="LD_LIBRARY_PATH=app/lib")) == []
    assert found(checked(folder, jvm_option="-Djava.library.path=app")) == NOT_FOUND


def test_a_start_script_may_name_the_folder(folder):
    Path("app/start.sh").write_text('java -Djava.library.path="$HERE/lib" -jar calc.jar')
    results = checked(folder, static=False)
    assert (found(results), found(results, "incomplete")) == ([], NOT_FOUND)
    assert any("on java.library.path" in note for result in results for note in result.notes)


@pytest.mark.usefixtures("folder")
def test_a_smoke_test_may_load_a_loose_library():
    Path("arguments").write_text("-Djava.library.path=app/lib -cp app/calc.jar")
    results = checked("@arguments", static=False, smoke="com.acme.Main")
    assert (findings_of(results), {each.level for each in results if each.entry}) == ([], {"ran"})


@pytest.mark.parametrize(
    ("statements", "errors"), [("add();", NOT_FOUND), ("try { add(); } catch (LinkageError e) { }", []), ("", [])]
)
def test_native_methods_of_the_main_class(statements, errors):
    app = jar(files=main(statements, "static native int add();"))
    assert (found(checked(app)), starts(app)) == (errors, not errors)


def test_a_library_for_a_rare_mode_is_undecided():
    driver = {
        "org.driver.Auth": """public class Auth {
            static { System.loadLibrary("auth"); } public static native void go(); }""",
        "org.driver.Driver": "public class Driver { public static void open(boolean rare) { if (rare) Auth.go(); } }",
    }
    for statement, need in (("org.driver.Driver.open(false);", "undecided"), ("org.driver.Auth.go();", "needed")):
        files = main(statement, more=driver)
        jars = jar("app.jar", below(files, "com/", "META-INF")), jar("driver-1.jar", below(files, "org/"))
        (finding,) = findings_of(checked(*jars))
        assert (finding.code, finding.need, starts(*jars)) == ("library-not-found", need, need != "needed")


def with_jna(name):
    (jna,) = paths(JARS["JNA"])
    members = """public interface C extends com.sun.jna.Library { }
        static boolean isOSLinux() { return System.getProperty("os.name").equals("Linux"); }
        enum Os { LINUX, WINDOWS, SOLARIS }
        static Os current() { return Os.valueOf(System.getProperty("os.name").toUpperCase()); }"""
    return main(f"com.sun.jna.Native.load({name}, C.class);", members, jna), jna


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "errors"),
    [
        ('"acme"', NOT_FOUND),
        ('"z"', []),
        ('com.sun.jna.Platform.isWindows() ? "msvcrt" : "c"', []),
        ('com.sun.jna.Platform.isSolaris() ? "socket" : "c"', []),
        ('isOSLinux() ? "acme" : "c"', NOT_FOUND),
        ('current() == Os.SOLARIS ? "socket" : "c"', []),
        ('current() != Os.LINUX ? "acme" : "c"', []),
        ('current() == Os.LINUX ? "acme" : "c"', NOT_FOUND),
        ('current() != Os.WINDOWS ? "acme" : "c"', NOT_FOUND),
        ('"libm.so.6"', []),
    ],
)
def test_names_that_jna_gets(name, errors):
    files, jna = with_jna(name)
    app = jar(files=files)
    assert (found(checked(app, jna, system="debian-12")), starts(app, jna)) == (errors, not errors)


NAMES = """public class Names {
    public static final String FIELD = System.getProperty("acme.library", "acme");
    public static String method() { return com.sun.jna.Platform.isWindows() ? "kernel32" : "acme"; }
    public static String crossed() { if (!com.sun.jna.Platform.isLinux()) return "z"; return "acme"; }
}"""


@pytest.mark.real
@pytest.mark.parametrize("name", ["Names.FIELD", "Names.method()", "Names.crossed()"])
def test_a_name_that_comes_from_a_field_or_a_method(name):
    (jna,) = paths(JARS["JNA"])
    members = "public interface C extends com.sun.jna.Library { }"
    app = jar(files=main(f"com.sun.jna.Native.load({name}, C.class);", members, jna, {"com.acme.Names": NAMES}))
    (finding,) = findings_of(checked(app, jna))
    assert (finding.code, finding.file, starts(app, jna)) == ("library-not-found", "libacme.so", False)
    option = "-Dacme.library=z"
    errors = [] if name == "Names.FIELD" else NOT_FOUND  # only the field reads that property
    assert (found(checked(app, jna, jvm_option=option)), starts(app, jna, options=[option])) == (errors, not errors)


@pytest.mark.real
@pytest.mark.parametrize("name", ["zap4j-core-1.0.jar", "other-1.0.jar"])
@pytest.mark.parametrize("other_classes", [0, 9])
def test_neither_a_jars_name_nor_its_size_decides(name, other_classes):
    (jna,) = paths(JARS["JNA"])
    sources = {f"org.b.Other{number}": f"class Other{number} {{ }}" for number in range(other_classes)}
    binding = 'public class Binding { static { com.sun.jna.Native.register("zap"); } public static native void f(); }'
    results = checked(jar(name, compiled(sources | {"org.b.Binding": binding}, jna)), jna)
    assert (found(results), found(results, "incomplete")) == ([], NOT_FOUND)


@pytest.mark.real
def test_a_known_library_without_the_jar_of_its_natives():
    lwjgl = pinned_file("lwjgl")
    app = jar(files=main("org.lwjgl.system.Library.initialize();", class_path=lwjgl))
    assert (found(checked(app, lwjgl)), starts(app, lwjgl)) == (NOT_FOUND, False)
    assert found(checked(app, lwjgl, jvm_option="-Djava.library.path=/opt/natives")) == []


@pytest.mark.real
@pytest.mark.parametrize(("place", "errors"), [("linux-x86-64/libacme.so", []), ("natives/libacme.so", NOT_FOUND)])
def test_jna_extracts_from_its_own_folders_only(place, errors):
    files, jna = with_jna('"acme"')
    app = jar(files=files | {place: library("f")})
    assert (found(checked(app, jna)), starts(app, jna)) == (errors, not errors)


@pytest.mark.real
def test_the_fix_names_the_package_the_option_and_a_bundle():
    files, jna = with_jna('"magic"')
    app = jar(files=files)
    (finding,) = findings_of(checked(app, jna, system="ubuntu-24.04"))
    assert finding.install == "apt-get install libmagic1t64"
    assert ("-Djna.library.path=" in finding.fix, "packager bundle --package" in finding.fix) == (True, True)
    assert findings_of(checked(app, jna, system="ubuntu-24.04", installed="libmagic1t64")) == []
    assert findings_of(checked(app, jna, ignore="libmagic.so")) == []


@pytest.mark.real
def test_a_library_of_another_os_is_not_asked_for():
    (jna,) = paths(JARS["JNA"])
    loading = 'if (System.getProperty("os.name").startsWith("Windows")) com.sun.jna.NativeLibrary.getInstance("acme");'
    app = jar(files=main(loading, class_path=jna))
    assert (starts(app, jna), found(checked(app, jna)), found(checked(app, jna, system="windows-11"))) == (
        True,
        [],
        NOT_FOUND,
    )


@pytest.mark.real
@pytest.mark.parametrize(
    ("guard", "errors"), [("", NOT_FOUND), ("if (java.io.File.separatorChar != '/')", [])], ids=["blind", "asking"]
)
def test_an_application_that_asks_for_another_oses_library(guard, errors):
    (jna,) = paths(JARS["JNA"])
    app = jar(files=main(f'{guard} com.sun.jna.NativeLibrary.getInstance("kernel32");', class_path=jna))
    assert (found(checked(app, jna)), starts(app, jna)) == (errors, not errors)
    assert found(checked(app, jna, system="windows-11")) == []


@pytest.mark.real
@pytest.mark.parametrize(("name", "errors"), [("acme", NOT_FOUND), ("z", [])])
def test_names_that_jnr_gets(name, errors):
    jars = [*map(pinned_file, ("jnr-ffi", "asm")), *paths(JARS["jffi"])]
    loading = f'jnr.ffi.LibraryLoader.create(C.class).failImmediately().load("{name}").zlibVersion();'
    app = jar(files=main(loading, "public interface C { String zlibVersion(); }", jars[0]))
    assert (found(checked(app, *jars)), starts(app, *jars)) == (errors, not errors)


@pytest.mark.real
@pytest.mark.parametrize(("name", "errors"), [('"libz.so.1"', []), ('System.mapLibraryName("acme")', NOT_FOUND)])
def test_names_that_the_foreign_api_gets(name, errors, monkeypatch):
    monkeypatch.setenv("PATH", f"{jdk(25) / 'bin'}:{Path(shutil.which('sh')).parent}")
    app = jar(files=main(f"java.lang.foreign.SymbolLookup.libraryLookup({name}, java.lang.foreign.Arena.global());"))
    assert (found(checked(app)), starts(app)) == (errors, not errors)


def test_a_native_class_for_this_os_is_not_hidden_as_normal():
    files = compiled(
        {
            "org.apache.hadoop.NativeIO": "class NativeIO { static class Windows { static native boolean access(); } }",
            "org.apache.hadoop.Shell": "class Shell { static boolean WINDOWS = java.io.File.separatorChar != '/'; }",
            "org.apache.hadoop.Files": """class Files {
                boolean canRead() { return !Shell.WINDOWS || NativeIO.Windows.access(); } }""",
        }
    )
    assert findings_of(checked(jar(files=files))) == []
    assert found(checked(jar(files=files), system="windows-11"), "incomplete") == NOT_FOUND


@pytest.mark.real
def test_jna_opens_a_part_of_glibc_in_a_smoke_test_on_another_glibc():
    (jna,) = paths(JARS["JNA"])
    app = jar(files=main('com.sun.jna.NativeLibrary.getInstance("util").getFunction("openpty");', class_path=jna))
    assert findings_of(checked(f"{app}:{jna}", system="debian-11", static=False, smoke="com.acme.Main")) == []


@pytest.mark.parametrize(("folder", "errors"), [("natives/", []), ("elsewhere/", ["missing-file"])])
def test_a_path_that_gets_its_folder_at_run_time(folder, errors):
    extracting = f"""String folder = "{folder}"; try {{
        java.nio.file.Path copy = java.nio.file.Files.createTempDirectory("calc").resolve("libcalc.so");
        String resource = folder.concat(paths()[0]);
        java.nio.file.Files.copy(Main.class.getClassLoader().getResourceAsStream(resource), copy);
        System.load(copy.toAbsolutePath().toString()); }} catch (java.io.IOException e) {{ }}"""
    paths = 'static String[] paths() { return new String[] {"linux/x86_64/libcalc.so"}; }'
    files = main("add();", f"static native int add(); {paths} static {{ {extracting} }}")
    app = jar(files=files | {"natives/linux/x86_64/libcalc.so": library(ADD)})
    assert (found(checked(app)), starts(app)) == (errors, not errors)
