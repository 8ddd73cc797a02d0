"""A load test must not flatter."""

import os
import time
from contextlib import suppress
from pathlib import Path

import pytest

import libs
from helpers import codes, need, result_of_one
from libs import build
from packager.sandbox import bubblewrap
from packager.sandbox.choice import runner_for
from packager.sandbox.compiler import native_jdk
from packager.sandbox.events import EventKind
from packager.systems.platforms import Platform

pytestmark = pytest.mark.slow

START = "\n__attribute__((constructor)) static void begin(void) {{ {} }}"
DLOPEN = "\nvoid *dlopen(const char *, int);"


def real(target, **options):
    return result_of_one(target, static=False, **options)


@pytest.mark.parametrize(
    ("platform", "runner", "program"),
    [("linux-cpu", "native", "javac"), ("win-cpu", "wine", "wine"), ("linux-aarch64-cpu", "qemu", "qemu-aarch64")],
)
def test_a_bundle_loads_from_any_path(tmp_path, run, platform, runner, program):
    need(program)
    libs.demo_dist(tmp_path / "dist", platform)
    folder = run(
        "fetch", "dist", "--product=demo", "--version=1.0.0", "--platform", platform, "--cache-dir=我的 cache"
    ).out
    result = real(folder.strip(), require="loaded")
    assert (result.ok, result.level, result.runner) == (True, "loaded", runner)
    assert codes(real(folder.strip(), require="ran")) == ["level-not-reached"]


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
@pytest.mark.parametrize(("code", "cause"), [("*(volatile int *)8 = 1;", "status"), ("for (;;);", "hung")])
def test_a_crash_or_hang_is_a_finding(tmp_path, arch, code, cause):
    need("qemu-aarch64")
    build("linux", tmp_path / "liba.so", ["a"], code=START.format(code), arch=arch)
    assert result_of_one(tmp_path).ok
    result = real(tmp_path, timeout=8)
    assert (codes(result), result.level) == (["load-failed"], "static")
    assert cause in result.findings[0].message


def test_a_library_from_the_host_is_out_of_sight_or_else_a_leak(tmp_path, monkeypatch):
    need("bwrap")
    outside = build("linux", tmp_path / "host/libhidden.so", ["h"])
    code = START.format(f'if (!dlopen("{outside}", 1)) *(volatile int *)8 = 1;')
    build("linux", tmp_path / "b/liba.so", ["a"], code=DLOPEN + code)
    assert codes(real(tmp_path / "b")) == ["load-failed"]
    monkeypatch.setattr(bubblewrap, "why_unavailable", lambda: "There is none.")
    result = real(tmp_path / "b")
    assert [(finding.code, finding.file) for finding in result.findings] == [("host-leak", "libhidden.so")]
    assert result.level == "static"


def test_a_dll_that_only_wine_has_is_a_leak(tmp_path):
    need("wine")
    code = '\nvoid *LoadLibraryA(const char *); int begin(void) { LoadLibraryA("d3dx9_43.dll"); return 1; }'
    kernel = libs.stub("win", "x86_64", "kernel32.dll", ("LoadLibraryA",))
    build("win", tmp_path / "a.dll", ["a"], code=code, flags=[kernel, "/entry:begin"])
    assert ("host-leak", "d3dx9_43.dll") in [(finding.code, finding.file) for finding in real(tmp_path).findings]


def loads(os_name, path, work):
    work.mkdir()
    with runner_for(Platform(os_name), work) as runner:
        return bool(runner.run([("load", runner.guest_path(path))], 60).texts(EventKind.LOADED))


def test_the_environment_is_scrubbed_and_binding_is_not_lazy(tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert loads("linux", build("linux", tmp_path / "libb.so", ["b"]), tmp_path / "1")
    assert not loads("linux", build("linux", tmp_path / "liba.so", ["a"], {"libb.so": ["b"]}), tmp_path / "2")
    assert not loads("linux", build("linux", tmp_path / "liblazy.so", ["a"], loose=["never_called"]), tmp_path / "3")


def test_wines_own_visual_cpp_runtime_is_hidden(tmp_path):
    need("wine")
    assert loads("win", build("win", tmp_path / "a.dll", ["a"], {"kernel32.dll": ["GetTickCount"]}), tmp_path / "1")
    assert not loads(
        "win", build("win", tmp_path / "b.dll", ["b"], {"vcomp140.dll": ["omp_get_num_procs"]}), tmp_path / "2"
    )


def test_without_wine_the_level_is_static(tmp_path, monkeypatch, run):
    build("win", tmp_path / "a.dll", ["a"])
    monkeypatch.setenv("PATH", "")
    status, out, _ = run("verify-load", tmp_path)
    assert status == 0
    assert "level: static" in out
    assert "apt install wine" in out
    assert run("verify-load", tmp_path, "--require", "loaded").status == 1


@pytest.mark.real
def test_without_java_a_pinned_jdk_is_fetched(tmp_path, monkeypatch):
    build("linux", tmp_path / "liba.so", ["a"])
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    assert "jdk-linux" in str(native_jdk(tmp_path))
    assert real(tmp_path).level == "loaded"


@pytest.mark.parametrize("is_confined", [True, False])
@pytest.mark.parametrize("signal", [2, 9])
def test_the_jvm_does_not_outlive_the_tool(tmp_path, spawn, signal, is_confined):
    name = f"libwaits{os.urandom(4).hex()}.so"
    build("linux", tmp_path / "b" / name, ["a"], code="\nint pause(void);" + START.format("for (;;) pause();"))
    prelude = "from packager.sandbox import bubblewrap; bubblewrap.why_unavailable = lambda: 'None.'"
    process = spawn("verify-load", tmp_path / "b", prelude="" if is_confined else prelude)

    def is_loaded_somewhere():
        for maps in Path("/proc").glob("[0-9]*/maps"):
            with suppress(OSError):
                if any("r-xp" in line and name in line for line in maps.read_text().splitlines()):
                    return True
        return False

    def eventually(condition):
        return any(condition() or time.sleep(0.1) for _ in range(300))

    assert eventually(is_loaded_somewhere)
    os.kill(process.pid, signal)
    assert eventually(lambda: not is_loaded_somewhere())
