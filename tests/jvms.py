"""Runs the programs in tests/java on Linux or in the Windows JVM under Wine."""

import os
import shutil
import zipfile
from contextlib import contextmanager
from pathlib import Path

from helpers import contents, need, output_of, unavailable, with_mounts
from packager.files import cache, disk
from packager.sandbox import host_files
from packager.sandbox.child import run_child
from packager.sandbox.choice import runner_for
from packager.sandbox.confinement import Sandbox
from packager.sources import tools
from packager.systems.platforms import named_platform
from pinned import PINS

SOURCES = Path(__file__).with_name("java")
# These JVMs end before the optimising compiler can repay its cost.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def compile_java(*sources, class_path=()):
    """Compiles for Java 8 into ./classes."""
    options = ["--release", "8", "-Xlint:all,-options,-deprecation,-classfile,-path", "-Werror", "-encoding", "ascii"]
    options += [f"-J{option}" for option in QUICK_START]
    output_of(need("javac"), *options, "-cp", os.pathsep.join([".", *map(str, class_path)]), "-d", "classes", *sources)


def jar_of(path, *folders, files=None):
    """A jar of all that the folders hold, and of `files`, which maps names to bytes."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as jar:
        for name, data in [*(pair for folder in folders for pair in contents(folder).items()), *(files or {}).items()]:
            jar.writestr(name, data)
    return Path(path)


def maven(*arguments, folder="."):
    """Runs Maven with a repository in the tests' cache. It starts without what an earlier test installed there."""
    repository = cache.root() / "maven"
    with disk.locked(cache.lock_for(repository)):
        shutil.rmtree(repository / "com/acme", ignore_errors=True)
        command = [need("mvn"), "--batch-mode", "--strict-checksums", f"-Dmaven.repo.local={repository}"]
        return output_of(*command, *arguments, cwd=folder, env=os.environ | {"MAVEN_OPTS": " ".join(QUICK_START)})


def jdk(release):
    """The folder of a pinned JDK for Linux."""
    sources = tools.pinned_tools()["jdk-linux"] if release == 17 else [PINS[f"jdk-{release}"]]
    return tools.install("jdk-linux", sources) / ("" if release == 8 else "lib/jvm")


def confine(runner, installed=()):
    """Puts a runner into the sandbox, so that this machine's other files do not change what it does."""
    need("bwrap")
    runner.sandbox = Sandbox(runner.work)
    runner.sandbox.show([*runner.own_files(with_desktop=False), *host_files.of_a_clean_system(installed)])


def as_in_an_image(os_name):
    """A prefix for a command: no network, ./djl read-only and, on Linux, another user. A Wine prefix has one owner."""
    if os.geteuid() != 0:
        unavailable("only root can become another user")
    if os_name == "win":
        return [need("unshare"), "--net", *with_mounts("mount -o bind,ro djl djl")]
    # The other user cannot enter pytest's folders, so this one is mounted where it can, and has a /tmp of its own.
    Path.cwd().chmod(0o755)
    mounts = "mount -o bind,ro . /mnt; cd /mnt; mount -t tmpfs none /tmp; export HOME=/ TMPDIR=/tmp"
    other_user = [need("setpriv"), "--reuid=54321", "--regid=54321", "--clear-groups"]
    return [need("unshare"), "--net", "--mount", "sh", "-ec", f'{mounts}; exec "$@"', "sh", *other_user]


@contextmanager
def jvm(os_name, *, without_cpp_runtime=False, home=None):
    """Yields a function that runs a class in the current folder, with DJL's cache root at ./djl."""
    need("wine" if os_name == "win" else "java")
    with runner_for(named_platform(os_name), Path.cwd()) as runner:
        runner.jdk = home or runner.jdk
        if without_cpp_runtime:  # the JVM itself needs vcruntime140.dll and vcruntime140_1.dll
            ignored = shutil.ignore_patterns("msvcp140*.dll")
            runner.jdk = shutil.copytree(runner.jdk, Path("jdk").absolute(), ignore=ignored, copy_function=os.symlink)
        java = runner.java()
        seconds = 600 if "aarch64" in os_name else 180

        def run(main, *arguments, class_path=(), options=(), prefix=()):
            environment = runner.environment | {"OPT_OUT_TRACKING": "true", "ENGINE_CACHE_DIR": "djl"}
            path = runner.separator.join(["classes", *map(str, class_path)])
            command = [
                *prefix,
                *java,
                *QUICK_START,
                "-Djava.library.path=none",
                *options,
                "-cp",
                path,
                main,
                *arguments,
            ]
            return run_child(command, environment, Path.cwd(), seconds)

        yield run
