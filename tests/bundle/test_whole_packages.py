"""Bundles whose files keep their folders: what they hold, and what is refused."""

import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

import build_helper
import cross_compiling
import kit
import libs
import packager
from helpers import codes, contents, need, output_of, result_of_one
from packager.binary import read_library
from packager.formats import compiled_loader, manifest
from whole_packages import bundled, errors_of

SOURCE = '[platforms.linux-cpu]\npath = "prefix"'


def manifest_of(platform="linux"):
    return json.loads(next(Path("dist").glob(f"*/cpu/{platform}/manifest.json")).read_text())


def files_of(platform="linux"):
    """By path, without the tag of private names."""
    return {re.sub("-[0-9a-f]{8}", "-TAG", file["name"]): file for file in manifest_of(platform)["files"]}


def attempt(keys, **options):
    Path("kit.toml").write_text(f'name = "kit"\nversion = "1.0"\n{keys}\n{SOURCE}')
    return packager.make_bundles(recipe="kit.toml", **({"static": True} | options))


def fetched(platform="linux-cpu", **options):
    return packager.fetch_bundle("dist", "1.0", product="kit", platform=platform, cache_dir="cache", **options)


def test_files_keep_their_folders_and_modes_and_bring_what_they_name():
    kit.install("prefix")
    (Path("prefix/share/kit") / "left by the user").write_text("a secret")
    jar = bundled("kit", kit.KEYS + SOURCE)
    assert {name: (file["kind"], file["mode"]) for name, file in files_of().items()} == {
        "bin/kit": ("program", "755"),
        "lib/kit/plug.so": ("plugin", "755"),
        **{
            f"lib/{name}": ("library", "755")
            for name in (
                *("libkit-TAG.so.1", "libpackager_variables-TAG.so", "libbase-TAG.so.1"),
                *("liblate.so.2", "liblate-TAG.so.2", "libpackager-TAG.so", "libpackager_helper.so"),
            )
        },
        "share/extra/run me.sh": ("data", "755"),
        **{f"share/extra/{name}": ("data", "644") for name in ("settings.conf", ".hidden/数据.gz", "empty")},
        **dict.fromkeys(("share/kit/greeting.txt", manifest.NOTICES, manifest.FILE_LIST), ("data", "644")),
    }
    with zipfile.ZipFile(jar) as archive:
        assert [name for name in archive.namelist() if bytes(Path("prefix").absolute()) in archive.read(name)] == []
    sbom = json.loads(next(Path("dist").rglob("sbom.cdx.json")).read_text())
    kinds = {each["name"]: (each["type"], each.get("purl", "")[:13]) for each in sbom["components"]}
    assert (kinds["bin/kit"], kinds["share/extra/empty"]) == (
        ("application", "pkg:conda/kit"),
        ("file", "pkg:conda/kit"),
    )


def test_the_bundle_does_not_depend_on_where_the_prefix_was():
    identities = set()
    for folder in ("one/prefix", "two/prefix"):
        kit.install(folder)
        bundled("kit", kit.KEYS + SOURCE.replace("prefix", folder))
        identities.add(files_of()["share/extra/settings.conf"]["sha256"])
    assert len(identities) == 1


@pytest.mark.parametrize(
    ("keys", "is_stripped"),
    [("", True), ("strip = false", False), ('components.all = { files = ["libbase*"], keep = true }', False)],
)
def test_debugging_data_is_removed(keys, is_stripped):
    base = kit.install("prefix") / "lib/libbase.so.1"
    output_of(need("patchelf"), "--set-rpath", "/a/long/path" * 50, base)  # which leaves that data in mid-file
    assert attempt(f'libraries = ["kit"]\n{keys}', static=False).bundles[0].level == "loaded"
    (shipped,) = fetched().glob("lib/libbase*")
    assert (".debug_info" in output_of(need("llvm-objdump"), "-h", shipped)) != is_stripped
    assert (shipped.read_bytes() == base.read_bytes()) == ("keep" in keys)


def test_what_is_opened_by_name_is_shipped_in_a_flat_bundle_too():
    kit.install("prefix")
    (result,) = attempt('main = ["libkit.so.1"]').bundles
    assert (manifest_of()["format"], manifest_of()["runtime"][:1], "liblate.so.2" in files_of()) == (
        1,
        ["liblate.so.2"],
        True,
    )
    assert "unreachable-data" in codes(result, "warning")
    attempt('main = ["libkit.so.1"]\nleave_out = ["liblate*"]')
    assert "liblate.so.2" not in files_of()


def test_a_named_library_that_cannot_load_is_left_out_with_a_note():
    libs.build("linux", kit.install("prefix") / "lib/liblate.so.2", ["late"], {"libabsent.so.1": []})
    (result,) = attempt('libraries = ["kit"]').bundles
    assert (result.ok, "liblate.so.2 (lacks libabsent.so.1)" in " ".join(result.notes)) == (True, True)


