"""Runs the jars of whole packages in a root that has only a JDK, what that JDK links, and the rest of glibc."""

import os
import shutil
from pathlib import Path

import packager
from helpers import need
from jvms import QUICK_START, jdk
from packager.sandbox import host_files
from packager.sandbox.confinement import Sandbox
from packager.sources import download, tools
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system

# Debian's JDK links the system's libstdc++ and zlib. Temurin links neither.
JDKS = ["Debian's 17", "25"]


def jdk_home(name):
    if name == "25":
        return next(Path("/usr/lib/jvm").glob("temurin-25-*"), None) or jdk(25)
    return Path(need("javac")).resolve().parents[1]


def jna():
    return download.cached(tools.pinned_tools()["jna"][0])


def errors_of(result):
    return [finding for each in result.bundles for finding in each.findings if finding.severity == "error"]


def jar_in(dist, name):
    """The jar that has every platform."""
    (folder,) = Path(dist, "maven/com/acme", f"{name}-native-cpu").glob("*/")
    return folder / f"{name}-native-cpu-{folder.name}.jar"


def bundled(name, keys, platforms=("linux-cpu",), **options):
    """Writes a product file, bundles it, and returns its jar."""
    tables = "".join(f"[platforms.{each}]\n" for each in platforms if f"[platforms.{each}]" not in keys)
    Path(f"{name}.toml").write_text(f'name = "{name}"\nmaven = {{ group = "com.acme" }}\n{keys}\n{tables}')
    result = packager.make_bundles(recipe=f"{name}.toml", jar=True, **({"static": True} | options))
    assert errors_of(result) == []
    return jar_in("dist", name).absolute()


def in_clean_root(home, class_path, *arguments, with_desktop=False, environment=None, work="work"):
    """Runs `java`, and returns its status and its output. Only the folder `work` can be written to."""
    need("bwrap")
    work, linux = Path(work).absolute(), operating_system(Os.LINUX)
    work.mkdir(exist_ok=True)
    if Path("classes").exists():
        shutil.copytree("classes", work / "classes", dirs_exist_ok=True)
    of_glibc = [name for name in linux.libraries if name not in linux.loaded_by_jdks]
    sandbox = Sandbox(work)
    sandbox.show([*host_files.of_a_jdk(home, with_desktop=with_desktop), *host_files.libraries_for(patterns=of_glibc)])
    sandbox.show([*map(Path, class_path), *Path("/usr/lib/locale").glob("C.*")])
    path = os.pathsep.join(["classes", *(str(Path(each).absolute()) for each in class_path)])
    options = [*QUICK_START, "--enable-native-access=ALL-UNNAMED", "-Djava.awt.headless=true", "-cp", path]
    settings = {"HOME": str(work), "LC_ALL": "C.UTF-8"} | (environment or {})
    return sandbox.run([str(home / "bin/java"), *options, *map(str, arguments)], settings, 120, b"")
