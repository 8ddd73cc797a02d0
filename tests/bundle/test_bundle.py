"""`bundle` on small packages: what it makes, what it refuses, and what survives a fault."""

import gzip
import hashlib
import itertools
import json
import shutil
import signal
import time
import zipfile
import zlib
from pathlib import Path

import pytest
import zstandard

import libs
import packager
from helpers import STRIDES, codes, contents, disk_full_at, finish, killed_at, result_of_one
from packager.formats import compress

PLATFORMS = ["linux-cpu", "win-cpu", "osx-cpu", "osx-aarch64-cpu"]


def manifest_in(folder):
    (path,) = Path(folder).rglob("manifest.json")
    return json.loads(path.read_text())


@pytest.mark.parametrize("platform", PLATFORMS)
def test_relocation_turns_a_failure_into_a_pass(tmp_path, platform):
    recipe = libs.demo_package(tmp_path, platform)
    sources = contents("package")
    assert "unreachable-dependency" in codes(result_of_one("package"))
    assert packager.make_bundles(recipe=recipe, static=True).ok
    assert result_of_one("dist").findings == ()
    assert contents("package") == sources
    stems = [name.removeprefix("lib").partition(".")[0] for name in manifest_in("dist")["load_order"]]
    helper = ["packager_preload"] if platform == "win-cpu" else []
    assert stems == ["leaf", "mid", "plugin", *helper, "main"]


@pytest.fixture(params=[compress.LARGEST_AT_ONCE, 0], ids=["deflated at once", "deflated in pieces"])
def _either_deflater(request, monkeypatch):
    monkeypatch.setattr(compress, "LARGEST_AT_ONCE", request.param)


@pytest.mark.usefixtures("_either_deflater")
def test_the_tree_and_its_manifest(tmp_path):
    tree = libs.demo_dist("dist", padding=3 << 20) / "demo-1.0.0"
    manifest = manifest_in(tree)
    assert (tree / "files.txt").read_text().split() == [
        f"cpu/linux/native/lib/{f['name']}.gz" for f in manifest["files"]
    ]
    for file in manifest["files"]:
        stem = tree / "cpu/linux/native/lib" / file["name"]
        first_member = zlib.decompressobj(31)
        data = first_member.decompress(Path(f"{stem}.gz").read_bytes())
        assert (first_member.eof, first_member.unused_data) == (True, b"")
        assert data == zstandard.decompress(Path(f"{stem}.zst").read_bytes())
        assert (len(data), hashlib.sha256(data).hexdigest()) == (file["size"], file["sha256"])
    main = next(file for file in manifest["files"] if file["name"] == "libmain.so")
    assert (main["dependencies"], main["license"]) == (["libmid.so"], "MIT")
    assert "set its search path to $ORIGIN" in main["edits"]
    assert b"The demo's terms." in gzip.decompress(next(tree.rglob("*NOTICES.txt.gz")).read_bytes())
    assert str(libs.WORK) not in json.dumps(manifest)


@pytest.mark.slow
@pytest.mark.usefixtures("_either_deflater")
def test_the_same_inputs_give_the_same_bytes_on_any_number_of_cores(tmp_path, monkeypatch):
    recipe = libs.demo_package(tmp_path, padding=20 << 20)
    for cores in (1, 5):
        monkeypatch.setattr(compress, "CORES", cores)
        assert packager.make_bundles(recipe=recipe, static=True, jar_group="org.example", out=str(cores)).ok
    assert contents("1") == contents("5")


def test_a_second_platform_leaves_the_first_and_foreign_lines_alone():
    index = libs.demo_dist("dist") / "demo-1.0.0/files.txt"
    index.write_text(index.read_text() + "jnilib/other.gz\n")
    before = contents("dist")
    after = contents(libs.demo_dist("dist", "win-cpu"))
    assert set(before.pop("demo-1.0.0/files.txt").split()) < set(index.read_bytes().split())
    assert before.items() <= after.items()
    assert [result.ok for result in packager.verify_load(static=True).bundles] == [True, True]


