"""The plug-ins for Maven and Gradle, and the runtimes that they bring."""

import json
import os
import re
import shutil
import sys
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

import packager
import runtimes
from apps import LINUX, checked, jar, library
from builds import Builds
from example_projects import EXAMPLES
from helpers import need, output_of
from jvms import compile_java, jdk
from manual import ROOT
from packager.files import disk
from packager.sandbox.child import run_child
from packager.sandbox.wine import wine_session

pytestmark = pytest.mark.real

VERSION = packager.__version__
CONFIG = '# ours\n[verify]\nsystems = ["debian-12"]\n'
FIXED = CONFIG.replace('"debian-12"', '{ name = "debian-12", installed = ["libgomp1"] }')
DEPLOY_PLUGIN = "org.apache.maven.plugins:maven-deploy-plugin:3.1.4"
PATH_TO_IT = "com.acme.test:native:1:linux-x86_64, through com.acme.test:top:1"


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    builds = Builds(tmp_path_factory.mktemp("machine"))
    yield builds
    builds.stop()


def runtime_jar(builds, platform):
    return next(builds.repository.rglob(f"packager-runtime-*-{platform}.jar"))


def pom(artifact, rest="", group="com.acme.test"):
    names = f"<groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>1</version>"
    return f"<project><modelVersion>4.0.0</modelVersion>{names}{rest}</project>"


def depending_on(artifact, more="", group="com.acme.test", version="1"):
    names = f"<groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>{more}"
    return f"<dependencies><dependency>{names}</dependency></dependencies>"


def write(files):
    for name, text in files.items():
        disk.write_file(Path(name), text.encode())


@pytest.fixture
def project(monkeypatch):
    """A repository in which `top` brings in a jar that needs libgomp, and a project with two modules beside it."""
    folder = "repository/com/acme/test"
    jar(f"{folder}/native/1/native-1-linux-x86_64.jar", {LINUX: library(needs={"libgomp.so.1": []})})
    jar(f"{folder}/top/1/top-1.jar", {"a": ""})
    write(
        {
            f"{folder}/native/1/native-1.pom": pom("native"),
            f"{folder}/top/1/top-1.pom": pom("top", depending_on("native", "<classifier>linux-x86_64</classifier>")),
        }
    )
    url = Path("repository").absolute().as_uri()
    write({"a project/packager.toml": CONFIG})
    monkeypatch.chdir("a project")
    for module in ("core", "app"):
        write({f"{module}/src/main/java/{module}/A.java": f"package {module}; class A {{}}"})
    write({"app/src/main/resources/a": ""})
    Path("app/src/main/resources/other.dll").write_bytes(library(os="win"))
    Path("app/src/main/resources/libother.so").write_bytes(library("Java_b_B_f"))
    return url


PARENT = """<packaging>pom</packaging><modules><module>core</module><module>app</module></modules>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<repositories><repository><id>test</id><url>%s</url></repository></repositories>
<pluginRepositories><pluginRepository><id>packager</id><url>${packager.repository}</url></pluginRepository></pluginRepositories>
<build><plugins><plugin><groupId>dev.packager</groupId><artifactId>packager-maven-plugin</artifactId><version>%s</version>
<executions><execution><goals><goal>verify-load</goal></goals></execution></executions></plugin></plugins></build>"""
CHILD = "<parent><groupId>com.acme.test</groupId><artifactId>parent</artifactId><version>1</version></parent>"


def test_a_maven_build_fails_is_fixed_and_passes(builds, project):
    write(
        {
            "pom.xml": pom("parent", PARENT % (project, VERSION)),
            "core/pom.xml": pom("core", CHILD),
            "app/pom.xml": pom("app", CHILD + depending_on("top")),
        }
    )
    status, out = builds.maven("verify")
    assert (status, PATH_TO_IT in out, "apt-get install libgomp1" in out) == (1, True, True), out
    assert not json.loads(Path("app/target/packager/report.json").read_text())["ok"]
    assert builds.maven("verify", "-Dpackager.skip")[0] == 0
    write({"packager.toml": FIXED})
    status, out = builds.maven("--offline", "verify", "packager:slim", "packager:help")
    assert (
        status,
        "packager:verify-load" in out,
        "other.dll" in zipfile.ZipFile("app/target/app-1-slim.jar").namelist(),
    ) == (0, True, False), out
    status, out = builds.maven("verify", "packager:extract", "-Dpackager.systems=alpine", "-Dpackager.acceptAll")
    assert ("[[verify.accept]]" in Path("packager.toml").read_text(), "cannot-extract" in out) == (True, True), out
    status, out = builds.maven("verify", "-Dpackager.executable=/bin/false")
    assert (status, "check is incomplete" in out, "will not load" in out) == (1, True, False), out
    status, out = builds.maven("verify", "-Dpackager.executable=/absent/packager")
    assert (status, "pip install" in out) == (1, True), out


