"""Which bundles get the bridge, and that no command gives a DJL a bundle that it cannot call."""

import zipfile
from pathlib import Path

import pytest

import build_bridge
import cross_compiling
import libs
import make_model
import packager
from helpers import codes, contents, need, output_of, result_of_one
from packager.files.resources import PLATFORMS
from packager.formats.engine_jar import CLASSES
from packager.recipes.products import load_recipe
from packager.sources import download
from packager.systems.kinds import Os

BRIDGE = build_bridge.paddle_bridge()
API = [names[-1] for names in BRIDGE.needed_functions("3.3.1", Os.LINUX).values()]
DJLS_JARS = Path("dist/maven/ai/djl/paddlepaddle")
ENGINE = Path("dist/maven/dev/packager/paddle-engine/3.3.1/paddle-engine-3.3.1.jar")


def paddle(exports=API, folder="package"):
    libs.build("linux", f"{folder}/paddle/lib/libpaddle_inference.so", exports, soname="libpaddle_inference.so")
    return folder


def bundled(exports=API, version="3.3.1", **options):
    (result,) = packager.make_bundles(
        "linux-cpu", source=paddle(exports), version=version, static=True, **options
    ).bundles
    return result


def jni_libraries():
    return [path.stem for path in Path("dist").rglob("*.gz") if "bridge" in path.name or "djl_paddle" in path.name]


@pytest.mark.slow
@pytest.mark.parametrize(("os", "arch"), build_bridge.TARGETS)
def test_the_bridge_is_built_from_its_source(os, arch):
    assert output_of(need("clang"), "-dumpversion").startswith(f"{cross_compiling.CLANG_VERSION}.")
    assert build_bridge.build(os, arch) == (BRIDGE.folder / f"bridge/built/{os}-{arch}").read_bytes()


@pytest.mark.real
def test_the_engine_is_built_from_its_source():
    with zipfile.ZipFile(BRIDGE.folder / CLASSES) as classes:
        assert build_bridge.build_engine_classes() == {name: classes.read(name) for name in classes.namelist()}


def test_the_smoke_tests_model_is_the_generated_one():
    files = contents(PLATFORMS / "paddle/smoke")
    assert (files["paddle.pdmodel"], files["paddle.json"]) == (make_model.older_format(), make_model.newer_format())


def test_each_release_of_djl_gets_a_copy_unless_its_own_library_fits():
    result = bundled(jar=True)
    assert (result.findings, len(jni_libraries())) == ((), 1 + len(BRIDGE.client.releases))
    assert "0.27.0-libdjl_paddle.so" in jni_libraries()
    assert (ENGINE.is_file(), DJLS_JARS.is_dir()) == (True, True)
    assert result_of_one("dist", client="djl-0.27").findings == ()


def test_a_renamed_function_fails_the_release():
    result = bundled([name for name in API if "3RunEv" not in name])
    assert (codes(result), "Predictor3RunEv" in result.findings[0].message) == (["missing-symbol"], True)
    assert not Path("dist").exists()


def test_a_bundle_that_no_djl_can_call_is_not_under_its_coordinates():
    result = bundled(["engine"], jar=True)
    assert (codes(result), jni_libraries()) == ([], [])
    assert any("No release of DJL can call it" in note for note in result.notes)
    (jar,) = Path("dist/maven").rglob("*.jar")
    assert jar.is_relative_to("dist/maven/dev/packager/paddlepaddle-native-cpu")
    assert "native/lib/paddlepaddle.properties" not in zipfile.ZipFile(jar).namelist()
    assert result_of_one(jar).ok
    assert codes(bundled(["engine"], client="djl-0.27", out="other")) == ["client-mismatch"]


def test_an_engine_does_not_outlast_the_bundle_whose_hashes_it_has():
    bundled(jar=True)
    bundled([*API, "another_build"])
    assert not ENGINE.exists()


def test_fetch_fills_the_folder_that_djl_reads(run):
    bundled()
    folder = packager.fetch_bundle("dist", "3.3.1", client="djl-0.27")
    assert (folder.name, result_of_one("djl").findings) == ("2.3.2-cpu-linux-x86_64", ())
    own = libs.build("linux", "own.so", ["Java_a_b"])
    status, _, err = run("fetch", "dist", "--version=3.3.1", "--client=djl-0.27", "--jni", own)
    assert (status, "Leave --jni out" in err) == (2, True)


@pytest.mark.real
def test_fetch_refuses_a_pair_that_cannot_work(run):
    bundled(["engine"])
    fetch = ["fetch", "dist", "--version=3.3.1", "--client=djl-0.27"]
    djls_own = download.cached(BRIDGE.client.jni_jar("2.3.2"))
    for more in ([], ["--jni", djls_own]):
        status, _, err = run(*fetch, *more)
        assert (status, "fits 2.3.2 only" in err, Path("djl").exists()) == (2, True, False)
    unfit = libs.build("linux", "libdjl_paddle.so", ["Java_a_b"], {"libpaddle_inference.so": ["gone"]})
    status, _, err = run(*fetch, "--jni", unfit)
    assert (status, "missing-symbol" in err, list(Path("djl").rglob("*djl_paddle*"))) == (1, True, [])


def test_a_client_picks_a_version_that_it_can_call(run):
    versions = "".join(f'[versions."{version}"]\npath = "{paddle()}"\n' for version in ("2.2.2", "9.0.0"))
    Path("own.toml").write_text(f'platform = "linux-cpu"\ninclude = ["paddle/linux-cpu.toml"]\n{versions}')
    picked = {
        client: packager.make_bundles(recipe="own.toml", client=client, static=True).bundles[0].version
        for client in ("djl-0.19", "djl-0.27")
    }
    assert picked == {"djl-0.19": "2.2.2", "djl-0.27": "9.0.0"}
    status, _, err = run("bundle", "--platform=linux-cpu", "--client=djl-0.12")
    assert (status, "Bundle 2.0.2 with --from" in err) == (2, True)


def test_a_recipe_adds_to_the_lists_of_a_built_in_product():
    def recipe(keys):
        Path("own.toml").write_text(f'platform = "linux-cu118"\ninclude = ["paddle/linux-cu118.toml"]\n{keys}')
        return load_recipe(Path("own.toml"))

    added = recipe('runtime = [{ name = "liblapack.so.3" }]\ncuda_runtime."11.8".linux = ["libnccl.so"]')
    assert [each.name for each in added.runtime] == ["libmklml_intel.so", "liblapack.so.3"]
    assert {"libcublas.so", "libnccl.so"} <= set(added.cuda_names())
    assert recipe('leave_out = ["*", "libmklml*"]').runtime == ()
