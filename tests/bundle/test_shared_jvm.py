"""A bundle works whatever else is in the JVM or uses its cache, and disturbs nothing there."""

import os
import re
import shutil
import subprocess
import zipfile
from contextlib import chdir
from pathlib import Path

import pytest
from test_whole_package_loader import DATA, SOURCE, bindings, command, environment, root, use

import hello
import kit
import libs
import packager
from helpers import codes, contents, need, output_of, with_mounts
from jvms import QUICK_START, SOURCES, compile_java, jar_of, jdk, jvm
from packager.files import disk
from pinned import pinned_file
from whole_packages import bundled, errors_of, jna

pytestmark = pytest.mark.slow
RELEASES = [pytest.param(release, marks=pytest.mark.real) for release in (8, 11, 17, 21, 25)]


def kit_jar(name, *, base=42, keys=kit.KEYS, group="com.acme"):
    kit.install("prefix", base=base)
    Path("kit.toml").write_text(f'name = "kit"\n{keys}{SOURCE}')
    assert packager.make_bundles(recipe="kit.toml", static=True, jar_group=group).ok
    shutil.copy(next(Path("dist").rglob("*-linux-x86_64.jar")), name)
    shutil.rmtree("prefix")
    return Path("dist").rename(f"dist-of-{name}")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kits")
    with chdir(folder):
        kit_jar("kit.jar")
        kit_jar("two.jar", base=7, keys=kit.KEYS.replace("1.0", "2.0").replace("{root}/share/kit", "of two"))
        kit_jar("theirs.jar", base=9, group="org.other")
        compile_java(SOURCES / "packages/UseKit.java", SOURCES / "packages/Tenants.java", class_path=bindings())
    return folder


@pytest.fixture(autouse=True)
def _copy(built, tmp_path):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)


def tenants(*steps, java="java", options=()):
    class_path = os.pathsep.join(map(str, ["classes", *bindings()]))
    start = [java, *QUICK_START, "-Djnr.ffi.asm.enabled=false", *options, "-cp", class_path, "Tenants"]
    return output_of(*start, *steps, env=environment()).splitlines()


@pytest.mark.parametrize("release", RELEASES)
def test_two_versions_in_two_class_loaders_each_get_their_own(release):
    """java.library.path has one real folder, with a library of the same name."""
    kit.shared("host/libkit.so", "int kit_base(void) { return 0; } int Java_UseKit_answer(void) { return 0; }")
    steps = [f"{jar}:{task}" for task in ("root", "jni", "jna", "jnr") for jar in ("kit.jar", "two.jar", "kit.jar#2")]
    steps += ["kit.jar:variable", "two.jar:variable"]
    options = [f"-Djava.library.path={Path('host').absolute()}"]
    if release == 25:
        output_of(jdk(25) / "bin/javac", "-cp", "kit.jar", "-d", "classes", SOURCES / "packages/KitByForeign.java")
        steps += ["two.jar:foreign", "kit.jar:foreign"]
    lines = tenants(*steps, java=jdk(release) / "bin/java", options=options)
    assert len(set(lines[:3])) == 3, lines
    assert lines[3:12] == [f"{task}: {answer}" for task in ("jni", "jna", "jnr") for answer in (42, 7, 42)]
    assert lines[12:14] == [f"variable: {lines[0].removeprefix('root: ')}/share/kit", "variable: of two"]
    assert lines[14:] == (["7", "7", "42", "42"] if release == 25 else [])


def test_nothing_that_the_process_shares_is_changed():
    kit.shared("host/libkit.so", "int Java_Stranger_answer(void) { return 5; }")
    Path("Stranger.java").write_text("""public class Stranger {
        static native int answer();
        public static void main(String[] args) throws Exception {
            java.util.Properties before = (java.util.Properties) System.getProperties().clone();
            for (int i = 0; i < 3000; i++) {
                try { System.loadLibrary("absent"); } catch (UnsatisfiedLinkError expected) { }
            }
            Tenants.main(new String[] {"kit.jar:jni"});
            System.loadLibrary("kit");
            System.out.println(answer() + " " + before.equals(System.getProperties()));
            new ProcessBuilder("sh", "-c", "echo ${KIT_HOME-unset}").inheritIO().start().waitFor();
        } }""")
    compile_java("Stranger.java", class_path=["classes"])
    options = ["-Xbatch", "-Xcheck:jni", "-Djava.library.path=host", "-Duser.timezone=UTC"]
    output = output_of("java", *options, "-cp", "classes", "Stranger", env=environment())
    assert output.splitlines() == ["jni: 42", "5 true", "unset"]