SETTINGS = "pluginManagement.repositories.maven { url = providers.gradleProperty('packager.repository').get() }\n"
BUILD = """plugins { id 'dev.packager' version '%s' }
def RUNTIMES = property('packager.repository')
repositories { maven { url = '%s' }; if (!project.hasProperty('noRuntime')) maven { url = RUNTIMES } }
"""


def test_a_gradle_build_fails_is_fixed_and_is_then_up_to_date(builds, project):
    script = BUILD % (VERSION, project)
    dependencies = "dependencies { implementation project(':core'); implementation 'com.acme.test:top:1' }"
    write(
        {
            "settings.gradle": f"{SETTINGS}include 'core', 'app'",
            "core/build.gradle": script,
            "app/build.gradle": script + dependencies,
        }
    )
    status, out = builds.gradle("check")
    assert (status, PATH_TO_IT in out, "apt-get install libgomp1" in out) == (1, True, True), out
    write({"packager.toml": FIXED})
    assert builds.gradle("check")[0] == 0
    status, out = builds.gradle("check")
    assert (status, ":app:verifyLoad UP-TO-DATE" in out, "Reusing configuration cache" in out) == (0, True, True), out
    assert builds.gradle("check", "-Ppackager.systems=alpine")[0] == 1
    assert builds.gradle("check", "-Ppackager.systems=alpine", "-Ppackager.skip")[0] == 0
    status, out = builds.gradle(":app:slimJar", ":core:extractNatives")
    assert (status, "other.dll" in zipfile.ZipFile("app/build/slim/app.jar").namelist()) == (0, False), out
    status, out = builds.gradle("check", "-PnoRuntime")
    assert (status, "pip install" in out) == (1, True), out
    assert (
        builds.gradle("check", "-PnoRuntime", f"-Ppackager.executable={Path(sys.executable).with_name('packager')}")[0]
        == 0
    )


@pytest.fixture
def signing_key(tmp_path_factory):
    home = {"GNUPGHOME": str(tmp_path_factory.mktemp("g"))}
    Path(home["GNUPGHOME"]).chmod(0o700)
    output_of(
        need("gpg"),
        "--batch",
        "--passphrase=",
        "--quick-generate-key",
        "squash@example.org",
        "ed25519",
        env=os.environ | home,
    )
    yield home
    output_of("gpgconf", "--kill", "all", env=os.environ | home)


CONSUMER = """plugins { id 'application' }
repositories.maven { url = '../out' }
dependencies { implementation 'com.acme:squash:1.0.0'; runtimeOnly '%s' }
application { mainClass = 'com.acme.Smoke'; applicationDefaultJvmArgs = ['-Dcom.acme.cache=natives'] }
"""


@pytest.mark.parametrize("tool", ["maven", "gradle"])
def test_a_jni_author_deploys_signed_jars(builds, signing_key, tool):
    shutil.copytree(EXAMPLES / "squash", ".", dirs_exist_ok=True)
    out = Path("out").absolute().as_uri()
    if tool == "maven":
        status, log = builds.maven(
            "deploy",
            f"dev.packager:packager-maven-plugin:{VERSION}:verify-load",
            "-Psign",
            "-Dmaven.install.skip",
            f"-DaltDeploymentRepository=out::{out}",
            **signing_key,
        )
    else:
        home = f"-Psigning.gnupg.homeDir={signing_key['GNUPGHOME']}"
        status, log = builds.gradle("build", "publish", "-Psign", home, f"-Prepository={out}")
    assert (status, log.count("1.0.0: ok, level: static")) == (0, 5), log
    (report,) = Path().glob("*/*/**/TEST-com.acme.SquashTest.xml")
    assert 'tests="2"' in report.read_text()
    jars = sorted(Path("out").rglob("*.jar"))
    assert {"squash-1.0.0.jar", "squash-1.0.0-natives-cpu.jar"} <= {path.name for path in jars}
    for path in jars:
        output_of("gpg", "--verify", f"{path}.asc", path, env=os.environ | signing_key)
    natives = "com.acme:squash:1.0.0:natives-cpu"
    if tool == "maven":  # then the tool's own repository is tried too
        shutil.copytree("target/packager/dist/maven", "out", dirs_exist_ok=True)
        natives = "com.acme:squash-native-cpu:1.0.0"
    write({"user/settings.gradle": "", "user/build.gradle": CONSUMER % natives})
    status, log = builds.gradle("--project-dir=user", "run")
    assert (status, "on Linux" in log) == (0, True), log


