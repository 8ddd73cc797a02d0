"""Jars that others publish. Each result was worked out from the files' headers and the projects' bug reports."""

import zipfile
from pathlib import Path

import pytest

from apps import checked, works
from helpers import codes, need
from packager.recipes.products import builtin_recipe, find_product
from packager.sandbox.choice import runner_for
from packager.sandbox.events import EventKind
from packager.sources import download, tools
from packager.systems.kinds import Libc, Os
from packager.systems.platforms import Platform
from pinned import pinned_file

pytestmark = pytest.mark.real

NETTY = ["epoll-classes", "netty-unix", "netty-transport", "netty-buffer", "netty-common"]
JAVACPP = ["openblas", "javacpp"]


def paths(names):
    return [download.cached(tools.pinned_tools()[name][0]) if name == "jna" else pinned_file(name) for name in names]


@pytest.mark.parametrize(
    "names",
    [
        *([name] for name in ("sqlite", "zstd", "lz4", "snappy", "jna", "rocksdb", "tokenizers")),
        ["onnxruntime"],
        ["onnxruntime-1-24"],
        ["epoll", *NETTY],
        ["boringssl", "tcnative-classes"],
        ["openblas-linux", *JAVACPP],
    ],
    ids=lambda names: names[0],
)
def test_healthy_jars_load_with_no_warning(names):
    (result,) = checked(*paths(names), static=False)
    assert (result.level, result.findings) == ("loaded", ())


@pytest.mark.parametrize("name", ["epoll", "boringssl", "openblas-linux"])
def test_without_their_classes_they_stay_static(name):
    (result,) = checked(pinned_file(name), static=False)
    assert (result.level, result.findings, "needs the class" in result.notes[0]) == ("static", (), True)


@pytest.mark.parametrize(
    ("name", "options", "code", "words"),
    [
        ("zstd", {"system": "centos-7"}, "needs-newer-os", "CentOS 7 has 2.17"),
        ("tokenizers", {"system": "centos-7"}, "needs-newer-os", "needs glibc 2.25"),
        ("rocksdb", {"system": "alpine"}, "missing-dependency", "apk add libstdc++"),
        ("tcnative", {}, "missing-dependency", "libssl.so.1"),
        ("onnxruntime-1-24", {"platform": "osx-cpu"}, "unsupported-platform", "none for osx-x86_64"),
        ("xgboost", {}, "missing-dependency", "libgomp"),
        ("xgboost", {"platform": "osx-aarch64-cpu"}, "missing-dependency", "brew install libomp"),
    ],
)
def test_jars_that_fail(name, options, code, words):
    (result,) = checked(pinned_file(name), **options)
    assert set(codes(result)) == {code}
    assert any(words in f"{finding.message} {finding.fix}" for finding in result.findings)


@pytest.mark.parametrize("library", ["libgtk-3", "libX11"])
def test_javafx_picks_its_libraries_at_run_time_so_they_are_undecided(library):
    (result,) = checked(pinned_file("javafx"))
    assert {(each.code, each.need) for each in result.findings if library in each.message} == {
        ("missing-dependency", "undecided")
    }


@pytest.mark.parametrize("name", ["sqlite", "zstd"])
def test_on_alpine_with_musls_own_loader(name):
    """One has a build for musl, and musl accepts the other's build for glibc."""
    (result,) = checked(pinned_file(name), system="alpine", static=False)
    assert (result.level, result.findings, "musl" in result.loaded_on) == ("loaded", (), True)


@pytest.mark.parametrize("names", [["rocksdb"], ["tokenizers"], ["openblas-win", *JAVACPP]], ids=lambda names: names[0])
def test_on_windows_under_wine(names):
    need("wine")
    (result,) = checked(*paths(names), platform="win-cpu", static=False)
    assert (result.level, codes(result), codes(result, "warning")) == ("loaded", [], [])


def test_one_jars_library_needs_anothers():
    jni = download.cached(find_product("pytorch").client("djl-0.36").jni_jar("2.7.1"))
    native = download.cached(builtin_recipe("linux-cpu", "pytorch").pin("2.7.1")[1])
    classes = paths(["pytorch-engine", "djl-api-0-36", "slf4j"])
    result = checked(jni, native, *classes, static=False)[-1]
    assert (Path(result.origin), result.level, result.findings) == (jni, "loaded", ())
    assert "/cpu/" in result.entry
    assert set(codes(*checked(jni))) == {"missing-dependency"}


def test_grpc_imports_the_unwinder_lazily():
    for system in (None, "debian-12"):
        (result,) = checked(pinned_file("grpc-1-65"), system=system, static=False, verbose=True)
        assert (result.level, codes(result), "missing-symbol" in codes(result, "warning")) == ("loaded", [], True)


def test_on_alpine_a_missing_function_strikes_only_when_it_is_called(tmp_path):
    (result,) = checked(*paths(["jna"]), system="alpine", static=False, verbose=True)
    assert (result.level, codes(result), "missing-symbol" in codes(result, "warning")) == ("loaded", [], True)
    (result,) = checked(pinned_file("argon2"), system="alpine")
    (finding,) = result.findings
    assert (finding.severity, "__memcpy_chk" in finding.message, "It loads, and" in finding.message) == (
        "error",
        True,
        True,
    )
    with runner_for(Platform(Os.LINUX, libc=Libc.MUSL), tmp_path) as musl:
        load = [("load", zipfile.ZipFile(pinned_file("argon2")).extract(result.entry))]
        assert [bool(musl.run(load, 60, lazy=lazy).texts(EventKind.LOADED)) for lazy in (True, False)] == [True, False]


def test_brotli4j_needs_the_jar_for_the_platform():
    jars = paths(["brotli4j", "brotli4j-service", "brotli4j-windows"])
    call = "com.aayushatharva.brotli4j.Brotli4jLoader.ensureAvailability();"
    Path("Use.java").write_text(f"class Use {{ public static void main(String[] args) {{ {call} }} }}")
    (finding,) = (each for result in checked(*jars, system="ubuntu-22.04") for each in result.findings)
    assert (finding.code, "native-linux-x86_64-1.16.0.jar" in finding.fix) == ("unsupported-platform", True)
    assert not works(*jars, main="Use.java")
    jars += paths(["brotli4j-linux"])
    assert [result.findings for result in checked(*jars, system="ubuntu-22.04")] == [()]
    assert works(*jars, main="Use.java")
