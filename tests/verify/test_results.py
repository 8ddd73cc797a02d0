"""Every question gets a result, whatever the order or the form in which it is asked."""

import json
from functools import cache
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import libs
import packager
from apps import LINUX, checked, classes, found, jar, library, loading
from helpers import codes

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/schemas/result.schema.json").read_text())
SYSTEMS = ["centos-7", "alpine", "alpine@arm64", "debian-12@AMD64", "windows-10", "macos-15"]
properties = settings(
    max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)


@cache
def pieces():
    """Files that an application may have."""
    return {
        "class": loading(LINUX),
        "sound": {LINUX: library()},
        "other version": {LINUX: library("Java_com_example_Demo_sub")},
        "broken": {"linux/libgui.so": library("Java_a_Gui_f", needs={"libgone.so": ["f"]})},
        "empty": {"linux/libempty.so": b""},
        "windows": {"win/demo.dll": library(os="win")},
    }


def folder_of(name, files):
    for member, data in files.items():
        Path(name, member).parent.mkdir(parents=True, exist_ok=True)
        Path(name, member).write_bytes(data)
    return name


@pytest.fixture
def targets():
    """One of each kind."""
    libs.demo_dist("dist")
    return [
        *(str(jar(f"{name}.jar", files)) for name, files in pieces().items()),
        str(jar("plain.jar", classes(body=""))),
        folder_of("loose", {"libdemo.so": library()}),
        "dist",
        "gone.jar",
    ]


@properties
@given(data=st.data())
def test_order_changes_nothing_and_nothing_is_dropped(targets, data):
    asked = data.draw(st.lists(st.sampled_from(targets), min_size=2, max_size=4, unique=True))
    systems = data.draw(st.lists(st.sampled_from(SYSTEMS), min_size=1, max_size=3, unique=True))
    result = packager.verify_load(asked, system=systems, static=True)
    other = packager.verify_load(data.draw(st.permutations(asked)), system=systems[::-1], static=True)
    assert (set(other.bundles), set(other.nothing_to_load)) == (set(result.bundles), set(result.nothing_to_load))
    named = {*(target_result.target.partition("/")[0] for target_result in result.bundles), *result.nothing_to_load}
    assert named >= set(asked)
    assert {target_result.system for target_result in result.bundles} >= {
        system.partition("@")[0] for system in systems
    }


@properties
@given(data=st.data())
def test_a_jar_a_folder_and_a_nested_jar_get_the_same_findings(data):
    chosen = data.draw(st.lists(st.sampled_from(list(pieces())), unique=True))
    files = {name: content for piece in ["class", *chosen] for name, content in pieces()[piece].items()}
    flat, system = jar(files=files), data.draw(st.sampled_from(SYSTEMS))
    forms = [
        flat,
        folder_of(libs.fresh("app.jar.d"), files),
        jar("boot.jar", {"BOOT-INF/lib/app.jar": flat.read_bytes()}),
    ]
    first, *others = (
        sorted(
            (each.code, each.severity, each.file.removesuffix(".d"))
            for result in checked(form, system=system)
            for each in result.findings
        )
        for form in forms
    )
    assert others == [first, first]


@properties
@given(data=st.data())
def test_no_damaged_library_passes(data):
    sound = library()
    cut = st.integers(0, len(sound) - 1).map(lambda size: sound[:size])
    damaged = data.draw(st.one_of(cut, st.binary(max_size=100), st.just(sound.decode(errors="replace").encode())))
    files = {"linux/libgood.so": library("Java_a_Good_f"), LINUX: damaged}
    for target in (
        jar(files=files),
        folder_of(libs.fresh("loose"), files),
        folder_of(libs.fresh("c"), files | classes()),
    ):
        assert "malformed-binary" in found(checked(target))


