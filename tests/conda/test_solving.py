"""`packages`, the lock file and the defaults, against a small channel on a server of the test's own."""

import hashlib
import io
import json
import os
import re
import shutil
import tarfile
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
import zstandard

import kit
import libs
import packager
from helpers import contents
from packager.conda.channel import index_of
from packager.files import disk
from packager.recipes.licenses import is_copyleft, is_denied, is_weak_copyleft, standard_texts
from packager.sandbox import bubblewrap
from packager.sources import registries
from packager.sources.conda_settings import CondaSettings, conda_settings
from whole_packages import errors_of

SUBDIRS = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64", "win-64", "noarch")
PRODUCT = 'name = "top"\npackages = ["top"]\n{}\n[platforms.linux-cpu]\n'


class Channel:
    def __init__(self, site):
        self.site, self.records = site, {subdir: {} for subdir in SUBDIRS}
        self._write_indexes()

    def _write_indexes(self):
        for subdir, records in self.records.items():
            index = {"info": {"subdir": subdir}, "packages": records, "packages.conda": {}}
            disk.write_file(self.site.root / "conda-forge" / subdir / "repodata.json", json.dumps(index).encode())

    def add(self, name, files, *depends, version="1.0", build="0", licence="MIT", subdir="linux-64"):
        """`files` is a folder, or maps each path to its bytes or to a file."""
        if isinstance(files, Path):
            files = {path.relative_to(files).as_posix(): path for path in files.rglob("*") if not path.is_dir()}
        data = {path: file.read_bytes() if isinstance(file, Path) else file for path, file in files.items()}
        with_placeholder = [path for path in files if kit.PLACEHOLDER.encode() in data[path]]
        paths = [{"_path": path, "prefix_placeholder": kit.PLACEHOLDER} for path in with_placeholder]
        records = {
            "info/paths.json": json.dumps({"paths": paths}).encode(),
            "info/index.json": json.dumps({"name": name, "version": version, "build": build}).encode(),
            "info/licenses/LICENSE": f"Text of {name}".encode(),
        }
        path = self.site.root / "conda-forge" / subdir / f"{name}-{version}-{build}.tar.bz2"
        with tarfile.open(path, "w:bz2") as archive:
            for member, file in (files | records).items():
                if isinstance(file, Path):
                    archive.add(file, member)
                else:
                    header = tarfile.TarInfo(member)
                    header.size = len(file)
                    archive.addfile(header, io.BytesIO(file))
        self.records[subdir][path.name] = {
            "name": name,
            "version": version,
            "build": build,
            "build_number": int(build[-1]),
            "subdir": subdir,
            "depends": depends,
            "license": licence,
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        }
        self._write_indexes()

    def add_library(self, name, *links, depends=(), os="linux", **options):
        file = libs.NAMES[os].format
        needs = {file(other): [other] for other in links}
        library = libs.build(os, libs.fresh(file(name)), [name], needs, soname=file(name))
        folder, subdir = ("Library/bin", "win-64") if os == "win" else ("lib", "linux-64")
        self.add(
            name,
            {f"{folder}/{file(name)}": library} | options.pop("files", {}),
            *links,
            *depends,
            subdir=subdir,
            **options,
        )


@pytest.fixture
def channel(site, own_cache, monkeypatch):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", site.url)
    return Channel(site)


def bundle(keys="", **options):
    Path("packager.toml").write_text(PRODUCT.format(keys))
    return packager.make_bundles(recipe="packager.toml", static=True, **options)


def locked():
    solutions = tomllib.loads(Path("packager.lock").read_text())["solutions"]
    return [package["conda"].removesuffix(".tar.bz2") for solution in solutions for package in solution["packages"]]


def shipped(folder="linux"):
    return json.loads(next(Path("dist").glob(f"*/cpu/{folder}/manifest.json")).read_text())


