"""`packager slim`."""

from collections.abc import Iterator
from dataclasses import dataclass

from packager.cli.help import Help
from packager.cli.printing import JsonOption, as_json
from packager.commands import slim
from packager.repair.slim import Slimmed
from packager.support.text import counted, in_columns, printable, size_text

HELP = Help(
    "Writes a copy of an application without the native files that none of your systems can use.",
    examples=("packager slim app.jar --system debian-12 --out slim.jar",),
    headings={
        "What to slim": ("target", "system", "out", "dry_run"),
    },
)


@dataclass(frozen=True)
class Arguments(slim.SlimRequest, JsonOption):
    pass


def _lines(slimmed: Slimmed) -> Iterator[str]:
    savings = sorted(slimmed.savings, key=lambda each: -each.bytes_saved)
    rows = [[each.jar, counted(len(each.left_out), "file"), size_text(each.bytes_saved)] for each in savings]
    for row, saving in zip(in_columns(rows), savings, strict=True):
        yield row
        yield from (f"  dropped {printable(member)}" for member in saving.left_out)
    yield from (f"note: {printable(note)}" for note in slimmed.notes)
    yield f"{size_text(slimmed.size_before)} becomes {size_text(slimmed.size_after)}."


def main(arguments: Arguments) -> int:
    slimmed = slim.run(arguments)
    print(as_json(slimmed) if arguments.json else "\n".join(_lines(slimmed)))
    return 0