ZSTD = """name = "fast"
version = "1"
packages = ["zstd 1.5.*"]
maven = { group = "com.acme.test" }
[platforms.linux-cpu]
[platforms.win-cpu]
"""
USES_ZSTD = """public class ZstdTest {
    public void testItRuns() throws Exception { // Surefire runs such a method with no test framework
        main(null);
    }

    public static void main(String[] arguments) throws Exception {
        Process zstd = com.acme.test.fast.NativeLoader.program("zstd", "--version").start();
        System.out.println(new String(zstd.getInputStream().readAllBytes()));
    }
}"""
BUNDLES_BEFORE_ITS_TESTS = """
<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
<pluginRepositories><pluginRepository><id>packager</id><url>${packager.repository}</url></pluginRepository></pluginRepositories>
<build><plugins><plugin><groupId>dev.packager</groupId><artifactId>packager-maven-plugin</artifactId><version>%s</version>
<executions><execution><phase>process-classes</phase><goals><goal>bundle</goal></goals></execution></executions>
</plugin></plugins></build>"""
TESTS_WITH_NATIVES = """group = 'com.acme.test'
dependencies { testImplementation files(bundleNatives.jar) }
tasks.register('useIt', JavaExec) { classpath = sourceSets.test.runtimeClasspath; mainClass = 'ZstdTest' }
"""


@pytest.mark.parametrize("tool", ["maven", "gradle"])
def test_a_build_solves_packages_with_no_python_and_its_tests_use_them(builds, tool):
    write(
        {
            "packager.toml": ZSTD,
            "src/test/java/ZstdTest.java": USES_ZSTD,
            "pom.xml": pom("fast", BUNDLES_BEFORE_ITS_TESTS % VERSION),
            "settings.gradle": SETTINGS,
            "build.gradle": BUILD % (VERSION, "unused") + TESTS_WITH_NATIVES,
        }
    )
    build, task, locked = {
        "maven": (builds.maven, "test", "-Dpackager.locked"),
        "gradle": (builds.gradle, "useIt", "-Ppackager.locked"),
    }[tool]
    cache = {"XDG_CACHE_HOME": str(Path("user-cache").absolute())}
    status, log = build(task, locked, **cache)
    assert (status, "are not locked" in log) == (1, True), log
    status, log = build(task, **cache)
    assert (status, "Zstandard CLI" in log, Path("packager.lock").exists()) == (0, True, True), log
    assert not [name for name in zipfile.ZipFile(runtime_jar(builds, "linux-x86_64")).namelist() if "rattler/" in name]


USES_THE_API = """public class ApiTest {
    public void testItRuns() { main(null); }
    public static void main(String[] arguments) { System.out.println("answer " + com.acme.test.fast.C.twice(21)); }
}"""
WITH_AN_API = """group = 'com.acme.test'
version = '1'
apply plugin: 'maven-publish'
packager { buildNatives = true; publishNatives = true; nativeJars = ['natives-cpu', 'api', 'api-sources'] }
publishing { publications.create('it', MavenPublication) { artifactId = 'fast' }; repositories.maven { url = 'out' } }
tasks.register('useIt', JavaExec) { classpath = sourceSets.test.runtimeClasspath; mainClass = 'ApiTest' }
"""