PAUSES_WHILE_LOADING = """
#include <jni.h>
jint JNI_OnLoad(JavaVM *vm, void *reserved) {
    JNIEnv *env;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6);
    (*env)->FindClass(env, "Pause");
    (*env)->ExceptionClear(env);
    return JNI_VERSION_1_6;
}"""


@pytest.mark.parametrize("release", RELEASES)
def test_a_name_is_found_while_another_thread_loads_a_library(release):
    headers = jdk(17) / "include"
    kit.shared("libstranger.so", PAUSES_WHILE_LOADING, f"-I{headers}", f"-I{headers / 'linux'}")
    compile_java(SOURCES / "packages/WhileAnotherLoads.java", class_path=["classes"])
    class_path = os.pathsep.join(map(str, ["classes", "kit.jar", *bindings()]))
    output = output_of(jdk(release) / "bin/java", "-cp", class_path, "WhileAnotherLoads", env=environment())
    assert output.splitlines() == ["jni: 42", "jni: 42"]


def test_two_publishers_of_one_name():
    ours, theirs = "com.acme.kit.NativeLoader", "org.other.kit.NativeLoader"
    for jars in (["kit.jar", "theirs.jar"], ["theirs.jar", "kit.jar"], [merged("theirs.jar", "kit.jar")]):
        assert use(ours, "byPath", theirs, "byPath", jars=jars) == ["byPath: 42", "byPath: 9"]
    assert packager.verify_load(["theirs.jar", "kit.jar"], static=True).ok
    for package, group in (("org.any", None), ("org.one", "com.acme")):
        source = packager.generate_loader(package, product="kit", jar_group=group)
        disk.write_file(Path(package, "NativeLoader.java"), source.encode())
        compile_java(f"{package}/NativeLoader.java")
    assert "--jar-group" in use("org.any.NativeLoader", jars=["theirs.jar", "kit.jar"])
    assert use("org.one.NativeLoader", "jna", jars=["theirs.jar", "kit.jar"]) == ["jna: 42"]


def files_in(jar):
    with zipfile.ZipFile(jar) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def merged(first, second):
    """As a shaded jar has them, the first file of each name counts."""
    return jar_of("merged.jar", files=files_in(second) | files_in(first))


def test_jars_of_0_4_0_that_collide_are_reported():
    old = sorted((Path(__file__).parents[1] / "format2").glob("*.jar"))
    assert [codes(each) for each in packager.verify_load(old[:1], static=True).bundles] == [[]]
    result = packager.verify_load(old, static=True)
    assert [(each.code, each.file) for each in errors_of(result)] == [("bundle-collision", old[1].name)]


def test_a_jar_of_0_4_0_is_loaded_by_its_own_loader_and_by_a_new_one():
    old = min((Path(__file__).parents[1] / "format2").glob("*.jar"))
    assert [each.level for each in packager.verify_load([old]).bundles] == ["loaded"]
    Path("NativeLoader.java").write_text(packager.generate_loader("org.web", product="kit"))
    compile_java("NativeLoader.java")
    assert use("org.web.NativeLoader", "data", "jni", jars=[old]) == [DATA, "jni: 42"]
    assert packager.compare_releases(old, "kit.jar").platforms


def test_a_flat_bundle_is_found_by_name_and_never_gets_another_releases_dependency():
    jars = []
    for padding in (0, 8):
        recipe = hello.write_product("linux-cpu", padding=padding)
        assert packager.make_bundles(recipe=recipe, static=True, jar=True, out=f"hello-{padding}").ok
        jars.append(next(Path(f"hello-{padding}").rglob("*-linux-x86_64.jar")))
    Path("UseKit.java").write_text("""public class UseKit { public static void main(String[] args) {
        com.example.NativeLoader.load(); System.loadLibrary("hello");
        System.out.println(com.example.Hello.count()); } }""")
    compile_java("UseKit.java", class_path=["classes"])
    lines = tenants(f"{jars[0]}:a", f"{jars[0]}#2:a", f"{jars[1]}:a")
    assert (lines[:2], any("libone.so, which this JVM has loaded from another" in line for line in lines)) == (
        ["1", "1"],
        True,
    )


