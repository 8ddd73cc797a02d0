"""An image as the target: how it starts, what runs inside it, and its JDK."""

import base64
import json
import os
import random
import shutil
import socket
import subprocess
import time
import zipfile
from collections import Counter
from pathlib import Path

import pytest

import image_builder
from apps import LINUX, checked, classes, findings_of, found, jar, library, loading
from helpers import codes, need, output_of, unavailable
from image_builder import JAVA_HOME, LIBRARIES, Folder, Link, Owned, image, run_in, tar_of, without
from packager.errors import PackagerError
from packager.files import cache
from packager.sources import debian
from pinned import pinned_file

pytestmark = pytest.mark.real

FEATURES = "com.acme.service.Features"
START = ["java", "-cp", "/app/app.jar", "com.example.Demo"]
DRAWS = """public static void main(String[] a) {
    new java.awt.image.BufferedImage(9, 9, 1).createGraphics().drawString("a", 0, 9);
}"""
BUILDPACKS = b"""
buildpacks = [{ id = "a/jre" }]
processes = [{ type = "web", command = ["java"], args = ["Main"] }]
"""
FONTS = "usr/share/fonts"


def working():
    return jar("working.jar", loading(LINUX) | {LINUX: library()})


def broken(name="broken.jar", more=None):
    return jar(name, {LINUX: library(needs={"libgone.so.1": []})} | (more or {}))


def outcomes(results):
    return {result.origin.partition("!")[2]: codes(result) for result in results if result.entry}


def notes(results):
    return " ".join(note for result in results for note in result.notes)


def manifest(**keys):
    return {"META-INF/MANIFEST.MF": "".join(f"{key.replace('_', '-')}: {value}\n" for key, value in keys.items())}


@pytest.mark.parametrize(
    "settings",
    [
        {"Entrypoint": ["java", "-Xmx1g", "-jar", "/app/lib/a.jar", "-cp", "/other.jar"]},
        {"Entrypoint": ["java"], "Cmd": ["-cp", "lib/*:absent", "Main"], "WorkingDir": "/app"},
        {"Entrypoint": ["java", "-cp", "@/app/jib-classpath-file", "Main"]},
        {
            "Cmd": ["/bin/sh", "-c", "cd /app && exec java $OPTIONS -jar ${JAR:-lib/a.jar} > log"],
            "env": {"OPTIONS": "-Da=b -Dc=d"},
        },
        {
            "Entrypoint": ["/usr/bin/tini", "--"],
            "Cmd": [f"{JAVA_HOME}/bin/java", "Main"],
            "env": {"CLASSPATH": "/app/lib/a.jar"},
        },
        {"Cmd": ["java", "-jar", "/app/pathing.jar"]},
        {"Cmd": ["java", "-jar", "/app/quarkus-run.jar"]},
        {"Cmd": ["java", "-p", "/app/lib", "-m", "a/a.Main"]},
        {"Entrypoint": ["/cnb/process/web"], "env": {"PATH": "/cnb/process", "JAVA_HOME": ""}},
    ],
    ids=["jar", "wildcard", "Jib", "shell", "tini", "Class-Path", "Quarkus", "modules", "buildpacks"],
)
def test_the_class_path_comes_from_the_configuration(settings):
    files = {
        "app/lib/a.jar": broken(),
        "other.jar": broken(),
        "app/jib-classpath-file": b"/app/lib/a.jar",
        "app/pathing.jar": jar("pathing.jar", manifest(Class_Path="/app/lib/a.jar")),
        "app/quarkus-run.jar": jar("run.jar", manifest(Main_Class="io.quarkus.bootstrap.runner.QuarkusEntryPoint")),
        "app/lib/main/a.jar": Link("../a.jar"),
        "layers/config/metadata.toml": BUILDPACKS,
        "layers/a_jre/jre/bin": Link(f"{JAVA_HOME}/bin"),
        "layers/a_jre/path/env.launch/CLASSPATH.prepend": b"/app/lib/a.jar",
    }
    results = checked(image("image", image_builder.tools(), files, **settings))
    ((origin, errors),) = outcomes(results).items()
    assert (origin.endswith("/a.jar"), errors, found(results)) == (True, ["missing-dependency"], errors)


def test_behind_a_program_that_cannot_be_read_all_jars_count_and_none_fails():
    files = {"opt/a.jar": broken(), "b.jar": working(), "start": Owned(b"\x7fELF", 0o755)}
    results = checked(image("image", files, Entrypoint=["/start"]))
    assert (set(outcomes(results)), found(results)) == ({"/opt/a.jar", "/b.jar"}, [])
    assert (found(results, "warning")[0], found(results, "incomplete")) == ("missing-dependency", ["unknown-command"])


