"""What the first release wrote still opens, and what it got wrong is reported and can be replaced."""

import gzip
import shutil
from pathlib import Path

import pytest

import libs
import packager
from helpers import codes, contents, output_of, result_of_one
from packager.recipes.products import builtin_recipe, load_recipe
from test_behaviour import driver

CACHE = "cache/demo/1.0.0-cpu-linux-x86_64"


@pytest.fixture(autouse=True)
def _stored_files(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "format1", tmp_path, dirs_exist_ok=True)


def test_the_tree_is_verified_published_and_fetched_whole():
    for platform in ("linux-cpu", "osx-aarch64-cpu"):
        assert result_of_one("dist", platform=platform).findings == ()
    shutil.rmtree("dist/demo-1.0.0/cpu/win")
    index = Path("dist/demo-1.0.0/files.txt")
    index.write_text("".join(line for line in index.read_text().splitlines(True) if "/win/" not in line))
    packager.publish_dist("out")
    assert contents("out/demo-1.0.0") == contents("dist/demo-1.0.0")
    assert contents(libs.fetched("linux", "demo", dist="out")) == contents(CACHE)
    assert "demo-1.0.0/cpu/linux/manifest.json" in packager.generate_loader("a", "http://127.0.0.1")


def test_the_cache_and_the_jar_load():
    for target in (CACHE, next(Path("dist").rglob("*.jar"))):
        result = result_of_one(target, static=False)
        assert (result.findings, result.level, len(result.files)) == ((), "loaded", 4)
    before = contents("cache")
    packager.fetch_bundle("dist", "1.0.0", product="demo", cache_dir="cache")
    assert contents("cache") == before


def test_the_recipe_gives_the_same_layout():
    assert packager.make_bundles(recipe="recipe/demo.toml", jar_group="ai.djl.paddlepaddle", static=True, out="new").ok
    assert contents("new").keys() >= {name for name in contents("dist") if "/win/" not in name and "/osx" not in name}


@pytest.mark.parametrize(
    "name",
    ["shared/paddle", "shared/linux", "shared/linux-x86_64", "shared/win", "shared/osx", "linux-cpu", "win-cu118"],
)
def test_include_paths(name):
    Path("mine.toml").write_text(f'include = ["{name}.toml", "shared/cuda.toml"]\nmain = ["a"]\n')
    recipe = load_recipe(Path("mine.toml"), "win-cpu" if "win" in name else "linux-cpu")
    assert (recipe.product.name, recipe.cmake["WITH_GPU"]) == ("paddlepaddle", "ON")
    assert recipe.component("libgomp.so.1") == builtin_recipe("linux-cpu").component("libgomp.so.1")


def test_a_snapshot_in_its_releases_tree(run, site):
    shutil.copytree("snapshot", site.root, dirs_exist_ok=True)
    assert libs.fetched("linux", "demo", "2.0.0-SNAPSHOT", site.url).name == "2.0.0-SNAPSHOT-cpu-linux-x86_64"
    assert result_of_one("snapshot", version="2.0.0-SNAPSHOT").ok
    assert "holds 2.0.0-SNAPSHOT, not 2.0.0" in run("fetch", site.url, "--product=demo", "--version=2.0.0").err
    assert "already published" in run("publish", site.root, "--dist=snapshot").out
    assert "Rename that folder to demo-2.0.0-SNAPSHOT" in run("publish", "out", "--dist=snapshot").err
    Path("snapshot/demo-2.0.0").rename("snapshot/demo-2.0.0-SNAPSHOT")
    assert run("publish", "out", "--dist=snapshot").status == 0


def test_a_windows_bundle_that_only_a_lenient_wine_loads_is_reported():
    (finding,) = result_of_one("dist", platform="win-cpu").findings
    assert (finding.code, "--revision" in finding.fix) == ("unreachable-dependency", True)
    files = {path.stem: gzip.decompress(path.read_bytes()) for path in Path("dist").rglob("cpu/win/**/*.gz")}
    assert files.items() < contents(libs.fetched("win-cpu", "demo")).items()


def test_a_library_that_the_old_editor_damaged_is_reported_and_fixed():
    assert codes(result_of_one("damaged")) == ["overwritten-headers"]
    old = libs.fetched("linux", "throws", dist="damaged")
    with pytest.raises(AssertionError, match="terminate called"):
        output_of(driver("x86_64"), old / "libthrows.so", "check")
    recipe = libs.recipe("linux", "libthrows.so", name="throws")
    assert packager.make_bundles(recipe=recipe, source=old, revision=1, static=True, out="new").ok
    new = libs.fetched("linux", "throws", "1.0.0-1", "new")
    assert "check: 15" in output_of(driver("x86_64"), new / "libthrows.so", "check")