def test_a_rerun_is_skipped_only_while_nothing_has_changed(tmp_path, run):
    command = ("bundle", "--static", "--recipe", libs.demo_package(tmp_path))
    first = run(*command)
    good = contents("dist")
    again = run(*command)
    assert (again.out, "Nothing has changed" in again.err) == (first.out, True)
    for name in ("cpu/linux/native/lib/libmid.so.zst", "files.txt"):
        path = Path("dist/demo-1.0.0", name)
        path.write_bytes(path.read_bytes().replace(b"libmid", b"libmud") + b"\n")
        assert run(*command).status == 0
        assert contents("dist") == good
    libs.demo_package(tmp_path, salt=1)
    run(*command)
    assert contents("dist") != good


@pytest.mark.slow
def test_kept_files_stay_byte_identical(tmp_path):
    for platform, kept in (("linux-cpu", "libplugin.so"), ("win-cpu", "plugin.dll")):
        recipe = libs.demo_package(tmp_path / platform, platform)
        recipe.write_text(recipe.read_text() + '[components.vendor]\nfiles = ["*plugin*", "*mid*"]\nkeep = true\n')
        (result,) = packager.make_bundles(recipe=recipe).bundles
        assert (result.ok, result.level) == (True, "loaded")
        packed = gzip.decompress(next(Path("dist").rglob(f"{kept}.gz")).read_bytes())
        assert packed == (tmp_path / platform / "package/third_party/b" / kept).read_bytes()


def test_an_executable_stack_is_cleared_only_if_the_recipe_says_so(tmp_path):
    recipe = libs.demo_package(tmp_path)
    libs.build("linux", "package/third_party/b/libleaf.so", ["leaf"], flags=["-z", "execstack"])
    assert codes(packager.make_bundles(recipe=recipe).bundles[0]) == ["executable-stack"]
    recipe.write_text(recipe.read_text() + '[components.leaf]\nfiles = ["libleaf.so"]\nclear_executable_stack = true\n')
    assert packager.make_bundles(recipe=recipe).bundles[0].level == "loaded"


def test_from_an_archive_or_a_url(tmp_path, run, site):
    recipe = libs.demo_package(tmp_path)
    archive = Path(shutil.make_archive(site.root / "package", "gztar", tmp_path, "package"))
    pin = hashlib.sha256(archive.read_bytes()).hexdigest()
    for number, source in enumerate(
        ["package", archive, f"{site.url}/{archive.name}", f"{site.url}/{archive.name}#sha256={pin}"]
    ):
        assert (
            run(
                "bundle", "--static", "--recipe", recipe, "--from", source, "--version=7.0-rc1", f"--out={number}"
            ).status
            == 0
        )
        assert contents(str(number)) == contents("0")


def spoil(how, recipe):
    archive = Path(shutil.make_archive("package", "zip", ".", "package"))
    if how == "hash":
        recipe.write_text(recipe.read_text().replace('"package"', f'"package.zip"\nsha256 = "{"0" * 64}"'))
    elif how == "truncated":
        archive.write_bytes(archive.read_bytes()[:-200])
        recipe.write_text(recipe.read_text().replace('"package"', '"package.zip"'))
    elif how == "os":
        shutil.rmtree("package")
        libs.build("win", "package/lib/main.dll", ["main"])
    elif how == "arch":
        libs.build("linux", "package/lib/libmain.so", ["main"], arch="aarch64")
    elif how == "dependency":
        libs.build("linux", "package/third_party/b/libleaf.so", ["leaf"], {"libtinfo.so.6": ["only_on_the_host"]})
    elif how == "symbol":
        libs.build("linux", "package/third_party/b/libleaf.so", ["other"])
    elif how == "clash":
        libs.build("linux", "package/third_party/c/libleaf.so", ["leaf", "different"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("hash", "is pinned"),
        ("truncated", "not a complete"),
        ("os", "is a package for win"),
        ("arch", "on aarch64"),
        ("dependency", "libleaf.so needs libtinfo.so.6"),
        ("symbol", "missing-symbol"),
        ("clash", "name-clash"),
    ],
)
def test_bad_input_leaves_the_output_as_it_was(tmp_path, run, how, message):
    recipe = libs.demo_package(tmp_path)
    before = contents(libs.demo_dist("dist", salt=1))
    spoil(how, recipe)
    for out in ("dist", "new"):
        status, text, err = run("bundle", "--recipe", recipe, "--out", out)
        assert (status, message in text + err) == (1, True)
    assert contents("dist") == before
    assert not Path("new").exists()


