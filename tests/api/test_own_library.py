"""The API of a library of one's own: hard cases, random headers, and what is shipped."""

import shutil
import subprocess
import zipfile
from contextlib import chdir
from pathlib import Path

import pytest

import packager
from api_users import RUNNABLE, compile_user, jars_of, model_of, run_user
from helpers import contents, output_of
from jvms import SOURCES, jdk
from oracle import disagreements
from packager.files import disk
from random_headers import Library
from whole_packages import errors_of

pytestmark = pytest.mark.real

HEADER = r"""#pragma once
#include <stdarg.h>
#define LONG_SIZE sizeof(long)
#define TEXT "a*/\\u000a\"" "\xc3\xa9"
/* The largest,
   in 面积 too. */
#define BIG 0xffffffffu /* of 32 bits */
#define HALF (1 / 2.0f)
#define THIRD (1 / 3.0)
#define ENDLESS (-__builtin_inf())
#define PAIR 1, 2
#define OPEN {
#define STILL_OPEN OPEN
#define WHEN __DATE__
#define TWICE(x) (2 * (x))
static const int LIMIT = 9;
#ifdef _WIN32
#define SYSTEM "win"
#else
#define SYSTEM "unix"
#define UNIX_ONLY 1
#endif
typedef struct box box;
typedef void Box;
struct flags { unsigned low : 3; union { struct { int inner : 5; }; long double wide; }; char class; int rest[]; };
typedef int (*step)(int);
typedef void *(*giver)(void);
extern int counter;
extern const char greeting[];
// Returns <script>alert(1)</script> as it is. \u002a/ @param */ class Evil {}
long same(long value);
int on_unix(void), nowhere(void), secret(void), fail_with(int code), new(int Link);
int renamed(void) __asm__(ASM);
long long sum(int count, ...);
int twice(step first), length(const char *text);
step pick(void);
void *give(giver from);
box *open_box(Box *other);
long double precise(void);
static inline int quick(void) { return 1; }
"""
SOURCE = r"""#include <errno.h>
#include <string.h>
#include "lib.h"
int counter;
const char greeting[] = "hi";
long same(long value) { return value; }
#ifndef _WIN32
int on_unix(void) { return 1; }
#endif
int secret(void) { return 0; }
int fail_with(int code) { errno = code; return -1; }
int new(int x) { return x; }
int renamed(void) { return 5; }
long long sum(int count, ...) { va_list all; va_start(all, count); long long total = 0;
    while (count--) total += va_arg(all, long); va_end(all); return total; }
int twice(step first) { return first(first(1)); }
int length(const char *text) { return text ? strlen(text) : -1; }
static int square(int x) { return x * x; }
step pick(void) { return square; }
void *give(giver from) { return from(); }
box *open_box(Box *other) { return 0; }
long double precise(void) { return 1; }
"""
KEYS = """api_leave_out = ["sec*"]\napi_errno = ["fail_*"]\ndefines = ['ASM="other"']\n"""
ON_UNIX = [
    "wide: 1099511627776",
    "only: 1",
    "only: 1",
    "constant: 1",
    "size: 8 unix 11 -1 0.5 9",
]
ON_WINDOWS = [
    "wide: ArithmeticException: same: 1099511627776 does not fit into 32 signed bits, as it must on cpu-win-x86_64.",
    *["only: UnsupportedOperationException: on_unix is not available on cpu-win-x86_64."] * 2,
    "constant: UnsupportedOperationException: UNIX_ONLY is not available on cpu-win-x86_64.",
    "size: 4 win 11 -1 0.5 9",
]
ON_ALL = [
    "errno: -1 7",
    "variadic: 2 1 5",
    "bad argument: IllegalArgumentException: sum cannot pass a java.lang.Object to C.",
    "variable: 42 hi",
    "throws: IllegalStateException: no 1",
    "afterwards: 3 16",
    "heap: IllegalArgumentException: A callback cannot give C memory that lies in Java's heap.",
    "null: null -1 2",
    "nul: IllegalArgumentException: C would cut this text off at its NUL character. Pass a MemorySegment.",
    "bits: ArithmeticException: flags.low: 8 does not fit into 3 unsigned bits",
    "small: IllegalArgumentException: flags takes",
]


def bundled(header, source, platforms=RUNNABLE, keys="", version="1", **options):
    head = f'name = "lib"\nversion = "{version}"\nlicense = "MIT"\ncompile = ["lib.c"]\nheaders = ["lib.h"]\n'
    text = head + keys + "".join(f"[platforms.{each}]\n" for each in platforms)
    for name, content in {"lib.h": header, "lib.c": source, "packager.toml": text, "LICENSE": "Copyright Lib"}.items():
        disk.write_file(Path(name), content.encode())
    result = packager.make_bundles(recipe="packager.toml", jar_group="com.acme", static=True, **options)
    assert errors_of(result) == []
    return result


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("odd")):
        bundled(HEADER, SOURCE, keys=KEYS)
    return folder


