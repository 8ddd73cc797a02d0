"""`extract`. Each image is built from the lines that it prints, and is then run hardened."""

import os
import shlex
from pathlib import Path

import pytest

import hello
import image_builder
import packager
from apps import checked, found, jar
from helpers import contents, need, output_of, unavailable
from image_builder import JAVA_HOME, LIBRARIES, image, run_in, tar_of, without
from jvms import compile_java, jar_of
from known_jars import JARS, KNOWN, paths
from packager.recipes.products import builtin_recipe, find_product
from packager.sources import download

real = pytest.mark.real
NO_LIBGOMP = without(f"{LIBRARIES}/libgomp.so.1")


def followed(extracted):
    """The files and the variables that its Dockerfile lines add."""
    (_, source, at), *others = map(shlex.split, extracted.dockerfile)
    environment = dict(line[1].split("=", 1) for line in others)
    assert environment == dict(line.split("=", 1) for line in Path(source, "env").read_text().splitlines())
    return {f"{at[1:]}/{name}": data for name, data in contents(source).items()}, environment


def hardened_verdicts(extracted, jars, main_class=None, more=None):
    files, environment = followed(extracted)
    files |= {f"app/{Path(path).name}": Path(path) for path in jars} | (more or {})
    target = image("image", NO_LIBGOMP, files, env=environment, Cmd=["java", "-cp", "/app/*", main_class or "Main"])
    return checked(target, hardened=True, static=False, smoke=main_class)


def names_of(results):
    return {Path(each.origin).name for each in results if not each.ok}


@real
def test_every_known_library_that_has_a_setting():
    names = [name for name in JARS if KNOWN[name].load and (KNOWN[name].load_from or KNOWN[name].load_file)]
    jars = list(dict.fromkeys(paths(["grpc", *(each for name in names for each in JARS[name])])))
    extracted = packager.extract(jars, system="debian-12", out="natives")
    results = hardened_verdicts(extracted, jars)
    assert (extracted.failures, found(results)) == ((), [])
    assert set(names) <= {each.loader for each in results if each.level == "loaded"}


@real
def test_the_service_runs_hardened_apart_from_what_was_named():
    if os.geteuid() != 0:
        unavailable("only root can chroot as another user")
    extracted = packager.extract(image_builder.service() / "service.jar", system="debian-12", out="natives", at="/n")
    assert (names_of(extracted.failures), "runtimes/libgomp.so.1" in extracted.files) == (
        {"xgboost4j_2.12-2.1.4.jar"},
        True,
    )
    assert "GCC RUNTIME LIBRARY EXCEPTION" in Path("natives/THIRD-PARTY-NOTICES.txt").read_text()
    files, environment = followed(extracted)
    Path("layer.tar").write_bytes(tar_of(files=files | NO_LIBGOMP))
    output_of(need("skopeo"), "copy", f"docker-archive:{image_builder.service() / 'jib-image.tar'}", "oci:oci:a")
    output_of(need("umoci"), "raw", "add-layer", "--image=oci:a", "layer.tar")
    output_of(
        "umoci", "config", "--image=oci:a", *(f"--config.env={key}={value}" for key, value in environment.items())
    )
    assert names_of(checked("oci", hardened=True, static=False)) == names_of(extracted.failures)
    output_of("umoci", "raw", "unpack", "--image=oci:a", "root")
    command = [f"{JAVA_HOME}/bin/java", "-cp", "@/app/jib-classpath-file", "com.acme.service.Features"]
    for hardened, failing in ((True, ["xgboost"]), (False, [])):  # it extracts by itself, and finds our libgomp
        lines = run_in("root", *command, hardened=hardened, env=environment).stdout.splitlines()
        assert [line.partition(":")[0] for line in lines if ": fails" in line] == failing
        assert sum(line.endswith(": works") for line in lines) == 12 - len(failing)


@real
def test_our_own_loaders_jar():
    assert packager.make_bundles(recipe=hello.write_product("linux-cpu"), all_platforms=True, static=True, jar=True).ok
    jars = [jar_of("app.jar", "classes"), next(Path("dist").rglob("hello-native-cpu-1.0.0.jar"))]
    extracted = packager.extract(jars, system="debian-12", out="natives")
    results = hardened_verdicts(extracted, jars, "com.example.Hello")
    assert (extracted.ok, found(results), {each.level for each in results}) == (True, [], {"ran"})


@real
@pytest.mark.usefixtures("quick_compression")
@pytest.mark.parametrize("engine", ["PaddlePaddle", pytest.param("PyTorch", marks=pytest.mark.huge)])
def test_djls_jars(engine):
    if engine == "PyTorch":
        jars = [
            download.cached(builtin_recipe("linux-cpu", "pytorch").pin("2.7.1")[1]),
            *paths(["pytorch-engine", "djl-api-0-36"]),
        ]
        jars.append(download.cached(find_product("pytorch").client("djl-0.36").jni_jar("2.7.1")))
    else:
        options = {"client": "djl-0.27", "jar_group": "ai.djl.paddlepaddle", "static": True}
        assert packager.make_bundles(["linux-cpu"], version="2.3.2", **options).ok
        jars = [next(Path("dist").rglob("*-linux-x86_64.jar")), *paths(["djl-engine", "djl-api"])]
    jars += paths(["gson", "slf4j", "jna"])
    Path("Start.java").write_text(
        f'public class Start {{ public static void main(String[] a) {{ ai.djl.engine.Engine.getEngine("{engine}")'
        ".newBaseManager().create(new float[] {1}).toFloatArray(); } }"
    )
    compile_java("Start.java", class_path=jars)
    jars.append(jar_of("app.jar", "classes"))
    extracted = packager.extract(jars, system="debian-12", out="natives")
    results = hardened_verdicts(extracted, jars, "Start")
    assert (extracted.failures, [each.findings for each in results if not each.ok]) == ((), [])
    assert "ran" in {each.level for each in results if each.origin}


@real
def test_what_the_system_has_stays():
    system = image("image", env={"LD_LIBRARY_PATH": "/theirs", "JAVA_TOOL_OPTIONS": "-Xss1m"})
    extracted = packager.extract(paths(["xgboost", "snappy"]), system=system, out="natives")
    assert [name for name in extracted.files if "gomp" in name] == []
    assert extracted.environment == {"JDK_JAVA_OPTIONS": "-Dorg.xerial.snappy.lib.path=/opt/natives/snappy-java"}


def test_it_names_a_jar_that_it_cannot_fix(run):
    status, out, _ = run("extract", jar(), "--system=debian-12", "--out=原生 库")
    assert (status, "will still not work" in out, "in app.jar" in out) == (1, True, True)
    assert 'COPY ["原生 库", "/opt/natives"]' in out
    assert run("extract", "app.jar", "--system=debian-12", "--out=原生 库", "--ignore=app.jar").status == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--out=theirs"], "is in the way"),
        (["--out=out", "--at=/a b"], "plain absolute path"),
        (["--out=out", "--system=alpine"], "one system"),
        (["--out=out", "gone.jar"], "does not exist"),
    ],
)
def test_bad_arguments(run, arguments, words):
    jar("theirs/keep.jar")
    status, _, err = run("extract", "--system=debian-12", *arguments, jar())
    assert (status > 0, words in err, Path("out").exists(), Path("theirs/keep.jar").exists()) == (
        True,
        True,
        False,
        True,
    )
