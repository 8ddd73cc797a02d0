"""Unmodified DJL 0.36 gets our PyTorch bundles in each of its three ways, and runs a TorchScript model with them."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest

import packager
from helpers import codes, need_strict_wine, verdict_of
from jvms import SOURCES, compile_java, jvm
from packager.config.products import builtin_products, builtin_recipe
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


def predict(os_name, url, *more_jars, **options):
    (client,) = builtin_products()["pytorch"].clients
    jars = [pinned_file(name) for name in ("pytorch-engine", "djl-api-0-36", "gson", "slf4j")]
    jars += [download.cached(client.jni["2.7.1"]), download.cached(tools.pinned_tools()["jna"][0]), *more_jars]
    for jar in jars:
        Path(jar.name).symlink_to(jar)
    class_path = [jar.name for jar in jars]
    compile_java(SOURCES / "Predict.java", class_path=class_path)
    Path("model").mkdir()
    with zipfile.ZipFile("model/model.pt", "w") as model:
        for name, data in MODEL.items():
            model.writestr(f"model/{name}", data)
    with jvm(os_name, **options) as java:
        status, output = java("Predict", url, "PyTorch", class_path=class_path)
    assert status == 0, output
    assert json.loads(re.search(r"result (.*\])", output)[1]) == [14, 15, 15, 52.25]
    (folder,) = (path for path in Path("djl/pytorch").glob("2.7.1*") if path.is_dir())
    return folder


@pytest.mark.parametrize("way", ["download", "fetched cache", "jar"])
@pytest.mark.parametrize("os_name", ["linux", "win"])
def test_djl_runs_a_model(dist, site, os_name, way):
    if os_name == "win":
        need_strict_wine()
    if way == "download":
        (site.root / "pytorch").symlink_to(dist / "pytorch")
    elif way == "fetched cache":
        packager.fetch_bundle(dist, "2.7.1", product="pytorch", platform=os_name)
    jars = [dist / f"{ARTIFACT}-{os_name}-x86_64.jar"] if way == "jar" else []
    folder = predict(os_name, site.url, *jars, without_cpp_runtime=os_name == "win")
    assert bool(site.requests) == (way == "download")
    assert (folder / "THIRD-PARTY-NOTICES.txt").exists(), "it is our bundle"
    if way == "download":
        assert codes(verdict_of("djl")) == []
    shutil.rmtree("djl")


def test_djls_own_windows_cache_is_judged_by_djls_load_order():
    folder = Path("djl/pytorch/2.7.1-cpu-win-x86_64")
    folder.mkdir(parents=True)
    with zipfile.ZipFile(download.cached(builtin_recipe("win-cpu", "pytorch").pin(None)[1])) as jar:
        for name in jar.namelist():
            if name.endswith(".dll"):
                (folder / Path(name).name).write_bytes(jar.read(name))
    assert codes(verdict_of("djl")) == []
    (folder / "asmjit.dll").unlink()
    assert codes(verdict_of("djl")) == ["missing-dependency"]
    shutil.rmtree("djl")
