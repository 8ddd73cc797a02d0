"""--hardened, for jars that nothing is known of, for our own loader and for DJL."""

import zipfile
from pathlib import Path

import pytest

import hello
import packager
from apps import LINUX, checked, found, jar, library, loading
from helpers import codes, contents, need, output_of, result_of_one
from image_builder import Folder, image, tar_of
from jvms import SOURCES, compile_java, jar_of
from known_jars import paths
from packager.files.resources import PLATFORMS

real = pytest.mark.real
DEMO = "com.example.Demo"


def unknown_jar():
    return jar(files=loading(LINUX) | {LINUX: library()})


def test_on_a_named_system_every_jar_must_extract():
    app = unknown_jar()
    results = checked(app, system=["debian-12", "windows-11"], hardened=True)
    assert list(map(codes, results)) == [["cannot-extract"], ["unsupported-platform"]]
    assert "-Djava.io.tmpdir=FOLDER" in results[0].findings[0].fix
    for folder, errors, warnings in (("/work", [], ["cannot-extract"]), ("/tmp/a", ["cannot-extract"], [])):
        Path("arguments").write_text(f"-Djava.io.tmpdir={folder} -jar {app}")
        results = checked("@arguments", system="debian-12", hardened=True)
        assert (found(results), found(results, "warning")) == (errors, warnings)


def agrees(target, main_class):
    """Whether it passes, which the static check and a real run must agree on."""
    static = checked(target, hardened=True)
    ran = checked(target, hardened=True, static=False, smoke=main_class)
    assert ("run-failed" in found(ran)) == bool(found(static)), [each.findings for each in ran if each.findings]
    assert found(static) in ([], ["cannot-extract"])
    return not found(static) and {each.level for each in ran if each.entry} == {"ran"}


@real
@pytest.mark.parametrize(
    ("folder", "volumes", "passes"),
    [("/tmp", {}, False), ("/tmp", {"/tmp": {}}, False), ("/var/tmp", {}, False), ("/work", {"/work": {}}, True)],
)
def test_only_a_volume_takes_a_library(folder, volumes, passes):
    environment = {"JAVA_TOOL_OPTIONS": f"-Djava.io.tmpdir={folder}"}
    files = {"app.jar": unknown_jar()}
    target = image("image", files, Cmd=["java", "-cp", "/app.jar", DEMO], env=environment, Volumes=volumes)
    assert agrees(target, DEMO) == passes


@real
def test_our_own_loader():
    recipe = hello.write_product("linux-cpu")
    assert packager.make_bundles(recipe=recipe, all_platforms=True, static=True, jar=True).ok
    native, main = next(Path("dist").rglob("hello-native-cpu-1.0.0.jar")), "com.example.Hello"
    assert found(checked(native, hardened=True)) == ["cannot-extract"]
    files = {"app/app.jar": jar_of("app.jar", "classes"), "app/native.jar": native}
    output_of(need("java"), f"-Dcom.example.cache={Path('filled').absolute()}", "-cp", f"app.jar:{native}", main)
    filled = {f"natives/{name}": data for name, data in contents(Path("filled")).items()}
    start = ["java", "-Dcom.example.cache=/natives", "-cp", "/app/*", main]
    assert not agrees(image("nowhere", files, Cmd=start), main)
    assert agrees(image("volume", files, Cmd=start, Volumes={"/natives": {}}), main)
    assert agrees(image("filled", files, filled, Cmd=start), main)


@real
@pytest.mark.usefixtures("quick_compression")
def test_a_cache_of_djl():
    assert packager.make_bundles(["linux-cpu"], version="2.3.2", client="djl-0.27", static=True).ok
    folder = packager.fetch_bundle("dist", "2.3.2")
    jars = paths(["djl-engine", "djl-api", "gson", "slf4j", "jna"])
    Path("Start.java").write_text(
        "public class Start { public static void main(String[] a) throws Exception {"
        ' Predict.main(new String[] {"http://127.0.0.1:1", "PaddlePaddle"}); } }'
    )
    compile_java(SOURCES / "Predict.java", "Start.java", class_path=jars)
    files = {f"app/{path.name}": path for path in (*jars, jar_of("app.jar", "classes"))}
    files["jna/libjnidispatch.so"] = zipfile.Path(jars[-1], "com/sun/jna/linux-x86-64/libjnidispatch.so").read_bytes()
    files |= {f"model/inference.{end}": PLATFORMS / f"paddle/smoke/paddle.{end}" for end in ("pdmodel", "pdiparams")}
    Path("app.tar").write_bytes(
        tar_of(files=files | {f"root/.djl.ai/paddle/{folder.name}/{path.name}": path for path in folder.iterdir()})
    )
    start, named = (
        ["java", "-Djna.boot.library.path=/jna", "-cp", "/app/*", "Start"],
        {"ENGINE_CACHE_DIR": "/root/.djl.ai"},
    )
    in_home = image("in-home", Path("app.tar"), Cmd=start)
    assert [(each.product, each.ok) for each in checked(in_home) if not each.origin] == [("paddlepaddle", True)]
    assert not agrees(in_home, "Start")
    assert found(checked(image("closed", Path("app.tar"), Cmd=start, env=named), hardened=True)) == [
        "permission-denied"
    ]
    assert agrees(image("named", Path("app.tar"), {"root": Folder(0o755)}, Cmd=start, env=named), "Start")
    (folder / "0.27.0-libdjl_paddle.so").unlink()
    assert (codes(result_of_one("djl")), codes(result_of_one("djl", hardened=True))) == ([], ["missing-file"])
