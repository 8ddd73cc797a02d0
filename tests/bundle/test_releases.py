"""Nothing wrong is released, and nothing is lost."""

import json
import os
import shutil
import struct
import tempfile
import zipfile
from itertools import pairwise
from pathlib import Path

import pytest

import libs
import packager
from helpers import codes, contents, finish, killed_at, result_of_one
from libs import build
from packager.binary import read_library
from packager.files import disk
from packager.support.versions import oldest_first

TREE = Path("dist/t-1.0.0")


def bundle(version="1.0.0", name="t", export="a", platform="linux-cpu", **options):
    os_name = platform.partition("-")[0]
    main = libs.NAMES[os_name].format("a")
    build(os_name, f"in/{main}", [export])
    result = packager.make_bundles(
        recipe=libs.recipe(platform, main, name=name, version=version), static=True, **options
    )
    assert result.ok, result
    return result.bundles[0]


def move(old, new, how=shutil.move):
    how(TREE / old, TREE / new)
    index = (TREE / "files.txt").read_text()
    (TREE / "files.txt").write_text((index if (TREE / old).exists() else "") + index.replace(f"{old}/", f"{new}/"))


@pytest.mark.parametrize("fault", ["other os", "other flavor", "damaged copy", "other version", "other name"])
def test_a_folder_that_disagrees_with_its_manifest(run, fault):
    bundle()
    if fault == "other os":
        move("cpu/linux", "cpu/win")
    elif fault in ("other flavor", "damaged copy"):
        move("cpu", "cu118", shutil.copytree)
        if fault == "damaged copy":
            (TREE / "cu118/linux/native/lib/liba.so.gz").write_bytes(b"junk")
    else:
        TREE.rename("dist/t-2.0.0" if fault == "other version" else "dist/u-1.0.0")
    status, _, err = run("publish", "out")
    assert (status, "belongs in t-1.0.0/cpu/linux" in err, contents("out")) == (1, True, {})
    assert "misplaced-bundle" in run("verify-load", "--static").out
    assert run("loader", "--package=a", "--url=http://127.0.0.1").status == 1


@pytest.mark.parametrize("change", [-1, -3, -4, -9, 1, 5])
def test_a_zst_that_is_a_few_bytes_short_or_long(run, change):
    bundle()
    path = TREE / "cpu/linux/native/lib/liba.so.zst"
    data = path.read_bytes()
    path.write_bytes(data[:change] if change < 0 else data + bytes(change))
    assert codes(result_of_one("dist")) == ["checksum-mismatch"]
    assert (run("publish", "out").status, contents("out")) == (1, {})


@pytest.fixture(params=["this disk", "another disk"])
def elsewhere(request, tmp_path):
    with tempfile.TemporaryDirectory(dir=tmp_path if request.param == "this disk" else "/dev/shm") as folder:
        yield Path(folder)


@pytest.mark.slow
@pytest.mark.parametrize("linked", ["dist", "dist/t-1.0.0", "dist/t-1.0.0/cpu", "dist/maven"])
def test_a_symlinked_folder_in_the_output(elsewhere, linked):
    Path(linked).parent.mkdir(parents=True, exist_ok=True)
    Path(linked).symlink_to(elsewhere)
    for export in ("first", "second"):
        bundle(export=export, jar_group="org.example")
        bundle(export=export, jar_group="org.example", out="plain")
        assert contents(elsewhere) == contents(linked.replace("dist", "plain")) != {}
    packager.publish_dist("out")
    assert contents("out/t-1.0.0") == contents("plain/t-1.0.0")


@pytest.mark.slow
def test_a_kill_while_writing_through_a_link_loses_nothing(elsewhere, spawn):
    Path("dist").mkdir()
    TREE.symlink_to(elsewhere)
    for step in range(1, 100):
        bundle(export=f"old{step}")
        build("linux", "in/liba.so", [f"new{step}"])
        if finish(spawn("bundle", "--static", "--recipe=t-linux-cpu.toml", prelude=killed_at(3 * step)))[0] == 0:
            break
        assert result_of_one("dist").ok
        assert not list(elsewhere.rglob(".*"))
    assert step > 5


@pytest.mark.parametrize("name", ["t", "paddlepaddle"])
def test_a_snapshot_does_not_take_the_place_of_its_release(run, name):
    bundle("1.0.0-SNAPSHOT", name, export="snapshot")
    packager.publish_dist("out")
    assert run("fetch", "out", "--product", name, "--version=1.0.0").status == 1
    bundle("1.0.0", name, export="release")
    packager.publish_dist("out")
    for version, export in (("1.0.0", "release"), ("1.0.0-SNAPSHOT", "snapshot")):
        assert read_library(libs.fetched("linux", name, version, "out") / "liba.so").exports == {export}
        assert result_of_one("out", version=version).version == version


