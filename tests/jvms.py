"""Runs the programs in tests/java on Linux or in the Windows JVM under Wine."""

import os
from contextlib import contextmanager
from pathlib import Path

from helpers import need, output_of
from packager.config.platforms import Platform
from packager.verify.runners.child import run_child
from packager.verify.runners.choice import runner_for

SOURCES = Path(__file__).with_name("java")


def compile_java(*sources, class_path=()):
    """Compiles for Java 8 into ./classes."""
    options = ["--release", "8", "-Xlint:all,-options,-deprecation,-classfile,-path", "-Werror", "-encoding", "ascii"]
    output_of(need("javac"), *options, "-cp", os.pathsep.join([".", *map(str, class_path)]), "-d", "classes", *sources)


@contextmanager
def jvm(os_name):
    """Yields a function that runs a class in the current folder, with DJL's cache root at ./djl."""
    need("wine" if os_name == "win" else "java")
    with runner_for(Platform(os_name), Path.cwd()) as runner:
        java = runner.java()

        def run(main, *arguments, class_path=(), options=()):
            environment = runner.environment | {"OPT_OUT_TRACKING": "true", "ENGINE_CACHE_DIR": "djl"}
            path = runner.separator.join(["classes", *map(str, class_path)])
            command = [*java, "-Djava.library.path=none", *options, "-cp", path, main, *arguments]
            return run_child(command, environment, Path.cwd(), 180)

        yield run
