"""`publish`, against a real MinIO and against a folder."""

import itertools
import os
import shutil
from pathlib import Path

import pytest
import trustme
from botocore.httpsession import URLLib3Session

import libs
import packager
from helpers import STRIDES, Files, contents, disk_full_at, finish, killed_at, result_of_one
from minio_server import Minio
from packager.publish import upload as publish
from servers import Proxy

TREE = "demo-1.0.0"
INDEX, LEAF = f"{TREE}/files.txt", f"{TREE}/cpu/linux/native/lib/libleaf.so.gz"
EIGHT = [
    "linux-cpu",
    "win-cpu",
    "osx-cpu",
    "osx-aarch64-cpu",
    "linux-aarch64-cpu",
    "linux-cu102",
    "win-cu102",
    "linux-cu118",
]


class Bucket:
    def __init__(self, client, proxy):
        self.client, self.proxy, self.name = client, proxy, f"b{os.urandom(6).hex()}"
        self.dest = f"s3://{self.name}/some/prefix"
        client.create_bucket(Bucket=self.name)

    def at(self, key):
        return {"Bucket": self.name, "Key": f"some/prefix/{key}"}

    def put(self, key, data):
        self.client.put_object(Body=data, **self.at(key))

    def contents(self):
        listing = self.client.list_objects_v2(Bucket=self.name).get("Contents", [])
        keys = (item["Key"].removeprefix("some/prefix/") for item in listing)
        return Files({key: self.client.get_object(**self.at(key))["Body"].read() for key in keys})

    def writes(self):
        return [path.partition("prefix/")[2] for method, path in self.proxy.requests if method in ("PUT", "POST")]


class Folder:
    dest = "published 发布"

    def put(self, key, data):
        Path(self.dest, key).parent.mkdir(parents=True, exist_ok=True)
        Path(self.dest, key).write_bytes(data)

    def contents(self):
        return contents(self.dest)


@pytest.fixture
def bucket(minio, monkeypatch):
    with Proxy(minio.port) as proxy:
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        for name, value in minio.settings(proxy.url).items():
            monkeypatch.setenv(name, value)
        yield Bucket(minio.client(), proxy)


@pytest.fixture(params=[pytest.param("bucket", marks=pytest.mark.slow), "folder"])
def store(request):
    return request.getfixturevalue("bucket") if request.param == "bucket" else Folder()


def assert_nothing_half_visible(published, dist):
    for line in set(published.get(INDEX, b"").decode().split()) - {"jnilib/theirs.gz"}:
        assert f"{TREE}/{'/'.join(line.split('/')[:2])}/manifest.json" in published
    for manifest in (key for key in published if key.endswith("manifest.json")):
        folder = manifest.removesuffix("manifest.json")
        assert {key: data for key, data in dist.items() if key.startswith(folder)}.items() <= published.items()


@pytest.mark.slow
def test_order_headers_and_multipart(bucket, run):
    libs.demo_dist("dist", padding=20 << 20)
    assert run("publish", bucket.dest).status == 0
    assert bucket.contents() == contents("dist")
    writes = [key for key in bucket.writes() if not key.endswith(".claim")]
    assert writes[-2:] == [f"{TREE}/cpu/linux/manifest.json", INDEX]
    assert any("partNumber=2" in key for key in writes)
    library, index = (bucket.client.head_object(ChecksumMode="ENABLED", **bucket.at(key)) for key in (LEAF, INDEX))
    assert ("immutable" in library["CacheControl"], index["CacheControl"]) == (True, "public, max-age=60")
    assert ("ContentEncoding" in library, "ChecksumSHA256" in library) == (False, True)
    bucket.proxy.requests.clear()
    assert "already published" in run("publish", bucket.dest).out
    assert bucket.writes() == []
    assert not [path for method, path in bucket.proxy.requests if method == "GET" and "/native/" in path]


def test_a_published_platform_is_immutable(store, run):
    packager.publish_dist(store.dest, dist=libs.demo_dist("dist"))
    before = store.contents()
    status, _, err = run("publish", store.dest, "--dist", libs.demo_dist("other", "osx-cpu", "linux-cpu", salt=1))
    assert (status, "holds a different bundle" in err) == (1, True)
    assert store.contents() == before


def test_the_same_bundle_compressed_otherwise_uploads_nothing(store, tmp_path):
    recipe = libs.demo_package(tmp_path)
    for effort in ("fast", "small"):
        packager.make_bundles(recipe=recipe, static=True, compression=effort, out=effort)
        (done,) = packager.publish_dist(store.dest, dist=effort)
    assert contents("fast") != contents("small")
    assert (done.uploaded, store.contents()) == ((), contents("fast"))


