"""Other people's projects, from Debian's source packages, each do real work through their own Java classes."""

import gzip
import tarfile
import zipfile
from pathlib import Path

import pytest

import packager
from apple_tools import check_with_apple_tools
from helpers import output_of
from jvms import SOURCES, jar_of
from packager.recipes.keys import Source
from packager.sources import debian, download
from pinned import pinned_file

pytestmark = pytest.mark.huge

ARCHIVES = {
    "libj/libjpeg-turbo/libjpeg-turbo_2.1.5.orig.tar.gz": (
        "254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c"
    ),
    "l/lz4/lz4_1.9.4.orig.tar.gz": "0b0e3aa07c8c063ddf40b082bdf7e37a1562bda40a0ff5272957f3e987e0e54b",
    "l/lz4-java/lz4-java_1.8.0.orig.tar.xz": "49eedaa526263a828251677135fad84744ffca626556d793119bdc897381bfa3",
}
LEVELS = {
    "linux-cpu": "ran",
    "linux-aarch64-cpu": "ran",
    "linux-musl-cpu": "loaded",
    "win-cpu": "ran",
    "osx-cpu": "static",
    "osx-aarch64-cpu": "static",
}
LZ4 = """name = "lz4-java"
version = "1.8.0"
license = "Apache-2.0 AND BSD-2-Clause"
compile = ["lz4-java-1.8.0/src/jni/*.c", "lz4-1.9.4/lib/*.c"]
include_dirs = ["lz4-1.9.4/lib", "headers"]
classpath = ["classes.jar", "{}/projects/UseLz4.java"]
smoke = "UseLz4"
"""
TURBOJPEG = """name = "turbojpeg"
version = "2.1.5"
license = "IJG AND BSD-3-Clause AND Zlib"
main = ["libturbojpeg.so", "turbojpeg.dll", "libturbojpeg.dylib"]
build_target = "turbojpeg"
cmake = {{ WITH_JAVA = "ON", WITH_SIMD = "OFF" }}
classpath = ["classes", "{}/projects/UseTurboJpeg.java"]
smoke = "UseTurboJpeg"
"""


def unpack(name):
    for path in (path for path in ARCHIVES if name in path):
        source = Source(url=f"{debian.mirror().rstrip('/')}/pool/main/{path}", sha256=ARCHIVES[path])
        with tarfile.open(download.cached(source)) as archive:
            archive.extractall(filter="data")


def product_file(keys):
    Path("packager.toml").write_text(keys.format(SOURCES) + "".join(f"[platforms.{each}]\n" for each in LEVELS))
    return "packager.toml"


def assert_works_everywhere(result, name):
    assert result.ok, result
    assert {each.platform: each.level for each in result.bundles} == LEVELS
    (old,) = packager.verify_load("dist", recipe="packager.toml", platform="linux-cpu", system="centos-7").bundles
    assert (old.ok, old.level, "2.17" in str(old)) == (True, "ran", True), old
    packed = list(Path("dist").rglob(f"lib{name}.dylib.gz"))
    assert len(packed) == 2
    for path in packed:
        Path("unpacked.dylib").write_bytes(gzip.decompress(path.read_bytes()))
        check_with_apple_tools("unpacked.dylib")


def test_lz4_java_in_plain_c():
    unpack("lz4")
    with zipfile.ZipFile(pinned_file("lz4")) as jar:
        jar_of("classes.jar", files={name: jar.read(name) for name in jar.namelist() if name.endswith(".class")})
    output_of(
        "javac", "-h", "headers", "-d", "unused", "-cp", "classes.jar", *Path().glob("lz4-java*/src/java/**/*JNI.java")
    )
    assert_works_everywhere(packager.make_bundles(recipe=product_file(LZ4), jar_group="org.lz4"), "lz4-java")


def test_libjpeg_turbo_with_cmake():
    unpack("libjpeg")
    checkout = Path("libjpeg-turbo-2.1.5")
    # Its build generates this class, which would search java.library.path.
    Path("TJLoader.java").write_text("package org.libjpegturbo.turbojpeg; class TJLoader { static void load() {} }")
    output_of("javac", "-nowarn", "-d", "classes", "TJLoader.java", *checkout.glob("java/org/**/*.java"))
    result = packager.build_paddle(
        checkout, recipe=product_file(TURBOJPEG), all_platforms=True, jar_group="org.libjpegturbo"
    )
    assert_works_everywhere(result, "turbojpeg")