@pytest.mark.parametrize("tool", ["maven", "gradle"])
def test_a_build_makes_an_api_that_its_tests_call_and_publishes_it(builds, tool):
    keys = 'name = "fast"\nversion = "1"\nlicense = "MIT"\ncompile = ["fast.c"]\nheaders = ["fast.h"]\n'
    write(
        {
            "packager.toml": f"{keys}[platforms.linux-cpu]",
            "fast.h": "int twice(int number);",
            "fast.c": "int twice(int number) { return 2 * number; }",
            "src/test/java/ApiTest.java": USES_THE_API,
            "pom.xml": pom("fast", BUNDLES_BEFORE_ITS_TESTS.replace(">11<", ">22<") % VERSION),
            "settings.gradle": SETTINGS,
            "build.gradle": BUILD % (VERSION, "unused") + WITH_AN_API,
        }
    )
    settings = {"JAVA_HOME": str(jdk(25)), "XDG_CACHE_HOME": str(Path("user-cache").absolute())}
    if tool == "maven":
        destination = f"-DaltDeploymentRepository=out::{Path('out').absolute().as_uri()}"
        status, log = builds.maven("package", f"{DEPLOY_PLUGIN}:deploy", destination, **settings)
    else:
        status, log = builds.gradle("--no-daemon", f"-Dorg.gradle.java.home={jdk(25)}", "useIt", "publish", **settings)
    assert (status, "answer 42" in log) == (0, True), log
    published = {path.name for path in Path("out").rglob("*.jar")}
    assert {"fast-1-natives-cpu.jar", "fast-1-api.jar", "fast-1-api-sources.jar"} <= published


PICKS_A_JAR = """plugins { id 'java' }
repositories.maven { url = 'dist/maven' }
dependencies { implementation 'com.acme.test:fast-native-cpu:1' }
if (hasProperty('os')) configurations.runtimeClasspath.attributes {
    attribute(OperatingSystemFamily.OPERATING_SYSTEM_ATTRIBUTE, objects.named(OperatingSystemFamily, property('os')))
    attribute(MachineArchitecture.ARCHITECTURE_ATTRIBUTE, objects.named(MachineArchitecture, property('cpu')))
}
tasks.register('copy', Sync) { from configurations.runtimeClasspath; into 'picked' }
"""


def test_gradle_picks_the_jar_of_an_os_and_a_cpu(builds):
    platforms = "[platforms.osx-aarch64-cpu]\n[platforms.linux-aarch64-cpu]\n"
    write({"packager.toml": ZSTD + platforms, "settings.gradle": "", "build.gradle": PICKS_A_JAR})
    assert packager.make_bundles(recipe="packager.toml", all_platforms=True, jar=True, static=True).ok
    for options, ending in {
        "": "1.jar",
        "-Pos=linux -Pcpu=x86-64": "1-linux-x86_64.jar",
        "-Pos=linux -Pcpu=aarch64": "1-linux-aarch64.jar",
        "-Pos=windows -Pcpu=x86-64": "1-win-x86_64.jar",
        "-Pos=macos -Pcpu=aarch64": "1-osx-aarch64.jar",
    }.items():
        status, log = builds.gradle("copy", *options.split())
        assert (status, list(disk.walk(Path("picked")))) == (0, [f"fast-native-cpu-{ending}"]), log


def test_many_builds_unpack_one_runtime_at_once(builds):
    Path("Start.java").write_text(
        "import java.nio.file.*; class Start { public static void main(String[] a) throws Exception {"
        ' dev.packager.common.Tool.inJar(Paths.get(a[0]), Paths.get("cache").toAbsolutePath())'
        '.run(java.util.Arrays.asList("--version"), null, System.out::println); } }'
    )
    compile_java("Start.java", *(ROOT / "plugins/common").rglob("*.java"))
    command = ["java", "-cp", "classes", "Start", runtime_jar(builds, "linux-x86_64")]
    assert set(ThreadPoolExecutor(6).map(lambda _: output_of(*command), range(6))) == {f"packager {VERSION}\n"}
    assert len(list(Path("cache").iterdir())) == 1


def test_the_runtime_for_windows_checks_a_jar_under_wine(builds):
    need("wine")
    zipfile.ZipFile(runtime_jar(builds, "win-x86_64")).extractall("runtime")
    jar(files={LINUX: library(needs={"libgomp.so.1": []})})
    with wine_session(Path.cwd()) as wine:
        command = [
            wine.wine,
            "runtime/python.exe",
            "-I",
            "-m",
            "packager",
            "verify-load",
            "app.jar",
            "--system=debian-12",
        ]
        status, out = run_child(command, wine.environment | {"PACKAGER_CACHE": "cache"}, Path.cwd(), 180)
    assert (status, "apt-get install libgomp1" in out) == (1, True), out


