"""What else lies on a class path: programs, files that Java skips, and very many jars."""

import os
import subprocess
from pathlib import Path

import pytest

import libs
from apps import ADD, LINUX, checked, classes, findings_of, found, jar, library, loading, works
from helpers import need, output_of
from packager.binary import read_library
from packager.jvm import class_scan


def program(*flags, source="int main(void) { return 0; }"):
    path = libs.fresh("tool")
    output_of(need("gcc"), "-xc", "-", "-o", path, *flags, input=source)
    return path.read_bytes()


def test_a_program_needs_its_dynamic_linker_and_its_libraries():
    tool = jar(files={"bin/linux/tool": program()})
    errors = {
        system: found(checked(tool, system=system)) for system in ("debian-12", "centos-7", "alpine", "windows-11")
    }
    assert errors == {
        "debian-12": [],
        "centos-7": ["needs-newer-os"],
        "alpine": ["missing-dependency"],
        "windows-11": [],
    }
    libs.build("linux", "libgone.so", ["f"])
    Path("tool").write_bytes(program("-Wl,--no-as-needed", "-L.", "-lgone"))
    Path("tool").chmod(0o755)
    assert b"libgone.so" in subprocess.run(["./tool"], capture_output=True, check=False).stderr
    (finding,) = findings_of(checked(jar(files={"bin/linux/tool": Path("tool").read_bytes()})))
    assert (finding.severity, finding.message.startswith("is a program that needs libgone.so")) == ("error", True)


@pytest.mark.parametrize("system", ["alpine", "centos-7", "windows-11", "debian-12@aarch64"])
def test_a_static_program_is_no_library(system):
    assert findings_of(checked(jar(files={"linux/manager": program("-static-pie")}), system=system)) == []


def test_entries_that_java_skips():
    app = jar(files=loading(LINUX) | {LINUX: library()})
    Path("a-1.pom").write_text("<project/>")
    entries = [str(app), "a-1.pom", "build/resources/main"]
    results = checked(os.pathsep.join(entries))
    assert (works(*entries), findings_of(results)) == (True, [])
    assert "build/resources/main does not exist" in str([each.notes for each in results])
    assert found(checked(f"{app}:absent.jar")) == ["unreadable-target"]


@pytest.mark.slow
def test_a_class_path_of_any_length():
    """It is longer than one argument of a program may be, and has more entries than a sandbox can mount."""
    folder, empty = Path("a" * 60).absolute(), jar("empty.jar", {"text": b""}).read_bytes()
    folder.mkdir()
    jars = [jar(files=loading(LINUX) | {LINUX: library()}), *(folder / f"{number}.jar" for number in range(3200))]
    for each in jars[1:]:
        each.write_bytes(empty)
    (result,) = checked(os.pathsep.join(map(str, jars)), static=False, report="r.json")
    assert (result.level, result.findings) == ("loaded", ())


def test_a_folder_stands_for_all_its_jars_and_a_wildcard_for_those_at_its_top():
    jar("jars/tools/bad.jar", {LINUX: library(needs={"libgone.so": []})})
    for number in range(20):
        jar(f"jars/{number}.jar", {"text": b""})
    assert (found(checked("jars")), found(checked("jars/*"))) == (["missing-dependency"], [])


def test_several_processes_read_classes_as_one_does(monkeypatch):
    good = jar("good.jar", classes(body="static native int other();") | {LINUX: library()})
    huge = jar("huge.jar", {"a/Huge.class": bytes(class_scan.MAX_CLASS_FILE + 1)})
    alone = checked(good, huge)
    monkeypatch.setattr(class_scan, "CLASSES_WITHOUT_HELP", 0)
    monkeypatch.setattr(class_scan, "CORES", 2)
    monkeypatch.setattr(class_scan, "read_class", None)  # only this process is changed
    assert (checked(good, huge), found(alone)) == (alone, ["missing-jni-method", "unreadable-target"])


def test_a_dll_with_many_long_exports():
    names = [f"{'x' * 130}{number}" for number in range(9000)]
    assert len(read_library(libs.build("win", "many.dll", names)).exports & set(names)) == len(names)


def test_on_musl_a_library_finds_another_of_its_jar_beside_itself():
    needing = library(ADD, needs={"libcore.so": ["f"]}, flags=["-rpath", "$ORIGIN"])
    core = libs.build("linux", "libcore.so", ["f"], soname="libcore.so").read_bytes()
    app = jar(files={"linux/x86_64/musl/libdemo.so": needing, "linux/x86_64/libcore.so": core})
    assert findings_of(checked(app, system="alpine")) == []
