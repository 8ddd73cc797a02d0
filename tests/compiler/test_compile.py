"""The key `compile`, and `build --all`, on small projects. What they make is called from a JVM."""

import logging
import shutil
import zipfile
from pathlib import Path

import pytest
import yaml

import packager
from helpers import contents, output_of
from packager.files import disk
from pinned import pinned_program

pytestmark = pytest.mark.real

SUM = """#include <jni.h>
#include "base.h"
int twice(int);
JNIEXPORT jint JNICALL Java_Calc_answer(JNIEnv *env, jclass owner) { return BASE + twice(STEP) + !*__FILE__; }"""
CALC = """public class Calc { static native int answer();
    public static void main(String[] a) { if (answer() != 42) throw new Error("it is " + answer()); } }"""
SOURCES = {
    "src/sum.c": SUM,
    "src/twice.c": "int twice(int x) { return 2 * x; }",
    "my include/base.h": "#define BASE 40",
}
KEYS = 'compile = ["src/*"]\ninclude_dirs = ["my include"]\ndefines = ["STEP=1"]\n'


def project(keys, files, platforms=("linux-cpu",), folder="."):
    head = 'name = "calc"\nversion = "1.2"\nlicense = "MIT"\nclasspath = ["Calc.java"]\nsmoke = "Calc"\n'
    tables = "".join(f"[platforms.{each}]\n" for each in platforms)
    for name, text in ({"packager.toml": f"{head}{keys}\n{tables}", "Calc.java": CALC} | files).items():
        disk.write_file(Path(folder, name), text.encode())
    return Path(folder, "packager.toml")


def levels_of(result):
    assert result.ok, result
    return [each.level for each in result.bundles]


def notices():
    jar = zipfile.ZipFile(next(Path("dist").rglob("*-linux-x86_64.jar")))
    return jar.read(next(name for name in jar.namelist() if name.endswith("NOTICES.txt"))).decode()


EIGHT = [f"{system}{cpu}-cpu" for system in ("linux", "linux-musl", "osx", "win") for cpu in ("", "-aarch64")]


@pytest.mark.parametrize("count", [7, pytest.param(8, marks=pytest.mark.huge)])
def test_one_machine_compiles_for_every_platform_with_the_same_bytes_from_any_folder(count):
    first = project(KEYS, SOURCES | {"LICENSE": "Copyright Calc"}, EIGHT[:count], "a")
    result = packager.make_bundles(recipe=first, jar_group="com.acme")
    assert levels_of(result) == ["ran", "ran", "loaded", "loaded", "static", "static", "ran", "static"][:count]
    assert ("Copyright Calc" in notices(), "Zig's runtime" in notices(), "libc++" in notices()) == (True, True, False)
    second = shutil.copytree("a", "other [源码] folder/b") / Path("packager.toml")
    packager.make_bundles(recipe=second, jar_group="com.acme", static=True, out="again")
    assert contents("again") == contents("dist")


def test_only_what_has_changed_is_compiled_again(caplog):
    recipe = project(KEYS, SOURCES)
    caplog.set_level(logging.INFO)

    def compiled():
        caplog.clear()
        is_ok = packager.make_bundles(recipe=recipe).ok
        return is_ok, sorted(line.split()[1] for line in caplog.messages if line.startswith(("Compiling", "Linking")))

    assert compiled() == (True, ["libcalc.so", "src/sum.c", "src/twice.c"])
    assert compiled() == (True, [])
    Path("my include/base.h").write_text("#define BASE 38")
    assert compiled() == (False, ["libcalc.so", "src/sum.c"])
    recipe.write_text(recipe.read_text() + 'defines = ["STEP=2"]')  # in the platform's table
    assert compiled() == (True, ["libcalc.so", "src/sum.c", "src/twice.c"])


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_program_can_be_linked_against_a_whole_package(linker):
    packager.make_bundles(recipe=project(KEYS, SOURCES), static=True)
    (library,) = packager.fetch_bundle("dist", version="1.2", product="calc").rglob("libcalc*.so")
    Path("main.c").write_text('int twice(int), printf(const char *, ...); int main(void) { printf("%d", twice(4)); }')
    output_of("gcc", f"-fuse-ld={linker}", "main.c", library, f"-Wl,-rpath,{library.parent}", "-o", "main")
    assert output_of("./main") == "8"


IN_CPP = "_ZN4geos4geom11geosversionB5cxx11Ev"
THREADS = """#include <future>
#include <stdexcept>
extern "C" int twice(int x) {
    auto throwing = [=]() -> int { throw std::out_of_range(std::to_string(2 * x)); };
    try { return std::async(std::launch::async, throwing).get(); }
    catch (const std::logic_error &error) { return std::stoi(error.what()); }
}"""


@pytest.mark.parametrize("platforms", [EIGHT[:1], pytest.param(EIGHT[1:7], marks=pytest.mark.huge)], ids=len)
def test_cpp_throws_between_threads(platforms):
    files = {name: text for name, text in SOURCES.items() if name != "src/twice.c"} | {"src/twice.cpp": THREADS}
    recipe = project(KEYS + 'compile_options = ["-std=c++17", "-std=c11"]', files, platforms)
    assert "ran" in levels_of(packager.make_bundles(recipe=recipe, jar_group="com.acme"))
    assert "linux-cpu" not in platforms or "LLVM's libc++" in notices()


