"""`publish --maven`, against nginx with WebDAV, MinIO, a folder, and a mock of Central's portal."""

import base64
import email
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import zipfile
from contextlib import chdir
from io import BytesIO
from pathlib import Path

import pytest

import kit
from build_plugins import gradle_command
from helpers import contents, need, output_of
from jvms import maven
from packager.files import cache
from packager.publish import central
from servers import Proxy
from whole_packages import bundled

pytestmark = pytest.mark.slow

ARTIFACT = "com/acme/kit-native-cpu"
PASSWORD = "s3cr3t/@word"
PRODUCT = f"""{kit.KEYS}
[platforms.linux-cpu]
path = "prefix"
"""
FOR_CENTRAL = """maven = { group = "com.acme", url = "https://example.org", scm = "https://example.org/kit.git", \
developers = [{ name = "Acme" }] }"""
NGINX = """daemon off; master_process off; pid {folder}/pid; events {{ }}
http {{
  access_log {folder}/access.log; client_max_body_size 0;
  client_body_temp_path {folder}/t; proxy_temp_path {folder}/t; fastcgi_temp_path {folder}/t;
  uwsgi_temp_path {folder}/t; scgi_temp_path {folder}/t;
  server {{
    listen 127.0.0.1:{port}; root {folder}/served; dav_methods PUT; create_full_put_path on;
    location / {{ limit_except GET {{ auth_basic "releases"; auth_basic_user_file {folder}/users; }} }}
  }}
}}"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    with chdir(folder):
        kit.install("prefix")
        bundled("kit", PRODUCT)
    return folder


@pytest.fixture(autouse=True)
def _copy(built, tmp_path, monkeypatch):
    shutil.copytree(built / "dist", tmp_path / "dist")
    shutil.copy(built / "kit.toml", tmp_path)
    monkeypatch.setenv("MAVEN_USERNAME", "releaser")
    monkeypatch.setenv("MAVEN_PASSWORD", PASSWORD)


@pytest.fixture
def nginx():
    """Gives its URL. What is uploaded lies in `nginx/served`."""
    folder = Path("nginx").absolute()
    (folder / "served").mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "users").write_text(f"releaser:{{PLAIN}}{PASSWORD}\n")
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port))
    with subprocess.Popen([need("/usr/sbin/nginx"), "-e", folder / "error.log", "-c", folder / "nginx.conf"]) as server:
        while not (folder / "pid").exists():
            assert server.poll() is None
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}"
        server.terminate()


@pytest.fixture
def key(monkeypatch):
    with tempfile.TemporaryDirectory() as home:  # the path of gpg's socket must be short
        monkeypatch.setenv("GNUPGHOME", home)
        monkeypatch.setenv("MAVEN_GPG_PASSPHRASE", "open up")
        options = ["--batch", "--pinentry-mode=loopback", "--passphrase=open up"]
        output_of(need("gpg"), *options, "--quick-generate-key", "releases@example.org", "ed25519")
        yield
        output_of("gpgconf", "--kill", "all")


def bundle_again(run, *, base=42, version="1.0", maven_table=None):
    kit.install("prefix", base=base)
    text = Path("kit.toml").read_text().replace('version = "1.0"', f'version = "{version}"')
    Path("new.toml").write_text(text.replace('maven = { group = "com.acme" }', maven_table) if maven_table else text)
    shutil.rmtree("dist")
    assert run("bundle", "--recipe=new.toml", "--all", "--static", "--jar").status == 0


def uploads():
    return [line.split()[6] for line in Path("nginx/access.log").read_text().splitlines() if '"PUT ' in line]


@pytest.mark.real
def test_maven_and_gradle_resolve_what_was_published(nginx, run):
    assert run("publish", "--maven", nginx).status == 0
    ours = Path("dist/maven", ARTIFACT, "1.0/kit-native-cpu-1.0.jar").read_bytes()
    Path("pom.xml").write_text(f"""<project><modelVersion>4.0.0</modelVersion>
        <groupId>a</groupId><artifactId>user</artifactId><version>1</version>
        <repositories><repository><id>ours</id><url>{nginx}</url></repository></repositories>
        <dependencies><dependency><groupId>com.acme</groupId><artifactId>kit-native-cpu</artifactId>
        <version>1.0</version></dependency></dependencies></project>""")
    maven("org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies")
    assert list(contents("target/dependency").values()) == [ours]

    Path("settings.gradle").write_text("rootProject.name = 'user'")
    Path("build.gradle").write_text(f"""plugins {{ id 'java' }}
        repositories {{ maven {{ url = '{nginx}'; allowInsecureProtocol = true }} }}
        dependencies {{ implementation 'com.acme:kit-native-cpu:+' }}
        tasks.register('collect', Copy) {{ from configurations.runtimeClasspath; into 'collected' }}""")
    settings = os.environ | {"GRADLE_USER_HOME": str(cache.root() / "gradle")}
    output_of(*gradle_command(), "--no-daemon", "--refresh-dependencies", "collect", env=settings)
    assert list(contents("collected").values()) == [ours]


def test_it_resumes_puts_the_metadata_last_and_merges_it(nginx, run):
    assert run("publish", "--maven", nginx).status == 0
    first = uploads()
    assert all("maven-metadata.xml" in each for each in first[first.index(f"/{ARTIFACT}/maven-metadata.xml") :])
    lost = f"{ARTIFACT}/1.0/kit-native-cpu-1.0.jar"
    Path("nginx/served", lost).unlink()
    assert (run("publish", "--maven", nginx).status, uploads()[len(first) :]) == (0, [f"/{lost}"])
    bundle_again(run, version="1.1")
    assert run("publish", "--maven", nginx).status == 0
    metadata = Path("nginx/served", ARTIFACT, "maven-metadata.xml").read_text()
    assert all(each in metadata for each in ("<version>1.0<", "<version>1.1<", "<release>1.1<"))


def test_a_wrong_password_is_not_shown(nginx, run, monkeypatch):
    monkeypatch.setenv("MAVEN_PASSWORD", "mistaken")
    status, out, err = run("publish", "--maven", nginx)
    assert (status, "401" in err, "mistaken" in out + err, contents("nginx/served")) == (1, True, False, {})


def test_a_version_is_never_replaced(run):
    assert run("publish", "--maven", "released 发布").status == 0
    before = contents("released 发布")
    assert {name: data for name, data in contents("dist/maven").items() if "/1.0/" in name}.items() <= before.items()
    bundle_again(run, base=43)
    status, _, err = run("publish", "--maven", "released 发布")
    assert (status, "--revision" in err, contents("released 发布")) == (1, True, before)


def test_to_a_bucket(minio, run, monkeypatch):
    for name, value in minio.settings(f"http://127.0.0.1:{minio.port}").items():
        monkeypatch.setenv(name, value)
    minio.client().create_bucket(Bucket="jars")
    assert "uploaded" in run("publish", "--maven", "s3://jars/maven").out
    assert "is already at" in run("publish", "--maven", "s3://jars/maven").out
    stored = minio.client().get_object(Bucket="jars", Key=f"maven/{ARTIFACT}/maven-metadata.xml")
    assert b"<version>1.0</version>" in stored["Body"].read()


@pytest.mark.usefixtures("key")
def test_gpg_accepts_the_signatures(run):
    assert run("publish", "--maven", "--sign", "released").status == 0
    files = [path for path in Path("released").rglob("*") if path.suffix in (".jar", ".pom", ".module", ".json")]
    assert {path.suffix for path in files} == {".jar", ".pom", ".module", ".json"}
    for path in files:
        output_of("gpg", "--verify", f"{path}.asc", path)


def test_centrals_requirements_are_checked_first(run):
    status, _, err = run("publish", "--maven", "central")
    assert (status, "maven.scm" in err, "--sign" in err) == (1, True, True)


@pytest.mark.usefixtures("key")
@pytest.mark.parametrize(("last_state", "status"), [("VALIDATED", 0), ("FAILED", 1)])
def test_to_a_mock_of_centrals_portal(run, monkeypatch, last_state, status):
    """It follows the portal's documented API. Nothing has been sent to the real one."""
    bundle_again(run, maven_table=FOR_CENTRAL)
    states, bundles = iter(["PENDING", "VALIDATING", last_state]), []

    def portal(handler):
        if handler.headers["Authorization"] != f"Bearer {base64.b64encode(f'releaser:{PASSWORD}'.encode()).decode()}":
            return handler.answer(401)
        if handler.path == "/api/v1/publisher/status?id=a-deployment":
            return handler.answer(200, json.dumps({"deploymentState": next(states), "errors": ["no key"]}).encode())
        assert handler.path.startswith("/api/v1/publisher/upload?")
        assert "publishingType=USER_MANAGED" in handler.path
        form = email.message_from_bytes(f"Content-Type: {handler.headers['Content-Type']}\n\n".encode() + handler.body)
        bundles.extend(
            part.get_payload(decode=True) for part in form.get_payload() if 'name="bundle"' in str(part)[:99]
        )
        return handler.answer(201, b"a-deployment")

    monkeypatch.setattr(central, "PAUSE", 0)
    with Proxy(upstream=None) as server:
        server.fault = portal
        monkeypatch.setenv("CENTRAL_PORTAL_URL", server.url)
        outcome = run("publish", "--maven", "--sign", "central")
    assert (outcome.status, "a-deployment" in outcome.out + outcome.err) == (status, True)
    with zipfile.ZipFile(BytesIO(bundles[0])) as archive:
        start = f"{ARTIFACT}/1.0/kit-native-cpu-1.0"
        endings = (".pom", ".pom.asc", ".jar.md5", ".jar.sha1", "-javadoc.jar", "-sources.jar.asc")
        assert {start + ending for ending in endings} <= set(archive.namelist())
        assert "com/acme/kit/NativeLoader.java" in zipfile.ZipFile(archive.open(f"{start}-sources.jar")).namelist()
