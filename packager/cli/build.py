"""`packager build`."""

from dataclasses import dataclass

from packager.cli.printing import JsonOption
from packager.commands import build
from packager.reports.json import json_text
from packager.reports.text import summary


@dataclass(frozen=True)
class Arguments(build.BuildRequest, JsonOption):
    pass


def main(arguments: Arguments) -> int:
    result = build.run(arguments)
    if isinstance(result, str):
        print(result, end="")
        return 0
    print(json_text(result) if arguments.json else summary(result))
    return 0 if result.ok else 1
