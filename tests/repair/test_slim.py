"""`slim`."""

import zipfile
from pathlib import Path

import pytest

import image_builder
import packager
from apps import LINUX, checked, classes, jar, library
from helpers import STRIDES, contents, disk_full_at, finish, killed_at, need, output_of
from jvms import jdk
from known_jars import WITH_CALLS, paths
from packager.files.archive_streams import seek_to_content
from packager.repair import slim as slim_module
from packager.repair.unusable import Choice

WINDOWS, ARM, MUSL = (
    "native/win-x86_64/demo.dll",
    "native/linux-aarch64/libdemo.so",
    "native/linux-musl-x86_64/libdemo.so",
)
SCRIPT = b'#!/bin/sh\nexec java -jar "$0"\n'


def everywhere(name="app.jar", more=None):
    files = {LINUX: library(), WINDOWS: library(os="win"), ARM: library(arch="aarch64"), MUSL: library()}
    return jar(name, classes() | files | (more or {}))


def left_out(target, *systems):
    return [name for saving in packager.slim(target, system=systems, dry_run=True).savings for name in saving.left_out]


def raw_entries(path):
    """In order, each with all that its headers say and its packed bytes."""
    with zipfile.ZipFile(path) as archive, Path(path).open("rb") as file:
        assert archive.testzip() is None
        for entry in archive.infolist():
            seek_to_content(file, entry.header_offset)
            yield (
                entry.filename,
                entry.date_time,
                entry.compress_type,
                entry.external_attr,
                entry.extra,
                file.read(entry.compress_size),
            )


def test_what_goes_and_what_stays():
    going = {
        "native/win-x86_64/demo.pdb": "",
        "native/linux-aarch64/libdemo.so.debug": library(),
        "aix/libdemo.so": "XCOFF",
    }
    staying = {
        "native/win-x86_64/LICENSE": "",
        "native/linux-x86_64/libdemo.so.debug": library(),
        "native/linux-x86_64/avx2/libdemo.so": library(),
        "freebsd/tool": Path("/bin/true").read_bytes(),
        "odd/libwhat.so": "?",
    }
    app = everywhere(more=going | staying)
    assert set(left_out(app, "debian-12")) == {WINDOWS, ARM, MUSL, *going}
    assert set(left_out(app, "alpine", "debian-12@arm64", "windows-11")) == {"aix/libdemo.so"}
    assert "Kept odd/libwhat.so" in packager.slim(app, system="debian-12", dry_run=True).notes[0]
    assert [path.name for path in Path().iterdir()] == ["app.jar"]


def test_a_jar_that_fails_for_its_platform_keeps_what_shows_that():
    slimmed = packager.slim(everywhere(), system="macos-15", out="out.jar")
    assert (slimmed.savings, "has nothing for macos-15" in slimmed.notes[0]) == ((), True)
    assert Path("out.jar").read_bytes() == Path("app.jar").read_bytes()


@pytest.mark.parametrize("form", ["stored", "deflated", "script", "script with offsets", "zip64"])
def test_all_else_stays_byte_for_byte(form, monkeypatch):
    inner, plain = everywhere("inner.jar"), jar("plain.jar")
    if form == "zip64":
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    Path("app.war").write_bytes(SCRIPT if form == "script with offsets" else b"")
    with zipfile.ZipFile("app.war", "a", zipfile.ZIP_DEFLATED if form == "deflated" else zipfile.ZIP_STORED) as war:
        war.comment = b"a comment"
        war.writestr("首先/", "")
        for path in (inner, plain):
            war.write(path, f"WEB-INF/lib/{path.name}")
        war.writestr("WEB-INF/classpath.idx", "last")
    if form == "script":
        Path("app.war").write_bytes(SCRIPT + Path("app.war").read_bytes())
    for out in ("a.war", "b.war"):
        packager.slim("app.war", system="debian-12", out=out)
    assert Path("a.war").read_bytes() == Path("b.war").read_bytes()
    assert Path("a.war").read_bytes().startswith(SCRIPT) == ("script" in form)
    before, after = list(raw_entries("app.war")), list(raw_entries("a.war"))
    width = 4 if form == "zip64" else None  # its extra field holds the offset
    assert [old[:width] == new[:width] and old[-1] == new[-1] for old, new in zip(before, after, strict=True)] == [
        True,
        False,
        True,
        True,
    ]
    assert (after[1][:3], zipfile.ZipFile("a.war").comment) == (before[1][:3], b"a comment")
    slim_inner = zipfile.ZipFile("a.war").extract("WEB-INF/lib/inner.jar")
    assert list(raw_entries(slim_inner)) == [each for each in raw_entries(inner) if each[0] not in (WINDOWS, ARM, MUSL)]
    assert "classpath.idx" in output_of(need("jar"), "--list", "--file=a.war")


def test_a_folder_and_its_input(run):
    everywhere("库 lib/sub/a.jar")
    Path("库 lib/start.sh").write_bytes(SCRIPT)
    Path("库 lib/start.sh").chmod(0o755)
    before = contents("库 lib")
    for out in ("库 lib", "库 lib/out", "."):
        assert run("slim", "库 lib", "--system=debian-12", "--out", out).status == 2
    status, text, _ = run("slim", "库 lib", "--system=debian-12", "--out=out")
    assert (status, text.split()[:3], contents("库 lib")) == (0, ["a.jar", "3", "files"], before)
    assert (Path("out/start.sh").stat().st_mode & 0o111, WINDOWS in zipfile.ZipFile("out/sub/a.jar").namelist()) == (
        0o111,
        False,
    )
    assert run("slim", "库 lib", "--system=debian-12", "--out=out").status == 0, "it has this very result already"
    Path("out/mine.txt").write_text("mine")
    assert "is in the way" in run("slim", "库 lib", "--system=debian-12", "--out=out").err


