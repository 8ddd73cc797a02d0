"""Parses the command line. A command's options are the fields of its `Arguments`, so the two cannot disagree."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import MISSING, fields
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn, get_args

from packager.credentials import without_credentials
from packager.version import __version__

COMMANDS = {
    "list": "show the platforms and their pinned versions, or what is published",
    "bundle": "collect, relocate, pack and verify bundles",
    "verify-load": "check that native libraries load, and explain why not",
    "slim": "leave out the native files that none of your systems can use",
    "extract": "write native libraries to a folder, for a read-only root and a noexec /tmp",
    "diff": "compare two releases; exit with 1 if the new one is less portable or exports less",
    "jar": "write jars for bundles that exist already",
    "pin": "fill in the hashes that a recipe lacks",
    "publish": "upload bundles to a bucket or a folder",
    "fetch": "fill or repair a cache folder, such as DJL's",
    "loader": "generate a Java class that installs and loads a bundle",
    "build": "build a checkout with CMake, then bundle it",
    "workflow": "generate a GitHub Actions release workflow",
    "cache": "show or clear the download cache",
}
SHOWN_LAST = ("client", "static", "timeout", "verbose", "json")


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


def _declare(parser: argparse.ArgumentParser, name: str, annotation: Any, *, is_required: bool) -> None:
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


def parse(arguments: Sequence[str]) -> tuple[ModuleType, dict[str, Any]]:
    """Returns the command's module and the options that were given. No other command's module is imported."""
    top = _Parser(prog="packager", description="Native library bundles that a JVM can load.")
    top.add_argument("--version", action="version", version=f"packager {__version__}")
    commands = top.add_subparsers(dest="subcommand", required=True, metavar="COMMAND")
    parsers = {
        name: commands.add_parser(name, help=text, description=text, argument_default=argparse.SUPPRESS)
        for name, text in COMMANDS.items()
    }
    name = next(iter(arguments), "")
    if name not in COMMANDS:
        top.parse_args(arguments)
        top.error("name a command first")
    command = import_module(f"packager.cli.{name.replace('-', '_')}")
    parsers[name].register("action", None, _StoreLast)
    own_first = sorted(fields(command.Arguments), key=lambda each: each.name in SHOWN_LAST)
    for each in own_first:
        _declare(parsers[name], each.name, each.type, is_required=each.default is MISSING)
    options = vars(top.parse_args(arguments))
    del options["subcommand"]
    return command, options
