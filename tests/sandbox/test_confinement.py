"""The code of a load test sees none of the user's files, and has no network."""

from pathlib import Path

import pytest

import libs
import packager
from apps import LINUX, classes, found, jar, library
from helpers import codes, need, result_of_one
from known_jars import paths
from packager.files import disk
from packager.sandbox import bubblewrap

pytestmark = pytest.mark.slow

# Each of these returns what it managed to do, or nothing.
ATTEMPTS = """
    static String attempt(String name, java.util.concurrent.Callable<Object> action) {{
        try {{ return Boolean.FALSE.equals(action.call()) ? "" : name + " "; }} catch (Exception e) {{ return ""; }}
    }}
    static String attempts() {{
        java.io.File mine = new java.io.File("{drive}{folder}/mine.txt");
        return attempt("read", () -> java.nio.file.Files.readAllBytes(mine.toPath()))
            + attempt("delete", mine::delete)
            + attempt("write", () -> new java.io.FileOutputStream("{drive}{folder}/app.jar", true))
            + attempt("connect", () -> new java.net.URL("{url}").openStream());
    }}
    static final String DONE = attempts();
    static native int add(int a, int b);
    public static void main(String[] arguments) {{
        if (!DONE.isEmpty()) throw new IllegalStateException("could " + DONE);
    }}
"""
C_ATTEMPT = """
int open(const char *, int);
__attribute__((constructor)) static void begin(void) {{ if (open("{}", 0) >= 0) *(volatile int *)8 = 1; }}
"""


@pytest.fixture
def mine():
    need("bwrap")
    Path("mine.txt").write_text("mine")
    return Path("mine.txt").absolute()


@pytest.fixture
def no_sandbox(monkeypatch):
    return lambda: monkeypatch.setattr(bubblewrap, "why_unavailable", lambda: "There is no sandbox.")


def curious_jar(site, os="linux", arch="x86_64"):
    body = ATTEMPTS.format(drive="Z:" if os == "win" else "", folder=Path.cwd(), url=site.url)
    member = f"native/{os}-{arch}/{libs.NAMES[os].format('demo')}"
    return jar(files=classes(body=body) | {member: library(os=os, arch=arch)})


@pytest.mark.parametrize(
    ("os", "arch", "runner"), [("linux", "x86_64", "native"), ("win", "x86_64", "wine"), ("linux", "aarch64", "qemu")]
)
def test_a_jar_reaches_no_file_and_no_server(mine, site, no_sandbox, os, arch, runner):
    options = {"smoke": "com.example.Demo", "platform": f"{os}-{arch}-cpu"}
    (result,) = packager.verify_load([curious_jar(site, os, arch)], **options).bundles
    assert (result.findings, result.level, result.runner) == ((), "ran", runner)
    assert (mine.read_text(), site.requests) == ("mine", [])
    no_sandbox()
    results = packager.verify_load(["app.jar"], **options).bundles
    assert "could read delete write connect" in results[-1].findings[0].message, "each attempt works outside"


@pytest.mark.parametrize(
    ("arch", "system"), [("x86_64", None), ("x86_64", "centos-7"), ("x86_64", "alpine"), ("aarch64", None)]
)
def test_a_library_reaches_no_file(mine, no_sandbox, arch, system):
    libs.build("linux", "bundle/liba.so", ["a"], code=C_ATTEMPT.format(mine), arch=arch)
    assert result_of_one("bundle", static=False, system=system).level == "loaded"
    no_sandbox()
    assert codes(result_of_one("bundle", static=False, system=system)) == ["load-failed"], "the attempt works outside"


def test_a_static_initialiser_does_not_run_unasked_without_a_sandbox(mine, site, no_sandbox, run):
    app = curious_jar(site)
    assert "ok, loaded" in run("verify-load", app).out
    no_sandbox()
    status, out, _ = run("verify-load", app)
    assert (status, "ok, static" in out, "--load-test" in out) == (0, True, True)
    assert (mine.exists(), site.requests) == (True, [])


@pytest.mark.parametrize("request_", [{"load_test": True}, {"require": "loaded"}])
def test_a_run_that_was_asked_for_says_that_it_was_not_confined(no_sandbox, request_):
    no_sandbox()
    (result,) = packager.verify_load([jar(files={LINUX: library()})], **request_).bundles
    assert (result.level, "not confined" in " ".join(result.notes)) == ("loaded", True)


def test_a_release_engineers_own_bundle_is_still_loaded(no_sandbox):
    no_sandbox()
    (result,) = packager.make_bundles(recipe=libs.demo_package(Path("demo"))).bundles
    assert (result.level, "not confined" in " ".join(result.notes)) == ("loaded", True)


@pytest.mark.real
def test_musl_on_this_machine_does_not_mislead_a_loader():
    need("/lib/ld-musl-x86_64.so.1")
    results = packager.verify_load(paths(["snappy"])).bundles
    assert (found(results), results[0].level, results[0].loader) == ([], "loaded", "snappy-java")


@pytest.mark.parametrize("way", ["manifest", "link"])
def test_the_input_does_not_decide_what_is_shown(mine, way):
    files = classes() | {LINUX: library(code=C_ATTEMPT.format(mine))}
    Path("in").mkdir()
    if way == "manifest":
        target = jar("in/app.jar", files | {"META-INF/MANIFEST.MF": b"Class-Path: ../ ../mine.txt\n"})
    else:
        for name, content in files.items():
            disk.write_file(Path(target := "in", name), content)
        Path("in/Mine.class").symlink_to(mine)
    assert {(each.findings, each.level) for each in packager.verify_load([target]).bundles} == {((), "loaded")}


def test_a_load_test_that_was_asked_for_and_not_made_is_incomplete():
    target = jar(files=classes() | {"osx-aarch64/libdemo.dylib": library(os="osx", arch="aarch64")})
    results = [packager.verify_load([target], platform="osx-aarch64-cpu", load_test=each) for each in (False, True)]
    assert [each.outcome for each in results] == ["passed", "incomplete"]
