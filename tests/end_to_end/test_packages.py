"""Real packages of conda-forge do real work from their jars."""

import hashlib
import json
import os
import re
import shutil
import sys
import zipfile
from contextlib import chdir
from pathlib import Path

import pytest

import image_builder
import packager
from example_projects import EXAMPLES
from helpers import codes, need, output_of
from jvms import SOURCES, compile_java, jvm, maven
from packager.files import cache
from pinned import pinned_program
from whole_packages import JDKS, bundled, errors_of, in_clean_root, jar_in, jdk_home, jna

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("quick_compression")]

WORK = SOURCES / "packages/Work.java"
POINT = "proj: 691875.63, 6098907.83"
ROUND_TRIP = "libarchive: there and back"
KEYS = {
    "proj": 'libraries = ["proj", "crypto"]',
    "libarchive": 'libraries = ["archive"]\nprograms = ["bsdtar"]',
    "libvips": 'libraries = ["vips"]\nplugins = ["lib/vips-modules-*/vips-heif.so"]',
    "ffmpeg": 'programs = ["ffmpeg"]',
    "llama": 'libraries = ["llama", "mkl_rt"]',
}
SPECS = {"llama": "llama.cpp"}


def from_packages(name):
    return bundled(name, f'packages = ["{SPECS.get(name, name)}"]\n{KEYS[name]}', static=False)


def from_a_prefix(name):
    """rattler installs it as conda does: the prefix is written into its files, and padded with NUL characters."""
    script = """if True:
        import asyncio, os, sys, rattler
        async def main():
            system = rattler.VirtualPackage.detect()
            records = await rattler.solve(["conda-forge"], [sys.argv[1]], virtual_packages=system)
            await rattler.install(records, sys.argv[2], cache_dir=sys.argv[3], show_progress=False)
        asyncio.run(main())
        os._exit(0)"""
    prefix = Path("prefix of the build machine").absolute()
    output_of(sys.executable, "-c", script, SPECS.get(name, name), prefix, cache.root() / "for-tests/rattler")
    jar = bundled(name, f'version = "1"\n{KEYS[name]}\n[platforms.linux-cpu]\npath = "{prefix}"', static=False)
    shutil.rmtree(prefix)
    with zipfile.ZipFile(jar) as archive:
        assert [member for member in archive.namelist() if b"of the build machine" in archive.read(member)] == []
    return jar


SOURCES_OF_FILES = pytest.mark.parametrize("make", [from_packages, from_a_prefix])


def work(home, jars, *tasks, **options):
    if not Path("classes/Work.class").exists():
        compile_java(WORK, class_path=[jna()])
    status, output = in_clean_root(jdk_home(home), [*jars, jna()], "Work", *tasks, **options)
    assert status == 0, output
    return output.splitlines()


@pytest.fixture(scope="module")
def libarchive(tmp_path_factory, quick_compression):
    """What one command gives, with no file."""
    need("wine")
    with chdir(tmp_path_factory.mktemp("libarchive")):
        return packager.make_bundles(packages="libarchive", jar_group="com.acme"), Path("dist").absolute()


def test_one_command_gives_five_platforms(libarchive):
    result, _ = libarchive
    assert errors_of(result) == []
    assert {each.platform: (each.level, each.runner) for each in result.bundles} == {
        "linux-cpu": ("loaded", "native"),
        "linux-aarch64-cpu": ("loaded", "qemu"),
        "osx-cpu": ("static", None),
        "osx-aarch64-cpu": ("static", None),
        "win-cpu": ("loaded", "wine"),
    }
    assert [codes(each, "warning") for each in result.bundles] == [[]] * 5
    assert "lzo (GPL-2.0-or-later), through libarchive" in " ".join(result.bundles[0].notes)


@SOURCES_OF_FILES
def test_proj_and_libarchive_work_in_one_jvm_in_either_order(make, libarchive):
    jars = [make("proj"), jar_in(libarchive[1], "libarchive")]
    for home in JDKS:
        lines = work(home, jars, "proj", "libarchive", "bsdtar", "certificates")
        assert lines == [POINT, ROUND_TRIP, "bsdtar: there and back", "certificates: found"]
        assert work(home, jars, "libarchive", "proj") == [ROUND_TRIP, POINT]
    tracing = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": "bindings", "LD_BIND_NOW": "1"}
    work(JDKS[0], jars, "libarchive", "proj", "text", environment=tracing, with_desktop=True)
    text = "".join(path.read_text() for path in Path("work").glob("bindings.*"))
    pairs = set(re.findall(r"binding file (\S+) \[0\] to (\S+) \[0\]", text))

    def owner(path):
        found = re.search(r"packager-natives/(\w+)/", path)
        return found[1] if found else "host"

    assert any("libstdc++-" in target and "libproj-" in source for source, target in pairs)
    crossing = {
        Path(target).name for source, target in pairs if owner(source) != owner(target) and owner(source) != "host"
    }
    assert crossing <= {"libc.so.6", "libm.so.6", "libresolv.so.2", "libgcc_s.so.1", "ld-linux-x86-64.so.2"}
    # JNA makes its libraries global, and `text` then has the JDK load FreeType and others.
    assert [pair for pair in pairs if owner(pair[0]) == "host" and owner(pair[1]) != "host"] == []