def test_one_cache_at_two_paths_and_through_a_link():
    for name in ("a", "b"):
        Path(name).mkdir()
    Path("volume").mkdir(mode=0o700)

    def through(name):
        prefix = with_mounts(f"mount --bind volume {name}")
        return use("root", "data", prefix=prefix, variables={"XDG_CACHE_HOME": str(Path(name).absolute())})

    first, before = through("a"), contents("volume")
    second = through("b")
    assert (first[1], second[1], Path(first[0]).name != Path(second[0]).name) == (DATA, DATA, True)
    assert before.items() <= contents("volume").items()
    assert (through("a"), through("b")) == (first, second)

    Path("real").mkdir()
    Path("link").symlink_to("real")
    settings = environment(XDG_CACHE_HOME=str(Path("link").absolute()))
    with subprocess.Popen(
        command("pause", "data"), env=settings, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as java:
        assert java.stdout.readline() == b"waiting\n"
        Path("link").unlink()
        assert DATA.encode() in java.communicate(b"\n")[0]


def test_fetch_leaves_a_folder_that_was_installed_for_another_path():
    first = packager.fetch_bundle("dist-of-kit.jar", "1.0", product="kit", cache_dir="cache", at="/opt/natives")
    before = contents(first)
    second = packager.fetch_bundle("dist-of-kit.jar", "1.0", product="kit", cache_dir="cache")
    assert (second != first, contents(first)) == (True, before)
    Path("NativeLoader.java").write_text(
        packager.generate_loader("org.web", "http://127.0.0.1:9", dist="dist-of-kit.jar")
    )
    compile_java("NativeLoader.java")
    assert use("org.web.NativeLoader", "root", "data", options=["-Dorg.web.cache=cache"]) == [f"root: {second}", DATA]


def test_damage_to_any_file_is_repaired_even_if_its_size_and_time_are_kept():
    folder = root()
    whole = contents(folder)
    for name in (name for name, data in whole.items() if data and name != "manifest.json"):
        status = (folder / name).stat()
        (folder / name).write_bytes(bytes(len(whole[name])))
        os.utime(folder / name, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert (root(), contents(folder)) == (folder, whole), name


def test_platform_jars_are_one_module_that_jlink_takes():
    libs.build("linux", "in/lib/libtop.so", ["top"])
    libs.build("win", "in/bin/top.dll", ["top"])
    tables = '[platforms.linux-cpu]\npath = "in"\n[platforms.win-cpu]\npath = "in"'
    every = bundled("top", f'version = "1"\nlicense = "MIT"\nlibraries = ["top"]\n{tables}')
    linux, windows = (every.with_stem(f"{every.stem}-{os_name}-x86_64") for os_name in ("linux", "win"))
    disk.write_file(Path("app/module-info.java"), b"module app { requires com.acme.top_native; }")
    main = """package app; class Main { public static void main(String[] a) {
        com.acme.top.NativeLoader.load(); System.loadLibrary("top"); } }"""
    disk.write_file(Path("app/Main.java"), main.encode())
    output_of(need("javac"), "-p", every, "-d", "module", "app/module-info.java", "app/Main.java")
    for jars in ([every], [linux], [linux, windows], [windows, linux]):
        output_of("java", "-p", os.pathsep.join(map(str, ["module", *jars])), "-m", "app/app.Main", env=environment())
    output_of(need("jlink"), "-p", f"module{os.pathsep}{linux}", "--add-modules=app", "--output=image")
    output_of("image/bin/java", "-m", "app/app.Main", env=environment(XDG_CACHE_HOME=str(Path("other").absolute())))


READS_VARIABLES = """
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>
__declspec(dllexport) const char *kit_variable(void) {
    static char all[2000], narrow[200];
    wchar_t wide[200] = L"", *block = GetEnvironmentStringsW(), *entry = block;
    while (*entry && wcsncmp(entry, L"KIT_HOME=", 9)) entry += wcslen(entry) + 1;
    GetEnvironmentVariableA("kit_home", narrow, sizeof narrow);
    GetEnvironmentVariableW(L"KIT_HOME", wide, 200);
    sprintf(all, "%s %ls %s %ls %ls %d",
            getenv("KIT_HOME"), _wgetenv(L"KIT_HOME"), narrow, wide, entry, !getenv("KIT"));
    FreeEnvironmentStringsW(block);
    return all;
}"""


@pytest.mark.parametrize("c_library", ["msvcrt", "ucrt"])
def test_variables_under_wine(c_library):
    need("wine")
    flags = ["-D_UCRT", "-nodefaultlibs", "-lmingw32", "-lmingwex", "-lgcc", "-lucrt", "-lkernel32"]
    for value in ("one", "two"):
        shutil.rmtree("dist", ignore_errors=True)
        options = {"compiler": "x86_64-w64-mingw32-gcc"}
        kit.compile_c("windows/bin/kit.dll", READS_VARIABLES, "-shared", *flags * (c_library == "ucrt"), **options)
        keys = f'version = "2"\nlibraries = ["kit"]\nenvironment = {{ KIT_HOME = "{value}" }}\n'
        shutil.copy(bundled("kit", keys + '[platforms.win-cpu]\npath = "windows"', platforms=()), f"{value}.jar")
    class_path = [Path(shutil.copy(path, ".")).name for path in bindings()]
    with jvm("win") as java:
        steps, options = ["one.jar:variable", "two.jar:variable"], ["-Dcom.acme.kit.cache=natives"]
        output = java("Tenants", *steps, class_path=class_path, options=options)[1]
    expected = [f"variable: {' '.join([value] * 4)} KIT_HOME={value} 1" for value in ("one", "two")]
    assert [line for line in output.splitlines() if "variable" in line] == expected, output


def test_on_macos_code_asks_the_bundles_own_library_for_variables():
    libs.build("osx", "in/lib/libtop.dylib", ["top"], {"/usr/lib/libSystem.B.dylib": ["getenv"]})
    keys = 'version = "1"\nlicense = "MIT"\nlibraries = ["top"]\nenvironment = { TOP = "x" }\n'
    bundled("top", keys + '[platforms.osx-cpu]\npath = "in"', platforms=())
    (library,) = packager.fetch_bundle("dist", "1", product="top", platform="osx-cpu").glob("lib/libtop-*")
    bound = output_of(need("llvm-objdump"), "--macho", "--lazy-bind", library)
    assert [line.split()[-2].partition("-")[0] for line in bound.splitlines() if "_getenv" in line] == [
        "libpackager_variables"
    ]


@pytest.mark.real
def test_tls_trusts_what_the_machine_trusts():
    jar = bundled("openssl", 'packages = ["openssl"]')
    Path("Verify.java").write_text("""public class Verify { public static void main(String[] a) throws Exception {
        ProcessBuilder verify = com.acme.openssl.NativeLoader.program("openssl", "verify", a[0]);
        System.exit(verify.inheritIO().start().waitFor()); } }""")
    compile_java("Verify.java", class_path=[jar])
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-subj", "/CN=company"]
    output_of(need("openssl"), *request, "-out", "company.pem")
    bundled_ones = next(data for name, data in files_in(jar).items() if re.search(r"cert\.pem$", name)).decode()
    marker = "-----BEGIN CERTIFICATE-----"
    Path("public.pem").write_text(marker + bundled_ones.split(marker)[-1])

    def trusted(*mounts):
        prefix = with_mounts(
            "mount -t tmpfs none /etc/ssl", "[ ! -d /etc/pki ] || mount -t tmpfs none /etc/pki", *mounts
        )
        settings = {name: value for name, value in environment().items() if not name.startswith("SSL_CERT")}
        java = [*prefix, "java", "-cp", f"classes:{jar}", "Verify"]
        return [
            name
            for name in ("company", "public")
            if not subprocess.run([*java, f"{name}.pem"], env=settings, check=False).returncode
        ]

    assert trusted("mkdir /etc/ssl/certs", "cp company.pem /etc/ssl/certs/ca-certificates.crt") == ["company"]
    assert trusted("cp company.pem /etc/ssl/ca-bundle.pem") == ["company"]
    assert trusted() == ["public"]


@pytest.mark.real
def test_two_web_applications_in_tomcat_are_redeployed_while_the_other_answers():
    tomcat, versions = [pinned_file("tomcat-core"), pinned_file("tomcat-annotations")], ["1.0.18", "1.0.20"]
    for name, version in zip(("old", "new"), versions, strict=True):
        shutil.rmtree("dist", ignore_errors=True)
        jar = bundled("libsodium", f'packages = ["libsodium {version}"]')
        Path(name, "WEB-INF/lib").mkdir(parents=True)
        class_path = [Path(shutil.copy(each, f"{name}/WEB-INF/lib")) for each in (jar, jna())]
        servlet = SOURCES / "packages/SodiumServlet.java"
        output_of(
            "javac", "-cp", os.pathsep.join(map(str, [*class_path, *tomcat])), "-d", f"{name}/WEB-INF/classes", servlet
        )
    class_path = os.pathsep.join(map(str, ["server", *tomcat]))
    output_of("javac", "-cp", class_path, "-d", "server", SOURCES / "packages/InTomcat.java")
    output_of("java", *QUICK_START, "-cp", class_path, "InTomcat", *versions, env=environment())
