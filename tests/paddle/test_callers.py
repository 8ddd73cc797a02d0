"""Real Paddle bundles run real models, through the plain API, our engine for DJL, and DJL 0.27's own engine."""

import re
import shutil
from pathlib import Path

import pytest

import packager
from example_projects import EXAMPLES
from helpers import codes, need, output_of
from jvms import SOURCES, as_in_an_image, compile_java, jvm
from packager.files import disk
from packager.recipes.products import product_called
from packager.sources import download, tools
from paddle_models import write_models
from pinned import pinned_file

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("quick_compression")]
huge = pytest.mark.huge
LINES = ["Paddle runs from Java", "and reads these words", "2027-01-02"]
OCR = ["models/detector", "models/recogniser", "models/alphabet.txt", "page.png"]
EXAMPLE = sorted((EXAMPLES / "paddle-ocr/src/main/java").glob("*.java"))
FALLBACK = "oneDNN kernels fail"


class Releases:
    """Bundles each version and platform once, with no option but --jar."""

    def __init__(self, folder):
        self.folder, self._results = folder, {}
        write_models(folder / "models")

    def dist(self, platform, version="3.3.1"):
        out = self.folder / f"{platform}-{version}"
        if out not in self._results:
            need({"win": "wine", "linux-aarch64": "qemu-aarch64"}.get(platform, "sh"))
            (self._results[out],) = packager.make_bundles([platform], version=version, jar=True, out=out).bundles
        assert (codes(self._results[out]), self._results[out].level) == ([], "ran")
        return out

    def engine(self, platform, version="3.3.1"):
        path = f"maven/dev/packager/paddle-engine/{version}/paddle-engine-{version}.jar"
        return linked(self.dist(platform, version) / path)

    def natives(self, platform, version="3.3.1"):
        (jar,) = self.dist(platform, version).glob(f"maven/ai/djl/paddlepaddle/*/{version}/*.jar")
        return linked(jar)


def linked(path):
    """Wine and a JVM of another user see the current folder."""
    if not Path(path.name).exists():
        disk.link_or_copy(path, Path(path.name))
    return path.name


@pytest.fixture(scope="module")
def module_releases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    yield Releases(folder)
    shutil.rmtree(folder)


@pytest.fixture
def releases(module_releases, tmp_path):
    shutil.copytree(module_releases.folder / "models", "models")
    shutil.copy(EXAMPLES / "paddle-ocr/page.png", ".")
    yield module_releases
    shutil.rmtree(tmp_path)


def djl(*names):
    jars = [*map(pinned_file, (*names, "gson", "slf4j")), download.cached(tools.pinned_tools()["jna"][0])]
    return [Path(shutil.copy(jar, ".")).name for jar in jars]


def run_java(platform, main, *arguments, options=(), **keywords):
    with jvm(platform) as java:
        status, output = java(main, *arguments, options=["-Djava.awt.headless=true", *options], **keywords)
    assert status == 0, output
    return output


def assert_reads_the_page(output):
    assert output.splitlines()[-len(LINES) :] == LINES, output


def in_own_cache():
    return ["-Ddev.packager.paddle.cache=natives"]


@pytest.mark.parametrize(
    ("platform", "version"),
    [
        ("linux", "3.3.1"),
        ("win", "3.3.1"),
        ("linux", "2.3.2"),
        pytest.param("linux-aarch64", "3.2.2", marks=huge),
        pytest.param("linux", "2.6.2", marks=huge),
        pytest.param("win", "2.6.2", marks=huge),
        pytest.param("win", "2.3.2", marks=huge),
    ],
)
def test_the_plain_api(releases, platform, version):
    class_path = [releases.engine(platform, version), releases.natives(platform, version)]
    compile_java(*EXAMPLE, SOURCES / "paddle/PlainApi.java", SOURCES / "paddle/Checks.java", class_path=class_path)
    output = run_java(platform, "PaddleOcr", *OCR, class_path=class_path, options=in_own_cache())
    assert_reads_the_page(output)
    checks, options = ["types", "badModels", "badInputs"], in_own_cache()
    if platform != "linux-aarch64":
        checks += ["badShapesForOcr", "threads", "oneDnn"]
    if platform == "linux":
        checks, options = (
            [*checks, "signals", "memory"],
            [*options, "-Xms96m", "-Xmx96m", "-XX:+AlwaysPreTouch", "-Xcheck:jni"],
        )
    output = run_java(platform, "PlainApi", *checks, class_path=class_path, options=options)
    assert output.count("passed ") == len(checks), output
    assert not re.search("WARNING in native|JNI local refs", output), output
    if "oneDnn" in checks:
        fails_there = (platform, version) == ("win", "3.3.1")
        works = version != "2.3.2" and not fails_there
        assert f"oneDNN by default: {str(works).lower()}, when off: false" in output
        assert output.count(FALLBACK) == int(fails_there)