def test_a_name_is_enough_and_the_printed_file_gives_the_same(channel, run):
    prefix = kit.install("prefix", built_for=kit.PLACEHOLDER, with_records=False)
    channel.add(
        "base",
        {"lib/libbase.so.1": shutil.move(prefix / "lib/libbase.so.1", Path("base.so")), "share/base/unused": b"1"},
        licence="GPL-2.0-only",
    )
    disk.write_file(prefix / "bin/.kit-post-link.sh", f"touch {Path('ran').absolute()}".encode())
    channel.add("kit", prefix, "base")
    status, out, err = run("bundle", "--package=kit", "--jar-group=com.acme", "--static")
    assert (status, "Leaving out win-cpu" in err, Path("ran").exists()) == (0, True, False), out + err
    for words in ("The largest parts: kit", "base (GPL-2.0-only), through kit", "kit has a post-link script"):
        assert words in out
    manifest = shipped()
    assert (list(manifest["plain_names"]), list(manifest["programs"])) == (["kit", "late", "unused"], ["kit"])
    names = [file["name"] for file in manifest["files"]]
    assert {"share/kit/greeting.txt", "share/extra/empty", "lib/kit/plug.so"} <= set(names)
    assert [name for name in names if name.startswith(("share/base", "share/doc"))] == []
    (base,) = (file for file in manifest["files"] if "libbase" in file["name"])
    assert (base["license"], base["package_url"].partition("?")[0]) == ("GPL-2.0-only", "pkg:conda/base@1.0")
    assert "GPL-2.0-only" in next(Path("dist").rglob("*.pom")).read_text()
    folder = packager.fetch_bundle("dist", "1.0", product="kit", cache_dir="natives")
    assert "Text of base" in (folder / "THIRD-PARTY-NOTICES.txt").read_text()
    assert kit.output_of(folder / "bin/kit").startswith(kit.GREETING)

    Path("packager.toml").write_text(out.partition("--recipe:\n")[2])
    assert run("bundle", "--recipe=packager.toml", "--jar", "--static", "--out=again").status == 0
    assert contents("again") == contents("dist")


def test_with_the_lock_and_a_warm_cache_there_is_no_request_and_no_change(channel, run):
    channel.add_library("base")
    channel.add_library("top", "base")
    assert bundle().ok
    assert (locked(), "127.0.0.1" in Path("packager.lock").read_text()) == (
        ["linux-64/base-1.0-0", "linux-64/top-1.0-0"],
        False,
    )
    channel.add_library("base", version="2.0")
    channel.site.requests.clear()
    Path("packager.lock").write_bytes(b"\xef\xbb\xbf" + Path("packager.lock").read_bytes().replace(b"\n", b"\r\n"))
    assert bundle(locked=True, out="again").ok
    assert (channel.site.requests, contents("again")) == ([], contents("dist"))

    status, out, _ = run("pin", "--recipe=packager.toml", "--update")
    assert (status, out.split()[1:]) == (0, ["linux-64/base-2.0-0.tar.bz2"])
    assert bundle(locked=True, out="new").ok
    assert "package base: 1.0 0 -> 2.0 0" in run("diff", "dist", "new").out


def test_locked_refuses_what_the_lock_does_not_answer(channel):
    channel.add_library("top")
    with pytest.raises(packager.PackagerError, match="does not exist"):
        bundle(locked=True)
    bundle()
    before = Path("packager.lock").read_text()
    with pytest.raises(packager.PackagerError, match="no solution"):
        bundle('min_os = "2.17"', locked=True)
    assert Path("packager.lock").read_text() == before
    Path("packager.lock").write_text(f"<<<<<<< ours\n{before}")
    with pytest.raises(packager.PackagerError, match="not a valid lock file"):
        bundle()


