"""`diff`: what it shows, and when it exits with 1."""

import json
import shutil
from pathlib import Path

import pytest

import libs
import packager
from apps import ADD, LINUX, jar, library
from pinned import pinned_file

OLD_GLIBC, NEW_GLIBC = {"libc.so.6": ["puts@GLIBC_2.2.5"]}, {"libc.so.6": ["getrandom@GLIBC_2.25"]}
WINDOWS = "native/win-x86_64/demo.dll"


def release(version, platform="linux-cpu", exports=("f", "g"), needs=None, licence="MIT", name="t", **options):
    os = platform.partition("-")[0]
    shutil.rmtree("in", ignore_errors=True)
    libs.build(os, f"in/{libs.NAMES[os].format('t')}", exports, needs)
    recipe = libs.recipe(platform, libs.NAMES[os].format("t"), name=name, version=version)
    recipe.write_text(recipe.read_text().replace("MIT", licence))
    assert packager.make_bundles(recipe=recipe, static=True, **options).ok


def regressions(old, new, **options):
    comparison = packager.compare_releases(old, new, **options)
    found = [f"{change.platform} {text}" for change in comparison.platforms for text in change.regressions]
    assert comparison.ok == (not found and not comparison.lost_builds)
    return found


def test_it_shows_what_changed_and_fails_on_what_got_worse(run):
    release("1.0.0", needs=OLD_GLIBC)
    release("1.0.0", "win-cpu")
    release("2.0.0", exports=["f", "h"], needs=NEW_GLIBC | {"libcuda.so.1": ["cuInit"]}, licence="GPL-3.0-only")
    release("2.0.0", "osx-cpu")
    status, out, _ = run("diff", "dist/t-1.0.0", "dist/t-2.0.0")
    assert status == 1
    for words in ("glibc 2.2.5 -> 2.25 (libt.so)", "MIT -> GPL-3.0-only", "removed from libt.so: g", "osx-cpu: added"):
        assert words in out
    assert out.partition("Regressions:\n")[2].splitlines() == [
        "  linux-cpu needs glibc 2.25, not 2.2.5",
        "  linux-cpu now needs the host to supply libcuda.so.1",
        "  linux-cpu lacks 1 of the exports of libt.so",
        "  win-cpu is no longer shipped",
    ]
    linux = json.loads(run("diff", "--json", "dist/t-1.0.0", "dist/t-2.0.0").out)["platforms"][0]
    assert (linux["removed_exports"], linux["host_requirements"]["added"]) == ({"libt.so": ["g"]}, ["libcuda.so.1"])


def test_what_got_better_is_no_regression(run):
    release("1.0.0", needs=NEW_GLIBC | {"libgcc_s.so.1": []})
    release("2.0.0", exports=["f", "g", "h"], needs=OLD_GLIBC | {"libm.so.6": []}, licence="Apache-2.0")
    release("2.0.0", "win-cpu")
    status, out, _ = run("diff", "dist/t-1.0.0", "dist/t-2.0.0")
    assert (status, "glibc 2.25 -> 2.2.5" in out, out.endswith("No regression.\n")) == (0, True, True)
    assert "linux-cpu now needs libgcc_s.so.1, which some systems lack" in regressions("dist/t-2.0.0", "dist/t-1.0.0")


def test_one_bundle_is_the_same_in_every_form(site):
    release("1.0.0", needs=OLD_GLIBC, jar_group="com.acme")
    packager.publish_dist(site.root)
    (native_jar,) = Path("dist/maven").rglob("*.jar")
    shutil.copy(native_jar, site.root / "t.jar")
    forms = ["dist/t-1.0.0/cpu/linux", libs.fetched("linux-cpu"), native_jar]
    for form in (*forms, site.url, f"{site.url}/t-1.0.0/files.txt", f"{site.url}/t.jar"):
        (change,) = packager.compare_releases("dist", form).platforms
        assert (change.status, change.files[0].new_license) == ("same", "MIT"), form