def test_a_prefix_with_no_room_leads_nowhere_and_is_reported():
    kit.install("prefix", with_records=False)
    (result,) = attempt('libraries = ["kit"]\ndata = ["share/kit"]').bundles
    assert "unreachable-data" in codes(result, "warning")
    assert not any(bytes(Path("prefix").absolute()) in data for data in contents(fetched()).values())


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('libraries = ["kti"]', "The nearest are: kit"),
        ('programs = ["kitt"]', "The nearest are: kit"),
        ('libraries = ["kit"]\ndata = ["share/extras"]', "The nearest are: share/extra,"),
        ('libraries = ["kit"]\ndata = ["../outside"]', "which `data` names"),
        ('libraries = ["kit"]\nplugins = ["share/kit"]', "which `plugins` names"),
        ('programs = ["settings.conf"]', "no native program"),
        ('libraries = ["kit"]\nenvironment = { "A B" = "c" }', "a variable's name"),
        ('libraries = ["kit"]\nenvironment = { A = "b\\nopen x" }', "one line"),
        ('data = ["share"]', "This key is required"),
    ],
)
def test_a_mistake_names_its_key(keys, words):
    kit.install("prefix")
    with pytest.raises(packager.PackagerError, match=words):
        attempt(keys)
    assert not Path("dist").exists()


def test_a_program_a_plug_in_and_a_variable_are_checked():
    prefix = kit.install("prefix")
    kit.shared(prefix / "lib/kit/broken.so", "int absent(void); int call(void) { return absent(); }")
    assert [each.code for each in errors_of(attempt('libraries = ["kit"]\nplugins = ["lib/kit"]'))] == [
        "missing-symbol"
    ]
    result = attempt('libraries = ["kit"]\nenvironment = { A = "{root}/share/extra" }')
    assert [(each.code, each.fix) for each in errors_of(result)] == [("missing-file", "Name it under `data`.")]
    kit.shared(prefix / "lib/libkit.so.1", "int other(void) { return 1; }")
    assert [(each.code, each.file) for each in errors_of(attempt('programs = ["kit"]'))] == [("missing-symbol", "kit")]
    (prefix / "lib/libbase.so.1").unlink()
    assert [each.code for each in errors_of(attempt('programs = ["kit"]'))] == ["missing-dependency"]


@pytest.mark.parametrize("path", ["../evil", "/evil", "lib/../../evil", "lib\\evil", "C:evil", "lib//evil", "bin"])
def test_a_manifest_cannot_lead_outside(path, run):
    kit.install("prefix")
    attempt('libraries = ["kit"]\nprograms = ["kit"]')
    keys = manifest_of()
    next(file for file in keys["files"] if file["name"].endswith("greeting.txt"))["name"] = path
    next(Path("dist").glob("*/cpu/linux/manifest.json")).write_text(json.dumps(keys))
    status, _, err = run("fetch", "dist", "--version=1.0", "--product=kit", "--cache-dir=cache")
    assert (status, "legal path" in err or "one name" in err, contents("cache")) == (1, True, {})


def test_the_identity_covers_the_variables():
    kit.install("prefix")
    bundled("kit", kit.KEYS + SOURCE)
    path = next(Path("dist").glob("*/cpu/linux/manifest.json"))
    path.write_text(path.read_text().replace("KIT_HOME", "LD_PRELOAD"))
    with pytest.raises(packager.PackagerError, match="does not agree"):
        fetched()


def test_djl_refuses_it(run):
    kit.install("prefix")
    Path("p.toml").write_text(f'name = "paddlepaddle"\n{kit.KEYS}{SOURCE}')
    assert run("bundle", "--recipe=p.toml", "--static").status == 0
    for command in (["bundle", "--recipe=p.toml"], ["verify-load", "dist"], ["fetch", "dist", "--version=1.0"]):
        status, _, err = run(*command, "--client=djl-0.27")
        assert (status, "flat bundles only" in err) == (2, True), err


@pytest.mark.parametrize("os_name", ["win", "osx"])
def test_other_systems(os_name):
    """On macOS a filled slot must keep the signature valid, which the check of the fetched folder shows."""
    prefix, names = Path("prefix").absolute(), libs.NAMES[os_name]
    folder = prefix / ("Library/bin" if os_name == "win" else "lib")
    base = "base.dll" if os_name == "win" else "@rpath/libbase.dylib"
    libs.build(os_name, folder / names.format("base"), ["base"], soname=base)
    code = f'__attribute__((used)) const char path[9000] = "{prefix}/share/kit";'
    libs.build(os_name, folder / names.format("kit-2"), ["kit"], {base: ["base"]}, code=code)
    libs.build(os_name, folder.parent / "lib/kit" / names.format("plug"), ["plug"], {base: ["base"]})
    (prefix / "conda-meta").mkdir()
    (prefix / "conda-meta/history").touch()
    keys = f'version = "1.0"\nlibraries = ["kit"]\nplugins = ["lib/kit"]\n[platforms.{os_name}-cpu]\npath = "prefix"'
    bundled("kit", keys, platforms=())
    place = "bin" if os_name == "win" else "lib"
    expected = [f"{place}/{names.format(name)}" for name in ("kit-2-TAG", "base-TAG", "packager_helper")]
    assert {*expected, f"lib/kit/{names.format('plug')}"} == {name for name in files_of(os_name) if "/" in name}
    installed = fetched(f"{os_name}-cpu")
    (main,) = installed.glob(f"{place}/*kit-2-*")
    assert (bytes(installed) + b"///" in main.read_bytes(), read_library(main).defects) == (True, ())
    assert [each.code for each in result_of_one(installed).findings] == []


