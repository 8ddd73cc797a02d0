"""Unmodified DJL 0.36 gets our PyTorch bundles in each of its three ways, and runs a TorchScript model with them."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest

import packager
from helpers import codes, need_strict_wine, result_of_one
from jvms import SOURCES, as_in_an_image, compile_java, jvm
from packager.recipes.products import builtin_products, builtin_recipe
from packager.sources import download, tools
from pinned import pinned_file

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("quick_compression")]
ARTIFACT = "maven/ai/djl/pytorch/pytorch-native-cpu/2.7.1/pytorch-native-cpu-2.7.1"
CODE = """class Model(Module):
  __parameters__ = []
  __buffers__ = []
  training : bool
  def forward(self: __torch__.Model, x: Tensor) -> Tensor:
    return torch.matmul(x, torch.t(x))
"""
# A TorchScript file is a zip. Its pickles hold no constants, and one Model with `training` false.
MODEL = {
    "code/__torch__.py": CODE,
    "constants.pkl": b"\x80\x02).",
    "data.pkl": b"\x80\x02c__torch__\nModel\n)\x81}(X\x08\0\0\0training\x89ub.",
    "version": "3\n",
}


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    out = tmp_path_factory.mktemp("dist")
    assert packager.make_bundles(["linux-cpu", "win-cpu"], product="pytorch", jar=True, static=True, out=out).ok
    yield out
    shutil.rmtree(out)


def jni_jar():
    return download.cached(builtin_products()["pytorch"].client("djl-0.36").jni_jar("2.7.1"))


def predict(os_name, url, *more_jars, djl=("pytorch-engine", "djl-api-0-36"), prefix=(), **options):
    jars = [pinned_file(name) for name in (*djl, "gson", "slf4j")]
    jars += [download.cached(tools.pinned_tools()["jna"][0]), *more_jars]
    class_path = [Path(shutil.copy(jar, ".")).name for jar in jars]
    compile_java(SOURCES / "Predict.java", class_path=class_path)
    Path("model").mkdir()
    with zipfile.ZipFile("model/model.pt", "w") as model:
        for name, data in MODEL.items():
            model.writestr(f"model/{name}", data)
    with jvm(os_name, **options) as java:
        status, output = java("Predict", url, "PyTorch", class_path=class_path, prefix=prefix)
    assert status == 0, output
    assert json.loads(re.search(r"result (.*\])", output)[1]) == [14, 15, 15, 52.25]
    (folder,) = (path for path in Path("djl/pytorch").glob("2.*") if path.is_dir())
    return folder


@pytest.mark.parametrize("way", ["download", "fetched cache", "jar"])
@pytest.mark.parametrize("os_name", ["linux", "win"])
def test_djl_runs_a_model(dist, site, os_name, way):
    if os_name == "win":
        need_strict_wine()
    if way == "download":
        packager.publish_dist(site.root, dist=dist)
    elif way == "fetched cache":
        packager.fetch_bundle(dist, "2.7.1", product="pytorch", platform=os_name)
    jars = [dist / f"{ARTIFACT}-{os_name}-x86_64.jar", jni_jar()] if way == "jar" else []
    prefix = as_in_an_image(os_name) if way == "fetched cache" else ()
    folder = predict(os_name, site.url, *jars, prefix=prefix, without_cpp_runtime=os_name == "win")
    assert bool(site.requests) == (way == "download")
    assert (folder / "THIRD-PARTY-NOTICES.txt").exists(), "it is our bundle"
    if way == "download":
        assert codes(result_of_one("djl")) == []
    elif way == "fetched cache":
        result = result_of_one("djl", static=False)
        assert (result.level, "djl_torch" in result.loads[-1], codes(result)) == ("ran", True, [])
        assert "missing-file" not in codes(result, "warning")
    shutil.rmtree("djl")
    shutil.rmtree(site.root)


def test_a_newer_djl_starts_with_the_file_that_the_user_gives(dist, site, run):
    """DJL 0.40's own JNI library is not to be had. That of 0.36 has all that this model needs."""
    fetch = ("fetch", dist, "--product=pytorch", "--version=2.7.1", "--client=djl-0.40")
    status, _, err = run(*fetch)
    assert (status, "lacks 0.40.0-libdjl_torch.so" in err, "--client djl-0.40.0 --jni FILE" in err) == (0, True, True)
    assert run(*fetch, "--jni", jni_jar()).err == ""
    predict("linux", site.url, djl=("pytorch-engine-0-40", "djl-api-0-40"), prefix=as_in_an_image("linux"))
    shutil.rmtree("djl")


@pytest.mark.huge
@pytest.mark.parametrize("os_name", ["linux", "win"])
def test_djl_0_33_starts_from_a_cache_of_pytorch_2_5_1(site, os_name):
    (result,) = packager.make_bundles([os_name], product="pytorch", version="2.5.1").bundles
    assert result.level == {"linux": "ran", "win": "loaded"}[os_name], result
    packager.fetch_bundle("dist", "2.5.1", product="pytorch", platform=os_name)
    predict(os_name, site.url, djl=("pytorch-engine-0-33", "djl-api-0-33"), prefix=as_in_an_image(os_name))


def test_djls_own_windows_cache_is_checked_by_djls_load_order():
    folder = Path("djl/pytorch/2.7.1-cpu-win-x86_64")
    folder.mkdir(parents=True)
    with zipfile.ZipFile(download.cached(builtin_recipe("win-cpu", "pytorch").pin(None)[1])) as jar:
        for name in jar.namelist():
            if name.endswith(".dll"):
                (folder / Path(name).name).write_bytes(jar.read(name))
    assert codes(result_of_one("djl")) == []
    (folder / "asmjit.dll").unlink()
    assert codes(result_of_one("djl")) == ["missing-dependency"]
    shutil.rmtree("djl")
