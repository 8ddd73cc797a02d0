"""Small applications: jars with a class that has native methods, and a library that exports some."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import libs
import packager
from helpers import contents, need, output_of
from jvms import QUICK_START, jar_of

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


def loading(*resources, name="com.example.Demo", method="add"):
    """A class whose `main` loads these, calls its native method, and then runs the classes in its arguments."""
    body = f"""
        static native int {method}();
        public static void main(String[] args) throws Exception {{
            java.nio.file.Path folder = java.nio.file.Files.createTempDirectory("demo");
            for (String resource : new String[] {{{", ".join(f'"/{each}"' for each in resources)}}}) {{
                java.nio.file.Path copy = folder.resolve(resource.replaceAll(".*/", ""));
                java.nio.file.Files.copy({name}.class.getResourceAsStream(resource), copy);
                System.load(copy.toAbsolutePath().toString());
            }}
            {method}();
            for (String next : args)
                Class.forName(next).getMethod("main", String[].class).invoke(null, (Object) new String[0]);
        }}"""
    return classes(name, body)


def works(*class_path, main="com.example.Demo", then=(), java="java", options=()):
    """What a real JVM says."""
    path = os.pathsep.join(map(str, class_path))
    command = [java, *QUICK_START, "-Djava.io.tmpdir=.", *options, "-cp", path, main, *then]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def found(results, severity="error"):
    """The codes of all their findings."""
    return sorted({each.code for result in results for each in result.findings if each.severity == severity})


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


def checked(*targets, **options):
    return packager.verify_load(targets, **({"static": True} | options)).bundles


def copy_into(root, files):
    for place, source in files.items():
        Path(root, place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, Path(root, place))


@cache
def _compiled_together(sources, class_path):
    folder = libs.fresh("sources")
    folder.mkdir()
    for name, text in sources:
        package, _, simple_name = name.rpartition(".")
        Path(folder, f"{simple_name}.java").write_text(f"package {package}; {text}", "utf-8")
    options = [f"-J{each}" for each in QUICK_START] + ["-nowarn", "-cp", class_path or "."]
    output_of(need("javac"), *options, "-d", folder / "classes", *folder.glob("*.java"))
    return contents(folder / "classes")


def compiled(sources, class_path=""):
    """Class files, from the text of each class by its whole name."""
    return dict(_compiled_together(tuple(sources.items()), str(class_path)))


def below(files, *packages):
    return {name: data for name, data in files.items() if name.startswith(packages)}


def runnable(main):
    return {"META-INF/MANIFEST.MF": f"Manifest-Version: 1.0\nMain-Class: {main}\n".encode()}


def findings_of(results):
    return [finding for result in results for finding in result.findings]


def main_class(statements, members=""):
    start = "public static void main(String[] args) throws Throwable"
    return f"public class Main {{ {members} {start} {{ {statements} }} }}"