def test_of_several_versions_it_takes_the_last_before_the_new_one():
    for version in ("1.9.0", "1.10.0", "2.0.0"):
        release(version)
    release("1.11.0", out="next")

    def versions(*places, **options):
        comparison = packager.compare_releases(*places, **options)
        return comparison.old_version, comparison.new_version

    assert versions("dist", "dist") == ("1.10.0", "2.0.0")
    assert versions("dist", "next") == ("1.10.0", "1.11.0")
    assert versions("dist", "dist", old_version="2.0.0", new_version="1.9.0") == ("2.0.0", "1.9.0")
    assert packager.compare_releases("dist", "next", platform="linux-cpu").ok


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({LINUX: {}}, ["win-cpu is no longer shipped"]),
        ({"moved/libdemo-2.0.so": {}, WINDOWS: {"os": "win"}}, []),
        (
            {LINUX: {"needs": {"libgomp.so.1": ["f"]}}, WINDOWS: {"os": "win"}},
            ["linux-cpu now needs the host to supply libgomp.so.1"],
        ),
    ],
)
def test_jars(new, expected):
    jar("old.jar", {LINUX: library(), WINDOWS: library(os="win")})
    jar("new.jar", {member: library(**options) for member, options in new.items()})
    assert regressions("old.jar", "new.jar") == expected


def test_a_jar_that_loses_a_platform_that_cannot_be_checked():
    jar("old.jar", {LINUX: library(), "freebsd/libdemo-1.0.so": library(), "sunos/libdemo-1.0.so": library()})
    jar("new.jar", {LINUX: library(), "sunos/libdemo-1.1.so": library()})
    comparison = packager.compare_releases("old.jar", "new.jar")
    assert (comparison.ok, comparison.lost_builds) == (False, ("freebsd/libdemo-1.0.so",))


def test_arm_libraries_that_no_longer_suit_large_pages():
    for name, size in (("old.jar", 65536), ("new.jar", 4096)):
        jar(name, {"libdemo.so": library(arch="aarch64", flags=["-z", f"max-page-size={size}"])})
    (found,) = regressions("old.jar", "new.jar")
    assert found.startswith("linux-aarch64-cpu has a new page-alignment")


@pytest.mark.parametrize(("os", "is_regression"), [("linux", False), ("win", True)])
def test_an_export_that_moves_to_another_library(os, is_regression):
    jar("old.jar", {"main.bin": library(ADD, "f", os=os)})
    jar("new.jar", {"main.bin": library(ADD, os=os), "core.bin": library("f", os=os)})
    assert bool(regressions("old.jar", "new.jar")) == is_regression


@pytest.mark.parametrize(("old", "new", "is_regression"), [("f@V1", "f@V2", True), ("f", "f@V1", False)])
def test_symbol_versions(old, new, is_regression):
    places = (jar(f"{name}.jar", {LINUX: library(symbol)}) for name, symbol in (("old", old), ("new", new)))
    assert bool(regressions(*places)) == is_regression


def test_bad_input(run):
    release("1.0.0")
    release("1.0.0", name="other")
    Path("cut.jar").write_bytes(jar().read_bytes()[:200])
    next(Path("dist/other-1.0.0").rglob("libt.so.gz")).write_bytes(b"damaged")
    for arguments, words in (
        (["dist", "dist"], "holds other and t. Choose one with --product"),
        (["gone", "app.jar"], "gone does not exist"),
        (["cut.jar", "app.jar"], "cut.jar is not a complete"),
        (["dist/other-1.0.0", "app.jar"], "cannot be compared"),
        (["dist/t-1.0.0", "app.jar", "--old-version=3"], "holds no 3 bundle"),
        (["dist/t-1.0.0", "app.jar", "--platform=win"], "holds native code for win-cpu"),
    ):
        status, out, err = run("diff", *arguments)
        assert (status > 0, out, words in err) == (True, "", True), err


@pytest.mark.real
def test_onnx_runtime_lost_macos():
    found = regressions(pinned_file("onnxruntime"), pinned_file("onnxruntime-1-24"))
    assert "osx-cpu is no longer shipped" in found


@pytest.mark.huge
@pytest.mark.usefixtures("quick_compression")
def test_paddle_raised_its_glibc(run):
    for version in ("2.6.2", "3.3.1"):
        assert packager.make_bundles(["linux-cpu"], version=version, static=True).ok
    status, out, _ = run("diff", "dist/paddlepaddle-2.6.2", "dist/paddlepaddle-3.3.1")
    assert (status, "glibc 2.17 -> 2.28" in out) == (1, True)
