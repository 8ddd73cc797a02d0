"""Unmodified DJL 0.27 gets our bundles in each of its three ways, and predicts with them."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest

import libs
import packager
from helpers import PRODUCT, codes, result_of_one
from jvms import SOURCES, as_in_an_image, compile_java, jvm, maven
from packager.files.resources import PLATFORMS
from packager.sources import download, tools
from pinned import pinned_file

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("quick_compression")]
ARTIFACT = "maven/ai/djl/paddlepaddle/paddlepaddle-native-cpu/2.3.2/paddlepaddle-native-cpu-2.3.2"


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    out = tmp_path_factory.mktemp("dist")
    options = {"client": "djl-0.27", "jar_group": "ai.djl.paddlepaddle", "static": True}
    assert packager.make_bundles(["linux-cpu", "win-cpu", "osx-cpu"], version="2.3.2", out=out, **options).ok
    yield out
    shutil.rmtree(out)


@pytest.mark.parametrize("way", ["download", "fetched cache", "jar"])
@pytest.mark.parametrize("os_name", ["linux", "win"])
def test_djl_predicts(dist, site, os_name, way):
    jars = [pinned_file(name) for name in ("djl-engine", "djl-api", "gson", "slf4j")]
    jars.append(download.cached(tools.pinned_tools()["jna"][0]))
    if way == "jar":
        jars.append(dist / f"{ARTIFACT}-{os_name}-x86_64.jar")
    class_path = [Path(shutil.copy(jar, ".")).name for jar in jars]
    compile_java(SOURCES / "Predict.java", class_path=class_path)
    Path("model").mkdir()
    for suffix in ("pdmodel", "pdiparams"):
        shutil.copy(PLATFORMS / "paddle/smoke" / f"paddle.{suffix}", f"model/inference.{suffix}")
    if way == "download":
        packager.publish_dist(site.root, dist=dist)
    elif way == "fetched cache":
        packager.fetch_bundle(dist, "2.3.2", platform=os_name)
    prefix = as_in_an_image(os_name) if way == "fetched cache" else ()
    with jvm(os_name) as java:
        status, output = java("Predict", site.url, "PaddlePaddle", class_path=class_path, prefix=prefix)
    assert status == 0, output
    assert json.loads(re.search(r"result (.*\])", output)[1]) == pytest.approx(PRODUCT)
    assert bool(site.requests) == (way == "download")
    (folder,) = Path("djl/paddle").glob("2.3.2*")
    assert (folder / "THIRD-PARTY-NOTICES.txt").exists(), "it is our bundle"
    assert result_of_one(folder, client="djl-0.27").ok


def test_verify_load_loads_the_jni_library_or_says_that_it_is_absent(dist):
    folder = packager.fetch_bundle(dist, "2.3.2", client="djl-0.22")
    result = result_of_one("djl", static=False)
    assert (result.level, result.loads[-1], result.findings) == ("ran", "0.22.1-libdjl_paddle.so", ())
    (absent,) = result_of_one("djl", client="djl-0.27").findings
    assert (absent.code, absent.severity, absent.file) == ("missing-file", "warning", "0.27.0-libdjl_paddle.so")
    (folder / "0.22.1-libdjl_paddle.so").write_bytes(b"\x7fELF")
    assert codes(result_of_one("djl")) == ["malformed-binary"]
    (folder / "0.22.1-libdjl_paddle.so").unlink()
    assert result_of_one("djl").findings == (absent,)


@pytest.mark.parametrize("os_name", ["linux", "win", "osx"])
def test_djls_jni_library_fits(dist, os_name):
    with zipfile.ZipFile(pinned_file("djl-engine")) as jar:
        (jni,) = (jar.extract(name) for name in jar.namelist() if re.match(f"jnilib/{os_name}.*djl_paddle", name))
    assert codes(result_of_one(dist, platform=os_name, client="djl-0.27", consumer=jni)) == []


def test_maven_resolves_our_jar(tmp_path, run):
    assert run("bundle", "--static", "--jar-group", "com.acme", "--recipe", libs.demo_package(tmp_path)).status == 0
    Path("pom.xml").write_text(f"""<project><modelVersion>4.0.0</modelVersion>
        <groupId>a</groupId><artifactId>b</artifactId><version>1</version>
        <repositories><repository><id>dist</id><url>{(tmp_path / "dist/maven").as_uri()}</url></repository>
        </repositories>
        <dependencies><dependency><groupId>com.acme</groupId><artifactId>demo-native-cpu</artifactId>
        <version>1.0.0</version><classifier>linux-x86_64</classifier></dependency></dependencies></project>""")
    maven("dependency:copy-dependencies")
    assert result_of_one("target/dependency/demo-native-cpu-1.0.0-linux-x86_64.jar").ok
