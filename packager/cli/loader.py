"""`packager loader`."""

from dataclasses import dataclass
from typing import Annotated

from packager.cli.help import Help
from packager.cli.printing import print_or_write
from packager.commands import loader
from packager.commands.requests import Option
from packager.files import disk

HELP = Help(
    "Generates the source of a Java class that installs and loads a bundle, from its jar or from a URL.",
    examples=("packager loader --package com.acme --product squash --out src/main/java",),
    headings={
        "The class": ("package", "product", "out", "class_name", "jar_group"),
        "A loader that downloads": ("url", "version", "dist"),
    },
)


@dataclass(frozen=True, kw_only=True)
class Arguments(loader.LoaderRequest):
    out: Annotated[str | None, Option("a source root to write into (default: print the source)", "DIR")] = None


def main(arguments: Arguments) -> int:
    source, name = loader.run(arguments), f"{arguments.class_name}.java"
    path = disk.user_path(arguments.out).joinpath(*arguments.package.split("."), name) if arguments.out else None
    print_or_write(source, path, "loader")
    return 0