def test_another_tools_lines_survive_and_its_platforms_are_refused(store, run):
    store.put(INDEX, b"\xef\xbb\xbfcpu/win/native/lib/theirs.dll.gz\r\n\r\n# a comment")
    assert run("publish", store.dest, "--dist", libs.demo_dist("dist")).status == 0
    assert {b"cpu/win/native/lib/theirs.dll.gz", b"# a comment"} < set(store.contents()[INDEX].splitlines())
    assert "another tool" in run("publish", store.dest, "--dist", libs.demo_dist("win", "win-cpu")).err


def test_a_dry_run_or_a_failing_tree_writes_nothing(store, run):
    libs.demo_dist("dist")
    assert LEAF in run("publish", store.dest, "--dry-run").out
    Path("dist", LEAF).write_bytes(b"junk")
    status, _, err = run("publish", store.dest)
    assert (status, "checksum-mismatch" in err, store.contents()) == (1, True, {})


def test_a_corrupted_object_is_repaired(store):
    packager.publish_dist(store.dest, dist=libs.demo_dist("dist"))
    store.put(LEAF, b"junk")
    assert packager.publish_dist(store.dest)[0].uploaded == (LEAF,)
    assert store.contents() == contents("dist")


def test_a_lost_manifest_is_restored_for_the_same_bundle_only(run):
    packager.publish_dist("out", dist=libs.demo_dist("dist"))
    Path("out", TREE, "cpu/linux/manifest.json").unlink()
    assert run("publish", "out", "--dist", libs.demo_dist("other", salt=1)).status == 1
    assert (run("publish", "out").status, contents("out")) == (0, contents("dist"))


def test_eight_publishers_at_once(store, spawn):
    store.put(INDEX, b"jnilib/theirs.gz\n")
    dists = [libs.demo_dist(platform, platform) for platform in EIGHT]
    processes = [spawn("publish", store.dest, "--dist", dist) for dist in dists]
    assert [finish(process) for process in processes] == [(0, "")] * 8
    published = store.contents()
    lines = [line for dist in dists for line in (dist / INDEX).read_bytes().split()]
    assert sorted(published[INDEX].split()) == sorted([*lines, b"jnilib/theirs.gz"])
    for dist in dists:
        assert_nothing_half_visible(published, contents(dist))


def test_of_rivals_for_one_platform_one_bundle_wins_whole(store, spawn):
    dists = [libs.demo_dist(str(salt), salt=salt) for salt in range(2)] * 2
    statuses = [finish(process)[0] for process in [spawn("publish", store.dest, "--dist", dist) for dist in dists]]
    assert statuses in ([0, 1, 0, 1], [1, 0, 1, 0])
    assert store.contents() == contents(dists[statuses.index(0)])


@pytest.mark.slow
@pytest.mark.parametrize("stride", STRIDES)
def test_a_publisher_killed_at_each_write_to_a_bucket(bucket, spawn, stride):
    dist = contents(libs.demo_dist("dist"))
    for step in itertools.count(1, stride):
        target, count = Bucket(bucket.client, bucket.proxy), itertools.count(1)
        process = spawn("publish", target.dest)

        def kill(request, process=process, count=count, step=step):
            if request.command in ("PUT", "DELETE") and next(count) == step:
                process.kill()
                return request.drop()
            return False

        bucket.proxy.fault = kill
        if finish(process)[0] == 0:
            break
        assert_nothing_half_visible(target.contents(), dist)
        packager.publish_dist(target.dest)
        assert target.contents() == dist
    assert step > len(dist)


@pytest.mark.slow
def test_a_publisher_killed_at_each_write_to_a_folder(spawn):
    dist = contents(libs.demo_dist("dist"))
    for step in itertools.count(1):
        shutil.rmtree("out", ignore_errors=True)
        if finish(spawn("publish", "out", prelude=killed_at(2 * step)))[0] == 0:
            break
        assert_nothing_half_visible(contents("out"), dist)
        packager.publish_dist("out")
        assert contents("out") == dist
    assert step > len(dist)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["503", "dropped", "reply lost", "body cut"])
