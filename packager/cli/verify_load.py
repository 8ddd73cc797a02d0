"""`packager verify-load`."""

from dataclasses import dataclass

from packager.cli.printing import JsonOption
from packager.commands import verify_load
from packager.reports.json import json_text
from packager.reports.text import summary


@dataclass(frozen=True)
class Arguments(verify_load.VerifyLoadRequest, JsonOption):
    pass


def main(arguments: Arguments) -> int:
    result = verify_load.run(arguments)
    print(json_text(result) if arguments.json else summary(result, verbose=arguments.verbose))
    return 0 if result.ok else 1
