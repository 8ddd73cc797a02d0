"""Saved stack traces. Those of Linux and Windows come from real failures, made here."""

import base64
import gzip
import io
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

import libs
import packager
from apps import checked
from helpers import codes, with_mounts
from jvms import compile_java, jdk, jvm
from packager.files.resources import load_data
from packager.rules import Code
from pinned import pinned_file

LOADS = """public class Loads {
    static native void absent(int count);
    public static void main(String[] args) {
        if (args[0].equals("-")) absent(1);
        else if (args[0].contains(".")) System.load(new java.io.File(args[0]).getAbsolutePath());
        else System.loadLibrary(args[0]);
    }
}"""
THROWN = 'Exception in thread "main" java.lang.UnsatisfiedLinkError: '


def explained(text, **options):
    Path("error.txt").write_text(text, **({"encoding": "utf-8"} | options))
    return checked("error.txt")


def test_real_failures_of_glibc_and_the_jvm():
    Path("Loads.java").write_text(LOADS)
    compile_java("Loads.java")
    libs.build("linux", "a/lib a.so", ["f"], {"libgomp.so.9": ["g"]})
    libs.build("linux", "b/libb.so", ["f"], loose=["gone"], flags=["-z", "now"])
    libs.build("linux", "c/libc.so.9", ["f"], arch="aarch64")
    libs.build("linux", "d/libd.so", ["f"], flags=["-z", "nodlopen"])
    libs.build("linux", "e/libe.so", ["f"], {"libc.so.6": ["future@GLIBC_2.99"]})
    Path("libtext.so").write_text("text " * 100)
    expected = {
        "a/lib a.so": "missing-dependency",
        "b/libb.so": "missing-symbol",
        "c/libc.so.9": "wrong-architecture",
        "d/libd.so": "no-dlopen",
        "e/libe.so": "needs-newer-os",
        "libtext.so": "malformed-binary",
        "gone/libgone.so": "missing-file",
        "gone": "missing-file",
        "-": "missing-jni-method",
    }
    with jvm("linux") as java:
        for argument, code in expected.items():
            diagnosis, *on_this_machine = explained(java("Loads", argument).output)
            assert codes(diagnosis) == [code], argument
            assert len(on_this_machine) == Path(argument).is_file(), argument


@pytest.mark.real
def test_a_real_failure_under_wine():
    Path("Loads.java").write_text(LOADS)
    compile_java("Loads.java")
    libs.build("win", "a.dll", ["f"], {"gone.dll": ["g"]})
    with jvm("win") as java:
        (diagnosis,) = explained(java("Loads", "a.dll").output)
    assert (codes(diagnosis), diagnosis.findings[0].file.endswith("\\a.dll")) == (["missing-dependency"], True)


@pytest.mark.parametrize(
    ("message", "code", "words"),
    [
        (
            "/t/a.so: Error loading shared library libstdc++.so.6: No such file or directory (needed by /t/a.so)",
            "missing-dependency",
            "apk add libstdc++",
        ),
        (
            "/t/a.so: Error loading shared library ld-linux-x86-64.so.2: No such file or directory",
            "missing-dependency",
            "built for glibc",
        ),
        ("/t/a.so: Error relocating /t/a.so: __strdup: symbol not found", "missing-symbol", "__strdup"),
        ("/t/a.so: /t/a.so: failed to map segment from shared object", "noexec-mount", "java.io.tmpdir"),
        ("/t/a.so: /t/a.so: ELF load command alignment not page-aligned", "page-alignment", "65536"),
        (r"C:\t\a.dll: The specified procedure could not be found", "missing-symbol", "older DLL"),
        (r"C:\t\a.dll: 找不到指定的模块。", "missing-dependency", "Visual C++"),
        (r"C:\t\a.dll: Can't load IA 32-bit .dll on a AMD 64-bit platform", "wrong-architecture", "CPU"),
        (
            "/t/a.dylib: dlopen(/t/a.dylib, 0x0001): Library not loaded: /usr/local/opt/libomp/lib/libomp.dylib\n"
            "  Referenced from: /t/a.dylib\n  Reason: tried: '/usr/lib/libomp.dylib' (no such file)",
            "missing-dependency",
            "brew install libomp",
        ),
        (
            "/t/a.dylib: dlopen(/t/a.dylib, 0x0001): tried: '/t/a.dylib' "
            "(mach-o file, but is an incompatible architecture (have 'x86_64', need 'arm64'))",
            "wrong-architecture",
            "CPU",
        ),
        ("Native Library /t/a.so already loaded in another classloader", "load-failed", "class loader"),
    ],
)
def test_messages_of_other_loaders(message, code, words):
    (diagnosis,) = explained(f"12:00:01 ERROR {THROWN}{message}\n\tat java.lang.System.load(System.java:1)\n")
    (finding,) = diagnosis.findings
    assert (finding.code, words in f"{finding.message} {finding.fix}") == (code, True)
    assert finding.file.startswith(("/t/a.", r"C:\t\a.dll"))