def test_passing_faults_are_ridden_out(bucket, fault):
    seen = set()

    def first_time(request):
        if (request.command, request.path) in seen or (fault == "body cut" and request.command != "GET"):
            return False
        seen.add((request.command, request.path))
        if fault == "503":
            return request.answer(503)
        if fault != "dropped":
            status, body, headers = request.ask()
            if fault == "body cut":
                request.answer(status, body[: len(body) // 2] if status == 200 else body, headers)
        return request.drop()

    bucket.proxy.fault = first_time
    packager.publish_dist(bucket.dest, dist=libs.demo_dist("dist"))
    assert bucket.contents() == contents("dist")


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["500", "corrupt"])
def test_lasting_faults_leave_nothing_visible(bucket, run, monkeypatch, fault):
    def spoil(request):
        if request.path.endswith(LEAF) and request.command == ("PUT" if fault == "500" else "GET"):
            return request.answer(500) if fault == "500" else request.answer(200, b"not what was sent")
        return False

    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    bucket.proxy.fault = spoil
    status, _, err = run("publish", bucket.dest, "--dist", libs.demo_dist("dist"))
    assert (status, "libleaf.so.gz" in err) == (1, True)
    assert not [key for key in bucket.contents() if key.endswith(("manifest.json", "files.txt"))]


@pytest.mark.slow
@pytest.mark.parametrize("header", ["If-None-Match", "If-Match"])
def test_a_store_without_conditional_writes_is_refused(bucket, run, header):
    def ignore_the_condition(request):
        if header not in request.headers:
            return False
        bucket.put(request.path.partition("prefix/")[2], request.body)
        return request.answer(200, headers={"ETag": '"1"'})

    bucket.proxy.fault = ignore_the_condition
    status, _, err = run("publish", bucket.dest, "--dist", libs.demo_dist("dist"))
    assert (status, "conditional writes" in err, bucket.contents()) == (1, True, {})


def test_a_full_folder(spawn):
    libs.demo_dist("dist", padding=2 << 20)
    status, err = finish(spawn("publish", "out", prelude=disk_full_at(1 << 20)))
    assert (status, "libleaf" in err) == (1, True)
    assert not [key for key in contents("out") if key.endswith((".tmp", "manifest.json", "files.txt"))]
    packager.publish_dist("out")
    assert result_of_one("out").ok


@pytest.mark.slow
def test_credentials_never_appear(bucket, minio, run, monkeypatch):
    libs.demo_dist("dist")
    outcomes = [run("publish", f"s3://{minio.user}:{minio.password}@bucket/x"), run("publish", "s3://no-such-bucket")]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", minio.password + "wrong")
    outcomes.append(run("publish", bucket.dest))
    assert [outcome.status for outcome in outcomes] == [2, 1, 1]
    assert "NoSuchBucket" in outcomes[1].err
    assert minio.password not in str(outcomes)
    assert minio.user not in str(outcomes)


@pytest.mark.slow
def test_over_tls_each_body_is_plain_and_has_its_checksum_in_a_header(tmp_path, monkeypatch):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    (tmp_path / "minio/certs").mkdir(parents=True)
    authority.cert_pem.write_to_path("ca.pem")
    certificate.private_key_pem.write_to_path("minio/certs/private.key")
    certificate.cert_chain_pems[0].write_to_path("minio/certs/public.crt")
    sent, send = [], URLLib3Session.send
    with Minio(tmp_path / "minio", tmp_path / "ca.pem") as minio:
        for name, value in (minio.settings() | {"AWS_CA_BUNDLE": "ca.pem"}).items():
            monkeypatch.setenv(name, value)
        bucket = Bucket(minio.client(), None)
        monkeypatch.setattr(URLLib3Session, "send", lambda self, request: sent.append(request) or send(self, request))
        packager.publish_dist(bucket.dest, dist=libs.demo_dist("dist", padding=20 << 20))
        assert bucket.contents() == contents("dist")
        assert packager.publish_dist(bucket.dest)[0].uploaded == ()
    puts = [request for request in sent if request.method == "PUT"]
    assert any("partNumber=2" in request.url for request in puts)
    for request in puts:
        headers = {name.lower() for name in request.headers}
        assert ("x-amz-checksum-sha256" in headers, headers & {"content-encoding", "x-amz-trailer"}) == (True, set())


@pytest.mark.slow
@pytest.mark.parametrize("repairing", [False, True])
def test_bytes_that_change_after_the_check_are_not_published(store, run, monkeypatch, repairing):
    libs.demo_dist("dist", padding=20 << 20)
    if repairing:
        packager.publish_dist(store.dest)
        store.put(LEAF, b"junk")
    before, plan = store.contents(), publish._Release.plan

    def plan_then_bundle_again(release):
        keys = plan(release)
        libs.demo_dist("dist", padding=20 << 20, salt=1)
        return keys

    with monkeypatch.context() as patched:
        patched.setattr(publish._Release, "plan", plan_then_bundle_again)
        status, _, err = run("publish", store.dest)
    assert (status, "changed after it was checked" in err) == (1, True)
    assert store.contents().get(LEAF) == before.get(LEAF)
    assert (f"{TREE}/cpu/linux/manifest.json" in store.contents()) == repairing
    if not repairing:
        assert (run("publish", store.dest).status, store.contents()) == (0, contents("dist"))


def test_a_repair_says_that_the_cdn_needs_invalidating(run):
    packager.publish_dist("out", dist=libs.demo_dist("dist"))
    Path("out", LEAF).write_bytes(b"junk")
    assert "invalidate" in run("publish", "out").err