def test_a_revision_replaces_a_published_bundle(run):
    bundle(export="faulty")
    packager.publish_dist("out")
    shutil.rmtree("dist")
    bundle(export="fixed", out="again")
    assert "--revision" in run("publish", "out", "--dist=again").err
    assert run("fetch", "out", "--product=t", "--version=1.0.0-1").status == 1
    assert run("bundle", "--static", "--jar", "--recipe=t-linux-cpu.toml", "--revision=1").status == 0
    packager.publish_dist("out")
    assert read_library(libs.fetched("linux", version="1.0.0-1", dist="out") / "liba.so").exports == {"fixed"}
    assert read_library(libs.fetched("linux", dist="out") / "liba.so").exports == {"faulty"}
    assert "t-1.0.0-1/cpu/linux" in packager.generate_loader("a", "http://127.0.0.1", dist="out")
    assert [path.name for path in Path("dist").rglob("*.jar")] == ["t-native-cpu-1.0.0-1-linux-x86_64.jar"]
    assert run("bundle", "--recipe=t-linux-cpu.toml", "--revision=0").status == 2


@pytest.mark.slow
def test_a_revision_is_fetched_into_the_folder_that_djl_reads():
    build("linux", "in/libpaddle_inference.so", ["p"])
    assert packager.make_bundles("linux-cpu", source="in", version="2.3.2", revision=2, static=True).ok
    assert packager.fetch_bundle("dist", "2.3.2-2", client="djl-0.27").name == "2.3.2-cpu-linux-x86_64"


def test_a_rebuild_leaves_no_jar_of_the_earlier_build():
    def jars():
        return sorted(
            path.name.partition("1.0.0")[2]
            for path in Path("dist/maven").rglob("t-native-cpu-*")
            if path.suffix not in (".md5", ".sha256")
        )

    for platform in ("linux-cpu", "win-cpu"):
        bundle(platform=platform, jar_group="org.example")
    everything = jars()
    bundle()
    assert jars() == everything, "it is still right"
    bundle(export="changed")
    assert [name for name in jars() if ".sha1" not in name] == ["-win-x86_64-cyclonedx.json", "-win-x86_64.jar", ".pom"]
    bundle(platform="win-cpu", export="changed", jar_group="org.other")
    assert not contents("dist/maven/org/example")
    assert result_of_one(next(Path("dist/maven/org/other").rglob("*.jar"))).ok


def test_the_order_of_versions():
    ordered = [
        "1.9",
        "2.0.0-beta2",
        "2.0.0rc0",
        "2.0.0-rc1",
        "2.0.0-rc10",
        "2.0.0-SNAPSHOT",
        "2.0.0",
        "2.0.0-2",
        "2.0.0-10",
        "2.0.1",
        "10.0",
    ]
    assert all(oldest_first(old) < oldest_first(new) for old, new in pairwise(ordered))


def test_the_loader_takes_the_release_and_one_product(run):
    command = ("loader", "--package=a", "--url=http://127.0.0.1")
    for version in ("2.0.0", "2.0.0-rc1"):
        bundle(version)
    assert ("t-2.0.0/cpu" in run(*command).out, "rc1" in run(*command).out) == (True, False)
    bundle(name="u")
    assert (run(*command).status, "t and u" in run(*command).err) == (2, True)
    assert "u-1.0.0/cpu" in run(*command, "--product=u").out


def test_repeated_options_are_not_dropped_silently(tmp_path, run):
    linux, win = (libs.demo_package(tmp_path / platform, platform) for platform in ("linux-cpu", "win-cpu"))
    for number, platforms in enumerate(([], ["--platform", "linux", "win"])):
        assert run("bundle", "--static", "--recipe", linux, "--recipe", win, f"--out={number}", *platforms).status == 0
        assert [result.platform for result in packager.verify_load(str(number), static=True).bundles] == [
            "linux-cpu",
            "win-cpu",
        ]
    twin = libs.demo_package(tmp_path / "twin", salt=1)
    assert "both write" in run("bundle", "--static", "--recipe", linux, "--recipe", twin).err
    assert "only the last" in run("verify-load", "0", "--static", "--platform=win", "--platform=linux").err
    bad, good = (build("linux", f"lib{name}.so", ["jni"], {"libmain.so": [name]}) for name in ("gone", "main"))
    assert run("verify-load", "0", "--static", "--platform=linux", "--consumer", bad, "--consumer", good).status == 1