def test_a_jar_is_what_djl_expects(tmp_path, run):
    assert run("bundle", "--static", "--jar", "--recipe", libs.demo_package(tmp_path, "win-cpu")).status == 0
    jar = Path("dist/maven/ai/djl/paddlepaddle/demo-native-cpu/1.0.0/demo-native-cpu-1.0.0-win-x86_64.jar")
    assert result_of_one(jar).findings == ()
    with zipfile.ZipFile(jar) as whole, zipfile.ZipFile("partial.jar", "w") as partial:
        assert b"classifier=cpu-win-x86_64\n" in whole.read("native/lib/demo.properties")
        for name in set(whole.namelist()) - {"native/lib/leaf.dll"}:
            partial.writestr(name, whole.read(name))
    assert [(f.code, f.file) for f in result_of_one("partial.jar").findings] == [("missing-file", "leaf.dll")]


def leftovers(cache):
    return [*(cache / "scratch").glob("*"), *Path("dist").glob(".incoming")]


@pytest.mark.slow
@pytest.mark.parametrize("stride", STRIDES)
def test_a_kill_at_any_step_leaves_a_whole_bundle(tmp_path, spawn, own_cache, stride):
    command = ("bundle", "--static", "--recipe", libs.demo_package(tmp_path, salt=1))
    old, new = contents(libs.demo_dist("old")), contents(libs.demo_dist("new", salt=1))
    seen = []
    for step in itertools.count(1, stride):
        shutil.rmtree("dist", ignore_errors=True)
        shutil.copytree("old", "dist")
        shutil.rmtree(own_cache, ignore_errors=True)
        status, _ = finish(spawn(*command, prelude=killed_at(step)))
        if status == 0:
            break
        assert result_of_one("dist").ok
        seen.append([old, new].index(contents("dist")))
        assert packager.make_bundles(recipe=command[-1], static=True).ok
        assert (contents("dist"), leftovers(own_cache)) == (new, [])
    assert seen == sorted(seen)
    assert set(seen) == {0, 1}


def test_a_full_disk(tmp_path, spawn, own_cache):
    before = contents(libs.demo_dist("dist"))
    command = ("bundle", "--static", "--recipe", libs.demo_package(tmp_path, padding=4 << 20))
    status, err = finish(spawn(*command, prelude=disk_full_at(1 << 20)))
    assert (status, "Make room" in err) == (1, True)
    assert (contents("dist"), leftovers(own_cache)) == (before, [])
    assert finish(spawn(*command))[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption(tmp_path, spawn, own_cache, number):
    before = contents(libs.demo_dist("dist"))
    process = spawn("bundle", "--compression=small", "--recipe", libs.demo_package(tmp_path, padding=60 << 20))
    while not list(own_cache.glob("scratch/*/0/*/*/*/*/*/*.gz")) and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(number)
    assert finish(process)[0] == 130
    assert (contents("dist"), leftovers(own_cache)) == (before, [])


@pytest.mark.slow
def test_several_at_once_on_one_output_and_one_cache(tmp_path, spawn, own_cache):
    recipes = [libs.demo_package(tmp_path / platform, platform) for platform in PLATFORMS]
    processes = [spawn("bundle", "--static", "--recipe", recipe) for recipe in recipes * 2]
    assert [finish(process)[0] for process in processes] == [0] * 8
    assert contents("dist") == contents(libs.demo_dist("alone", *PLATFORMS))
    assert leftovers(own_cache) == []


def test_the_cache_can_be_damaged_seen_and_cleared(tmp_path, run, own_cache):
    command = ("bundle", "--static", "--recipe", libs.demo_package(tmp_path))
    run(*command)
    for path in (own_cache / "results").iterdir():
        path.write_bytes(b"\xff" * 200_000)
    assert "0.4 MB" in run("cache").out
    assert run(*command).status == 0
    assert str(own_cache) in run("cache", "clear").out
    assert not list((own_cache / "results").iterdir())


def test_a_mistyped_pin_is_not_ignored(run):
    assert run("bundle", "--platform=linux-cpu", "--from=http://127.0.0.1:9/a.zip#sha256=abc").status == 2


def test_a_foreign_journal_moves_nothing_outside_its_folder(tmp_path):
    dist = libs.demo_dist("a/dist")
    (dist / ".incoming/new").mkdir(parents=True)
    (dist / ".incoming/planted").write_text("x")
    (dist / ".incoming/journal").write_text("../planted")
    assert result_of_one(dist).ok
    assert not list(tmp_path.rglob("planted"))