def test_spring_boots_layers():
    with zipfile.ZipFile(image_builder.service() / "service.jar") as archive:
        wanted = (name for name in archive.namelist() if not name.endswith((".jar", "/")) or "/snappy" in name)
        files = {f"application/{name}": archive.read(name) for name in wanted}
    start = ["java", "org.springframework.boot.loader.launch.JarLauncher"]
    results = checked(image("image", files, Entrypoint=start, WorkingDir="/application"), static=False)
    assert [(each.loader, each.level) for each in results if each.entry] == [("snappy-java", "loaded")]


def test_a_command_that_starts_nothing():
    with pytest.raises(PackagerError, match=r"image starts Java with /app/app\.jar, and has no such file"):
        checked(image("image", Cmd=START))


def test_a_jni_library_on_the_images_library_path():
    body = 'static native int add(); public static void main(String[] a) { System.loadLibrary("demo"); add(); }'
    files = {
        "app/app.jar": jar(files=classes(body=body)),
        "app/jni/libdemo.so": library(needs={"libdep.so": []}, flags=["-rpath=$ORIGIN/../dep"]),
    }
    start = ["java", "-Djava.library.path=/app/jni", *START[1:]]
    assert found(checked(image("without", files, Cmd=start))) == ["missing-dependency"]
    whole = image("with", files, {"app/dep/libdep.so": library("f")}, Cmd=start)
    assert {(each.level, each.ok) for each in checked(whole, static=False, smoke="com.example.Demo")} == {("ran", True)}


LOOKS_AROUND = """
    public static void main(String[] a) throws Exception {
        String seen = System.getenv("COLOUR") + System.getProperty("shape") + System.getProperty("user.name")
            + System.getProperty("user.dir") + System.getenv("ENGINE_CACHE_DIR") + new java.io.File("%s").exists()
            + new java.io.File("/app/x").mkdir() + new java.io.File("/home/app/x").mkdir();
        if (!seen.equals("redroundapp/appnullfalsefalsetrue")) throw new AssertionError(seen);
        try { new java.net.Socket("127.0.0.1", %s); } catch (java.io.IOException refused) { return; }
        throw new AssertionError("network");
    }"""


def test_it_runs_as_the_image_says_and_sees_nothing_of_this_machine(site):
    app = jar(files=classes(body=LOOKS_AROUND % (Path.cwd(), site.url.rpartition(":")[2])))
    files = {"app/app.jar": app, "home/app": Folder(0o777)}
    settings = {"Cmd": ["java", "-Dshape=round", *START[1:]], "User": "app", "WorkingDir": "/app"}
    (result,) = checked(
        image("image", files, env={"COLOUR": "red"}, **settings), static=False, smoke="com.example.Demo"
    )
    assert (result.findings, result.level, result.loaded_on) == ((), "ran", "its own JVM")


@pytest.mark.parametrize(
    ("layer", "options", "is_seen_statically", "words"),
    [
        (without(JAVA_HOME[1:]), [], True, "on its PATH"),
        (without(f"{JAVA_HOME[1:]}/lib/modules"), [], True, "lacks its classes"),
        (without(f"{LIBRARIES}/libstdc++.so.6"), [], True, "apt-get install libstdc++6"),
        ({}, ["-javaagent:/gone.jar"], True, "does not start"),
        ({}, ["-XX:+NoSuchOption"], False, "does not start"),
    ],
    ids=["absent", "no classes", "no C++ runtime", "agent", "options"],
)
def test_a_jvm_that_cannot_start(layer, options, is_seen_statically, words):
    target = image("image", {"app/app.jar": working()} | layer, Cmd=["java", *options, *START[1:]])
    assert found(checked(target)) == ["missing-jvm"] * is_seen_statically
    for results in (
        checked(target, static=False, smoke="com.example.Demo"),
        checked(working(), system=target, static=False),
    ):
        (finding,) = (each for result in results for each in result.findings)
        assert (finding.code, words in finding.message + finding.fix) == ("missing-jvm", True), finding
        assert {each.level for each in results} == {"static"}


def test_a_system_with_no_jvm_never_gives_ran():
    system = image("image", without("usr/lib/jvm"), env={"JAVA_HOME": ""})
    results = checked(working(), system=system, static=False, smoke="com.example.Demo")
    assert (found(results), found(results, "warning"), results[0].level) == ([], ["missing-jvm"], "loaded")


def test_a_root_folder_is_entered_and_not_changed():
    root = image_builder.base() / "root"
    (result,) = checked(working(), system=root, static=False, smoke="com.example.Demo")
    assert (result.level, result.loaded_on, list(root.glob("tmp/*"))) == ("ran", "its own JVM", [])


def test_without_bubblewrap_it_says_what_to_install(monkeypatch):
    target, which = image("image", {"app/app.jar": working()}, Cmd=START), shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **rest: None if name == "bwrap" else which(name, **rest))
    results = checked(target, static=False, smoke="com.example.Demo")
    assert ({each.level for each in results}, "apt install bubblewrap" in str(findings_of(results))) == (
        {"static"},
        True,
    )