def test_publish_diff_and_slim(run):
    kit.install("prefix")
    libs.build("win", "windows/bin/kit.dll", ["kit"])
    Path("windows/share/extra").mkdir(parents=True)
    Path("windows/share/extra/file").write_text("data")
    windows = '\n[platforms.win-cpu]\npath = "windows"\nprograms = []\nenvironment = { KIT_HOME = "x" }'
    jar = shutil.copy(bundled("kit", kit.KEYS + SOURCE + windows), "old.jar")
    assert run("publish", "bucket").status == 0
    assert packager.verify_load(["bucket", jar], static=True).ok
    packager.slim(jar, system="debian-12", out="slim.jar")
    assert [name for name in zipfile.Path("slim.jar").root.namelist() if "-win-" in name] == []
    assert result_of_one("slim.jar").ok

    shutil.rmtree("prefix")
    record = kit.install("prefix", base=43) / "conda-meta/kit-1.0-0.json"
    record.write_text(record.read_text().replace('"1.0"', '"1.1"'))
    Path("prefix/share/extra/empty").unlink()
    shutil.rmtree("dist")
    bundled("kit", kit.KEYS.replace("1.0", "1.1") + SOURCE + windows)
    status, out, _ = run("diff", jar, "dist", "--platform=linux-cpu")
    assert (status, "package kit: 1.0 0 -> 1.1 0" in out, "added" in out) == (0, True, False), out
    assert "removed share/extra/empty" in out


def test_the_committed_helpers_and_classes_are_those_of_their_sources():
    assert output_of(need("clang"), "-dumpversion").startswith(f"{cross_compiling.CLANG_VERSION}.")
    builders = {
        build_helper.HELPER_FOLDER: build_helper.build_jvm_helper,
        build_helper.VARIABLES_FOLDER: build_helper.build_variables_library,
    }
    for folder, build in builders.items():
        for path in folder.glob("*-*"):
            assert build(*path.name.split("-")) == path.read_bytes(), path
    with zipfile.ZipFile(compiled_loader.CLASSES) as classes:
        assert build_helper.build_loader_classes() == {name: classes.read(name) for name in classes.namelist()}


def test_every_name_of_a_plug_in_and_what_a_settings_file_names_can_be_opened():
    prefix = kit.install("prefix")
    (prefix / "lib/kit/plug.so.8").symlink_to("plug.so")
    (prefix / "share/extra/settings.conf").write_text('driver = "libunused.so.1"')
    assert attempt('libraries = ["kit"]\nplugins = ["lib/kit"]\ndata = ["share/extra"]').ok
    folder = fetched()
    script = "import ctypes, sys; print(getattr(ctypes.CDLL(sys.argv[1]), sys.argv[2])())"
    for path, function, answer in (
        ("kit/plug.so", "plug", 43),
        ("kit/plug.so.8", "plug", 43),
        ("libunused.so.1", "unused", 0),
    ):
        assert output_of(sys.executable, "-c", script, folder / "lib" / path, function) == f"{answer}\n"


def test_a_program_with_several_names_is_stored_once():
    prefix = kit.install("prefix")
    (prefix / "bin/kit-too").symlink_to("kit")
    jar = bundled("kit", kit.KEYS.replace('programs = ["kit"]', 'programs = ["kit", "kit-too"]') + SOURCE)
    assert [Path(name).name for name in zipfile.Path(jar).root.namelist() if "/bin/kit" in name] == ["kit"]
    folder = fetched()
    assert (folder / "bin/kit-too").samefile(folder / "bin/kit")
    assert kit.GREETING in output_of(folder / "bin/kit-too")
    assert (result_of_one(jar, static=False).level, result_of_one(folder).findings) == ("loaded", ())


def test_a_program_may_bring_its_own_jvm():
    kit.shared("prefix/lib/server/libjvm.so", "int JVM_OnlyHere(void) { return 7; }")
    source = '#include <stdio.h>\nint JVM_OnlyHere(void); int main(void) { return printf("%d", JVM_OnlyHere()) < 0; }'
    kit.compile_c("prefix/bin/kit", source, "prefix/lib/server/libjvm.so", "-Wl,-z,now,-rpath,$ORIGIN/../lib/server")
    bundled("kit", f'version = "1.0"\nprograms = ["kit"]\nplugins = ["lib/server"]\n{SOURCE}')
    assert output_of(fetched() / "bin/kit") == "7"
