"""The generated Java loader."""

import gzip
import shutil
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import trustme

import libs
import packager
from helpers import contents, finish, need, output_of, result_of_one
from jvms import SOURCES, compile_java, jvm
from packager.files import disk
from servers import Site

pytestmark = pytest.mark.slow

FOLDER = Path("djl/demo/1.0.0-cpu-linux-x86_64")


@pytest.fixture
def published(site, run):
    libs.demo_dist("dist", "linux-cpu", "win-cpu", padding=4 << 20)
    packager.publish_dist(site.root / "my 库")
    source = run("loader", "--package=com.example", "--url", f"{site.url}/my 库/", "--out=src").out.strip()
    compile_java(source, SOURCES / "UseLoader.java")
    return site.root / "my 库"


@pytest.mark.parametrize("os_name", ["linux", "win"])
def test_eight_jvms_on_a_cold_cache_then_offline(published, site, os_name):
    folder = f"1.0.0-cpu-{os_name}-x86_64"
    with jvm(os_name) as java, ThreadPoolExecutor(8) as pool:
        exits = list(pool.map(lambda _: java("UseLoader"), range(8)))
        assert [(status, f"loaded {folder}" in output) for status, output in exits] == [(0, True)] * 8, exits
        files = 7 if os_name == "win" else 6  # with the helper DLL
        assert len(site.requests) == len(set(site.requests)) == files, "each file is downloaded once"
        shutil.rmtree(published)
        assert java("UseLoader").status == 0
    assert len(site.requests) == files
    assert result_of_one(Path("djl/demo", folder)).findings == ()


def test_it_shares_the_cache_and_the_lock_with_fetch(published, site, spawn):
    with jvm("linux") as java, ThreadPoolExecutor(1) as pool:
        with disk.locked(FOLDER.with_name(f".{FOLDER.name}.lock")):
            loading, fetching = (
                pool.submit(java, "UseLoader"),
                spawn("fetch", published, "--product=demo", "--version=1.0.0"),
            )
            time.sleep(3)
            assert (loading.done(), fetching.poll(), site.requests, FOLDER.exists()) == (False, None, [], False)
        assert (loading.result().status, finish(fetching)[0]) == (0, 0)


def test_it_repairs_the_cache_and_rides_out_faults(published, site):
    good = contents(packager.fetch_bundle(published, "1.0.0", product="demo"))
    (FOLDER / "libleaf.so").write_bytes(good["libleaf.so"][:-1] + b"?")
    site.fault = lambda handler: site.requests.count(handler.path) == 1 and handler.send_half()
    with jvm("linux") as java:
        assert java("UseLoader").status == 0
    assert contents(FOLDER) == good


@pytest.mark.parametrize("name", ["native/lib/libmid.so.gz", "manifest.json"])
def test_it_says_which_file_failed_and_why(published, name):
    (published / "demo-1.0.0/cpu/linux" / name).write_bytes(gzip.compress(b"other"))
    with jvm("linux") as java:
        status, output = java("UseLoader")
        assert (
            "There is no bundle for cu118-linux-x86_64"
            in java("UseLoader", options=["-Dcom.example.flavor=cu118"]).output
        )
    assert status == 1
    assert f"cannot get {Path(name).name.removesuffix('.gz')}" in output
    assert "is pinned" in output
    assert contents("djl") == {}


def test_text_stays_text(run):
    libs.demo_dist("dist")
    source = packager.generate_loader("com.example", 'http://a"b\\u0022*/x"\n+y')
    Path("NativeLoader.java").write_text(source)
    compile_java("NativeLoader.java")
    assert (
        b'http://a"b\\u0022*/x%22+y'.replace(b"+", b"%2B")
        in Path("classes/com/example/NativeLoader$Source.class").read_bytes()
    )
    for package, url in (("a.native", "http://x"), ("a;b", "http://x"), ("a", "http://me:secret@x"), ("a", "s3://x")):
        assert run("loader", "--package", package, "--url", url).status == 2


def answer(handler, status, body=b"", **headers):
    handler.send_response(status)
    for name, value in (headers | {"Content_Length": len(body)}).items():
        handler.send_header(name.replace("_", "-"), str(value))
    handler.end_headers()
    handler.wfile.write(body)
    return True


@pytest.mark.parametrize(("status", "attempts"), [(404, 1), (403, 1), (204, 1), (503, 4)])
def test_an_http_status_is_named_and_only_a_passing_one_is_tried_again(published, site, status, attempts):
    site.fault = lambda handler: "libmid" in handler.path and answer(handler, status)
    with jvm("linux") as java:
        assert f"the server answered HTTP {status}" in java("UseLoader").output
    assert sum("libmid" in path for path in site.requests) == attempts


def test_it_follows_a_308_from_http_to_https(published, site):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    output_of(
        need("keytool"), "-importcert", "-noprompt", "-file", "ca.pem", "-keystore", "trust", "-storepass", "secret"
    )
    with Site(site.root, tls) as secure, jvm("linux") as java:
        site.fault = lambda handler: answer(handler, 308, Location=secure.url + handler.path)
        trust = ["-Djavax.net.ssl.trustStore=trust", "-Djavax.net.ssl.trustStorePassword=secret"]
        status, output = java("UseLoader", options=trust)
    assert status == 0, output
    assert sorted(secure.requests) == sorted(site.requests) != []


def test_it_accepts_a_gzip_encoded_manifest(published, site):
    manifest = (published / "demo-1.0.0/cpu/linux/manifest.json").read_bytes()
    site.fault = lambda handler: (
        handler.path.endswith(".json") and answer(handler, 200, gzip.compress(manifest), Content_Encoding="gzip")
    )
    with jvm("linux") as java:
        assert java("UseLoader").status == 0
    assert (FOLDER / "manifest.json").read_bytes() == manifest


def test_it_honours_djls_offline_setting(published, site):
    with jvm("linux") as java:
        assert "offline mode is on" in java("UseLoader", options=["-Dai.djl.offline=true"]).output
        packager.fetch_bundle(published, "1.0.0", product="demo")
        assert java("UseLoader", options=["-Dai.djl.offline=true"]).status == 0
    assert site.requests == []
