"""Downloads, registries and archives."""

import hashlib
import io
import tarfile
import time
import zipfile
from pathlib import Path

import pytest
import requests
import responses
import zstandard

from packager import PackagerError
from packager.files.archives import Archive
from packager.recipes.keys import Source
from packager.sources import download, registries

URL = "http://127.0.0.1:9/files/thing.zip"
DATA = bytes(range(256)) * 20000
PIN = Source(url=URL, sha256=hashlib.sha256(DATA).hexdigest().upper())

pytestmark = pytest.mark.usefixtures("own_cache")


@responses.activate
def test_a_download_is_retried_and_then_cached():
    responses.get(URL, status=503)
    responses.get(URL, body=requests.ConnectTimeout())
    responses.get(URL, body=DATA)
    assert download.cached(PIN).read_bytes() == DATA
    assert all(call.request.req_kwargs["timeout"] for call in responses.calls)
    responses.reset()
    assert download.cached(PIN).read_bytes() == DATA


@responses.activate
def test_a_broken_download_resumes():
    responses.get(URL, body=DATA[:3_000_000], headers={"Content-Length": str(len(DATA))})

    def rest(request):
        return 206, {}, DATA[int(request.headers["Range"][6:-1]) :]

    responses.add_callback("GET", URL, rest)
    assert download.cached(PIN).read_bytes() == DATA
    assert int(responses.calls[1].request.headers["Range"][6:-1]) > 2_000_000


@responses.activate
@pytest.mark.parametrize("name", ["thing.zip", "part"])
def test_a_damaged_cache_is_fixed(own_cache, name):
    responses.get(URL, body=DATA)
    path = download.cached(PIN)
    path.unlink()
    path.with_name(name).write_bytes(b"junk")
    assert download.cached(PIN).read_bytes() == DATA


@responses.activate
@pytest.mark.parametrize(
    ("reply", "message", "calls"),
    [({"body": b"x"}, "is pinned", 2), ({"status": 404}, "HTTP 404", 1), ({"status": 500}, "HTTP 500", 5)],
)
def test_a_failed_download_says_why_and_hides_credentials(own_cache, reply, message, calls):
    url = URL.replace("//", "//me:secret@") + "?token=secret"
    responses.get(url, **reply)
    with pytest.raises(PackagerError, match=message) as error:
        download.cached(Source(url=url, sha256=PIN.sha256))
    assert "secret" not in str(error.value)
    assert len(responses.calls) == calls
    assert not [path for path in (own_cache / "downloads").rglob("*") if path.is_file()]


def test_the_proxy_variable_is_honoured(site, monkeypatch):
    site.fault = lambda handler: handler.send_error(404) or True
    monkeypatch.setenv("http_proxy", site.url)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(PackagerError, match="404"):
        download.cached(PIN)
    assert site.requests == [URL]


@pytest.mark.parametrize("how", ["variable", "file"])
def test_pips_index_is_honoured(site, monkeypatch, tmp_path, how):
    wheel = "some_thing-1.0-cp311-cp311-win_amd64.whl"
    (site.root / "simple/some-thing").mkdir(parents=True)
    (site.root / "simple/some-thing/index.html").write_text(f'<a href="../../{wheel}">{wheel}</a>')
    (site.root / wheel).write_bytes(DATA)
    for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {site.url}/simple\n")
    monkeypatch.setenv(
        *(("PIP_INDEX_URL", f"{site.url}/simple") if how == "variable" else ("PIP_CONFIG_FILE", "pip.conf"))
    )
    assert download.cached(Source(pypi=wheel, sha256=PIN.sha256)).read_bytes() == DATA
    assert site.requests[-1] == f"/{wheel}"