def test_a_changed_download_and_a_damaged_cache(channel, own_cache):
    channel.add_library("top")
    bundle()
    next(own_cache.glob("packages/*/files/lib/libtop.so")).write_bytes(b"damaged")
    bundle(out="again")
    assert contents("again") == contents("dist")
    shutil.rmtree(own_cache)
    channel.add_library("top", files={"share/more": b"1"})
    with pytest.raises(packager.PackagerError, match="is pinned"):
        bundle()


@pytest.mark.parametrize(("min_os", "version"), [("", "2.0"), ('min_os = "2.17"', "1.0"), ('min_os = "2.34"', "3.0")])
def test_min_os_steers_the_solver(channel, min_os, version):
    for each, glibc in (("1.0", "2.17"), ("2.0", "2.28"), ("3.0", "2.34")):
        channel.add_library("top", depends=[f"__glibc >={glibc}"], version=each)
    assert bundle(min_os).bundles[0].version == version


def test_platforms_with_different_versions_are_one_release(channel):
    channel.add_library("top", version="2.0")
    script = b'set "TOP_DATA=%CONDA_PREFIX%\\Library\\share\\top"\r\nset TOP_NETWORK=ON\r\n'
    channel.add_library("top", os="win", files={"Library/share/top/file": b"1", "etc/conda/activate.d/top.bat": script})
    Path("packager.toml").write_text(PRODUCT.format("") + "[platforms.win-cpu]\n")
    (result,) = packager.make_bundles("win-cpu", recipe="packager.toml", static=True).bundles
    assert (result.version, "It is released as 2.0, and holds top 1.0." in result.notes) == ("2.0", True)
    assert shipped("win")["environment"] == {"TOP_DATA": "{root}/share/top"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--package=tpo"], "has no package tpo for linux-cpu"),
        (["--package=topp", "--platform=linux-cpu"], "The nearest names there are: top"),
        (["--package=top", "--platform=win-cpu"], "has no package top for win-cpu"),
        (["--package=top 9.*"], "It has the versions 1.0"),
        (["--package=top", "--package=base 2.*"], "top, base 2.* cannot be solved for linux-cpu with glibc 2.28"),
        (["--package=top >>= 1"], "does not name a package"),
        (["--package=top", "--platform=linux-musl-cpu"], "has no packages for linux-musl"),
        (["--package=notes"], "has no native library or program"),
    ],
)
def test_what_cannot_be_had_gets_a_short_message(channel, run, arguments, words):
    channel.add_library("base")
    channel.add_library("base", version="2.0")
    channel.add_library("top", depends=["base 1.*"])
    channel.add("notes", {"share/notes/a": b"1"})
    status, _, err = run("bundle", *arguments)
    assert (status != 0, words in err, len(err.splitlines()) < 30, Path("dist").exists()) == (
        True,
        True,
        True,
        False,
    ), err


def test_deny_licenses_steers_and_otherwise_fails_with_the_chain(channel):
    deny = 'deny_licenses = ["GPL-*"]'
    channel.add_library("strict", licence="GPL-3.0-only")
    channel.add_library("shell", licence="GPL-3.0-only")
    channel.add_library("middle", "strict", build="gpl_2")
    channel.add_library("top", "middle", depends=["shell"])
    assert [(each.code, each.chain) for each in errors_of(bundle(deny))] == [
        ("denied-license", ("top", "middle", "strict"))
    ]
    assert not Path("dist").exists()
    channel.add_library("middle", build="free_1")
    packager.pin_recipe("packager.toml", update=True)
    assert bundle(deny).ok
    assert locked() == ["linux-64/middle-1.0-free_1", "linux-64/shell-1.0-0", "linux-64/top-1.0-0"]


