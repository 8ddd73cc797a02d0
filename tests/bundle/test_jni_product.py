"""A user's own JNI library, from one product file to jars that Maven resolves."""

import codecs
import hashlib
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

import hello
import libs
import packager
from helpers import codes, contents, need, output_of, result_of_one
from jvms import maven
from packager.files import disk, zip_writer

ARTIFACT = Path("dist/maven/com/acme/hello-native-cpu")
CENTRAL_FACTS = """[maven]
group = "com.acme"
description = "Fish & <chips>"
url = "https://example.org/hello"
scm = "https://example.org/hello.git"
developers = [{ name = "The project", email = "hello@example.org" }]
"""


def bundled(**options):
    return packager.make_bundles(recipe="packager.toml", all_platforms=True, **options)


@pytest.mark.slow
def test_the_smoke_class_runs_natively_under_wine_and_on_arm():
    need("wine")
    need("qemu-aarch64")
    hello.write_product("linux-cpu", "win-cpu", "linux-aarch64-cpu", "osx-aarch64-cpu")
    result = bundled(jar=True)
    assert [(each.platform, each.level, each.runner, each.findings) for each in result.bundles] == [
        ("linux-cpu", "ran", "native", ()),
        ("win-cpu", "ran", "wine", ()),
        ("linux-aarch64-cpu", "ran", "qemu", ()),
        ("osx-aarch64-cpu", "static", None, ()),
    ]


def test_a_failing_smoke_class_shows_its_exception_and_nothing_is_written(run):
    hello.write_product("linux-cpu", failure="no luck")
    status, out, _ = run("bundle", "--recipe=packager.toml", "--all", "--jar")
    assert status == 1
    assert "run-failed" in out
    assert "java.lang.IllegalStateException: no luck at com.example.Hello.main" in out
    assert not Path("dist").exists()


def test_a_class_that_jni_onload_needs_is_named_when_it_is_absent():
    hello.write_product("linux-cpu")
    assert bundled(static=True).ok
    alone = result_of_one("dist", static=False)
    assert (alone.ok, alone.level) == (True, "static")
    assert "com.example.Hello" in alone.notes[-1]
    assert result_of_one("dist", static=False, classpath="classes").level == "loaded"
    assert result_of_one("dist", static=False, recipe="packager.toml").level == "ran"
    assert codes(result_of_one("dist", static=False, classpath="classes", smoke="no.Such")) == ["run-failed"]


def test_an_absent_class_path_is_named(run):
    hello.write_product("linux-cpu")
    shutil.rmtree("classes")
    status, _, err = run("bundle", "--recipe=packager.toml", "--all")
    assert (status, "Compile the classes first" in err) == (1, True)


def test_the_repository_has_what_maven_central_asks_for():
    hello.write_product("linux-cpu", "win-cpu", maven=CENTRAL_FACTS)
    assert bundled(static=True, jar=True).ok
    assert bundled(static=True, jar=True, revision=1).ok
    pom = ElementTree.parse(ARTIFACT / "1.0.0/hello-native-cpu-1.0.0.pom")
    for element in ("name", "url", "licenses/license/name", "developers/developer/name", "scm/url", "scm/connection"):
        assert pom.findtext("/".join(f"{{*}}{step}" for step in element.split("/"))), element
    assert pom.findtext("{*}description") == "Fish & <chips>"
    classifiers = sorted(path.stem.removeprefix("hello-native-cpu-1.0.0") for path in ARTIFACT.glob("1.0.0/*.jar"))
    assert classifiers == ["", "-javadoc", "-linux-x86_64", "-sources", "-win-x86_64"]
    for path in ARTIFACT.rglob("*"):
        for algorithm in ("md5", "sha1") if path.suffix in (".jar", ".pom", ".xml") else ():
            assert Path(f"{path}.{algorithm}").read_text() == hashlib.new(algorithm, path.read_bytes()).hexdigest()
    metadata = ElementTree.parse(ARTIFACT / "maven-metadata.xml")
    assert [version.text for version in metadata.iterfind("versioning/versions/version")] == ["1.0.0", "1.0.0-1"]


@pytest.mark.real
@pytest.mark.parametrize("classifier", ["", "linux-x86_64"])
def test_maven_resolves_both_kinds_of_jar_and_they_run(tmp_path, classifier):
    hello.write_product("linux-cpu", "win-cpu")
    assert bundled(static=True, jar=True).ok
    Path("pom.xml").write_text(f"""<project><modelVersion>4.0.0</modelVersion>
        <groupId>a</groupId><artifactId>b</artifactId><version>1</version>
        <repositories><repository><id>dist</id><url>{(tmp_path / "dist/maven").as_uri()}</url></repository>
        </repositories>
        <dependencies><dependency><groupId>com.acme</groupId><artifactId>hello-native-cpu</artifactId>
        <version>1.0.0</version><classifier>{classifier}</classifier></dependency></dependencies></project>""")
    maven("dependency:copy-dependencies")
    command = [need("java"), f"-Dcom.example.cache={tmp_path}/cache", "-cp", "classes:target/dependency/*"]
    assert output_of(*command, "com.example.Hello").startswith("count 1")


def test_jars_from_bundles_of_several_machines_are_those_of_one(run):
    hello.write_product("linux-cpu", "win-cpu")
    assert bundled(static=True, jar=True, out="together").ok
    for platform in ("linux-cpu", "win-cpu"):
        assert run("bundle", "--static", "--recipe=packager.toml", "--platform", platform).status == 0
    Path("dist/hello-1.0.0/files.txt").unlink()  # as in the generated workflow
    assert run("jar", "--recipe=packager.toml").status == 0
    assert contents("dist/maven") == contents("together/maven")
    assert [
        each.platform
        for each in packager.verify_load(
            [ARTIFACT / "1.0.0/hello-native-cpu-1.0.0.jar"], static=True, all_platforms=True
        ).bundles
    ] == ["linux-cpu", "win-cpu"]


