import json
import re
from pathlib import Path

import jsonschema
import pytest

import libs
import packager
from helpers import contents
from make_schemas import all_schemas
from packager.files.resources import PLATFORMS
from packager.formats.schemas import schemas
from packager.recipes.products import builtin_recipe, known_platforms, load_recipe

GOOD = 'platform = "linux-cpu"\nname = "x"\nmain = ["libx.so"]\n'
SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"


def test_list_shows_the_newest_version_first(run):
    assert re.search(r"linux-cpu +3\.3\.1, 2\.6\.2", run("list").out)
    listed = json.loads(run("list", "--json").out)
    assert all("2.6.2" in listed[name] for name in ("linux-cpu", "win-cpu", "osx-cpu", "osx-aarch64-cpu"))


@pytest.mark.parametrize("name", known_platforms())
def test_built_in_recipes(name):
    recipe = builtin_recipe(name)
    assert recipe.platform == name
    assert (recipe.cmake["WITH_GPU"] == "ON") == bool(recipe.cuda_names()) == ("-cu" in name)
    assert all(recipe.component(library).supplied_by != "bundle" for library in recipe.cuda_names(("pip_cuda",)))


@pytest.mark.parametrize(
    ("alias", "name"),
    [("Windows-CPU", "win-cpu"), ("macos-arm64-cpu", "osx-aarch64-cpu"), ("linux-amd64-cu102", "linux-cu102")],
)
def test_aliases(alias, name):
    assert builtin_recipe(alias).platform == name


@pytest.mark.parametrize("name", ["plan9-cpu", "osx-cu102"])
def test_an_unknown_platform_lists_the_known_ones(run, name):
    status, _, err = run("bundle", "--platform", name)
    assert status == 2
    assert all(known in err for known in known_platforms())


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (GOOD + "mian = 1", "`mian`"),
        (GOOD + "min_os = 2.28", "min_os"),
        (
            GOOD + '[versions."1.0"]\nurl = "https://example.invalid/a.zip"',
            'versions."1.0": A download needs the key `sha256`',
        ),
        (GOOD + '[sources.z]\npath = "a"\nsha256 = "abc"', 'sources."z".sha256: Expected 64 hexadecimal digits'),
        (GOOD + '[sources.z]\nprovides = ["a"]', 'sources."z": Give exactly one'),
        (GOOD + '[versions.1.0]\npath = "a"', "needs quotes"),
        (GOOD + '[[runtime]]\nname = "../x"', "runtime[0].name"),
        (GOOD + '[facts]\nx = ["("]', 'facts."x"'),
        (GOOD + '[components.c]\nfiles = []\ntexts = ["nope.txt"]', 'components."c".texts'),
        (GOOD + 'include = ["bad.toml"]', "includes itself"),
        (GOOD + 'probe = "torch"', "probe"),
        (GOOD + "min_os = ?", "line 4"),
        ('platform = "linux-cpu"\nname = "x"', "main: This key is required"),
        (GOOD.replace("linux", "beos"), "platform"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(run, text, named):
    Path("bad.toml").write_text(text + "\n")
    status, _, err = run("bundle", "--recipe", "bad.toml")
    assert status == 2
    assert "bad.toml" in err
    assert named in err


def test_a_recipe_as_windows_saves_it(tmp_path, run):
    recipe = libs.demo_package(tmp_path / "我的 recipes")
    assert run("bundle", "--static", "--recipe", recipe, "--out", "clean").status == 0
    text = recipe.read_text()
    recipe.write_bytes(text.replace("linux-cpu", "Linux-CPU").replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    assert run("bundle", "--static", "--recipe", recipe, "--out", "输出 dist").status == 0
    assert contents("clean") == contents("输出 dist")
    recipe.write_bytes(text.encode("utf-16"))
    assert "Save it as UTF-8" in run("bundle", "--recipe", recipe).err


def test_a_recipe_can_extend_a_built_in_one(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('include = ["win-cpu.toml"]\n[versions."9.0.0-rc1"]\npath = "a"\n[versions."9.0.0"]\npath = "a"\n')
    recipe = load_recipe(path, "win-cpu")
    assert recipe.pinned[:3] == ["9.0.0", "9.0.0-rc1", "3.3.1"]
    assert [recipe.main_name(v) for v in ("1.8.5", "2.0.0-SNAPSHOT", "2.0.1")] == ["paddle_fluid.dll"] * 2 + [
        "paddle_inference.dll"
    ]


@pytest.mark.slow
def test_the_schemas_are_current_and_accept_real_files(tmp_path):
    import tomllib

    assert {path.name: json.loads(path.read_text()) for path in SCHEMAS.iterdir()} == all_schemas()
    for path in (
        path
        for product in ("paddle", "pytorch", "runtimes")
        for path in (PLATFORMS / product).rglob("*.toml")
        if path.name != "bridge.toml"
    ):
        jsonschema.validate(tomllib.loads(path.read_text()), schemas()["recipe.schema.json"])
    (manifest,) = libs.demo_dist(tmp_path / "dist").rglob("manifest.json")
    jsonschema.validate(json.loads(manifest.read_text()), schemas()["manifest.schema.json"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"mian": []}, schemas()["recipe.schema.json"])


def test_the_api_is_importable():
    assert all(callable(getattr(packager, name)) for name in packager.__all__)
