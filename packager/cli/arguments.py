"""Parses the command line. A command's options are the fields of its `Arguments`, so the two cannot disagree."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from dataclasses import MISSING, Field, fields
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn, get_args

from packager.cli.help import LAST_HEADING, Formatter, Help
from packager.credentials import without_credentials
from packager.version import __version__

COMMANDS = {
    "bundle": "collect or compile a library, check that it loads, and write its jars",
    "verify-load": "check that native libraries load where you deploy, and explain why not",
    "build": "build a CMake project, and bundle the result",
    "publish": "upload bundles to a bucket, or jars to a Maven repository",
    "slim": "leave out the native files that none of your systems can use",
    "extract": "write native libraries to a folder, for a read-only root and a noexec /tmp",
    "diff": "compare two releases",
    "list": "show the platforms and their pinned versions, or what is published",
    "pin": "write a recipe's lock, and fill in the hashes that it lacks",
    "jar": "write jars for bundles that exist already",
    "fetch": "fill or repair a cache folder, such as DJL's",
    "loader": "generate a Java class that installs and loads a bundle",
    "workflow": "generate a GitHub Actions release workflow",
    "cache": "show or clear the download cache",
}
OF_THE_PROGRAM = Help(
    "Ships native libraries to Java, and checks that they load. `packager COMMAND --help` explains a command.",
    examples=(
        "packager bundle --package libarchive --api --jar-group com.acme",
        "packager verify-load app.jar --system alpine",
        "packager bundle --platform linux-cpu --jar",
    ),
    headings={},
)


class _StoreLast(argparse.Action):
    """Keeps the last value of a repeated option, as argparse does, but not silently."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, option: str | None = None) -> None:
        if option and getattr(namespace, self.dest, value) != value:
            print(f"warning: {option} takes one value, so only the last one counts.", file=sys.stderr)
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_credentials(message))


def reports_named_in(arguments: Sequence[str] | None) -> list[str]:
    """Returns the files of --report, in a command line that is wrong in some other way."""
    lenient = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    lenient.add_argument("--report", action="append", nargs="?", default=[])
    return list(filter(None, lenient.parse_known_args(arguments)[0].report))


def _declare(parser: argparse._ArgumentGroup, name: str, annotation: Any, *, is_required: bool) -> None:
    from packager.commands.requests import Several

    value_type, option = get_args(annotation)
    settings: dict[str, Any] = {"help": option.help}
    if value_type is bool:
        settings["action"] = "store_true"
    else:
        number_type = next((each for each in (int, float) if each in (value_type, *get_args(value_type))), None)
        settings |= {"metavar": option.metavar, "type": number_type}
    if option.is_positional:
        settings |= {} if is_required else {"nargs": "*" if value_type == Several else "?"}
        parser.add_argument(name, **settings)
        return
    if value_type == Several:
        settings |= {"action": "extend", "nargs": "+" if option.takes_several_words else 1}
    parser.add_argument(*option.flags or [f"--{name.replace('_', '-')}"], dest=name, required=is_required, **settings)


def _usage(declared: Iterable[Field[Any]]) -> str:
    """Names the arguments and the required options only. The others are under their headings."""
    required = argparse.ArgumentParser("%(prog)s", add_help=False)
    for each in declared:
        if each.default is MISSING or get_args(each.type)[1].is_positional:
            _declare(required.add_argument_group(), each.name, each.type, is_required=each.default is MISSING)
    return " ".join([*required.format_usage().split()[1:], "[OPTIONS]"])


def _describe(parser: argparse.ArgumentParser, command: ModuleType) -> None:
    """Adds the command's options, each under its heading."""
    text: Help = command.HELP
    declared = {each.name: each for each in fields(command.Arguments)}
    parser.usage = _usage(declared.values())
    parser.description = text.opening
    parser.epilog = text.closing
    parser.register("action", None, _StoreLast)
    placed = {name for names in text.headings.values() for name in names}
    for heading, names in {**text.headings, LAST_HEADING: [name for name in declared if name not in placed]}.items():
        group = parser.add_argument_group(heading)
        for name in names:
            _declare(group, name, declared[name].type, is_required=declared[name].default is MISSING)
    group.add_argument("-h", "--help", action="help", help="show this help")


def parse(arguments: Sequence[str]) -> tuple[ModuleType, dict[str, Any]]:
    """Returns the command's module and the options that were given. No other command's module is imported."""
    top = _Parser(
        "packager", description=OF_THE_PROGRAM.opening, epilog=OF_THE_PROGRAM.closing, formatter_class=Formatter
    )
    top.add_argument("--version", action="version", version=f"packager {__version__}")
    commands = top.add_subparsers(title="Commands", dest="subcommand", required=True, metavar="COMMAND")
    parsers = {
        name: commands.add_parser(
            name, help=text, add_help=False, argument_default=argparse.SUPPRESS, formatter_class=Formatter
        )
        for name, text in COMMANDS.items()
    }
    name = next(iter(arguments), "")
    if name not in COMMANDS:
        top.parse_args(arguments)
        top.error("name a command first")
    command = import_module(f"packager.cli.{name.replace('-', '_')}")
    _describe(parsers[name], command)
    options = vars(top.parse_args(arguments))
    del options["subcommand"]
    return command, options