@pytest.mark.parametrize(
    ("message", "code", "words"),
    [
        ("/t/a.so: libgomp.so.1: 无法打开共享对象文件: 没有那个文件或目录", "missing-dependency", "install libgomp1"),
        ("/t/a.so: libb.so: Ne peut ouvrir le fichier d'objet partagé: Aucun fichier", "missing-dependency", "libb.so"),
        ("/t/a.so: /t/a.so: Falsche ELF-Klasse: ELFCLASS32", "wrong-architecture", "word size"),
        ("/t/a.so: /t/a.so: Ungültiger ELF-Header", "malformed-binary", "damaged"),
        ("/t/a.so: /t/a.so: cannot dynamically load position-independent executable", "malformed-binary", "program"),
        ("Can't obtain peer field ID for class com.sun.jna.Pointer", "missing-jni-method", "-keep class com.sun.jna"),
        ("Unable to load library 'tesseract':", "library-not-found", "-Djna.library.path"),
        ("Error looking up function 'zap': The specified procedure", "missing-symbol", "zap"),
        ("Failed to create temporary file for /jna/libjnidispatch.so library: denied", "cannot-extract", "jna.tmpdir"),
        ("Can't load library: /usr/lib/jvm/java-17/lib/libawt_xawt.so", "missing-module", "headless"),
        ("no sunec in java.library.path", "missing-module", "jlink"),
        (r"C:\t\a.dll: A dynamic link library (DLL) initialization routine failed", "load-failed", "msvcp140"),
    ],
)
def test_translated_messages_and_those_of_jna_and_the_jdk(message, code, words):
    (diagnosis,) = explained(f"{THROWN}{message}\n")
    (finding,) = diagnosis.findings
    assert (finding.code, words in f"{finding.message} {finding.fix}") == (code, True)


def test_no_fatal_error_is_only_a_warning():
    known = load_data("systems/load-errors.toml", dict)["errors"]
    assert {Code(each["code"]).severity for each in known} == {"error"}


def test_a_bom_and_crlf_change_nothing():
    text = f"{THROWN}/t/a.so: libgomp.so.1: cannot open shared object file: No such file or directory\n\n"
    assert explained(text, encoding="utf-8-sig", newline="\r\n") == explained(text)
    assert explained(text, encoding="utf-16", newline="\r\n") == explained(text)  # as PowerShell's > writes it


def test_from_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"{THROWN}no demo in java.library.path".encode())))
    status, out, _ = run("verify-load", "-")
    assert (status, "missing-file: demo" in out, "fix: " in out) == (1, True, True)


def test_text_with_no_known_error():
    with pytest.raises(packager.PackagerError, match=r"error\.txt is text, and holds no load error"):
        explained("java.lang.NullPointerException\n")


NO_GOMP = f"{THROWN}/t/a.so: libgomp.so.1: cannot open shared object file: No such file or directory"


