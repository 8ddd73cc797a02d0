"""A package index or Maven mirror with a password and a certificate of its own."""

import base64
import hashlib
import os
import ssl
from pathlib import Path

import pytest
import trustme

from packager import PackagerError
from packager.recipes.keys import Source
from packager.sources import download
from servers import Site

WHEEL, DATA = "some_thing-1.0-py3-none-any.whl", b"the package"
SHA256 = hashlib.sha256(DATA).hexdigest()
BASIC = "Basic " + base64.b64encode(b"me:p@ss/word").decode()


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch, tmp_path, own_cache):
    for name in [name for name in os.environ if name.startswith(("PIP_", "MVNW_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setattr(Path, "home", lambda: tmp_path)


def ask_for_the_password(handler):
    return handler.headers["Authorization"] != BASIC and (handler.send_error(401) or True)


@pytest.fixture
def index(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    with Site(tmp_path / "index", context) as server:
        (server.root / "simple/some-thing").mkdir(parents=True)
        (server.root / "simple/some-thing/index.html").write_text(f'<a href="{server.url}/{WHEEL}">{WHEEL}</a>')
        (server.root / WHEEL).write_bytes(DATA)
        server.fault = ask_for_the_password
        yield server


def configure_pip(monkeypatch, index, setting):
    url = index.url.replace("//", "//me:p%40ss%2Fword@")
    Path("pip.conf").write_bytes(f"[global]\r\nindex-url = {url}/simple\r\n{setting}\r\n".encode("utf-8-sig"))
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")


@pytest.mark.parametrize("setting", ["cert = ca.pem", "trusted-host = 127.0.0.1", "trusted_host = 127.0.0.1:{port}"])
def test_the_download_uses_pips_password_and_certificate(index, monkeypatch, setting):
    configure_pip(monkeypatch, index, setting.format(port=index.server_port))
    assert download.cached(Source(pypi=WHEEL, sha256=SHA256)).read_bytes() == DATA


def test_an_unknown_certificate_is_refused_and_the_password_is_not_shown(index, monkeypatch):
    configure_pip(monkeypatch, index, "trusted-host = 127.0.0.1:1")
    with pytest.raises(PackagerError) as error:
        download.cached(Source(pypi=WHEEL, sha256=SHA256))
    assert ("word@" in str(error.value), index.requests) == (False, [])


def test_the_password_goes_to_no_other_host(index, site, monkeypatch):
    (index.root / "simple/some-thing/index.html").write_text(f'<a href="{site.url}/{WHEEL}">{WHEEL}</a>')
    (site.root / WHEEL).write_bytes(DATA)
    seen = []
    site.fault = lambda handler: seen.append(handler.headers["Authorization"])
    configure_pip(monkeypatch, index, "cert = ca.pem")
    download.cached(Source(pypi=WHEEL, sha256=SHA256))
    assert seen == [None]


@pytest.mark.parametrize("password", ["p@ss/word", "${env.SECRET}", "{COQLCE6DU6GtcS5P=}"])
def test_mavens_server_credentials(site, monkeypatch, password):
    (site.root / "g/a/1").mkdir(parents=True)
    (site.root / "g/a/1/a-1.jar").write_bytes(DATA)
    site.fault = ask_for_the_password
    monkeypatch.setenv("SECRET", "p@ss/word")
    Path(".m2").mkdir()
    Path(".m2/settings.xml").write_text(f"""<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><servers>
        <server><id>other</id><username>x</username><password>y</password></server>
        <server><id>ours</id><username>me</username><password>{password}</password></server></servers>
        <mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>{site.url}</url></mirror></mirrors></settings>""")
    source = Source(maven="g:a:1", sha256=SHA256)
    if password.startswith("{"):
        with pytest.raises(PackagerError, match="encrypted password for ours"):
            download.cached(source)
    else:
        assert download.cached(source).read_bytes() == DATA


def test_a_mirror_in_the_users_home():
    Path("my repository/g/a/1").mkdir(parents=True)
    Path("my repository/g/a/1/a-1.jar").write_bytes(DATA)
    Path(".m2").mkdir()
    mirror = "<mirror><mirrorOf>*</mirrorOf><url>file://${user.home}/my repository</url></mirror>"
    Path(".m2/settings.xml").write_text(f"<settings><mirrors>{mirror}</mirrors></settings>")
    assert download.cached(Source(maven="g:a:1", sha256=SHA256)).read_bytes() == DATA


@pytest.mark.parametrize("exempt", ["other.example|localhost", "other.example|127.0.0.*"])
def test_mavens_proxy(site, exempt):
    """The one server is both the mirror and the proxy. Only a proxy is asked for a whole URL."""

    def answer(request):
        request.send_response(200)
        request.end_headers()
        request.wfile.write(DATA)
        passwords.append(request.headers["Proxy-Authorization"])
        return True

    site.fault, passwords = answer, []
    Path(".m2").mkdir()
    Path(".m2/settings.xml").write_text(f"""<settings><proxies>
        <proxy><active>false</active><host>127.0.0.1</host><port>1</port></proxy>
        <proxy><host>127.0.0.1</host><port>{site.server_port}</port><username>me</username><password>p@ss</password>
        <nonProxyHosts>{exempt}</nonProxyHosts></proxy></proxies>
        <mirrors><mirror><mirrorOf>*</mirrorOf><url>{site.url}</url></mirror></mirrors></settings>""")
    assert download.cached(Source(maven="g:a:1", sha256=SHA256)).read_bytes() == DATA
    is_proxied = "localhost" in exempt
    assert site.requests == [f"{site.url if is_proxied else ''}/g/a/1/a-1.jar"]
    assert passwords == ["Basic bWU6cEBzcw==" if is_proxied else None]