@pytest.mark.parametrize(
    ("expression", "kind"),
    [
        ("GPL-2.0-or-later", "strong"),
        ("BSD-3-Clause AND (GPL-2.0-only OR GPL-3.0-only)", "strong"),
        ("GPL v2+", "strong"),
        ("GNU Lesser General Public License 2.1", "weak"),
        ("GPL-2.0-only OR FTL", None),
        ("GPL-2.0-or-later OR LGPL-3.0-or-later", "weak"),
        ("LGPL-2.1-only or MPL-1.1", "weak"),
        ("GPL-3.0-only WITH GCC-exception-3.1", "weak"),
        ("Public-Domain (see its page)", None),
        ("", None),
    ],
)
def test_kinds_of_licence(expression, kind):
    assert (is_copyleft(expression), is_weak_copyleft(expression)) == (kind == "strong", kind == "weak")
    assert is_denied(expression, ["gpl-*"]) == (kind == "strong")


def test_a_jni_library_takes_its_dependencies_from_packages(channel):
    channel.add_library("base")
    channel.add_library("top", "base")
    libs.build("linux", "build/libmine.so", ["Java_A_b"], {"libbase.so": ["base"]})
    keys = 'version = "7"\nlicense = "Apache-2.0"\nmain = ["libmine.so"]'
    Path("packager.toml").write_text(PRODUCT.format(keys) + 'path = "build"')
    assert packager.make_bundles(recipe="packager.toml", static=True).ok
    licences = {file["name"][:11]: file.get("license") for file in shipped()["files"]}
    assert (licences["libmine.so"], licences["lib/libbase"], "lib/libtop-" in licences) == ("Apache-2.0", "MIT", False)


def test_the_proxy_and_the_certificates_of_condarc(channel, site, monkeypatch):
    channel.add_library("top")
    monkeypatch.delenv("CONDA_CHANNEL_ALIAS")
    monkeypatch.setenv("CONDARC", "condarc")
    Path("condarc").write_text(
        f"channel_alias: http://mirror.invalid\nproxy_servers:\n  http: {site.url}\nssl_verify: ca.pem"
    )

    def as_a_proxy(handler):
        handler.path = handler.path.removeprefix("http://mirror.invalid")

    site.fault = as_a_proxy
    assert conda_settings().access("https://mirror.invalid").ca_bundle == "ca.pem"
    assert bundle().ok
    assert all(request.startswith("http://mirror.invalid/conda-forge/") for request in site.requests)


def test_the_workflow_takes_the_lock(channel):
    Path("packager.toml").write_text(PRODUCT.format('maven = { group = "a" }'))
    text = packager.generate_workflow(recipe="packager.toml", jar=True)
    assert ('options: "--locked"' in text, 'require: "loaded"' in text) == (True, True)


def test_a_dependency_that_a_package_forgot_is_added(channel):
    channel.add_library("base")
    channel.add("top", {"lib/libtop.so": libs.build("linux", "libtop.so", ["top"], {"libbase.so": ["base"]})})
    assert (bundle().ok, locked()) == (True, ["linux-64/base-1.0-0", "linux-64/top-1.0-0"])


def test_of_two_packages_with_one_file_the_later_version_wins(channel):
    channel.add("old", {"lib/libbase.so": libs.build("linux", "libbase.so", ["other"])}, version="0.9")
    channel.add_library("base")
    channel.add_library("top", "base", depends=["old"])
    assert bundle().ok


def test_a_library_that_is_both_linked_and_opened_by_name(channel):
    source = 'void *dlopen(); void *middle(void) { return dlopen("libbase.so", 1); }'
    base = libs.build("linux", "libbase.so", ["base"], soname="libbase.so")
    kit.shared("libmiddle.so", source)
    channel.add("middle", {"lib/libmiddle.so": Path("libmiddle.so"), "lib/libbase.so": base})
    top = libs.build("linux", "libtop.so", ["top"], {"libbase.so": ["base"], "libmiddle.so": ["middle"]})
    channel.add("top", {"lib/libtop.so": top}, "middle")
    assert (bundle().ok, shipped()["runtime"]) == (True, ["libbase.so"])