@pytest.mark.parametrize(
    ("keys", "source", "platform", "words"),
    [
        ("", "int broken(", "osx-cpu", ["osx-cpu does not compile", "src/more.c:1:"]),
        ("", "int gone(void); int f(void) { return gone(); }", "linux-cpu", ["gone", "`link_libraries`"]),
        ("", "#include <CoreFoundation/CoreFoundation.h>", "osx-cpu", ["Apple's frameworks"]),
        ("", "#include <omp.h>", "linux-cpu", ["no OpenMP"]),
        ('packages = ["zstd"]', "", "linux-musl-cpu", ["no packages for linux-musl", "packages = []"]),
        ('packages = ["geos"]', f"void {IN_CPP}(); void f() {{ {IN_CPP}(); }}", "linux-cpu", ["C interface"]),
        ('main = ["libcalc.so"]', "", "win-cpu", ["no `main` for win-cpu", "calc.dll"]),
        ("", "", "linux-s390x-cpu", ["x86_64 and aarch64 only"]),
    ],
)
def test_what_cannot_work_gets_its_reason(run, keys, source, platform, words):
    recipe = project(KEYS + keys, SOURCES | {"src/more.c": source}, [platform])
    status, _, err = run("bundle", "--recipe", recipe)
    assert (status in (1, 2), [each for each in words if each not in err], Path("dist").exists()) == (
        True,
        [],
        False,
    ), err


def test_an_error_on_every_platform_is_shown_once(run):
    err = run("bundle", "--recipe", project(KEYS, SOURCES | {"src/more.c": "#error not yet"}, EIGHT[:4])).err
    assert err.count("error: not yet") == 1, err


CMAKE = """cmake_minimum_required(VERSION 3.16)
project(calc LANGUAGES C)
find_package(JNI REQUIRED)
find_package(zstd REQUIRED)
add_library(twice STATIC src/twice.c)
add_library(calc SHARED src/sum.c)
target_include_directories(calc PRIVATE "my include" ${JNI_INCLUDE_DIRS})
target_compile_definitions(calc PRIVATE STEP=1)
target_link_libraries(twice zstd::libzstd_shared)
target_link_libraries(calc twice ${JNI_LIBRARIES})
add_executable(unit broken.c)"""
WITH_ZSTD = "#include <zstd.h>\nint twice(int x) { return ZSTD_versionNumber() / 10000 * 2 * x; }"
FOR_CMAKE = SOURCES | {"CMakeLists.txt": CMAKE, "src/twice.c": WITH_ZSTD, "broken.c": "no", "COPYING": "Copyright Calc"}
CMAKE_KEYS = 'main = ["libcalc.so", "calc.dll", "libcalc.dylib"]\nbuild_target = "calc"\npackages = ["zstd"]'


@pytest.mark.parametrize(
    "levels",
    [
        {"linux-cpu": "ran"},
        pytest.param({"linux-cpu": "ran", "win-cpu": "ran", "osx-aarch64-cpu": "static"}, marks=pytest.mark.huge),
    ],
    ids=len,
)
def test_a_cmake_project_finds_jni_and_a_package_on_each_os(levels):
    recipe = project(CMAKE_KEYS, FOR_CMAKE, list(levels), "my 源码")
    result = packager.build_paddle(recipe.parent, recipe=recipe, all_platforms=True, jar_group="com.acme")
    assert levels_of(result) == list(levels.values())
    assert (result.bundles[0].version, "Copyright Calc" in notices()) == ("1.2", True)


def test_this_machines_compiler_finds_the_packages_too():
    files = FOR_CMAKE | {"CMakeLists.txt": CMAKE.replace("JNI REQUIRED", "JNI").replace(" ${JNI_LIBRARIES}", "")}
    files["src/sum.c"] = "int twice(int); int Java_Calc_answer(void) { return twice(21); }"
    files["CMakeLists.txt"] = files["CMakeLists.txt"].replace(" ${JNI_INCLUDE_DIRS}", "")
    recipe = project(CMAKE_KEYS, files)
    assert levels_of(packager.build_paddle(".", "linux-cpu", recipe=recipe, jar_group="com.acme")) == ["ran"]
    assert ("Copyright Calc" in notices(), "Zig" in notices()) == (True, False)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('version = "1.2"', "", "has no version"),
        ("Calc.java", "gone", "does not exist"),
        ('t = "calc"', 't = "clac"', "clac"),
    ],
)
def test_a_mistake_is_reported_before_anything_is_compiled(run, old, new, words):
    recipe = project(CMAKE_KEYS, FOR_CMAKE)
    recipe.write_text(recipe.read_text().replace(old, new))
    status, _, err = run("build", "--source=.", "--recipe", recipe, "--all")
    assert (status > 0, words in err, list(Path().rglob("sum.c.o"))) == (True, True, []), err


def test_the_workflow_compiles_once_and_publishes_after_every_check():
    text = packager.generate_workflow(recipe=project(KEYS, SOURCES, EIGHT), dest="s3://b/p", jar=True, oidc=True)
    jobs = yaml.safe_load(text)["jobs"]
    assert {name: job.get("needs") for name, job in jobs.items()} == {
        "build": None, "release": "build", "publish": "release", "jars": "release",
    }  # fmt: skip
    assert (text.count("packager bundle"), "packager publish" in str(jobs["release"])) == (1, False)
    Path("release.yml").write_text(text)
    output_of(pinned_program("actionlint"), "release.yml")