def test_conda_and_maven_mirrors_are_honoured(monkeypatch, tmp_path):
    for name in ("CONDA_CHANNEL_ALIAS", "MAMBA_CHANNEL_ALIAS", "CONDARC", "MVNW_REPOURL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    (tmp_path / ".condarc").write_text("channel_alias: http://127.0.0.1/c/")
    (tmp_path / ".m2").mkdir()
    (tmp_path / ".m2/settings.xml").write_text(
        '<settings xmlns="x"><mirrors><mirror><mirrorOf>*</mirrorOf><url>http://127.0.0.1/m</url></mirror></mirrors></settings>'
    )
    conda, maven = Source(conda="win-64/a-1-0.conda", sha256=PIN.sha256), Source(maven="g.h:a:1:c", sha256=PIN.sha256)
    assert registries.locate(conda) == ["http://127.0.0.1/c/conda-forge/win-64/a-1-0.conda"]
    assert registries.locate(maven) == ["http://127.0.0.1/m/g/h/a/1/a-1-c.jar"]


def tar_bytes(*entries, mode="w"):
    """An entry is a name with bytes, or with a link's target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for name, content in entries:
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname = tarfile.SYMTYPE, content
            else:
                info.size = len(content)
            tar.addfile(info, io.BytesIO(content) if info.size else None)
    return buffer.getvalue()


def zip_bytes(*entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in entries:
            file.writestr(name, content)
    return buffer.getvalue()


FORMS = {
    "zip": zip_bytes,
    "tar": tar_bytes,
    **{kind: lambda *entries, kind=kind: tar_bytes(*entries, mode=f"w:{kind}") for kind in ("gz", "bz2", "xz")},
    "zst": lambda *entries: zstandard.compress(tar_bytes(*entries)),
    "conda": lambda *entries: zip_bytes(("pkg-a-1-0.tar.zst", zstandard.compress(tar_bytes(*entries)))),
}


def unpacked(tmp_path, data):
    (tmp_path / "package").write_bytes(data)
    opened = Archive(tmp_path / "package", tmp_path / "a/b", lambda _: True)
    return {name: opened.file(name).read_bytes() for name in opened.paths}


@pytest.mark.parametrize("form", FORMS)
def test_archives_whole_and_truncated(tmp_path, form):
    data = FORMS[form](("./库/a.so", DATA[:300_000]), ("b.so", b"b"))
    assert unpacked(tmp_path, data) == {"库/a.so": DATA[:300_000], "b.so": b"b"}
    with pytest.raises(PackagerError, match="package is not a complete"):
        unpacked(tmp_path, data[: len(data) // 2])


def test_a_tar_cut_between_two_entries(tmp_path):
    with pytest.raises(PackagerError, match="not a complete"):
        unpacked(tmp_path, tar_bytes(("a.so", b"a"), ("b.so", b"b"))[:1024])


@pytest.mark.parametrize("form", ["zip", "gz", "conda"])
@pytest.mark.parametrize("name", ["../out.so", "x/../../out.so", "..\\out.so", "C:/out.so", "{tmp}/out.so"])
def test_entries_cannot_escape(tmp_path, form, name):
    with pytest.raises(PackagerError, match="leaves its folder"):
        unpacked(tmp_path, FORMS[form]((name.format(tmp=tmp_path), b"x")))
    assert not list(tmp_path.rglob("out.so"))


def test_links_are_followed_inside_the_archive_only(tmp_path):
    (tmp_path / "secret").write_text("secret")
    entries = [
        ("l/a.so", "a.so.1"),
        ("l/a.so.1", b"a"),
        ("s.so", str(tmp_path / "secret")),
        ("up", ".."),
        ("up/x.so", b"x"),
        ("o.so", "o.so"),
    ]
    assert unpacked(tmp_path, tar_bytes(*entries)) == {"l/a.so": b"a", "l/a.so.1": b"a", "up/x.so": b"x"}
    assert not (tmp_path / "a/x.so").exists()


@pytest.mark.parametrize("form", ["zip", "gz"])
def test_too_many_entries(tmp_path, monkeypatch, form):
    monkeypatch.setattr("packager.files.archives.MAX_ENTRIES", 10)
    with pytest.raises(PackagerError, match="limits for its size, 10 files"):
        unpacked(tmp_path, FORMS[form](*((f"{n}.so", b"") for n in range(11))))


@pytest.mark.parametrize("kind", ["expansion", "header", "size", "manifest"])
def test_input_past_a_limit_is_refused_quickly_in_little_memory(tmp_path, spawn, kind):
    info = tarfile.TarInfo("liba.so")
    info.size, info.type = 4 << 30, tarfile.GNUTYPE_LONGNAME if kind == "header" else tarfile.REGTYPE
    path = tmp_path / ("1.0.0-cpu-linux-x86_64/manifest.json" if kind == "manifest" else "package.tar")
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.write(zstandard.compress(info.tobuf() + bytes(100 << 20)))
        if kind in ("size", "manifest"):
            file.truncate(17 << 30)
    started = time.monotonic()
    cap = "import resource; resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))"
    _, err = spawn("verify-load", path, prelude=cap).communicate(timeout=60)
    path.unlink()
    assert ("oversized header" if kind == "header" else "limit") in err
    assert "Traceback" not in err
    assert time.monotonic() - started < 20