def test_a_library_keeps_its_short_name_beside_that_of_its_file(channel):
    file = libs.build("linux", "libtop-r1.so", ["top"], soname="libtop.so.0")
    Path("libtop.so.0").symlink_to("libtop-r1.so")
    channel.add("top", {"lib/libtop-r1.so": file, "lib/libtop.so.0": Path("libtop.so.0")})
    assert (bundle().ok, sorted(shipped()["plain_names"])) == (True, ["top", "top-r1"])


def test_a_licence_text_that_a_package_lacks_is_supplied_only_if_it_is_a_standard_one():
    texts = standard_texts("GPL-3.0-only WITH GCC-exception-3.1")
    assert [path.name for path in texts] == ["GPL-3.0.txt", "GCC-exception-3.1.txt"]
    assert standard_texts("Apache-2.0 AND MIT") == ()


@pytest.mark.parametrize("fault", ["more than once", "two solutions", "no package that meets", "the hash of"])
def test_a_lock_that_contradicts_itself_is_refused(channel, fault):
    for version in ("1.0", "2.0"):
        channel.add_library("top", version=version)
    locks = []
    for spec in ("top 2.*", "top 1.*"):
        Path("packager.toml").write_text(PRODUCT.format("").replace('["top"]', f'["{spec}"]'))
        packager.make_bundles(recipe="packager.toml", static=True)
        locks.append(Path("packager.lock").read_text())
    new, old = (next(line for line in each.splitlines() if "conda =" in line) for each in locks)
    text = locks[1]
    spoiled = {
        "more than once": text.replace(old, f"{old}\n{new}"),
        "two solutions": text + text[text.index("[[solutions]]") :].replace(old, new),
        "no package that meets": text.replace(old, new),
        "the hash of": text.replace(old, new.replace("2.0", "1.0")),
    }
    Path("packager.lock").write_text(spoiled[fault])
    with pytest.raises(packager.RecipeError, match=fault):
        packager.make_bundles(recipe="packager.toml", static=True, locked=True)


def test_a_damaged_file_in_the_cache_is_not_shipped(channel, own_cache):
    channel.add_library("top", files={"share/top/a": b"right"})
    bundle()
    (path,), first = own_cache.glob("packages/*/files/share/top/a"), contents("dist")
    status = path.stat()
    path.write_bytes(b"wrong")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    bundle(locked=True, out="again")
    assert contents("again") == first


def test_the_pom_offers_no_choice_of_licences(channel):
    channel.add_library("base", licence="GPL-2.0-only OR LGPL-3.0-only")
    channel.add_library("top", "base")
    bundle(jar_group="com.acme")
    (name,) = ElementTree.parse(next(Path("dist").rglob("*.pom"))).findall(".//{*}license/{*}name")
    assert {"MIT", "(GPL-2.0-only OR LGPL-3.0-only)"} <= set(name.text.split(" AND "))


def test_downloaded_code_runs_without_a_sandbox_only_if_asked(channel, monkeypatch):
    channel.add_library("top")
    monkeypatch.setattr(bubblewrap, "why_unavailable", lambda: "There is none.")
    bundle()
    for asked, level in ((False, "static"), (True, "loaded")):
        made = packager.make_bundles(recipe="packager.toml", load_test=asked)
        assert [each.bundles[0].level for each in (made, packager.verify_load(["dist"], load_test=asked))] == [
            level
        ] * 2


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("prefix/.condarc", "channel_alias: {}"),
        ("base/condarc.d/a.yml", "channel_alias: {}"),
        ("home/.conda/condarc", "channels: [defaults, {}/conda-forge]"),
        ("xdg/mamba/.mambarc", "mirrored_channels: {{ conda-forge: [{0}/absent, {0}/conda-forge] }}"),
    ],
)
def test_every_place_of_condas_settings_and_every_mirror(channel, monkeypatch, file, text):
    channel.add_library("top")
    for name in [name for name in os.environ if name.startswith(("CONDA", "MAMBA"))]:
        monkeypatch.delenv(name)
    places = {"HOME": "home", "CONDA_PREFIX": "prefix", "CONDA_EXE": "base/bin/conda", "XDG_CONFIG_HOME": "xdg"}
    for name, place in places.items():
        monkeypatch.setenv(name, str(Path(place).absolute()))
    disk.write_file(Path(file), text.format(channel.site.url).encode())
    assert f"{channel.site.url}/conda-forge" in conda_settings().mirrors
    monkeypatch.setattr(registries, "conda_settings", lambda: CondaSettings(mirrored_channels={"conda-forge": own}))
    own = [each for each in conda_settings().mirrors if each.startswith(channel.site.url)]  # not those of /etc
    assert bundle().ok