def test_an_image_for_arm():
    need("qemu-aarch64-static")
    Path("arm.tar").write_bytes(tar_of(debian.install("jvm-linux-aarch64"), {"tmp": Folder(0o1777)}))
    resource = LINUX.replace("x86_64", "aarch64")
    app = jar(files=loading(resource) | {resource: library(arch="aarch64")})
    environment = {key: value.replace("amd64", "arm64") for key, value in image_builder.ENVIRONMENT.items()}
    target = image("image", {"app/app.jar": app}, on=Path("arm.tar"), architecture="arm64", env=environment, Cmd=START)
    results = checked(target, static=False, smoke="com.example.Demo")
    assert {(each.level, each.runner, each.platform) for each in results} == {("ran", "qemu", "linux-aarch64-cpu")}


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        ({}, None),
        (without(FONTS), "finds no font"),
        (without(f"{LIBRARIES}/libfontconfig.so.1"), "finds no libfontconfig.so.1"),
        (without(f"{LIBRARIES}/libharfbuzz.so.0"), "apt-get install libharfbuzz0b"),
        (without(f"{JAVA_HOME[1:]}/lib/libfontmanager.so"), "java.desktop"),
    ],
    ids=["whole", "fonts", "fontconfig", "harfbuzz", "the JDK's own"],
)
def test_drawing_text(layer, words, monkeypatch):
    target = image("image", {"app/app.jar": jar(files=classes(body=DRAWS))} | layer, Cmd=START)
    findings = [each for result in checked(target) for each in result.findings]
    assert [
        (each.code, each.severity, words in each.message + each.fix) for each in findings if "text" in each.message
    ] == ([("missing-fonts", "error", True)] if words else [])
    for checks in ("JAR_CHECKS", "APPLICATION_CHECKS"):
        monkeypatch.setattr(f"packager.verify.checks.{checks}", ())
    assert found(checked(target, static=False)) == (["missing-fonts"] if words else [])


def test_fonts_are_a_warning_for_a_dependency_or_an_unknown_jdk():
    draws, app = jar("draws.jar", classes("org.other.Chart", DRAWS)), jar(files=classes(body=DRAWS))
    files = {"app/app.jar": working(), "app/draws.jar": draws} | without(FONTS)
    target = image("image", files, Cmd=["java", "-cp", "/app/*", "com.example.Demo"])
    results = checked(target, static=False, verbose=True)
    assert (found(results), found(results, "warning")) == ([], ["missing-fonts"])
    assert found(checked(target), "warning") == []  # nothing refers to that class
    expected = {"debian-12": "warning", "distroless-cc": "error"}
    results = checked(app, system=[*expected, "temurin-noble", "windows-11"])
    assert {each.system: finding.severity for each in results for finding in each.findings} == expected
    assert found(checked(app, system="debian-12", installed="fontconfig"), "warning") == []


@pytest.mark.parametrize("system", [None, "debian-12"])
def test_a_borrowed_jdks_own_needs_are_no_finding(system):
    results = checked(jar(files=classes(body=DRAWS)), system=system, static=False, smoke="com.example.Demo")
    assert (found(results), results[0].level == "ran" or "no fault of the" in notes(results)) == ([], True)


def test_the_service_as_jib_builds_it(run):
    status, out, _ = run("verify-load", image_builder.service() / "jib-image.tar", "--smoke", FEATURES, "--require=ran")
    words = " ".join(out.split())
    assert (status, "ran (native, on its own JVM)" in words, "own loader: 10 jars" in words) == (0, True, True), out
    assert "warning" not in out


def damages():
    """Each is a layer over the service's image."""
    musl = next(debian.install("musl-x86_64").rglob("libc.so"))
    return {
        "libgomp": without(f"{LIBRARIES}/libgomp.so.1"),
        "liblcms": without(f"{LIBRARIES}/liblcms2.so.2"),
        "libpng": without(f"{LIBRARIES}/libpng16.so.16"),
        "librt": without("lib/x86_64-linux-gnu/librt.so.1"),
        "an unused library": without("lib/x86_64-linux-gnu/libanl.so.1"),
        "fonts": without(FONTS),
        "the cache": without("etc/ld.so.cache"),
        "the JVM": without(f"{JAVA_HOME[1:]}/lib/server"),
        "a stray musl": {"lib/ld-musl-x86_64.so.1": musl},
        "a snappy that heeds it": {
            "app/libs/snappy-java-1.1.10.5.jar": pinned_file("snappy"),
            "lib/ld-musl-x86_64.so.1": musl,
        },
        "libgomp behind the cache": {
            "opt/gomp/libgomp.so.1": image_builder.base() / "root" / LIBRARIES / "libgomp.so.1",
            "etc/ld.so.conf.d/gomp.conf": b"/opt/gomp",
        }
        | without(f"{LIBRARIES}/libgomp.so.1"),
        "hardened": {},
    }