HUGE = pytest.mark.huge


@pytest.mark.parametrize(
    "platform",
    [
        "linux-x86_64",
        "win-x86_64",
        "osx-aarch64",
        pytest.param("osx-x86_64", marks=HUGE),
        pytest.param("linux-aarch64", marks=HUGE),
    ],
)
def test_a_runtime_holds_its_licences_and_passes_our_own_check(builds, platform):
    path = next(builds.repository.rglob(f"*-{platform}.jar"), Path("runtime.jar"))
    if not path.exists():
        runtimes.write_runtime(platform, path)
    (result,) = checked(path, platform=platform)
    assert (result.findings, len(result.files) > 25) == ((), True)
    names = zipfile.ZipFile(path).namelist()
    packages = [each.conda.split("/")[1].rsplit("-", 2)[0] for each in runtimes.PINS[platform] if each.conda]
    folders = [
        *(f"licenses/{name}/" for name in packages),
        *{name.partition(".dist-info")[0] + ".dist-info" for name in names if ".dist-info" in name},
    ]
    with_licences = [name for name in names if any(word in name.lower() for word in ("licen", "copying"))]
    (without_a_file,) = (folder for folder in folders if not any(name.startswith(folder) for name in with_licences))
    source = zipfile.Path(path, without_a_file.partition("_python-")[0] + "/__init__.py")  # of packageurl
    assert "Permission is hereby granted" in source.read_text()


def test_the_pins_and_versions_keep_up_with_the_tool():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    for platform in runtimes.PLATFORMS:
        pinned = {
            each.pypi.partition("-")[0].replace("_", "-")
            for each in (*runtimes.PINS[platform], *runtimes.PINS["all"])
            if each.pypi
        }
        assert {re.split("[>~]", each)[0] for each in needed} - pinned == {"boto3", "py-rattler"}
    assert f"<version>{VERSION}</version>" in (ROOT / "plugins/maven/pom.xml").read_text()


PACKS = """package app; public class PacksTest { @org.junit.Test public void packs() { A.pack(); } }"""
CHOOSES = """package app; public class A { public static void pack() {
    java.util.function.Supplier<byte[]> fast = () -> com.github.luben.zstd.Zstd.compress(new byte[9]);
    try { fast.get(); } catch (LinkageError absent) { if (System.getenv("INSIST") != null) throw absent; } } }"""


@pytest.mark.parametrize("tool", ["maven", "gradle"])
def test_a_projects_own_tests_decide_who_needs_a_library(builds, tool):
    zstd, junit = ("com.github.luben", "zstd-jni", "1.5.7-18"), ("junit", "junit", "4.13.2")
    write({"src/main/java/app/A.java": CHOOSES, "src/test/java/app/PacksTest.java": PACKS})
    write({"packager.toml": '[verify]\nsystems = ["centos-7"]'})
    if tool == "maven":
        both = depending_on(zstd[1], "", *zstd[::2]) + depending_on(junit[1], "<scope>test</scope>", *junit[::2])
        rest = PARENT[PARENT.index("<properties>") :] % (Path.cwd().as_uri(), VERSION)
        write({"pom.xml": pom("app", rest + both.replace("</dependencies><dependencies>", ""))})
        build, reports = partial(builds.maven, "verify", "-Dpackager.runTests"), "target/surefire-reports"
    else:
        uses = f"dependencies {{ implementation '{':'.join(zstd)}'; testImplementation '{':'.join(junit)}' }}"
        script = f"{BUILD % (VERSION, Path.cwd().as_uri())}repositories.mavenCentral()\n{uses}"
        write({"settings.gradle": SETTINGS, "build.gradle": script})
        build, reports = partial(builds.gradle, "test", "verifyLoad", "--run-tests"), "build/test-results"
    status, out = build()
    assert (status, "the command passes without it" in " ".join(out.replace("[INFO]", "").split())) == (0, True), out
    write({"src/main/java/app/A.java": CHOOSES.replace("!= null", "== null")})
    status, out = build()
    assert (status, "the command fails without it" in " ".join(out.replace("[ERROR]", "").split())) == (1, True), out
    written = [path.read_bytes() for path in Path(reports).rglob("*.*") if path.is_file()]
    assert (bool(written), any(b"UnsatisfiedLinkError" in each for each in written)) == (True, False)