@pytest.mark.parametrize(
    ("archive", "member"),
    [
        ("app.jar", "static/downloads/win-x86_64/driver.dll"),
        ("app.jar", "BOOT-INF/classes/public/win-x86_64/driver.dll"),
        ("app.jar", "META-INF/resources/win-x86_64/driver.dll"),
        ("app.war", "downloads/win-x86_64/driver.dll"),
    ],
)
def test_a_file_that_is_sent_to_clients_stays(run, archive, member):
    inner = {"WEB-INF/lib/a.jar": everywhere("a.jar").read_bytes()} if archive.endswith(".war") else {}
    app = jar(archive, inner | {member: library(os="win")}) if inner else everywhere(more={member: library(os="win")})
    status, out, _ = run("slim", app, "--system=debian-12", "--out", f"slim-{archive}")
    assert (status, member in zipfile.ZipFile(f"slim-{archive}").namelist()) == (0, True)
    assert (f"dropped {WINDOWS}" in out, f"dropped {member}" in out, f"Kept {member}" in out) == (True, False, True)


def test_linked_jars_and_a_folder_named_lib():
    original = everywhere("repository/a.jar").read_bytes()
    everywhere("lib/b-1.jar")
    Path("lib/a.jar").symlink_to("../repository/a.jar")
    Path("lib/b.jar").symlink_to("b-1.jar")
    packager.slim("lib", system="debian-12", out="out/lib")
    assert (Path("repository/a.jar").read_bytes(), Path("out/lib/b.jar").readlink()) == (original, Path("b-1.jar"))
    for name in ("a.jar", "b.jar", "b-1.jar"):
        assert [each for each in zipfile.ZipFile(f"out/lib/{name}").namelist() if "native" in each] == [LINUX]


@pytest.mark.slow
def test_a_signed_jar_is_left_alone():
    store = ["-keystore", "keys", "-storepass", "secret"]
    output_of(need("keytool"), "-genkeypair", "-keyalg", "EC", "-alias", "a", "-dname", "CN=a", *store)
    output_of(need("jarsigner"), *store, everywhere(), "a")
    assert packager.slim("app.jar", system="debian-12", out="out.jar").notes == (
        "app.jar is signed, so it is left alone.",
    )
    assert "jar verified" in output_of("jarsigner", "-verify", "out.jar")


def test_a_worse_result_is_not_written(run, monkeypatch):
    monkeypatch.setattr(slim_module, "choose", lambda *_: Choice({LINUX, MUSL}, []))
    status, _, err = run("slim", everywhere(), "--system=debian-12", "--out=out.jar")
    assert (status, "would be worse" in err, sorted(contents("."))) == (1, True, ["app.jar"])


@pytest.mark.slow
@pytest.mark.parametrize("stride", STRIDES)
@pytest.mark.parametrize("command", ["slim", "extract"])
def test_a_kill_or_a_full_disk_leaves_no_half(spawn, run, command, stride):
    entry = '[[libraries]]\nname = "a"\nfiles = ["libdemo.so"]\nload_from = ["a.path"]'
    Path("a.toml").write_text(entry)
    Path("packager.toml").write_text('[verify]\nlibraries = ["a.toml"]\nsystems = ["debian-12"]')
    arguments = [command, everywhere("lib/a.jar").parent]
    assert run(*arguments, "--out=whole").status == 0
    assert (finish(spawn(*arguments, "--out=out", prelude=disk_full_at(1000)))[0], Path("out").exists()) == (1, False)
    for step in range(1, 200, stride):
        finish(spawn(*arguments, "--out=out", prelude=killed_at(step)))
        if Path("out").exists():
            break
    assert (step > 1, contents("out")) == (True, contents("whole"))
    assert not list(Path().glob(".out*"))


@pytest.mark.real
def test_the_service_loses_most_of_its_size_and_no_feature():
    slimmed = packager.slim(image_builder.service() / "service.jar", system="debian-12", out="slim.jar")
    assert slimmed.size_after == Path("slim.jar").stat().st_size < 0.42 * slimmed.size_before
    assert output_of("java", "-Djava.io.tmpdir=.", "-Djna.tmpdir=.", "-jar", "slim.jar").count(": works") == 12


@pytest.mark.real
def test_every_known_librarys_call_still_works(monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(jdk(25)))
    for number, (name, jars) in enumerate(WITH_CALLS):
        own, *others = paths(jars)
        slimmed = Path(str(number), own.name)
        packager.slim(own, system="debian-12", out=slimmed)
        (result,) = checked(slimmed, *others, static=False, installed="libgomp1")
        assert (result.level, sorted(result.loader.split(", "))) == ("loaded", name.split(", "))


def test_bundle_points_here(run):
    for options in ([], ["--platform=linux-cpu", "--version=1"]):
        status, _, err = run("bundle", "--from", everywhere(), *options)
        assert (status > 0, "packager slim" in err, "paddle" in err.lower()) == (True, True, False), err