def test_only_the_tools_own_files_leave_its_cache(run, own_cache):
    theirs = [
        "scratch/notes.txt",
        f"scratch/{'a' * 12}/x",
        f"downloads/{'b' * 64}/x",
        "downloads/a.zip",
        "tools/wine/x",
        "results/run1/x",
    ]
    for name in theirs:
        (own_cache / name).parent.mkdir(parents=True, exist_ok=True)
        (own_cache / name).write_text("mine")
    bundle()
    assert run("cache", "clear").status == 0
    assert sorted(name for name in contents(own_cache) if not name.startswith("locks/")) == sorted(theirs)


def test_clearing_the_cache_spares_what_a_running_command_uses(run, spawn, site, own_cache):
    build("linux", site.root / "liba.so", ["a"], {"libb.so": ["b"]})
    build("linux", site.root / "libb.so", ["b"])
    pins = [
        f'url = "{site.url}/{name}"\nsha256 = "{disk.sha256(site.root / name)}"\n' for name in ("liba.so", "libb.so")
    ]
    Path("r.toml").write_text(
        'platform = "linux"\nname = "t"\nmain = ["liba.so"]\n[versions."1"]\n{}[sources.b]\n{}'.format(*pins)
    )
    cleared = []

    def clear_before_the_second_download(handler):
        if handler.path.endswith("libb.so"):
            cleared.append(finish(spawn("cache", "clear"))[0])

    site.fault = clear_before_the_second_download
    assert (finish(spawn("bundle", "--static", "--recipe=r.toml"))[0], cleared) == (0, [0])
    run("cache", "clear")
    assert not contents(own_cache / "downloads")


def with_a_certificate(path):
    """Adds a CMS blob to an ad-hoc signature. It lies past the signed pages, so they still match."""
    data = path.read_bytes()
    start = data.rindex(bytes.fromhex("fade0cc0"))
    directory = data[start + struct.unpack_from(">I", data, start + 16)[0] :]
    index = struct.pack(">7I", 0xFADE0CC0, 40 + len(directory), 2, 0, 28, 0x10000, 28 + len(directory))
    path.write_bytes(data[:start] + index + directory + struct.pack(">II4s", 0xFADE0B01, 12, b"cert"))
    return path.read_bytes()


@pytest.mark.parametrize(("reference", "replaced"), [("@rpath/libc.dylib", False), ("/opt/libc.dylib", True)])
def test_a_developer_id_signature_is_kept_or_its_loss_is_reported(reference, replaced):
    build("osx", "in/libc.dylib", ["c"], arch="aarch64")
    original = with_a_certificate(build("osx", "in/libb.dylib", ["b"], {reference: ["c"]}, arch="aarch64"))
    build("osx", "in/liba.dylib", ["a"], {"@rpath/libb.dylib": ["b"]}, arch="aarch64")
    for _ in range(2):  # the second run reuses the first
        (result,) = packager.make_bundles(recipe=libs.recipe("osx-aarch64-cpu", "liba.dylib")).bundles
        assert [(f.code, f.file) for f in result.findings] == (
            [("signature-replaced", "libb.dylib")] if replaced else []
        )
    folder = libs.fetched("osx-aarch64-cpu")
    assert ((folder / "libb.dylib").read_bytes() != original) == replaced
    assert ("vendor's signature" in json.dumps(json.loads((folder / "manifest.json").read_text()))) == replaced


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["files.txt", "cpu/linux/manifest.json", "cpu/linux/native/lib/liba.so.gz", "cpu/linux/extra", "../.packager.lock"],
)
def test_a_fifo_in_a_tree_hangs_nothing(spawn, name):
    bundle()
    (TREE / name).unlink(missing_ok=True)
    os.mkfifo(TREE / name)
    commands = [
        ("publish", "out"), ("verify-load", "--static"), ("fetch", "dist", "--product=t", "--version=1.0.0"),
        ("loader", "--package=a", "--url=http://127.0.0.1"), ("verify-load", TREE / name),
        ("bundle", "--static", "--recipe=t-linux-cpu.toml", "--from", TREE / name),
        ("bundle", "--static", "--recipe=t-linux-cpu.toml"),
    ]  # fmt: skip
    statuses = [finish(spawn(*command), timeout=30)[0] for command in commands]
    assert statuses[0] == (0 if name.endswith(("extra", "lock")) else 1)
    assert set(statuses) <= {0, 1, 2}


def test_a_name_outside_latin_1_survives_a_jar():
    build("linux", "in/lib库.so", ["a"])
    assert packager.make_bundles(recipe=libs.recipe("linux", "lib库.so"), static=True, jar_group="org.example").ok
    (jar,) = Path("dist").rglob("*.jar")
    with zipfile.ZipFile(jar) as opened:
        assert b"lib\\u5e93.so" in opened.read("native/lib/t.properties")
    assert result_of_one(jar).findings == ()
