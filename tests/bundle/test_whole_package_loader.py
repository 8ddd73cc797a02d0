"""The loader of a whole package, in real JVMs."""

import os
import shutil
import subprocess
import zipfile
from contextlib import chdir
from pathlib import Path

import pytest

import kit
import packager
from helpers import codes, contents, need, output_of, with_mounts
from jvms import QUICK_START, SOURCES, compile_java, jar_of, jvm
from pinned import pinned_file
from whole_packages import JDKS, bundled, errors_of, in_clean_root, jdk_home, jna

pytestmark = pytest.mark.slow

SOURCE = '[platforms.linux-cpu]\npath = "prefix"'
DATA = f"data: {kit.GREETING}"
OLD_LOADER = Path(__file__).parents[1] / "format1/classpath-loader/NativeLoader.java"


def bindings():
    return [jna(), *map(pinned_file, ("jnr-ffi", "jffi", "jffi-native", "asm", "jnr-x86asm"))]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    with chdir(folder):
        kit.install("prefix")
        shutil.copy(bundled("kit", kit.KEYS + SOURCE), "kit.jar")
        shutil.rmtree("prefix")
        compile_java(SOURCES / "packages/UseKit.java", class_path=bindings())
    return folder


@pytest.fixture(autouse=True)
def _copy(built, tmp_path):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)


def command(*tasks, jars=("kit.jar",), options=()):
    class_path = os.pathsep.join(map(str, ["classes", *jars, *bindings()]))
    return [need("java"), *QUICK_START, *options, "-cp", class_path, "UseKit", *tasks]


def environment(**more):
    return os.environ | {"XDG_CACHE_HOME": str(Path("my cache").absolute()), "LC_ALL": "C.UTF-8"} | more


def use(*tasks, prefix=(), variables=None, **options):
    done = subprocess.run(
        [*prefix, *command(*tasks, **options)],
        env=environment(**variables or {}),
        capture_output=True,
        text=True,
        check=False,
    )
    return done.stdout.splitlines() if done.returncode == 0 else done.stderr


def root(**options):
    return Path(use("root", **options)[0].removeprefix("root: "))


@pytest.mark.parametrize("home", JDKS)
def test_every_binding_gets_the_bundles_library_and_not_the_hosts(home):
    kit.shared("work/host/libkit.so", "int kit_base(void) { return 0; } int Java_UseKit_answer(void) { return 0; }")
    host = {"LD_LIBRARY_PATH": str(Path("work/host").absolute())}
    jdk, class_path = jdk_home(home), ["kit.jar", *bindings()]
    tasks = ["jna", "jnr", "jni", "byPath", "data", "opened", "root", "variable", "program"]
    options = ["-Djnr.ffi.asm.enabled=false", *(["--sun-misc-unsafe-memory-access=allow"] if home == "25" else [])]
    status, output = in_clean_root(jdk, class_path, *options, "UseKit", *tasks, environment=host)
    *answers, folder, variable, program = output.splitlines()
    assert (status, answers) == (0, ["jna: 42", "jnr: 42", "jni: 42", "byPath: 42", DATA, "opened: 43 2"]), output
    data = f"{folder.removeprefix('root: ')}/share/kit"
    assert (variable, program) == (f"variable: {data}", f"program: {kit.GREETING}, 42, {data}")
    if home == "25":
        output_of(jdk / "bin/javac", "-cp", "kit.jar", "-d", "classes", SOURCES / "packages/KitByForeign.java")
        assert in_clean_root(jdk, class_path, "KitByForeign", environment=host) == (0, "42\n42\n")


def test_under_wine():
    need("wine")
    Path("windows/share").mkdir(parents=True)
    Path("windows/share/file").touch()
    compiler, exported = "x86_64-w64-mingw32-gcc", "__declspec(dllexport)"
    kit.compile_c("windows/bin/base.dll", f"{exported} int base(void) {{ return 42; }}", "-shared", compiler=compiler)
    source = f"""#include <stdlib.h>
    int base(void);
    {exported} int kit_base(void) {{ return base(); }}
    {exported} int Java_UseKit_answer(void) {{ return base(); }}
    {exported} const char *kit_variable(void) {{ return getenv("KIT_HOME"); }}"""
    kit.compile_c("windows/bin/libkit-1.dll", source, "-shared", "windows/bin/base.dll", compiler=compiler)
    keys = 'version = "2"\nlibraries = ["kit"]\ndata = ["share"]\nenvironment = { KIT_HOME = "{root}/share" }\n'
    shutil.rmtree("dist")
    shutil.copy(bundled("kit", keys + '[platforms.win-cpu]\npath = "windows"', platforms=(), static=False), "kit.jar")
    for path in bindings():
        shutil.copy(path, ".")
    with jvm("win") as java:
        tasks, options = (
            ["jna", "jni", "jnr", "variable"],
            ["-Dcom.acme.kit.cache=natives", "-Djnr.ffi.asm.enabled=false"],
        )
        status, output = java("UseKit", *tasks, class_path=Path().glob("*.jar"), options=options)
    lines = [line for line in output.splitlines() if line.startswith(tuple(tasks))]
    assert (status, lines[:3], lines[3].endswith("/share")) == (0, ["jna: 42", "jni: 42", "jnr: 42"], True), output


def test_a_variable_of_the_user_wins():
    lines = use("variable", "program", variables={"KIT_HOME": "mine"})
    assert lines == ["variable: mine", f"program: {kit.GREETING}, 42, mine"]


