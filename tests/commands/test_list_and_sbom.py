"""`list LOCATION`, the SBOM and `fetch --identity`."""

import gzip
import hashlib
import json
import shutil
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL

import libs
import packager
from helpers import contents
from packager.recipes.keys import Source
from packager.sources.package_urls import package_url

FORMAT_1 = Path(__file__).parents[1] / "format1"
SBOM = "demo-1.0.0/cpu/linux/sbom.cdx.json"
BOTH = [("demo", "1.0.0", "linux-cpu"), ("demo", "1.0.0", "win-cpu")]


def listed(location, **options):
    return [(each.product, each.version, each.platform) for each in packager.list_published(location, **options)]


def nested_release(version):
    libs.build("linux", "in/libt.so", ["f"])
    recipe = libs.recipe("linux-cpu", "libt.so", 'layout = { tree = "{name}/{version}" }', version=version)
    assert packager.make_bundles(recipe=recipe, static=True).ok


def without_folder_pages(handler):
    """As a CDN answers."""
    if handler.path.endswith("/"):
        handler.send_error(403)
    return handler.path.endswith("/")


@pytest.mark.slow
def test_a_folder_a_url_and_a_bucket_list_the_same(site, minio, monkeypatch):
    libs.demo_dist("dist", "linux-cpu", "win-cpu")
    nested_release("1.9")
    nested_release("1.10")
    for name, value in minio.settings().items():
        monkeypatch.setenv(name, value)
    minio.client().create_bucket(Bucket="listed")
    site.fault = without_folder_pages
    for destination in (site.root, "s3://listed/a/b"):
        packager.publish_dist(destination)
    for location in ("dist", site.root, site.url, "s3://listed/a/b"):
        assert listed(location) == [*BOTH, ("t", "1.10", "linux-cpu"), ("t", "1.9", "linux-cpu")]
        assert listed(location, product="demo") == listed(f"{location}/demo-1.0.0") == BOTH
    assert packager.compare_releases("s3://listed/a/b", "dist", product="t").old_version == "1.9"


def test_trees_of_an_earlier_release_are_found_and_taken_into_the_catalog(site):
    shutil.copytree(FORMAT_1 / "dist", site.root, dirs_exist_ok=True)
    assert len(listed(site.url)) == 3
    site.fault = without_folder_pages
    with pytest.raises(packager.PackagerError, match="name one version's folder"):
        listed(site.url)
    nested_release("1.0")
    packager.publish_dist(site.root)
    assert len(listed(site.url)) == 4


def test_the_table_and_a_tree_with_no_manifest(run):
    libs.demo_dist("dist", "linux-cpu", "win-cpu")
    Path("dist/demo-1.0.0/cpu/win/manifest.json").unlink()
    identity = json.loads(Path("dist/demo-1.0.0/cpu/linux/manifest.json").read_text())["identity"]
    _, linux, windows = (line.split() for line in run("list", "dist").out.splitlines())
    assert (linux[:3], linux[-1], windows[:3], windows[-1]) == ([*BOTH[0]], identity, [*BOTH[1]], "manifest)")
    assert [each["identity"] for each in json.loads(run("list", "dist", "--json").out)] == [identity, None]
    assert (run("list", "gone").status, run("list", "ftp://x").status) == (1, 2)


def test_a_catalog_cannot_lead_elsewhere(site):
    (site.root / "trees.txt").write_text("../other\n")
    with pytest.raises(packager.PackagerError, match="is not a release directory's name"):
        listed(site.url)


def valid_sbom(path):
    text = Path(path).read_text()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    return json.loads(text)


def test_the_sbom_is_valid_reproducible_and_true():
    libs.demo_dist("dist")
    sbom = valid_sbom(f"dist/{SBOM}")
    assert Path(f"dist/{SBOM}").read_bytes() == (libs.demo_dist("again") / SBOM).read_bytes()
    files = {path.stem: gzip.decompress(path.read_bytes()) for path in Path("dist").rglob("*.gz")}
    hashes = {each["name"]: each["hashes"][0]["content"] for each in sbom["components"]}
    assert hashes == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    main = next(each for each in sbom["components"] if each["name"] == "libmain.so")
    assert (main["licenses"], main["purl"]) == ([{"expression": "MIT"}], "pkg:generic/demo@1.0.0")
    assert {"ref": "libmain.so", "dependsOn": ["libmid.so"]} in sbom["dependencies"]
    assert "sbom" not in Path("dist/demo-1.0.0/files.txt").read_text()


@pytest.mark.real
def test_a_real_sbom_names_each_files_package():
    assert packager.make_bundles(["win-cpu"], version="2.3.2", static=True).ok
    libraries = [
        each for each in valid_sbom(next(Path("dist").rglob("*.cdx.json")))["components"] if each["type"] == "library"
    ]
    packages = {each["name"].lower(): PackageURL.from_string(each["purl"]) for each in libraries}
    assert (packages["paddle_inference.dll"].type, packages["paddle_inference.dll"].version) == ("maven", "2.3.2")
    assert packages["vcruntime140.dll"].type == "conda"
    assert all(each["licenses"] for each in libraries)


def test_a_wheels_package_url():
    wheel = "Paddle_GPU-2.6.2-cp311-cp311-win_amd64.whl"
    assert package_url(Source(pypi=wheel, sha256="0" * 64)) == f"pkg:pypi/paddle-gpu@2.6.2?file_name={wheel}"


def test_an_sbom_is_added_to_a_bundle_that_was_published_without():
    libs.demo_dist("dist")
    sbom = Path("dist", SBOM).rename("sbom")
    packager.publish_dist("bucket")
    before = contents("bucket")
    sbom.rename(Path("dist", SBOM))
    for _ in ("absent", "damaged"):
        (publication,) = packager.publish_dist("bucket")
        assert publication.uploaded == (SBOM,)
        assert contents("bucket") == before | {SBOM: Path("dist", SBOM).read_bytes()}
        Path("bucket", SBOM).write_text("{")


def test_another_bundles_sbom_is_not_published():
    shutil.copy(libs.demo_dist("other", salt=1) / SBOM, libs.demo_dist("dist") / SBOM)
    with pytest.raises(packager.PackagerError, match="does not list the files of its manifest"):
        packager.publish_dist("bucket")
    assert contents("bucket") == {}


def test_fetch_takes_only_the_named_identity(run):
    (right,), (other,) = (packager.list_published(libs.demo_dist(str(salt), salt=salt)) for salt in (0, 1))
    fetch = ["fetch", "--product=demo", "--version=1.0.0", "--cache-dir=cache", "--identity"]
    assert run(*fetch, right.identity.upper(), "0").status == 0
    before = contents("cache")
    status, _, err = run(*fetch, right.identity, "1")
    assert (status, other.identity in err) == (1, True)
    Path("1/demo-1.0.0/cpu/linux/manifest.json").unlink()
    assert [run(*fetch, *arguments).status for arguments in ([right.identity, "1"], ["abc", "0"], ["", "0"])] == [
        1,
        2,
        2,
    ]
    assert contents("cache") == before