def test_the_engine_takes_the_libraries_from_a_url_and_then_from_djls_cache(releases, site):
    class_path = [releases.engine("linux")]
    compile_java(*EXAMPLE, class_path=class_path)
    with jvm("linux") as java:
        status, output = java("PaddleOcr", *OCR, class_path=class_path)
    assert (status, "-Ddev.packager.paddle.url=URL" in output) == (1, True), output
    packager.publish_dist(site.root, dist=releases.dist("linux"), client="djl-0.27")
    options = [f"-Ddev.packager.paddle.url={site.url}"]
    assert_reads_the_page(run_java("linux", "PaddleOcr", *OCR, class_path=class_path, options=options))
    assert Path("djl/paddle/3.3.1-cpu-linux-x86_64/libpaddle_bridge.so").is_file()
    assert_reads_the_page(run_java("linux", "PaddleOcr", *OCR, class_path=class_path, prefix=as_in_an_image("linux")))


@pytest.mark.parametrize(
    ("platform", "api"),
    [("linux", "djl-api-0-36"), ("win", "djl-api-0-40"), pytest.param("linux", "djl-api-0-40", marks=huge)],
)
def test_our_engine_for_djl(releases, site, platform, api):
    class_path = [*djl(api), releases.engine(platform), releases.natives(platform)]
    compile_java(*EXAMPLE, SOURCES / "Predict.java", SOURCES / "paddle/OcrWithDjl.java", class_path=class_path)
    output = run_java(platform, "OcrWithDjl", site.url, *OCR, class_path=class_path, options=in_own_cache())
    assert_reads_the_page(output)
    assert not site.requests


def compile_for_djl_0_27(class_path):
    sources = [SOURCES / "paddle" / name for name in ("OcrWithDjl.java", "DjlNatives.java", "Checks.java")]
    compile_java(
        EXAMPLES / "paddle-ocr/src/main/java/TextReader.java", SOURCES / "Predict.java", *sources, class_path=class_path
    )


@pytest.mark.parametrize(
    ("platform", "way"),
    [
        ("linux", "download"),
        ("linux", "fetched cache"),
        ("win", "jar"),
        pytest.param("linux", "jar", marks=huge),
        pytest.param("win", "download", marks=huge),
        pytest.param("win", "fetched cache", marks=huge),
    ],
)
def test_unmodified_djl_0_27(releases, site, platform, way):
    class_path, prefix = djl("djl-engine", "djl-api"), ()
    compile_for_djl_0_27(class_path)
    if way == "jar":
        class_path.append(releases.natives(platform))
    elif way == "download":
        packager.publish_dist(site.root, dist=releases.dist(platform))
        disk.write_file(Path("classes/native/lib/paddlepaddle.properties"), b"placeholder=true\nversion=3.3.1\n")
    else:
        packager.fetch_bundle(releases.dist(platform), "3.3.1", platform=platform, client="djl-0.27")
        prefix = as_in_an_image(platform)
    assert_reads_the_page(run_java(platform, "OcrWithDjl", site.url, *OCR, class_path=class_path, prefix=prefix))
    assert bool(site.requests) == (way == "download")
    assert "passed" in run_java(platform, "DjlNatives", site.url, class_path=class_path, prefix=prefix)


@huge
@pytest.mark.parametrize("release", ["0.20.0", "0.23.0"])
def test_earlier_releases_of_djl(releases, site, release):
    engine = download.cached(product_called("paddle").client(f"djl-{release}").jni_jar("2.3.2"))
    output_of(need("mvn"), "-q", "dependency:copy", f"-Dartifact=ai.djl:api:{release}", "-DoutputDirectory=.")
    class_path = [*djl(), f"api-{release}.jar", linked(engine), releases.natives("linux")]
    compile_for_djl_0_27(class_path)
    assert_reads_the_page(run_java("linux", "OcrWithDjl", site.url, *OCR, class_path=class_path))
