"""`packager bundle`."""

from dataclasses import dataclass

from packager.cli.printing import JsonOption
from packager.commands import bundle
from packager.reports.json import json_text
from packager.reports.text import summary


@dataclass(frozen=True)
class Arguments(bundle.BundleRequest, JsonOption):
    pass


def main(arguments: Arguments) -> int:
    result = bundle.run(arguments)
    print(json_text(result) if arguments.json else summary(result))
    if result.product_file and not arguments.json:
        print(
            f"\nTo change what it takes, save this as packager.toml, and use --recipe:\n\n{result.product_file}", end=""
        )
    return 0 if result.ok else 1