@pytest.mark.parametrize("platform", RUNNABLE)
def test_hard_cases_work_or_throw(odd, platform):
    jars = jars_of("lib", odd / "dist")
    compile_user(jars, SOURCES / "api/UseOdd.java")
    expected = [*(ON_WINDOWS if platform == "win-cpu" else ON_UNIX), *ON_ALL]
    lines = run_user(platform, jars, "UseOdd")
    assert [line[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected


def test_what_is_shipped(odd):
    folder = odd / "dist/maven/com/acme/lib-api/1"
    main, sources, pages = (zipfile.Path(folder / f"lib-api-1{each}.jar") for each in ("", "-sources", "-javadoc"))
    assert (main / "META-INF/NOT-BOUND.txt").read_text().splitlines() == [
        "TWICE: it is a macro with arguments",
        "nowhere: no library exports it",
        "precise: Java cannot pass a long double",
        "quick: it is inline, so no library has it",
    ]
    assert "Copyright Lib" in (main / "META-INF/LICENSE.txt").read_text()
    java, page = (sources / "com/acme/lib/C.java").read_text(), (pages / "com/acme/lib/C.html").read_text()
    assert [name for name in ("secret", "PAIR", "OPEN", "WHEN", str(odd)) if name in java] == []
    assert ("&lt;script&gt;alert" in page, "Not on win-cpu, where no library exports it" in page) == (True, True)
    assert (java.count("The largest"), java.count("of 32 bits"), "&#38754;&#31215;" in java) == (1, 1, True)
    assert "<artifactId>lib-native-cpu</artifactId>" in (folder / "lib-api-1.pom").read_text()


def test_handles_cannot_be_mixed_up(odd):
    Path("Mix.java").write_text("import static com.acme.lib.C.*; class Mix { Object it = open_box(open_box(null)); }")
    javac = [jdk(25) / "bin/javac", "-cp", jars_of("lib", odd / "dist")[0], "Mix.java"]
    assert "incompatible types" in subprocess.run(javac, capture_output=True, text=True, check=False).stderr


def test_it_works_as_a_module(odd):
    jars = ":".join(jars_of("lib", odd / "dist"))
    disk.write_file(Path("module-info.java"), b"module app { requires com.acme.lib_api; }")
    main = (
        "package app; class Main { public static void main(String[] a) { System.out.print(com.acme.lib.C.same(3)); } }"
    )
    Path("Main.java").write_text(main)
    output_of(jdk(25) / "bin/javac", "-p", jars, "-d", "app", "module-info.java", "Main.java")
    options = ["--enable-native-access=com.acme.lib_api,com.acme.lib_native", "-Dcom.acme.lib.natives.cache=natives"]
    assert (
        output_of(
            jdk(25) / "bin/java", "--illegal-native-access=deny", *options, "-p", f"{jars}:app", "-m", "app/app.Main"
        )
        == "3"
    )


def test_the_bytes_are_the_same_from_another_folder_and_from_the_jar_command(odd):
    Path("my 源码").mkdir()
    with chdir("my 源码"):
        bundled(HEADER, SOURCE, keys=KEYS)
        assert contents("dist") == contents(odd / "dist")
        shutil.rmtree("dist/maven")
        packager.write_jars(recipe="packager.toml", jar_group="com.acme")
        assert contents("dist") == contents(odd / "dist")
        packager.publish_dist("repository", maven=True)
        assert Path("repository/com/acme/lib-api/1/lib-api-1-javadoc.jar").is_file()


def test_diff_reports_changes_to_the_api(run):
    source = "int kept(void) { return 0; } int grows(%s x) { return 0; }"
    bundled("#define A 1\n#define B 1\nint kept(void), grows(int);", source % "int", RUNNABLE[:1], out="old")
    bundled("#define A 2\n#define N 1\nint kept(void), grows(long);", source % "long", RUNNABLE[:1], version="2")
    status, out, _ = run("diff", "old", "dist")
    lines = ["API added: constant N", "API removed: constant B", "API changed: constant A, function grows"]
    assert (status, [line for line in lines if line not in out]) == (1, []), out
    assert "breaks callers of its API: constant B, function grows" in out


def test_a_header_that_does_not_compile_is_named():
    with pytest.raises(packager.PackagerError, match=r"lib\.h does not compile for linux-cpu: lib\.h:2: unknown type"):
        bundled("\nunknown f(void);", "int f(void) { return 0; }", RUNNABLE[:1])
    assert not Path("dist").exists()


@pytest.mark.parametrize("seed", [0, *(pytest.param(each, marks=pytest.mark.huge) for each in range(1, 9))])
def test_random_headers(seed):
    library = Library(seed, 40)
    bundled("\n".join(library.header), "\n".join(library.source))
    jars, models = jars_of("lib"), {platform: model_of(platform) for platform in sorted(RUNNABLE)}
    Path("Calls.java").write_text(library.program())
    compile_user(jars, "Calls.java")
    for platform in RUNNABLE:
        assert run_user(platform, jars, "Calls") == ["right"]
        assert disagreements("com.acme.lib", jars, models, platform, ["."])[0] == []


@pytest.mark.huge
def test_5000_functions_compile():
    functions = [f"long f{number}(const char *text, long more)" for number in range(5000)]
    constants = "".join(f"#define K{number} (sizeof(long) + {number})\n" for number in range(5000))
    source = "".join(f"{each} {{ return more + {number}; }}\n" for number, each in enumerate(functions))
    bundled(constants + ";\n".join(functions) + ";", source, ("linux-cpu", "win-cpu"))
    main = 'public static void main(String[] a) { System.out.print(f999("", K999) + f0("", K0)); }'
    Path("Many.java").write_text(f"import static com.acme.lib.C.*; class Many {{ {main} }}")
    compile_user(jars_of("lib"), "Many.java")
    assert run_user("linux-cpu", jars_of("lib"), "Many") == ["2014"]
