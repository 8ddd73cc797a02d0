"""Small applications: jars with a class that has native methods, and a library that exports some."""

import shutil
from functools import cache
from pathlib import Path

import libs
import packager
from helpers import contents, need, output_of
from jvms import jar_of

LINUX = "native/linux-x86_64/libdemo.so"
ADD = "Java_com_example_Demo_add"


@cache
def _compiled(name, body):
    package, _, simple_name = name.rpartition(".")
    source = libs.fresh(f"{simple_name}.java")
    source.write_text(f"package {package}; public class {simple_name} {{ {body} }}", "utf-8")
    classes = source.with_name("classes")
    output_of(need("javac"), "--release=8", "-nowarn", "-encoding", "UTF-8", "-d", classes, source)
    return contents(classes)


def classes(name="com.example.Demo", body="static native int add(int a, int b);"):
    """Class files, by their names in a jar."""
    return dict(_compiled(name, body))


def library(*exports, os="linux", needs=None, **options):
    """Its bytes."""
    return libs.build(os, libs.fresh(libs.NAMES[os].format("demo")), exports or [ADD], needs, **options).read_bytes()


def with_gcc(source, *flags, compiler="gcc"):
    """The bytes of a library that is linked to this machine's glibc."""
    path = libs.fresh("libdemo.so")
    output_of(
        need(compiler),
        "-shared",
        "-fPIC",
        "-xc++" if "++" in compiler else "-xc",
        "-",
        "-o",
        path,
        *flags,
        input=source,
    )
    return path.read_bytes()


def jar(name="app.jar", files=None):
    """By default, one that works on Linux."""
    return jar_of(name, files=classes() | {LINUX: library()} if files is None else files)


def judged(*targets, **options):
    return packager.verify_load(targets, **({"static": True} | options)).bundles


def copy_into(root, files):
    for place, source in files.items():
        Path(root, place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, Path(root, place))
