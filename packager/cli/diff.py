"""`packager diff`."""

from dataclasses import dataclass

from packager.cli.help import Help
from packager.cli.printing import JsonOption, as_json
from packager.commands import diff
from packager.reports.comparison import comparison_text

HELP = Help(
    "Compares two releases: their files, their exports, their API, their licences and the systems that they need.",
    examples=("packager diff s3://my-bucket/engines dist",),
    headings={
        "What to compare": ("old", "new", "product", "platform", "old_version", "new_version"),
    },
    exit_codes={
        0: "there is no regression",
        1: "there is a regression, or a release cannot be read",
        2: "the command line is wrong",
    },
)


@dataclass(frozen=True)
class Arguments(diff.DiffRequest, JsonOption):
    pass


def main(arguments: Arguments) -> int:
    comparison = diff.run(arguments)
    print(as_json(comparison) if arguments.json else comparison_text(comparison))
    return 0 if comparison.ok else 1