def test_with_standard_input_closed(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    assert "standard input is empty" in run("verify-load", "-").err


def test_logs_as_they_are_kept():
    trace = "java.lang.IllegalStateException\n" + "\tat a.B.c(B.java:1)\n" * 1000 + f"Caused by: {NO_GOMP}\n\tat a.B"
    Path("json.log").write_text(json.dumps({"level": "ERROR", "stack_trace": trace}).replace("/", "\\/"))
    Path("app.log.1.gz").write_bytes(gzip.compress(trace.encode()))
    Path("one-line").write_text(trace.replace("\n", " "))
    with subprocess.Popen(["cat", "one-line"], stdout=subprocess.PIPE) as cat:
        results = checked("json.log", "app.log.1.gz", "one-line", f"/dev/fd/{cat.stdout.fileno()}")
    assert {result.findings for result in results} == {explained(NO_GOMP)[0].findings}


NOISE = {
    "base64": lambda size: "Error: " + base64.b64encode(random.Random(0).randbytes(size)).decode(),
    "blank lines": lambda size: "\n" * size,
    "one word before a cue": lambda size: "a" * size + " cannot open shared",
    "cues": lambda size: "".join(f"UnsatisfiedLinkError: {'a.' * 90}{n} was not found " for n in range(size // 200)),
    "quotes": lambda size: '{"' + '\\"' * size,
    "spaces": lambda size: f"Error: /t/b.so{' ' * size} undefined symbol",
}


@pytest.mark.parametrize("noise", NOISE)
def test_time_is_linear_whatever_a_log_holds(noise):
    text = f"{NOISE[noise](400_000)}\n{NO_GOMP}"
    start = time.process_time()
    assert codes(*explained(text)) == ["missing-dependency"]
    assert time.process_time() - start < 3


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (
            "java.lang.RuntimeException: Fontconfig head is null, check your fonts or fonts configuration",
            "missing-fonts",
        ),
        (f"{THROWN}Native library /linux-x86_64/libdemo.so not found in classpath", "missing-file"),
        ("java.io.FileNotFoundException: File /libdemo.so was not found inside JAR.", "missing-file"),
        (
            f"{THROWN}/t/a.so: Error relocating /lib/ld-linux-x86-64.so.2: unsupported relocation type 37",
            "missing-dependency",
        ),
    ],
)
def test_errors_of_loaders_and_of_the_jdk(message, code):
    assert codes(*explained(message)) == [code]


def output_of_failure(release, name, body, *class_path, prefix=()):
    Path(f"{name}.java").write_text(
        f"class {name} {{ public static void main(String[] a) throws Throwable {{ {body} }} }}"
    )
    options = ["-Djava.io.tmpdir=tmp", "-XX:ErrorFile=hs_err_pid1.log", "-cp", os.pathsep.join(map(str, class_path))]
    command = [*prefix, jdk(release) / "bin/java", *options, f"{name}.java"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode
    return done.stdout + done.stderr


@pytest.mark.real
def test_a_real_crash_report_and_a_real_foreign_lookup():
    libs.build("linux", "libcrash.so", ["f"], code="int JNI_OnLoad(void) { return *(volatile int *)0; }")
    output_of_failure(17, "Crash", 'System.load(new java.io.File("libcrash.so").getAbsolutePath());')
    assert [(each.code, each.file) for each in checked("hs_err_pid1.log")[0].findings] == [
        ("run-failed", "libcrash.so")
    ]
    log = output_of_failure(25, "Lookup", 'java.lang.foreign.SymbolLookup.loaderLookup().findOrThrow("gone");')
    assert [(each.code, "foreign" in each.message) for each in explained(log)[0].findings] == [("missing-symbol", True)]


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("sqlite", "org.sqlite.SQLiteJDBCLoader.initialize();"),
        ("grpc-1-65", "io.grpc.netty.shaded.io.netty.channel.epoll.Epoll.ensureAvailability();"),
    ],
    ids=["sqlite", "grpc"],
)
def test_a_loaders_fallbacks_are_no_causes(name, call):
    Path("tmp").mkdir()
    log = output_of_failure(17, "Use", call, pinned_file(name), prefix=with_mounts("mount -t tmpfs -o noexec none tmp"))
    assert set(codes(*explained(log))) == {"noexec-mount"}