def test_each_cpu_of_a_system(run):
    files = {"osx-aarch64/libdemo.dylib": library(os="osx", arch="aarch64"), LINUX: library()}
    systems = ["macos-15", "macos-27", "debian-12", "debian-12@x86_64", "debian-12@arm64"]
    assert [(each.system, each.platform, each.ok) for each in checked(jar(files=files), system=systems)] == [
        ("macos-15", "osx-cpu", False),
        ("macos-15", "osx-aarch64-cpu", True),
        ("macos-27", "osx-aarch64-cpu", True),
        ("debian-12", "linux-cpu", True),
        ("debian-12", "linux-aarch64-cpu", False),
    ]
    for system, words in {"alpine@sparc": "unknown CPU", "macos-27@amd64": "cannot run"}.items():
        status, _, err = run("verify-load", "app.jar", "--system", system)
        assert (status, words in err) == (2, True)


def test_a_folder_and_a_tree_on_a_system_that_they_are_not_for():
    libs.demo_dist("dist")
    for target in (folder_of("loose", {"libdemo.so": library()}), "dist"):
        by_system = {each.system: codes(each) for each in checked(target, system=["windows-10", "debian-12"])}
        assert by_system == {"windows-10": ["unsupported-platform"], "debian-12": []}


@pytest.mark.slow
def test_our_own_jars_serve_the_systems_together():
    for platform in ("linux-cpu", "win-cpu"):
        recipe = libs.demo_package(Path(platform), platform)
        recipe.write_text(f'maven = {{ group = "org.example" }}\n{recipe.read_text()}')
        packager.make_bundles(recipe=recipe, jar=True, static=True)
    linux, windows = (next(Path("dist").rglob(f"*-{name}-x86_64.jar")) for name in ("linux", "win"))
    for systems in (["centos-7", "alpine", "windows-10"], ["windows-10", "alpine", "centos-7"], ["windows-10"]):
        failing = {each.system for each in checked(linux, system=systems) if not each.ok}
        assert failing == set(systems) - {"centos-7"}
    results = checked(linux, windows, system=["centos-7", "windows-10"])
    assert [(each.system, each.ok) for each in results] == [("centos-7", True), ("windows-10", True)]


@pytest.mark.slow
def test_a_failed_smoke_test_is_the_only_thing_to_fix():
    app = jar(files=classes(body="public static void main(String[] args) { throw new Error(); }") | {LINUX: library()})
    options = {"smoke": "com.example.Demo", "require": "ran", "static": False}
    assert found(checked(app, **options)) == ["run-failed"]
    Path("packager.toml").write_text('[[verify.accept]]\ncode = "run-failed"\nreason = "It is flaky."')
    assert found(checked(app, **options)) == ["level-not-reached"]


@pytest.mark.slow
def test_a_smoke_test_runs_with_no_native_code():
    app = jar(files=classes(body="public static void main(String[] args) {}"))
    assert found(checked(app, smoke="NoSuchClass", require="ran", static=False)) == ["run-failed"]
    assert [each.level for each in checked(app, smoke="com.example.Demo", require="ran", static=False)] == ["ran"]
    on_a_mac = checked(app, smoke="com.example.Demo", require="ran", static=False, system="macos-27")
    assert found(on_a_mac) == ["level-not-reached"]


@pytest.mark.parametrize(
    ("arguments", "status", "oks"),
    [
        (["app.jar", "--system=debian-12", "--system=windows-10"], 1, [True, False]),
        (["app.jar", "--report=report.json"], 0, [True]),
        (["gone.jar"], 1, [False]),
        (["gone.jar", "gone"], 1, [False, False]),
        (["app.jar", "--system=unknown"], 2, []),
    ],
)
def test_json_is_always_printed_and_valid(run, arguments, status, oks):
    jar()
    outcome = run("verify-load", "--static", "--json", *arguments)
    document = json.loads(outcome.out)
    jsonschema.validate(document, SCHEMA)
    assert (outcome.status, document["format"], document["ok"]) == (status, 1, status == 0)
    assert [result["ok"] for result in document["bundles"]] == oks
    assert all(json.loads(path.read_text()) == document for path in Path().glob("report.json"))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document | {"format": 2}, SCHEMA)
