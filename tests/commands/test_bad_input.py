"""Bad input gets a message that names its cause, and never a traceback."""

import stat
import struct
import time
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import libs
import packager
from helpers import codes, contents, result_of_one
from libs import build
from packager import binary
from packager.binary import Edit, Import, read_library, write_edited
from packager.bundle import relocate
from packager.recipes import recipe as recipe_module
from packager.systems.kinds import BinaryFormat
from test_binary import WORDS, sample

RECIPE = 'platform = "linux-cpu"\nname = "t"\nmain = ["liba.so"]\n{}\n[versions."1.0"]\npath = "in"\n'


def chain(os_name, length):
    """Each library needs the next. They are copies of one file with other names in it, since that is quick."""
    name = libs.NAMES[os_name].format
    first = build(
        os_name, f"template/{name('n0000')}", ["f"], {name("n9999"): ["g"]}, code="\nint g(void);"
    ).read_bytes()
    Path("in").mkdir()
    for index in range(length - 1):
        data = first.replace(b"n0000", b"n%04d" % index).replace(b"n9999", b"n%04d" % (index + 1))
        Path("in", name(f"n{index:04}")).write_bytes(data)
    build(os_name, f"in/{name(f'n{length - 1:04}')}", ["g"])
    return name("n0000")


@pytest.mark.slow
@pytest.mark.parametrize("os_name", libs.NAMES)
def test_a_chain_1500_deep(run, os_name):
    main = chain(os_name, 1500)
    bundling = run("bundle", "--static", "--recipe", libs.recipe(os_name, main))
    verifying = run("verify-load", "in", "--static", "--entry", main, "--report=report.html")
    if os_name == "linux":
        assert (bundling.status, "1500 libraries" in bundling.out, Path("report.html").exists()) == (0, True, True)
    else:
        assert all("hundreds deep" in outcome.err for outcome in (bundling, verifying))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (RECIPE.replace('"t"', '"aux"'), "name: 'aux' cannot name a folder"),
        (RECIPE.replace('"t"', '"t."'), "name: 't.' cannot name a folder"),
        (RECIPE.format('cache_name = "NUL.x"'), "cache_name"),
        (RECIPE.replace('"1.0"', '"con"'), 'versions."con"'),
        (RECIPE.replace('"in"', '"~nouser/x"'), "~nouser/x does not exist"),
        (RECIPE.replace('"in"', '"a\\u0000b"'), "NUL"),
        (RECIPE.format('facts.x = ["a{99999999999999999999}"]'), "Not a regular expression"),
        (RECIPE.format(f'facts.x = ["{"(" * 5000}{")" * 5000}"]'), "Not a regular expression"),
        (RECIPE.format(f"min_os = {'9' * 5000}"), "Not valid TOML"),
        (RECIPE.format('min_os = "7"'), "not a version of glibc"),
        (
            RECIPE.format('link = [{ name = "{python}{a.b:99999999999999999999}", if_imports = "x" }]'),
            "does not record",
        ),
        (RECIPE.replace('path = "in"', f'url = "http://[x"\nsha256 = "{"0" * 64}"'), "not a valid URL"),
    ],
    ids=range(12),
)
def test_recipes(run, text, named):
    build("linux", "in/liba.so", ["a"], loose=["x"])
    Path("r.toml").write_text(text.replace("{}", ""))
    status, _, err = run("bundle", "--static", "--recipe=r.toml")
    assert (status > 0, named in err, contents("dist")) == (True, True, {})


@pytest.mark.parametrize(
    "place", ["http://[x", "http://127.0.0.1:99999999999999999999/a.zip", "file://[x", "~nouser/x"]
)
def test_places(run, place):
    libs.demo_dist("dist")
    commands = [
        ("verify-load", place), ("fetch", place, "--version=1"), ("loader", "--package=a", "--url", place),
        ("bundle", "--platform=linux", "--from", place), ("build", "--platform=linux", "--source", place),
        ("publish", "out", "--dist", place),
    ]  # fmt: skip
    for command in commands:
        status, _, err = run(*command)
        assert (status > 0, err.splitlines()[-1].startswith("error: ")) == (True, True)


