"""The APIs of real packages do real work, and agree with GCC."""

from collections import Counter
from pathlib import Path

import pytest

import packager
from api_users import RUNNABLE, compile_user, jars_of, model_of, run_user
from jvms import SOURCES
from oracle import disagreements
from packager.compiler.prefix import prefix_of
from packager.conda.lock import read_lock
from packager.recipes.products import load_recipe
from whole_packages import errors_of

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("quick_compression")]
huge = pytest.mark.huge


def bundled(name, platforms):
    tables = "".join(f"[platforms.{each}]\n" for each in platforms)
    Path("packager.toml").write_text(f'name = "{name}"\npackages = ["{name}"]\n{tables}')
    assert errors_of(packager.make_bundles(recipe="packager.toml", api=True, jar_group="com.acme", static=True)) == []
    return jars_of(name)


def assert_agrees_with_gcc(name, jars, platforms):
    models = {platform: model_of(platform) for platform in sorted(platforms)}
    for solution in read_lock(Path("packager.lock")):
        prefix = prefix_of(load_recipe(Path("packager.toml"), solution.platform), solution.packages)
        wrong, count = disagreements(
            f"com.acme.{name.replace('-', '_')}", jars, models, solution.platform, [prefix.folder / "include"]
        )
        api = models[solution.platform]
        absent = Counter(api.not_exported.values())
        print(f"{name}, {solution.platform}: {count} answers, {len(api.functions)} functions, {api.unbound}, {absent}")
        assert (wrong, count > 0) == ([], True)


@pytest.mark.parametrize(
    ("name", "platforms", "answer"),
    [
        ("libarchive", RUNNABLE, "hello.txt 6 hello"),
        pytest.param("libcurl", RUNNABLE, "true 200 the page", marks=huge),
        pytest.param("libsqlite", RUNNABLE, "true HELLO 2.5 1 2.0 'it''s'", marks=huge),
        pytest.param("zstd", RUNNABLE, "1001 abab 22", marks=huge),
        pytest.param("geos", RUNNABLE[:1], "6.0", marks=huge),
        pytest.param("proj", RUNNABLE[:1], "691875 6098907", marks=huge),
        pytest.param("libuv", RUNNABLE[:1], "3 ENOENT", marks=huge),
        pytest.param("libwebp-base", RUNNABLE[:1], "2 6", marks=huge),
        pytest.param("libxml2", RUNNABLE[:1], "item 1", marks=huge),
        pytest.param("zeromq", RUNNABLE[:1], "5 ping", marks=huge),
        pytest.param("cfitsio", RUNNABLE[:1], "0 8", marks=huge),
    ],
)
def test_one_compiled_program_works_on_each_platform(name, platforms, answer, site):
    jars, main = bundled(name, platforms), "Use" + name.title().replace("-", "")
    (site.root / "page").write_text("the page")
    compile_user(jars, SOURCES / f"api/{main}.java")
    assert [run_user(each, jars, main, f"{site.url}/page") for each in platforms] == [[answer]] * len(platforms)
    assert_agrees_with_gcc(name, jars, platforms)