def test_a_second_class_loader_and_a_spring_boot_jar():
    assert use("jni", "again") == ["jni: 42", "jni: 42", DATA, "again: done"]
    manifest = "Main-Class: org.springframework.boot.loader.launch.JarLauncher\nStart-Class: UseKit\n"
    with zipfile.ZipFile("boot.jar", "w") as jar, zipfile.ZipFile(pinned_file("spring-boot-loader")) as loader:
        jar.writestr("META-INF/MANIFEST.MF", manifest)
        for name in (name for name in loader.namelist() if name.startswith(("org/", "META-INF/services/"))):
            jar.writestr(name, loader.read(name))
        for path in (jar_of("app.jar", "classes"), Path("kit.jar"), jna()):
            jar.write(path, f"BOOT-INF/lib/{path.name}")
    assert output_of("java", "-jar", "boot.jar", "jni", "data", env=environment()).splitlines() == ["jni: 42", DATA]
    result = packager.verify_load(["boot.jar"], smoke="UseKit", system="debian-12")
    assert (errors_of(result), {each.level for each in result.bundles}) == ([], {"ran"})
    assert "needs-newer-os" in [each.code for each in errors_of(packager.verify_load(["boot.jar"], system="centos-7"))]


def test_two_bundles_with_different_builds_of_the_same_libraries():
    kit.install("prefix", base=7)
    other = bundled("other", kit.KEYS.replace("KIT_HOME", "OTHER_HOME") + SOURCE)
    first, second = "com.acme.kit.NativeLoader", "com.acme.other.NativeLoader"
    assert use(first, "byPath", second, "byPath", jars=["kit.jar", other]) == ["byPath: 42", "byPath: 7"]
    assert use(second, "byPath", first, "byPath", jars=["kit.jar", other]) == ["byPath: 7", "byPath: 42"]
    other = bundled("other", kit.KEYS + SOURCE)
    assert "The name kit means both" in use(first, second, "jna", jars=["kit.jar", other])
    assert "The name kit means both" in use(first, second, "jni", jars=["kit.jar", other])
    assert "The name kit means both" in use(first, "jna", second, jars=["kit.jar", other])


def test_damage_is_repaired():
    folder = root()
    whole = contents(folder)
    library = next(folder.glob("lib/libkit-????????.so.1"))
    for damage in (
        lambda: library.write_bytes(library.read_bytes().replace(b"my cache", b"no cache")),
        (folder / "share/kit/greeting.txt").unlink,
        lambda: (folder / "bin/kit").chmod(0o644),
        lambda: shutil.rmtree(folder / "share"),
        lambda: (folder / "packager-files.txt").write_text("file 0 0 ../evil"),
    ):
        damage()
        assert use("data", "program")[0] == DATA
        assert contents(folder) == whole
    Path("my cache").rename("moved")
    assert use("data", variables={"XDG_CACHE_HOME": str(Path("moved").absolute())}) == [DATA]


def test_no_path_leads_outside():
    assert "has no file ../" in use("outside")
    with zipfile.ZipFile("kit.jar") as jar:
        files = {name: jar.read(name).replace(b"\nopen lib/", b"\nopen ../") for name in jar.namelist()}
    assert "does not stay inside" in use("data", jars=[jar_of("evil.jar", files=files)])


@pytest.mark.parametrize("filled_by", ["the loader", "extract", "fetch"])
def test_a_read_only_start_from_a_filled_folder(filled_by):
    Path("final").mkdir()
    place, options, tasks = str(Path("final").absolute()), [], ["data", "program"]
    if filled_by == "the loader":
        options = [f"-Dcom.acme.kit.cache={place}"]
        use("data", options=options)
        shutil.copytree("final", "filled")
    elif filled_by == "extract":
        extracted = packager.extract(["kit.jar"], system="debian-12", out="filled", at=place)
        assert extracted.ok
        options = extracted.environment["JAVA_TOOL_OPTIONS"].split()
    else:
        folder = packager.fetch_bundle("dist", "1.0", product="kit", cache_dir="filled", at=place)
        assert codes(packager.verify_load([folder], static=True).bundles[0], "warning") == ["misplaced-bundle"]
        Path("NativeLoader.java").write_text(packager.generate_loader("org.web", "http://127.0.0.1:9"))
        compile_java("NativeLoader.java")
        options, tasks = [f"-Dorg.web.cache={place}"], ["org.web.NativeLoader", *tasks]
    lines = use(*tasks, options=options, prefix=with_mounts("mount -o bind,ro filled final"))
    assert (lines[0], "42" in lines[1]) == (DATA, True), lines


def test_the_downloading_loader(site):
    packager.publish_dist(str(site.root))
    Path("NativeLoader.java").write_text(packager.generate_loader("org.web", site.url))
    compile_java("NativeLoader.java")
    assert use("org.web.NativeLoader", "data", "opened", "jni", jars=()) == [DATA, "opened: 43 2", "jni: 42"]
    assert packager.verify_load([os.environ["ENGINE_CACHE_DIR"]], static=True).ok


def test_a_smoke_test_has_the_loader_the_data_and_the_variables():
    options = {"smoke": "UseKit", "classpath": ["classes", jna()]}
    for result in (
        packager.verify_load(["kit.jar"], **options),
        packager.verify_load(["dist"], recipe="kit.toml", **options),
    ):
        assert (errors_of(result), [each.level for each in result.bundles]) == ([], ["ran"])


def test_a_loader_of_format_1_says_that_it_is_too_old():
    compile_java(OLD_LOADER)
    assert "with this old loader; generate it again" in use("org.old.NativeLoader")
