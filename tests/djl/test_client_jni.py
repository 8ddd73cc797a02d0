"""A client's JNI library on its way through `publish` and `fetch`. The bundle is a small stand-in for PyTorch."""

import hashlib
import shutil
import zipfile
from pathlib import Path

import pytest

import libs
import packager
from helpers import contents
from packager.djl import client_jni
from packager.files.names import matches
from packager.recipes.products import builtin_products
from packager.sources import download
from packager.systems.platforms import Platform

KEY = "pytorch/2.7.1/jnilib/{}/linux-x86_64/cpu/libdjl_torch.so"
FOLDER = Path("djl/pytorch/2.7.1-cpu-linux-x86_64")
FETCH = ("--product=pytorch", "--version=2.7.1")


def jni_library(name, needs="engine", os="linux"):
    main = "libtorch.so" if os == "linux" else "torch.dll"
    return libs.build(os, f"{name}/{libs.NAMES[os].format('djl_torch')}", [f"Java_a_B_{name}"], {main: [needs]})


@pytest.fixture(autouse=True)
def _stand_ins(monkeypatch):
    """Each pinned JNI library is a line of text."""
    libs.build("linux", "in/libtorch.so", ["engine"], soname="libtorch.so")
    recipe = libs.recipe("linux-cpu", "libtorch.so", "clients = []", name="pytorch", version="2.7.1")
    assert packager.make_bundles(recipe=recipe, static=True).ok
    monkeypatch.setattr(client_jni, "from_pinned_jar", lambda each: each.jar and f"pinned {each.client_name}".encode())


def test_a_published_tree_gains_libraries_and_keeps_its_identity(site, run):
    assert run("publish", site.root).status == 0
    before = contents(site.root)
    assert before[KEY.format("0.36.0")] == b"pinned djl-0.36.0"
    digest = hashlib.sha256(b"pinned djl-0.36.0").hexdigest()
    assert before[KEY.format("0.36.0") + ".sha256"] == f"{digest}  libdjl_torch.so\n".encode()
    assert "already published" in run("publish", site.root).out
    assert (
        "would upload 6 files" in run("publish", site.root, "--client=djl-0.35", "--client=djl-0.34", "--dry-run").out
    )
    assert contents(site.root) == before
    assert run("publish", site.root, "--client=djl-0.35", "--client=djl-0.34").status == 0
    after = contents(site.root)
    assert {name for name in after.keys() - before.keys() if name.endswith(".so")} == {
        KEY.format(release) for release in ("0.34.0", "0.35.0", "0.35.1")
    }
    assert after.items() >= before.items()
    assert packager.verify_load([site.root], static=True).ok


@pytest.mark.slow
def test_in_a_bucket(minio, monkeypatch, run):
    minio.client().create_bucket(Bucket="jni")
    for name, value in minio.settings().items():
        monkeypatch.setenv(name, value)
    assert run("publish", "s3://jni").status == 0
    stored = minio.client().get_object(Bucket="jni", Key=KEY.format("0.36.0"))
    assert (stored["Body"].read(), stored["ContentType"]) == (b"pinned djl-0.36.0", "application/octet-stream")
    assert "already published" in run("publish", "s3://jni").out


def test_the_users_own_file_reaches_the_cache_and_cannot_be_replaced(site, run):
    own = jni_library("own")
    assert "--client djl-0.40.0 --jni FILE" in run("publish", site.root, "--client=djl-0.40").err
    assert run("publish", site.root, "--client=djl-0.40", "--jni", own).status == 0
    assert run("fetch", site.url, *FETCH, "--client=djl-0.40").err == ""
    assert (FOLDER / "0.40.0-libdjl_torch.so").read_bytes() == own.read_bytes()
    status, _, err = run("publish", site.root, "--client=djl-0.40", "--jni", jni_library("other"))
    assert (status, "cannot change" in err) == (1, True)


def test_a_file_that_does_not_suit_is_refused_before_anything_is_written(run):
    Path("notes.so").write_text("words")
    for options, words in (
        (["--client=djl-0.40", "--jni", jni_library("newer", needs="absent")], "missing-symbol"),
        (["--client=djl-0.40", "--jni", jni_library("windows", os="win")], "holds no JNI library for"),
        (["--client=djl-0.40", "--jni", "notes.so"], "is not a native library"),
        (["--client=djl-0.40", "--jni", "in/libtorch.so"], "is not a client's JNI library"),
        (["--client=djl-0.40", "--jni", "absent.so"], "does not exist"),
        (["--client=djl-0.35", "--jni", jni_library("own")], "djl-0.35.0, djl-0.35.1"),
        (["--client=djl-0.33"], "can use none of these bundles"),
    ):
        status, _, err = run("publish", "bucket", *options)
        assert (status != 0, words in err, contents("bucket")) == (True, True, {}), err


def test_fetch_repairs_it_and_takes_nothing_that_is_damaged(site, run):
    own, installed = jni_library("own"), FOLDER / "0.36.0-libdjl_torch.so"
    run("publish", site.root, "--jni", own)
    run("fetch", site.url, *FETCH)
    site.requests.clear()
    run("fetch", site.url, *FETCH)
    assert not [path for path in site.requests if path.endswith((".so", ".zst"))]
    installed.write_bytes(b"damaged")
    run("fetch", site.url, *FETCH)
    assert installed.read_bytes() == own.read_bytes()

    (site.root / KEY.format("0.36.0")).write_bytes(b"damaged")
    shutil.rmtree("djl")
    assert "does not have its published SHA-256" in run("fetch", site.url, *FETCH).err
    assert installed.read_bytes() == b"pinned djl-0.36.0"
    run("publish", site.root, "--jni", own)
    assert (site.root / KEY.format("0.36.0")).read_bytes() == own.read_bytes()


def test_from_an_older_tree_or_with_an_identity_it_is_the_pinned_one(site, run):
    run("fetch", "dist", *FETCH)
    assert (FOLDER / "0.36.0-libdjl_torch.so").read_bytes() == b"pinned djl-0.36.0"
    run("publish", site.root, "--jni", jni_library("own"))
    run("fetch", site.url, *FETCH, "--identity", packager.list_published("dist")[0].identity)
    assert (FOLDER / "0.36.0-libdjl_torch.so").read_bytes() == b"pinned djl-0.36.0"


@pytest.mark.huge
def test_every_pinned_jar_holds_a_library_for_linux():
    for client in (client for product in builtin_products().values() for client in product.clients):
        for version in client.versions:
            for library in client.jni_libraries(version, Platform("linux")):
                if library.jar:
                    with zipfile.ZipFile(download.cached(library.jar)) as jar:
                        assert any(matches(name, [library.pattern_in_jar + ".so"]) for name in jar.namelist())
