"""`fetch`, and `verify-load` on what is published and what is fetched."""

import gzip
import itertools
import json
import pwd
import re
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import zstandard

import libs
import packager
from helpers import codes, contents, disk_full_at, finish, killed_at, need, result_of_one
from packager.djl.cache import cache_root

FOLDER = Path("djl/demo/1.0.0-cpu-linux-x86_64")
COMMAND = ("--version=1.0.0", "--product=demo", "--platform=linux-cpu")


@pytest.fixture
def tree(site):
    return libs.demo_dist(site.root, padding=2 << 20) / "demo-1.0.0"


def expected(tree):
    files = {path.stem: gzip.decompress(path.read_bytes()) for path in tree.rglob("*.gz")}
    return files | {path.name: path.read_bytes() for path in tree.rglob("manifest.json")}


def test_fetch_fills_the_cache_from_the_zst_files(tree, site, run):
    assert Path(run("fetch", site.url, *COMMAND).out.strip()) == FOLDER.absolute()
    assert contents(FOLDER) == expected(tree)
    assert not [path for path in site.requests if path.endswith(".gz")]
    for target in (FOLDER, "djl", tree, tree / "cpu/linux", f"{site.url}/{tree.name}/files.txt"):
        assert result_of_one(target).findings == ()
    assert result_of_one(shutil.make_archive("all", "zip", site.root)).findings == ()