def test_libarchive_works_under_wine(libarchive):
    compile_java(WORK, class_path=[jna()])
    for path in (jna(), jar_in(libarchive[1], "libarchive")):
        shutil.copy(path, ".")
    with jvm("win") as java:
        options = ["-Dcom.acme.libarchive.cache=natives"]
        status, output = java("Work", "libarchive", "bsdtar", class_path=Path().glob("*.jar"), options=options)
    assert (status, ROUND_TRIP in output, "bsdtar: there and back" in output) == (0, True, True), output


def test_libarchive_works_on_an_arm_jvm_under_qemu(libarchive):
    need("qemu-aarch64-static")
    compile_java(WORK, class_path=[jna()])
    jar = jar_in(libarchive[1], "libarchive")
    options = {"system": str(image_builder.arm_root()), "smoke": "Work", "classpath": ["classes", jna()]}
    result = packager.verify_load([jar], **options)
    assert (errors_of(result), [(each.level, each.runner) for each in result.bundles]) == ([], [("ran", "qemu")])


def test_deny_licenses_takes_the_build_of_libarchive_that_has_no_lzo():
    jar = bundled("libarchive", 'packages = ["libarchive"]\ndeny_licenses = ["GPL-*"]')
    assert "lgpl" in Path("packager.lock").read_text()
    assert [name for name in zipfile.Path(jar).root.namelist() if "lzo" in name] == []
    assert work(JDKS[0], [jar], "libarchive") == [ROUND_TRIP]


@pytest.mark.parametrize("from_prefix", [False, pytest.param(True, marks=pytest.mark.huge)])
def test_unchanged_tess4j_reads_a_picture(from_prefix, monkeypatch):
    shutil.copytree(EXAMPLES / "ocr", ".", dirs_exist_ok=True)
    if from_prefix:
        monkeypatch.setitem(KEYS, "ocr", "\n".join(Path("packager.toml").read_text().splitlines()[4:6]))
        monkeypatch.setitem(SPECS, "ocr", "tesseract")
        from_a_prefix("ocr")
        Path("pom.xml").write_text(Path("pom.xml").read_text().replace("<version>1.0.0<", "<version>1<"))
    else:
        assert len(Path("packager.toml").read_text().splitlines()) < 10
        assert packager.make_bundles(recipe="packager.toml", jar=True).ok
    maven("--quiet", "compile")
    class_path = ["target/classes", *Path("target/dependency").glob("*.jar"), "line.png"]
    for home in map(jdk_home, JDKS):
        status, output = in_clean_root(home, class_path, "Ocr", Path("line.png").absolute(), with_desktop=True)
        assert (status, output.splitlines()[-1]) == (0, "Native code that loads anywhere"), output


@pytest.mark.huge
@SOURCES_OF_FILES
def test_libvips_writes_avif_through_its_plug_in_before_and_after_java_draws_text(make):
    jar, avif = make("libvips"), "vips: ftypavif"
    assert work(JDKS[0], [jar], "vips") == [avif]
    source = SOURCES / "packages/VipsByForeign.java"
    output_of(jdk_home("25") / "bin/javac", "-cp", f"classes:{jar}:{jna()}", "-d", "classes", source)
    assert in_clean_root(jdk_home("25"), [jar], "VipsByForeign", "vips") == (0, f"{avif}\n")
    for tasks in (["text", "vips"], ["vips", "text"]):
        expected = {avif, "text: drawn"}
        assert set(work(JDKS[0], [jar], *tasks, with_desktop=True)) == expected
        _, output = in_clean_root(jdk_home("25"), [jar, jna()], "VipsByForeign", *tasks, with_desktop=True)
        assert set(output.splitlines()) == expected


@pytest.mark.huge
@SOURCES_OF_FILES
@pytest.mark.parametrize(("name", "answer"), [("ffmpeg", "10 frames"), ("llama", "[19.0, 22.0, 43.0, 50.0]")])
def test_larger_packages_work(make, name, answer):
    jar = make(name)
    for home in JDKS:
        assert work(home, [jar], name) == [f"{name}: {answer}"]