def service_with(names):
    """As an OCI folder that skopeo and umoci made."""
    output_of(need("skopeo"), "copy", f"docker-archive:{image_builder.service() / 'jib-image.tar'}", "oci:oci:service")
    for name in names:
        Path("damage.tar").write_bytes(tar_of(files=damages()[name]))
        output_of(need("umoci"), "raw", "add-layer", "--image=oci:service", "damage.tar")
    return "oci"


@pytest.mark.parametrize("seeds", [(0, 5), pytest.param(range(36), marks=pytest.mark.huge)], ids=len)
def test_a_damaged_image_agrees_with_running_the_service(seeds, tmp_path, monkeypatch):
    if os.geteuid() != 0:
        unavailable("only root can chroot as another user")
    counts, names = Counter(), list(damages())
    for seed in seeds:
        rng = random.Random(seed)
        chosen = [names[seed % len(names)], *rng.sample(names, rng.randrange(2))] if seed else []
        (folder := tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(folder)
        target, hardened = service_with(chosen), "hardened" in chosen
        output_of("umoci", "raw", "unpack", "--image=oci:service", "root")
        ran = run_in("root", f"{JAVA_HOME}/bin/java", "-cp", "@/app/jib-classpath-file", FEATURES, hardened=hardened)
        works = ran.returncode == 0
        counts["works"] += works
        for way, options in {
            "static": {},
            "loaded": {"static": False},
            "smoke": {"static": False, "smoke": FEATURES},
        }.items():
            results = checked(target, hardened=hardened, **options)
            agrees = all(each.ok for each in results) == works
            counts[f"{way} agrees"] += agrees
            if not agrees:
                print(
                    seed,
                    way,
                    chosen,
                    found(results),
                    found(results, "warning"),
                    [line for line in ran.stdout.splitlines() if "fails" in line],
                )
        shutil.rmtree(folder)
    print(f"{len(seeds)} images: {dict(counts)}")
    assert counts["works"]
    assert [counts[f"{way} agrees"] for way in ("static", "loaded", "smoke")] == [len(seeds)] * 3


# bcrypt's hash of "secret", as the registry's htpasswd file takes it.
HASH = "$2y$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW"


@pytest.fixture
def registry(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    Path("htpasswd").write_text(f"team:{HASH}\n")
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(tmp_path / "registry")}},
        "http": {"addr": address},
        "auth": {"htpasswd": {"realm": "test", "path": str(tmp_path / "htpasswd")}},
    }
    Path("registry.yml").write_text(json.dumps(settings))
    with (
        Path("registry.log").open("w") as log,
        subprocess.Popen([need("docker-registry"), "serve", "registry.yml"], stdout=log, stderr=log) as server,
    ):
        try:
            while "listening on" not in Path("registry.log").read_text() and server.poll() is None:
                time.sleep(0.05)
            yield address
        finally:
            server.kill()


def test_pulling_from_a_registry(registry, monkeypatch, run):
    shutil.copytree(image_builder.base() / "oci", "oci")
    Path("app.tar").write_bytes(tar_of(files={"app/a.jar": broken()}))
    output_of(need("umoci"), "raw", "add-layer", "--image=oci:base", "app.tar")
    reference = f"docker://{registry}/team/app:1.4"
    output_of(need("skopeo"), "copy", "--dest-tls-verify=false", "--dest-creds=team:secret", "oci:oci:base", reference)
    monkeypatch.setenv("PACKAGER_CACHE", "cache")
    monkeypatch.setenv("DOCKER_CONFIG", str(Path.cwd()))
    status, _, err = run("verify-load", "--static", reference)
    assert (status, "docker login" in err) == (1, True), err
    Path("config.json").write_text(
        json.dumps({"auths": {registry: {"auth": base64.b64encode(b"team:secret").decode()}}})
    )
    assert outcomes(checked(reference)) == {"/app/a.jar": ["missing-dependency"]}
    layer = max(Path("oci/blobs/sha256").iterdir(), key=lambda path: path.stat().st_size).name
    assert found(checked(broken(), system=f"{reference}@amd64")) == ["missing-dependency"]
    assert Path("registry.log").read_text().count(f'"GET /v2/team/app/blobs/sha256:{layer}') == 1
    cached = next(Path("cache").rglob(layer))
    cached.write_bytes(cached.read_bytes()[:1000])
    assert outcomes(checked(reference)) == {"/app/a.jar": ["missing-dependency"]}, "a damaged layer is pulled again"
    cache.clear()
    assert cache.usage()["images"] == 0
