"""`packager diff`."""

from dataclasses import dataclass

from packager.cli.printing import JsonOption, as_json
from packager.commands import diff
from packager.reports.comparison import comparison_text


@dataclass(frozen=True)
class Arguments(diff.DiffRequest, JsonOption):
    pass


def main(arguments: Arguments) -> int:
    comparison = diff.run(arguments)
    print(as_json(comparison) if arguments.json else comparison_text(comparison))
    return 0 if comparison.ok else 1