@pytest.mark.huge
@pytest.mark.parametrize(
    ("package", "task", "answer"),
    [
        ("libmagic", "libmagic", "application/pdf"),
        ("hdf5", "hdf5", "[2, 3, 5]"),
        ("graphviz", "graphviz", "PNG"),
        ("libgdal-core", "gdal", "WGS 84 / UTM zone 32N"),
        ("imagemagick", "imagemagick", "WEBP"),
    ],
)
def test_other_packages_work_from_their_names_alone(package, task, answer):
    assert errors_of(packager.make_bundles("linux-cpu", packages=package, jar_group="com.acme")) == []
    for home in JDKS:
        assert work(home, [jar_in("dist", package)], task) == [f"{task}: {answer}"]


CHORES = {
    "udunits2": "1609.0",
    "eccodes": "regular_ll",
    "libsndfile": "[2, 3, 5]",
    "gsl": "-0.1776",
    "libgit2": "1",
    "fftw": "10.0",
    "jq": "23",
    "lua": "aaa",
    "qpdf": "AESv3",
    "sqlite": "5",
    "ruby": '["d41d"]',
    "libxslt": "4",
}
ON_BOTH = {
    "pcre2": "3",
    "libexpat": "mismatched tag",
    "libpng": "PNG",
    "lz4-c": "777",
    "yaml": "3",
    "lcms2": "54",
    "libdeflate": "777",
    "libtiff": "AdobeDeflate",
    "openjpeg": "abcd",
    "icu": "true",
    "libiconv": "8364",
    "xz": "there and back",
}
ON_WINDOWS = {"sqlite": CHORES["sqlite"], "libsodium": "227"}
BY_NAME_ALONE = [
    *(("linux-cpu", *each) for each in (CHORES | ON_BOTH).items()),
    *(("win-cpu", *each) for each in (ON_BOTH | ON_WINDOWS).items()),
]
ALWAYS_RUN = [("linux-cpu", "xz")]  # it has no files of its own, and its library is there twice


@pytest.mark.parametrize(
    ("platform", "package", "answer"),
    [
        pytest.param(platform, package, answer, marks=() if (platform, package) in ALWAYS_RUN else pytest.mark.huge)
        for platform, package, answer in BY_NAME_ALONE
    ],
)
def test_many_more_do_their_work_from_their_names_alone(platform, package, answer):
    assert errors_of(packager.make_bundles(platform, packages=package, jar_group="com.acme", static=True)) == []
    compile_java(SOURCES / "packages/Chores.java", class_path=[jna()])
    jars = [shutil.copy(path, ".") for path in (jna(), jar_in("dist", package))]
    if platform == "win-cpu":
        with jvm("win") as java:
            _, output = java(
                "Chores",
                package,
                class_path=map(Path, jars),
                options=[f"-Dcom.acme.{package.replace('-', '_')}.cache=c"],
            )
    else:
        _, output = in_clean_root(jdk_home(JDKS[0]), jars, "Chores", package)
    assert f"result: {answer}" in output.splitlines(), output


def test_syft_finds_openssl_and_zlib_in_the_jar_in_a_spring_boot_jar_and_in_an_image(libarchive):
    jar = next(libarchive[1].rglob("*-linux-x86_64.jar"))
    bill = json.loads(next(libarchive[1].glob("*/cpu/linux/sbom.cdx.json")).read_text())
    versions = {each["name"]: each.get("version") for each in bill["components"]}
    with zipfile.ZipFile("boot.jar", "w") as boot:
        boot.writestr("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\nStart-Class: Main\n")
        boot.write(jar, f"BOOT-INF/lib/{jar.name}")
    layer = image_builder.tar_of(files={"app/boot.jar": Path("boot.jar")})
    config = {"os": "linux", "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}}
    index = [{"Config": "config.json", "RepoTags": ["app:1"], "Layers": ["layer.tar"]}]
    files = {
        "layer.tar": layer,
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(index).encode(),
    }
    Path("image.tar").write_bytes(image_builder.tar_of(files=files))
    for target in (f"file:{jar}", "file:boot.jar", "docker-archive:image.tar"):
        scan = [pinned_program("syft"), "scan", target, "--quiet", "--output=syft-json"]
        report = json.loads(output_of(*scan, env=os.environ | {"SYFT_CHECK_FOR_APP_UPDATE": "false"}))
        found = {":".join(cpe["cpe"].split(":")[3:6]) for each in report["artifacts"] for cpe in each["cpes"]}
        assert {f"openssl:openssl:{versions['openssl']}", f"zlib:zlib:{versions['libzlib']}"} <= found
