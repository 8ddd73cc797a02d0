"""The result for an image agrees with really starting it: with its script, user, modes, mounts, modules and JDK."""

import os
import random
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import pytest

import image_builder
import packager
from apps import checked, found
from helpers import need, output_of, unavailable
from image_builder import Folder, Link, Owned, image, run_in, script, unpacked
from jvms import SOURCES, compile_java, maven
from known_jars import paths
from whole_packages import jdk_home

pytestmark = pytest.mark.real

LIBRARIES = ("zstd", "jna", "sqlite", "snappy")
ENOUGH_MODULES = "java.logging,java.sql"
PATH = {"PATH": "/opt/java/bin:/usr/bin:/bin"}
START = "-jar /app/app.jar"
# Each takes the options from the variable OPTIONS. The last two cannot be read without running them.
COMMANDS = {
    "java": lambda options: (["java", *options, *START.split()], {}),
    "shell": lambda _: (["sh", "-c", "cd /app && exec java $OPTIONS -jar app*.jar"], {}),
    "tini": lambda _: (["tini", "-s", "--", "/app/run"], {"app/run": script(f'exec java $OPTIONS {START} "$@"')}),
    "variable": lambda _: (["/app/run"], {"app/run": script(f'export JAVA_TOOL_OPTIONS="$OPTIONS"\njava {START}')}),
    "if": lambda _: (
        ["/app/run"],
        {
            "app/run": script(
                f'if [ -n "$OPTIONS" ]; then\n  A="$OPTIONS"\nfi\nexec java $A {START}', "/usr/bin/env bash"
            )
        },
    ),
    "array": lambda _: (
        ["/app/run"],
        {
            "app/run": script(
                f'v=$(java -version 2>&1) || exit; a=($OPTIONS); exec java "${{a[@]}}" {START}', "/bin/bash"
            )
        },
    ),
    "mkdir": lambda _: (["/app/run"], {"app/run": script(f"mkdir -p /data/tmp /tmp/own\nexec java $OPTIONS {START}")}),
}


@pytest.fixture(autouse=True)
def _as_root():
    if os.geteuid() != 0:
        unavailable("only root can chroot as another user")


def application(libraries, more_manifest=""):
    jars = paths(libraries)
    if not Path("../classes").exists():
        compile_java(SOURCES / "UsesWhatIsThere.java", class_path=paths(LIBRARIES))
        Path("classes").rename("../classes")
    manifest = f"Main-Class: UsesWhatIsThere\nClass-Path: {' '.join(f'{each}.jar' for each in libraries)}\n"
    with zipfile.ZipFile("app.jar", "w") as archive:
        archive.writestr("META-INF/MANIFEST.MF", manifest + more_manifest)
        for path in Path("../classes").iterdir():
            archive.write(path, path.name)
    return {"app/app.jar": Path("app.jar")} | {
        f"app/{name}.jar": jar for name, jar in zip(libraries, jars, strict=True)
    }


def seeded_case(rng):
    """Returns the layers, the command, the variables and the flags."""

    def seldom(chance=0.15):
        return rng.random() < chance

    release = rng.choice(["17", "25"])
    base = image_builder.small_base(jdk_home(release), "java.base" if seldom(0.2) else ENOUGH_MODULES)
    options = [f"-Djava.io.tmpdir={rng.choice(['/data', '/data/tmp', '/tmp/own', '/scratch'])}"] if seldom(0.35) else []
    options += ["--illegal-native-access=deny"] if seldom(0.4 if release == "25" else 0.05) else []
    options += ["--enable-native-access=ALL-UNNAMED"] if seldom(0.25) else []
    libraries = rng.sample(LIBRARIES, rng.randint(1, 2))
    files = application(libraries, "Enable-Native-Access: ALL-UNNAMED\n" if seldom(0.3) else "")
    command, own_files = COMMANDS[rng.choices(list(COMMANDS), [18, 18, 18, 18, 18, 5, 5])[0]](options)
    files |= own_files | {"data": Owned(None, 0o755, rng.choice([0, 1000])), "home/app": Owned(None, 0o700, 1000)}
    files |= {"tmp": Folder(0o755)} if seldom() else {}
    if seldom(0.3):
        name = rng.choice([f"app/{libraries[0]}.jar", "app", *own_files])
        content = files[name].content if name in own_files else files.get(name)
        files[name] = Owned(content, 0o600 if name.endswith(".jar") else 0o700, rng.choice([0, 1000]))
    flags = {"user": rng.choice(["0:0", "1000:1000", "1000:1000", "1001:1001"]), "read_only": seldom(0.3)}
    flags["mount"] = [
        each for each in (rng.choice(["/tmp", "/tmp", "/tmp:noexec", "/tmp:ro"]), "/scratch") if seldom(0.4)
    ]
    home = {"0:0": "/root", "1000:1000": "/home/app"}.get(flags["user"], "/")
    return [base, image_builder.tools(), files], command, PATH | {"OPTIONS": " ".join(options), "HOME": home}, flags