def test_a_manifest_with_an_integer_that_overflows(run):
    path = libs.demo_dist("dist") / "demo-1.0.0/cpu/linux/manifest.json"
    path.write_text(path.read_text().replace('"format": 1', f'"format": {"9" * 5000}'))
    assert "manifest.json is not a valid manifest" in run("publish", "out").err


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("other", "mode", "named"), [("liba.so", stat.S_IFLNK, "a link"), ("liba.so/libb.so", stat.S_IFREG, "a folder")]
)
def test_a_zip_with_two_things_of_one_name(run, other, mode, named):
    entry = zipfile.ZipInfo(other)
    entry.external_attr = (mode | 0o777) << 16
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write(build("linux", "liba.so", ["a"]))
        archive.writestr(entry, "elsewhere")
    assert f"a.zip has both a file and {named} called liba.so" in run("verify-load", "a.zip").err


@pytest.mark.parametrize(("field", "value"), [(60, 0xFFFFFFFF), (60, 0x80000000), (60, 0), (56, 0xFFFFFFFF)])
def test_a_pe_with_an_impossible_alignment(run, field, value):
    build("win", "in/b.dll", ["b"])
    path = build("win", "in/a.dll", ["a"], {"b.dll": ["b"]})
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, struct.unpack_from("<I", data, 0x3C)[0] + field, value)
    path.write_bytes(data)
    assert "FileAlignment" in run("bundle", "--recipe", libs.recipe("win", "a.dll")).err
    assert codes(result_of_one(path)) == ["malformed-binary"]


@pytest.mark.slow
@pytest.mark.parametrize("os_name", libs.NAMES)
@settings(max_examples=300, deadline=5000, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_editing_a_corrupt_binary_gives_a_small_file_or_an_error(os_name, monkeypatch, data):
    monkeypatch.setitem(binary._EDITORS, BinaryFormat.MACH_O, binary.macho_edit.apply)  # others refuse corrupt files
    content = bytearray(sample(os_name))
    for offset in data.draw(
        st.lists(st.sampled_from([at for at, byte in enumerate(content[:1500]) if byte]), max_size=3)
    ):
        content[offset : offset + 4] = data.draw(WORDS)
    Path("corrupt").write_bytes(content)
    Path("edited").unlink(missing_ok=True)
    library = read_library(Path("corrupt"))
    if library.os == os_name and library.arch == "x86_64":
        edit = Edit("n", ("p",), {need.name: "new" for need in library.dependencies}, (Import("f", "l"),), ("s",))
        try:
            write_edited(library, edit, Path("edited"))
        except packager.PackagerError as error:
            assert "corrupt cannot be relocated" in str(error)  # noqa: PT017 - either outcome is right
        assert Path("edited").stat().st_size < 70 << 20


@pytest.mark.parametrize("name", ["lib,b.so", "lib\u2028b.so", "lib\x85b.so", " libb.so", "lib:b.so"])
def test_a_name_that_a_jar_or_index_cannot_hold(run, name):
    build("linux", f"in/{name}", ["b"])
    build("linux", "in/liba.so", ["a"], {name: ["b"]})
    status, _, err = run("bundle", "--static", "--recipe", libs.recipe("linux", "liba.so"))
    assert (status, f"The name {name!r}" in err) == (1, True)


@pytest.mark.parametrize("limit", ["size", "count"])
def test_limits_are_checked_before_anything_is_copied(run, monkeypatch, limit):
    main = chain("linux", 3)
    monkeypatch.setattr(relocate, "write_edited", None)
    if limit == "size":
        with Path("in", main).open("r+b") as file:
            file.truncate(9 << 30)
    else:
        monkeypatch.setattr(recipe_module, "FLAT", replace(recipe_module.FLAT, most_files=2))
    started = time.monotonic()
    status, _, err = run("bundle", "--recipe", libs.recipe("linux", main))
    Path("in", main).unlink()
    assert (status, "limit" in err, time.monotonic() - started < 5) == (1, True, True)
