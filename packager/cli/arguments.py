"""The command line's grammar. Most options bear the name of the API's argument."""

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from packager.credentials import without_credentials
from packager.version import __version__

MAX_TIMEOUT = 1e6

Add = Callable[..., argparse.Action]


class _StoreLast(argparse.Action):
    """Keeps the last value of a repeated option, as argparse does, but not silently."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, option: str | None = None) -> None:
        if option and getattr(namespace, self.dest, value) != value:
            print(f"warning: {option} takes one value, so only the last one counts.", file=sys.stderr)
        setattr(namespace, self.dest, value)


def _seconds(text: str) -> float:
    if not 0 < float(text) < MAX_TIMEOUT:
        raise ValueError(text)
    return float(text)


def _checking(add: Add) -> None:
    add("--client", metavar="C", help="the client that will load it, such as djl-0.27")
    add("--static", action="store_true", help="simulate the dynamic linker only; none of the library's code runs")
    add("--timeout", type=_seconds, metavar="SECONDS", help="time limit of a real load (default: 180)")
    add("--json", action="store_true", help="print the result as JSON")
    add("--verbose", action="store_true", help="also give the warnings that you can seldom act on")


def _platforms(add: Add, help_text: str) -> None:
    add("--platform", dest="platforms", action="extend", nargs="+", metavar="P", help=help_text)


def _product(add: Add, help_text: str = "a built-in product (default: paddle); see `packager list`") -> None:
    add("--product", metavar="NAME", help=help_text)


def _jar_group(add: Add) -> None:
    add("--jar-group", metavar="GROUP", help="the jars' Maven group (default: the product's)")


def _bundling(add: Add) -> None:
    _product(add)
    add("--version", metavar="V", help="default: the newest that is pinned, or what the package records")
    add("--revision", type=int, metavar="N", help="release version X.Y.Z as X.Y.Z-N, to replace a published bundle")
    add("--with-cuda", action="store_true", help="ship the CUDA libraries; mind NVIDIA's licence")
    add("--cuda-from", action="append", metavar="PATH", help="take them from this toolkit folder or wheel")
    add("--jar", action="store_true", help="also write jars, to OUT/maven")
    _jar_group(add)
    add("--sdk", action="store_true", help="also write headers and .def files, to OUT/sdk")
    add("--compression", choices=("fast", "small"), help="small is many times slower (default: fast)")
    add("--out", metavar="DIR", help="default: dist")
    _checking(add)


def _bundle(add: Add) -> None:
    _platforms(add, "such as linux-cpu; see `packager list`")
    add("--recipe", action="append", metavar="FILE", help="your own recipe; may be repeated")
    add("--all", dest="all_platforms", action="store_true", help="every platform that pins the version")
    add("--from", dest="source", metavar="PATH|URL", help="a package, build folder, wheel or jar of your own")
    _bundling(add)


def _verify(add: Add) -> None:
    add(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="a jar, class path, image, folder, tree, URL, cache or library; or a saved error, or - (default: dist)",
    )
    add("--platform", metavar="P", help="the platform to judge by, or to pick from a tree")
    add("--all-platforms", action="store_true", help="judge every platform that the jars ship")
    add(
        "--system",
        action="append",
        help="where it will run: a name such as alpine or alpine@aarch64, a root folder or an image",
    )
    add("--installed", action="append", metavar="PACKAGE", help="a package that a finding names is installed there")
    add("--hardened", action="store_true", help="with a read-only root, a noexec /tmp and a user with no home")
    add("--libraries", action="append", metavar="FILE", help="your own entries of known libraries")
    add("--cpu", choices=("no-avx", "no-avx2"), help="load on an emulated CPU that lacks this")
    add("--ignore", action="append", metavar="PATTERN", help="skip an optional library, or a jar")
    _product(add, "the product to pick from a dist folder, a cache or a URL")
    add("--recipe", metavar="FILE", help="take the product, its class path and its smoke test from this file")
    add("--classpath", action="append", metavar="PATH", help="a jar or folder of classes for the real load")
    add("--smoke", metavar="CLASS", help="run this class's main once the libraries are loaded")
    add("--version", metavar="V", help="the version to pick from a dist folder or a URL")
    add("--entry", metavar="NAME", help="the library that System.load is called on")
    add("--consumer", action="append", metavar="LIB", help="a JNI library whose imports the bundle must satisfy")
    add("--min-os", metavar="X", help="the oldest glibc, macOS or Windows that it must run on")
    add("--require", choices=("static", "loaded", "ran"), help="fail unless this level is reached")
    add("--load-test", action="store_true", help="run the application's code even where there is no sandbox")
    add("--config", metavar="FILE", help="take the table [verify] from this file (default: ./packager.toml)")
    add("--accept-all", action="store_true", help="write today's errors into that file, as accepted")
    add("--suggest", action="store_true", help="look for a later version of each failing jar that passes")
    add("--report", action="append", metavar="FILE", help="also write .html, .json, .md, .sarif or .xml (JUnit)")
    _checking(add)


def _repairing(add: Add, system_help: str) -> None:
    add("--system", action="append", help=system_help)
    add("--config", metavar="FILE", help="take the table [verify] from this file (default: ./packager.toml)")
    add("--json", action="store_true", help="print the result as JSON")


def _slim(add: Add) -> None:
    add("target", nargs="?", metavar="TARGET", help="a jar, a Spring Boot jar, a war or a folder of jars")
    add("--out", metavar="PATH", help="the jar, war or folder to write")
    add("--dry-run", action="store_true", help="say what each jar would save, and write nothing")
    _repairing(add, "where it will run, as for verify-load; may be repeated")


def _extract(add: Add) -> None:
    add("targets", nargs="*", metavar="TARGET", help="the application, as for verify-load")
    add("--out", metavar="DIR", required=True, help="the folder to write")
    add("--at", metavar="PATH", help="where that folder will lie in the image (default: /opt/natives)")
    add("--installed", action="append", metavar="PACKAGE", help="a package that a finding names is installed there")
    add("--ignore", action="append", metavar="PATTERN", help="skip an optional library, or a jar")
    _repairing(add, "the one system where it will run, as for verify-load")


def _publish(add: Add) -> None:
    add("destination", metavar="DEST", help="s3://bucket/prefix, or a folder")
    add("--dist", metavar="DIR", help="default: dist")
    _product(add, "only this product (default: all in the folder)")
    add("--client", action="append", metavar="C", help="publish this client's JNI library too; may be repeated")
    add("--jni", action="append", metavar="FILE", help="that library or its jar, if none is pinned; may be repeated")
    add("--dry-run", action="store_true", help="say what would be uploaded, and write nothing")


def _fetch(add: Add) -> None:
    add("url", metavar="URL", help="where the bundles were published; a folder will do")
    add("--version", metavar="V", required=True)
    add("--platform", metavar="P", help="default: this machine's, for the CPU")
    add("--client", metavar="C", help="fill the folder that this client reads, with its JNI library")
    add("--jni", metavar="FILE", help="that library or its jar, if it is neither published nor pinned")
    add("--product", "--name", metavar="NAME", help="a built-in product, or a recipe's name (default: paddle)")
    add("--identity", metavar="HASH", help="refuse any bundle but this one; `packager list dist` shows it")
    add("--cache-dir", metavar="DIR", help="default: DJL's cache root")


def _loader(add: Add) -> None:
    add("--package", metavar="NAME", required=True, help="the Java package")
    add("--url", help="where the bundles are published (default: load from jars on the class path)")
    add("--dist", metavar="DIR", help="default: dist")
    add("--version", metavar="V", help="default: the newest of each platform")
    _product(add, "the product's name; with --url, needed only if the dist folder holds several")
    add("--class-name", metavar="NAME", help="default: NativeLoader")
    add("--out", metavar="DIR", help="a source root to write into (default: print the source)")


def _build(add: Add) -> None:
    add("--source", metavar="DIR", required=True, help="a checkout with a CMakeLists.txt")
    add("--platform", metavar="P", required=True)
    add("--recipe", metavar="FILE", help="your own recipe")
    add("--docker", metavar="IMAGE", help="build in this image")
    add("--build-dir", metavar="DIR", help="default: build-<platform> in the checkout")
    add("-D", "--define", action="append", metavar="NAME=VALUE", help="add or change a CMake option")
    add("--dry-run", action="store_true", help="print the script and stop")
    _bundling(add)


def _workflow(add: Add) -> None:
    _platforms(add, "default: every CPU platform that pins the version")
    _product(add)
    add("--recipe", metavar="FILE", help="your own recipe, relative to the top of the checkout")
    add("--build", metavar="COMMAND", help="a shell command to run before bundling; it gets $PLATFORM")
    add("--jar", action="store_true", help="add a job that writes the jars; without --dest, publish nothing")
    add("--version", metavar="V", help="default: the newest of each platform")
    add("--with-cuda", action="store_true", help="ship the CUDA libraries in the CUDA jobs")
    add("--dest", metavar="DEST", help="where to publish (default: the repository variable PACKAGER_DEST)")
    add("--oidc", action="store_true", help="assume the AWS role in the variable AWS_ROLE_ARN; no stored keys")
    add("--install", metavar="SPEC", help="what pip installs to get this tool (default: the checkout)")
    add("--out", metavar="FILE", help="default: print the workflow")


def _jar(add: Add) -> None:
    _product(add)
    add("--recipe", metavar="FILE", help="your own recipe")
    add("--version", metavar="V", help="default: every version in the dist folder")
    add("--dist", metavar="DIR", help="default: dist")
    _jar_group(add)


def _pin(add: Add) -> None:
    add("--recipe", metavar="FILE", required=True)


def _diff(add: Add) -> None:
    add("old", metavar="OLD", help="a bucket, URL, dist folder, tree, bundle or jar")
    add("new", metavar="NEW", help="the same")
    _product(add, "the product to pick, where there are several")
    add("--platform", metavar="P", help="compare only this one")
    add("--old-version", metavar="V", help="default: the last one before NEW's")
    add("--new-version", metavar="V", help="default: the newest")
    add("--json", action="store_true", help="print the comparison as JSON, with every removed export")


def _list(add: Add) -> None:
    add("location", nargs="?", metavar="LOCATION", help="a bucket, folder or URL: list what is published there")
    _product(add, "a built-in product (default: paddle); with a LOCATION, the only one to list")
    add("--recipe", metavar="FILE", help="your own recipe")
    add("--json", action="store_true", help="print the list as JSON")


def _cache(add: Add) -> None:
    add("action", nargs="?", choices=("show", "clear"), default="show")


_COMMANDS = {
    "list": (_list, "show the platforms and their pinned versions, or what is published"),
    "bundle": (_bundle, "collect, relocate, pack and verify bundles"),
    "verify-load": (_verify, "check that native libraries load, and explain why not"),
    "slim": (_slim, "leave out the native files that none of your systems can use"),
    "extract": (_extract, "write native libraries to a folder, for a read-only root and a noexec /tmp"),
    "diff": (_diff, "compare two releases; exit with 1 if the new one is less portable or exports less"),
    "jar": (_jar, "write jars for bundles that exist already"),
    "pin": (_pin, "fill in the hashes that a recipe lacks"),
    "publish": (_publish, "upload bundles to a bucket or a folder"),
    "fetch": (_fetch, "fill or repair DJL's cache folder"),
    "loader": (_loader, "generate a Java class that installs and loads a bundle"),
    "build": (_build, "build a checkout with CMake, then bundle it"),
    "workflow": (_workflow, "generate a GitHub Actions release workflow"),
    "cache": (_cache, "show or clear the download cache"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_credentials(message))


def reports_named_in(arguments: Sequence[str] | None) -> list[str]:
    """The files of --report, in a command line that is wrong in some other way."""
    lenient = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    lenient.add_argument("--report", action="append", nargs="?", default=[])
    return list(filter(None, lenient.parse_known_args(arguments)[0].report))


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="packager", description="Native library bundles that a JVM can load.")
    top.add_argument("--version", action="version", version=f"packager {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (declare, help_text) in _COMMANDS.items():
        # An option that is not given is left out, so the API's default applies.
        command = commands.add_parser(name, help=help_text, description=help_text, argument_default=argparse.SUPPRESS)
        command.register("action", None, _StoreLast)
        declare(command.add_argument)
    return top