def test_the_root_follows_djls_variables(tree, monkeypatch, tmp_path):
    def root():
        return packager.fetch_bundle(tree, "1.0.0", product="demo", platform="linux").parents[1]

    monkeypatch.setenv("DJL_CACHE_DIR", "second")
    assert root() == tmp_path / "djl"
    monkeypatch.setenv("ENGINE_CACHE_DIR", "")
    assert root() == tmp_path / "second"
    monkeypatch.delenv("DJL_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path / "as a CI container sets it"))
    monkeypatch.setattr(pwd, "getpwuid", lambda _: SimpleNamespace(pw_dir=str(tmp_path)))
    assert root() == tmp_path / ".djl.ai"


@pytest.mark.parametrize("options", ["", "-Xmx64m -Duser.home={}"])
def test_the_default_root_is_below_the_jvms_own_user_home(monkeypatch, tmp_path, options):
    monkeypatch.delenv("ENGINE_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path / "elsewhere"))
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", options.format(tmp_path))
    shown = subprocess.run(
        [need("java"), "-XshowSettings:properties", "-version"], capture_output=True, text=True, check=True
    )
    assert cache_root() == Path(re.search(r" user\.home = (.*)", shown.stderr)[1], ".djl.ai")


def test_a_damaged_folder_is_repaired_and_other_files_stay(tree, site, run):
    run("fetch", site.url, *COMMAND)
    (FOLDER / "libmid.so").unlink()
    (FOLDER / "libleaf.so").write_bytes((FOLDER / "libleaf.so").read_bytes()[:-1] + b"?")
    (FOLDER / "jni.txt").write_text("DJL's")
    assert codes(result_of_one(FOLDER)) == ["checksum-mismatch", "missing-file"]
    site.requests.clear()
    assert run("fetch", site.url, *COMMAND).status == 0
    assert contents(FOLDER) == expected(tree) | {"jni.txt": b"DJL's"}
    assert len([path for path in site.requests if path.endswith(".zst")]) == 2


def test_a_tree_with_only_an_index(tree, site, run):
    (tree / "cpu/linux/manifest.json").unlink()
    status, _, err = run("fetch", site.url, *COMMAND)
    assert (status, "no hashes were available" in err, contents(FOLDER)) == (0, True, expected(tree))


def test_files_as_windows_saves_them(tree, site, run):
    index, manifest = tree / "files.txt", tree / "cpu/linux/manifest.json"
    for path in (index, manifest):
        path.write_bytes(path.read_text().replace("\n", " \r\n\r\n").encode("utf-8-sig"))
    assert run("fetch", site.url, *COMMAND).status == 0
    assert (codes(result_of_one(tree)), codes(result_of_one(tree), "warning")) == ([], ["index-format"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["../../evil.so", "..\\evil.so", "C:evil.so", "..", "NUL"])
@pytest.mark.parametrize("where", ["index", "file", "cache_folder", "cache_name"])
def test_names_cannot_escape(tree, site, run, tmp_path, name, where):
    path = tree / "cpu/linux/manifest.json"
    manifest = json.loads(path.read_text())
    if where == "index":
        path.unlink()
        (tree / "files.txt").write_text(f"cpu/linux/native/lib/{name}.gz\n")
    else:
        (manifest["files"][0] if where == "file" else manifest)[where.replace("file", "name")] = name
        path.write_text(json.dumps(manifest))
    status, _, err = run("fetch", site.url, *COMMAND)
    assert (status, repr(name)[1:-1] in err) == (1, True)
    assert not contents("djl")
    assert not list(tmp_path.rglob("*evil*"))


def test_unknown_keys_are_ignored_and_a_newer_format_is_not(tree, site, run):
    path = tree / "cpu/linux/manifest.json"
    for change, status in (({"later": 1}, 0), ({"format": 99}, 1)):
        path.write_text(json.dumps(json.loads(path.read_text()) | change))
        outcome = run("fetch", site.url, *COMMAND)
        assert (outcome.status, "Upgrade" in outcome.err) == (status, bool(status))


@pytest.mark.parametrize("fault", ["503", "dropped"])
def test_passing_faults_are_ridden_out(tree, site, run, fault):
    def first_time(handler):
        if site.requests.count(handler.path) > 1:
            return False
        return handler.send_half() if fault == "dropped" else handler.send_error(503) or True

    site.fault = first_time
    assert run("fetch", site.url, *COMMAND).status == 0
    assert contents(FOLDER) == expected(tree)


@pytest.mark.parametrize("content", [b"other bytes", bytes(200 << 20)], ids=["wrong", "bomb"])
def test_a_corrupted_object(tree, site, run, content):
    stem, good = tree / "cpu/linux/native/lib/libleaf.so", expected(tree)
    Path(f"{stem}.zst").write_bytes(zstandard.compress(content))
    assert [(f.code, f.file) for f in result_of_one(tree).findings] == [("checksum-mismatch", "libleaf.so.zst")]
    assert run("fetch", site.url, *COMMAND).status == 0, "the .gz still serves"
    assert contents(FOLDER) == good
    shutil.rmtree("djl")
    Path(f"{stem}.gz").write_bytes(gzip.compress(content, 1))
    status, _, err = run("fetch", site.url, *COMMAND)
    assert (status, "libleaf.so.gz" in err, contents("djl")) == (1, True, {})


def test_a_tree_that_disagrees_with_itself(tree):
    path = tree / "cpu/linux/native/lib/libmid.so.gz"
    data = gzip.decompress(path.read_bytes())
    path.write_bytes(gzip.compress(data[:100]) + gzip.compress(data[100:]))
    path.with_name("libplugin.so.gz").unlink()
    (tree / "files.txt").write_text((tree / "files.txt").read_text().replace("libleaf", "libloaf"))
    assert sorted((f.code, f.file) for f in result_of_one(tree).findings) == [
        ("checksum-mismatch", "libmid.so.gz"),
        *[("missing-file", "files.txt")] * 2,
        ("missing-file", "libplugin.so.gz"),
    ]


@pytest.mark.slow
def test_a_fetch_killed_at_each_step(tree, site, spawn, run):
    for step in itertools.count(1):
        shutil.rmtree("djl", ignore_errors=True)
        if finish(spawn("fetch", site.url, *COMMAND, prelude=killed_at(step)))[0] == 0:
            break
        assert not FOLDER.exists() or contents(FOLDER) == expected(tree)
        assert run("fetch", site.url, *COMMAND).status == 0
        assert contents("djl") == {f"demo/{FOLDER.name}/{name}": data for name, data in expected(tree).items()}
    assert step > len(expected(tree))


def test_a_full_disk(tree, site, spawn):
    status, err = finish(spawn("fetch", site.url, *COMMAND, prelude=disk_full_at(1 << 20)))
    assert (status, "Make room" in err, contents("djl")) == (1, True, {})


def test_a_platform_that_is_not_there(tree, site, run):
    assert "It has linux-cpu" in run("fetch", site.url, *COMMAND, "--platform=win-cpu").err


@pytest.mark.parametrize("status", [403, 404])
def test_a_verified_cache_is_not_replaced_with_unchecked_files(tree, site, run, status):
    run("fetch", site.url, *COMMAND)
    good = contents(FOLDER)
    (tree / "cpu/linux/native/lib/libmid.so.gz").write_bytes(gzip.compress(b"other"))
    site.fault = lambda handler: handler.path.endswith("manifest.json") and (handler.send_error(status) or True)
    outcome = run("fetch", site.url, *COMMAND)
    assert (outcome.status, "manifest.json" in outcome.err, contents(FOLDER)) == (1, True, good)


def test_a_403_is_taken_for_an_absent_manifest_only_in_another_tools_tree(tree, site, run):
    site.fault = lambda handler: handler.path.endswith("manifest.json") and (handler.send_error(403) or True)
    assert [
        run(*command).status for command in (("fetch", site.url, *COMMAND), ("verify-load", f"{site.url}/{tree.name}"))
    ] == [1, 1]
    (tree / "files.txt").write_text("cpu/linux/native/lib/libleaf.so.gz\n")
    assert "no hashes were available" in run("fetch", site.url, *COMMAND).err


@pytest.mark.parametrize("status", [500, 401])
def test_the_gz_serves_when_the_zst_does_not(tree, site, run, status):
    site.fault = lambda handler: handler.path.endswith(".zst") and (handler.send_error(status) or True)
    assert (run("fetch", site.url, *COMMAND).status, contents(FOLDER)) == (0, expected(tree))


@pytest.mark.slow
@pytest.mark.parametrize("sends_headers", [False, True])
@pytest.mark.parametrize("command", ["fetch", "verify-load"])
def test_ctrl_c_does_not_wait_for_a_stalled_server(tree, site, spawn, command, sends_headers):
    stalled, over = threading.Event(), threading.Event()

    def stall(handler):
        if not handler.path.endswith(".zst"):
            return False
        if sends_headers:
            handler.send_half()
        stalled.set()
        return over.wait(60)

    site.fault = stall
    process = spawn("fetch", site.url, *COMMAND) if command == "fetch" else spawn(command, f"{site.url}/{tree.name}")
    assert stalled.wait(30)
    process.send_signal(signal.SIGINT)
    started = time.monotonic()
    status, _ = finish(process, timeout=20)
    over.set()
    assert (status, time.monotonic() - started < 2, contents("djl")) == (130, True, {})


@pytest.mark.parametrize("name", ["files.txt", "cpu/linux/manifest.json"])
def test_an_html_page_is_called_that(tree, site, run, name):
    (tree / name).write_bytes("\n<!DOCTYPE html>\n<title>Anmeldung für Gäste</title>".encode("latin-1"))
    for command in (("fetch", site.url, *COMMAND), ("verify-load", f"{site.url}/{tree.name}")):
        status, out, err = run(*command)
        assert (status, f"{name} is an HTML page" in out + err) == (1, True)
