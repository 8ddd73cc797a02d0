"""Compiles a Java program against a generated API, and runs it on Linux, under qemu or under Wine."""

import gzip
import os
import re
import shutil
from pathlib import Path

from helpers import need, output_of
from jvms import QUICK_START, jdk, jvm
from packager.formats import api_model
from packager.sources import debian, tools
from pinned import PINS

RUNNABLE = ("linux-cpu", "linux-aarch64-cpu", "win-cpu")
ARM_JVM = debian.Packages(
    suite="trixie",
    architecture="arm64",
    names=("openjdk-25-jre-headless", "libc6", "libgcc-s1", "libstdc++6", "zlib1g"),
)


def jars_of(name, dist="dist"):
    """Copies the API and the natives for every platform into the current folder."""
    folders = [next(Path(dist).glob(f"maven/com/acme/{name}-{kind}/*/")) for kind in ("api", "native-cpu")]
    return [shutil.copy(each / f"{each.parent.name}-{each.name}.jar", ".") for each in folders]


def model_of(platform, dist="dist"):
    (path,) = Path(dist).glob(f"*/cpu/{platform.removesuffix('-cpu')}/**/{api_model.NAME}.gz")
    return api_model.parse_api(gzip.decompress(path.read_bytes()), path)


def compile_user(jars, *sources):
    options = ["--release=22", "-Xlint:all,-restricted", "-Werror", *(f"-J{each}" for each in QUICK_START)]
    output_of(jdk(25) / "bin/javac", *options, "-cp", os.pathsep.join(jars), "-d", "classes", *sources)


def run_user(platform, jars, main, *arguments):
    """Returns the lines that it prints."""
    name = Path(jars[0]).name.partition("-api-")[0].replace("-", "_")
    options = ["--enable-native-access=ALL-UNNAMED", "-XX:-PrintWarnings", f"-Dcom.acme.{name}.natives.cache=natives"]
    if platform == "win-cpu":
        with jvm("win", home=tools.install("jdk-win", [PINS["jdk-24-win"]]) / "Library/lib/jvm") as java:
            status, output = java(main, *map(str, arguments), class_path=jars, options=options)
        assert status == 0, output
        return [line for line in output.splitlines() if not re.match("[0-9a-f]{4}:err:", line)]  # Wine's own
    java = [jdk(25) / "bin/java"]
    if platform == "linux-aarch64-cpu":
        root = tools.unpacked("jvm-25-aarch64", ARM_JVM, lambda folder: debian.unpack(ARM_JVM, folder))
        java = [need("qemu-aarch64"), "-L", root, next(root.glob("usr/lib/jvm/*/bin/java")).resolve()]
    class_path = os.pathsep.join(["classes", *jars])
    return output_of(*java, *QUICK_START, *options, "-cp", class_path, main, *arguments, timeout=300).splitlines()