def test_an_index_that_has_not_changed_is_not_downloaded_again(channel, monkeypatch):
    channel.add_library("top")
    plain = channel.site.root / "conda-forge/linux-64/repodata.json"
    plain.with_suffix(".json.zst").write_bytes(zstandard.compress(plain.read_bytes()))
    before, conditions = disk.stamp(index_of("linux-64", must_be_new=False)), []
    channel.site.fault = lambda request: conditions.append("If-Modified-Since" in request.headers)
    assert (disk.stamp(index_of("linux-64", must_be_new=True)), conditions) == (before, [True])


def test_a_file_that_no_package_owns_is_shipped_only_by_name():
    prefix = Path("prefix").absolute()
    kit.compile_c(prefix / "lib/libown.so", f'const char *f(void) {{ return "{prefix}/etc/own"; }}', "-shared", "-fPIC")
    disk.write_file(prefix / "etc/own/server.pem", b"private")
    text = (
        'name = "own"\nversion = "1"\nlicense = "MIT"\nlibraries = ["own"]\n{}\n[platforms.linux-cpu]\npath = "prefix"'
    )

    def has_the_key(keys):
        Path("own.toml").write_text(text.format(keys))
        assert packager.make_bundles(recipe="own.toml", static=True).ok
        return any("server.pem" in name for name in contents("dist"))

    with pytest.raises(packager.PackagerError, match=r"etc/own/server\.pem") as refusal:
        has_the_key("")
    assert [has_the_key(keys) for keys in re.findall(r"\w+ = \[.*?\]", refusal.value.fix)] == [True, False]


def test_a_new_dependency_takes_the_next_revision(channel, run):
    channel.add_library("base")
    channel.add_library("top", "base")
    assert [each.version for each in bundle().bundles] == ["1.0"]
    for base, version in (("2.0", "1.0-1"), ("3.0", "1.0-2")):
        channel.add_library("base", version=base)
        assert run("pin", "--recipe=packager.toml", "--update").status == 0
        assert [each.version for each in bundle(locked=True, out=base).bundles] == [version]
    channel.add_library("top", "base", version="1.1")
    assert run("pin", "--recipe=packager.toml", "--update").status == 0
    assert [each.version for each in bundle(locked=True, out="next").bundles] == ["1.1"]


def test_on_windows_a_dependency_brings_its_data(channel):
    code = '__attribute__((used)) const char folder[] = "../share/base";'
    base = libs.build("win", "base.dll", ["base"], code=code)
    channel.add("base", {"Library/bin/base.dll": base, "Library/share/base/table": b"1"}, subdir="win-64")
    channel.add_library("top", "base", os="win")
    Path("packager.toml").write_text('name = "top"\npackages = ["top"]\n[platforms.win-cpu]\n')
    assert packager.make_bundles(recipe="packager.toml", static=True).ok
    assert any(file["name"].endswith("share/base/table") for file in shipped("win")["files"])


def test_a_name_that_windows_forbids_is_no_obstacle_elsewhere(channel):
    channel.add_library("top", files={"man/man3/B::Deparse.3": b"a manual page"})
    assert bundle().ok