def test_python_and_java_read_a_zip64_jar(monkeypatch, tmp_path):
    monkeypatch.setattr(zip_writer, "ZIP64_FROM", 500)
    hello.write_product("linux-cpu")
    assert bundled(static=True, jar=True).ok
    jar = ARTIFACT / "1.0.0/hello-native-cpu-1.0.0.jar"
    assert b"PK\6\6" in jar.read_bytes()
    with zipfile.ZipFile(jar) as archive:
        assert archive.testzip() is None
    command = [need("java"), f"-Dcom.example.cache={tmp_path}/cache", "-cp", f"classes:{jar}", "com.example.Hello"]
    assert output_of(*command).startswith("count 1")


@pytest.mark.parametrize("hash_line", ["", 'sha256 = ""\r\n', f'sha256 = "{"0" * 64}"\r\n'])
def test_pin_fills_in_hashes_and_keeps_the_rest(site, run, own_cache, hash_line):
    library = libs.build("linux", site.root / "libt.so", ["f"])
    start = '# 注释\r\nname = "t"\r\nversion = "1"\r\nmain = ["libt.so"]\r\n'
    start += f'[platforms.linux-cpu]\r\nurl = "{site.url}/libt.so"\r\n'
    Path("p.toml").write_bytes(codecs.BOM_UTF8 + (start + hash_line).encode())
    if not hash_line:
        assert "packager pin" in run("bundle", "--recipe=p.toml", "--all").err
    assert run("pin", "--recipe=p.toml").status == 0
    assert Path("p.toml").read_bytes() == codecs.BOM_UTF8 + f'{start}sha256 = "{disk.sha256(library)}"\r\n'.encode()
    assert run("bundle", "--recipe=p.toml", "--all", "--static").status == 0
    assert site.requests == ["/libt.so"]


def test_pin_leaves_a_comment_with_the_table_below_it(site, run, own_cache):
    library = libs.build("linux", site.root / "libt.so", ["f"])
    first, second = (
        f'[platforms.linux-cpu]\nurl = "{site.url}/libt.so"\n',
        '\n# Mine\n[platforms.win-cpu]\npath = "w"\n',
    )
    Path("p.toml").write_text(first + second)
    assert run("pin", "--recipe=p.toml").status == 0
    assert Path("p.toml").read_text() == f'{first}sha256 = "{disk.sha256(library)}"\n{second}'


def test_a_dll_linked_against_the_sdk_fits_the_renamed_bundle(run):
    libs.build("win", "in/lib/engine.dll", ["f", "g"])
    Path("in/include/engine").mkdir(parents=True)
    Path("in/include/engine/api.h").write_text("int f(void);\n")
    recipe = libs.recipe("win-cpu", "lib/engine.dll", 'library = "renamed"')
    assert run("bundle", "--static", "--sdk", "--recipe", recipe).status == 0
    sdk = Path("dist/sdk/t-1.0.0/win-cpu")
    output_of(need("llvm-dlltool"), "-m", "i386:x86-64", "-d", sdk / "lib/renamed.def", "-l", "renamed.lib")
    source = '#include "engine/api.h"\nint start(void) { return f(); }'
    output_of(
        "clang", "-target", "x86_64-windows-msvc", "-I", sdk / "include", "-xc", "-c", "-ouser.o", "-", input=source
    )
    output_of("lld-link", "/dll", "/entry:start", "/nodefaultlib", "/out:user.dll", "user.o", "renamed.lib")
    assert b"renamed.dll" in Path("user.dll").read_bytes()
    assert result_of_one("dist", consumer="user.dll").findings == ()


def test_a_source_without_headers_is_called_that(run):
    libs.build("linux", "in/libt.so", ["f"])
    assert "has no headers" in run("bundle", "--static", "--sdk", "--recipe", libs.recipe("linux-cpu", "libt.so")).out


def test_the_workflow_of_a_product_file_builds_requires_ran_and_writes_jars():
    hello.write_product("linux-cpu", "win-cpu")
    jobs = yaml.safe_load(packager.generate_workflow(recipe="packager.toml", build="./build.sh", jar=True))["jobs"]
    matrix = jobs["release"]["strategy"]["matrix"]["include"]
    assert [(job["platform"], job["require"]) for job in matrix] == [("linux-cpu", "ran"), ("win-cpu", "ran")]
    assert "./build.sh" in [step.get("run") for step in jobs["release"]["steps"]]
    assert "packager jar --recipe=packager.toml" in [step.get("run") for step in jobs["jars"]["steps"]]


def test_paddles_c_package_keeps_its_name_and_gets_no_bridge():
    package = Path("paddle_inference_c")
    libs.build("linux", package / "paddle/lib/libpaddle_inference_c.so", ["PD_ConfigCreate"])
    disk.write_file(package / "paddle/include/pd_inference_api.h", b"")
    (package / "version.txt").write_text("Paddle version: 2.6.2\nWITH_MKL: OFF\nWITH_GPU: OFF\n")
    (result,) = packager.make_bundles(["linux-cpu"], source=package, sdk=True).bundles
    assert (result.entry, result.level, result.findings) == ("libpaddle_inference_c.so", "loaded", ())
    assert any("It has no bridge" in note for note in result.notes)
    assert Path("dist/sdk/paddlepaddle-2.6.2/linux-cpu/include/pd_inference_api.h").exists()