@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(100), marks=pytest.mark.huge)], ids=len)
def test_it_agrees_with_a_real_start(seeds, tmp_path, monkeypatch):
    counts = Counter()
    for seed in seeds:
        (folder := tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(folder)
        (base, *layers), command, variables, flags = seeded_case(random.Random(seed))
        ran = run_in(unpacked(base, *layers), *command, env=variables, **flags)
        truth = "passed" if ran.returncode == 0 else "failed"
        counts[truth] += 1
        target = image("image", *layers, on=base, env=variables, Cmd=command)
        for way in ("static", "load test"):
            result = packager.verify_load([target], static=way == "static", **flags)
            has_loaded = way == "static" or not result.ok or all(each.level == "loaded" for each in result.bundles)
            # Its classes do not show which libraries it uses, so one that cannot load is undecided.
            cannot_load = any(each.need == "undecided" for own in result.bundles for each in own.findings)
            outcome = "failed" if cannot_load else result.outcome
            word = "agrees" if outcome == truth and has_loaded else outcome
            counts[f"{way} {word}"] += 1
            if word != "agrees" and (way, word) != ("static", "incomplete"):
                findings = [(each.file, each.message) for own in result.bundles for each in own.findings]
                print(seed, way, word, command, variables, flags, findings, ran.stderr[:600])
        shutil.rmtree(folder)
    print(dict(counts))
    assert counts["load test agrees"] == counts["static agrees"] + counts["static incomplete"] == len(seeds)
    assert counts["static incomplete"] <= max(len(seeds) // 10, 2)
    assert min(counts["passed"], counts["failed"]) >= len(seeds) // 4


def built(name, *goals):
    """The `target` folder of a Maven project in tests/java."""
    sources = [path.read_bytes() for path in sorted((SOURCES / name).rglob("*.*"))]
    with image_builder.kept(name, sources) as (folder, is_new):
        if is_new:
            shutil.copytree(SOURCES / name, folder, dirs_exist_ok=True)
            maven(*goals, folder=folder)
    return folder / "target"


def below(place, folder):
    return {f"{place}/{path.relative_to(folder)}": path for path in folder.rglob("*") if path.is_file()}


@pytest.mark.huge
def test_quarkus_has_a_loader_of_its_own_for_snappy():
    app = built("quarkus", "package", "-Dquarkus.analytics.disabled=true") / "quarkus-app"
    extracted = packager.extract([app], system="debian-12", out="natives")
    (failure,) = (each for result in extracted.failures for each in result.findings)
    assert (failure.code, failure.file.endswith("SnappyRecorder")) == ("cannot-extract", True)
    files, command = below("app", app) | below("opt/natives", Path("natives")), ["java", "-jar", "/app/quarkus-run.jar"]
    target = image("image", files, env=extracted.environment, Cmd=command)
    root = unpacked(image_builder.base() / "layer.tar", files)
    for flags in ({"hardened": True}, {"read_only": True, "mount": ["/tmp"], "user": "1001:1001"}):
        works = run_in(root, *command, env=extracted.environment, **flags).returncode == 0
        assert works == ("mount" in flags)
        for static in (True, False):
            assert found(checked(target, static=static, **flags)) == ([] if works else ["cannot-extract"])
    results = checked(target, static=False, smoke="io.quarkus.bootstrap.runner.QuarkusEntryPoint")
    assert {each.level for each in results if each.entry} == {"ran"}


@pytest.mark.huge
def test_the_launcher_of_buildpacks():
    """A program in `exec.d` adds an option, as Paketo's memory calculator does."""
    building = {"CGO_ENABLED": "0", "GOBIN": str(Path.cwd())}
    output_of(need("go"), "install", "github.com/buildpacks/lifecycle/cmd/launcher@v0.20.0", env=os.environ | building)
    metadata = """buildpacks = [{ id = "a/jre", api = "0.10" }]
        [[processes]]
        type = "web"
        command = ["java"]
        args = ["-jar", "/app/app.jar"]
        direct = true
        buildpack-id = "a/jre"
    """
    files = application(["zstd"]) | {
        "cnb/lifecycle/launcher": Owned(Path("launcher"), 0o755),
        "cnb/process/web": Link("/cnb/lifecycle/launcher"),
        "layers/config/metadata.toml": metadata.encode(),
        "layers/a_jre/helper/exec.d/options": script("""echo "JAVA_TOOL_OPTIONS='-Djava.io.tmpdir=$FOLDER'" >&3"""),
        "workspace": Folder(0o755),
    }
    root = unpacked(image_builder.base() / "layer.tar", image_builder.tools(), files)
    for folder, faults in (("tmp", []), ("absent", ["cannot-extract"])):
        variables = {"CNB_PLATFORM_API": "0.12", "FOLDER": f"/{folder}"}
        ran = run_in(root, "/cnb/process/web", env=variables)
        assert (ran.returncode != 0) == bool(faults), ran.stderr
        target = image(folder, image_builder.tools(), files, env=variables, Entrypoint=["/cnb/process/web"])
        assert packager.verify_load([target], static=True).outcome == "incomplete"
        results = checked(target, static=False)
        # The application's manifest chooses its libraries at run time, so one that cannot load is undecided.
        undecided = [each.code for result in results for each in result.findings if each.need == "undecided"]
        assert (found(results), found(results, "incomplete"), undecided) == ([], faults, faults)


@pytest.mark.parametrize("is_exploded", [False, pytest.param(True, marks=pytest.mark.huge)])
def test_a_war_under_tomcat(is_exploded):
    """The web application uses zstd-jni as it is deployed, and then ends the JVM."""
    target = built("war", "package")
    tomcat = next(target.glob("apache-tomcat-*"))
    files = {name: Owned(path, 0o755) for name, path in below("tomcat", tomcat).items() if "/webapps/" not in name}
    files |= {f"tomcat/{name}": Folder(0o777) for name in ("webapps", "logs", "work", "conf")}
    files |= (
        below("tomcat/webapps/ROOT", target / "app") if is_exploded else {"tomcat/webapps/ROOT.war": target / "app.war"}
    )
    command = ["/tomcat/bin/catalina.sh", "run"]
    for mode in (0o777, 0o755):
        layers = [image_builder.tools(), files | {"tomcat/temp": Folder(mode)}]
        ran = run_in(unpacked(image_builder.base() / "layer.tar", *layers), *command, user="1000:1000")
        assert ("compressed" in ran.stdout) == (mode == 0o777), ran.stderr
        deployed = image(f"image-{mode}", *layers, Cmd=command, User="1000")
        assert packager.verify_load([deployed], static=True).ok == (mode == 0o777)
        (result,) = (each for each in checked(deployed, static=False) if each.entry)
        expected = ([], "loaded") if mode == 0o777 else (["cannot-extract"], "static")
        assert (found([result], "incomplete"), result.level) == expected  # whether a servlet runs cannot be read
        shutil.rmtree("root")
