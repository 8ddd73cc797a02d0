"""`packager extract`."""

from collections.abc import Iterator
from dataclasses import dataclass

from packager.cli.help import Help
from packager.cli.printing import JsonOption, as_json
from packager.commands import extract
from packager.repair.extract import Extracted
from packager.reports.text import failures_text
from packager.support.text import counted, printable, size_text
from packager.verify.policy.levels import result_of

HELP = Help(
    "Writes an application's native libraries to a folder, and prints the settings that make them load from there.",
    examples=("packager extract app.jar --system debian-12 --out natives",),
    headings={
        "What to extract": ("targets", "system", "out", "at"),
    },
    exit_codes={
        0: "all will load from that folder",
        1: "something will still not load",
        2: "the command line is wrong",
    },
)


@dataclass(frozen=True)
class Arguments(extract.ExtractRequest, JsonOption):
    pass


def _paragraphs(extracted: Extracted) -> Iterator[str]:
    files, size = counted(len(extracted.files), "file"), size_text(extracted.size)
    yield printable(f"Wrote {files}, {size}, into {extracted.folder}. Add these lines to the Dockerfile:")
    yield "\n".join(map(printable, extracted.dockerfile))
    if extracted.failures:
        yield "These will still not work there:"
        yield failures_text(result_of(extracted.failures))


def main(arguments: Arguments) -> int:
    extracted = extract.run(arguments)
    print(as_json(extracted) if arguments.json else "\n\n".join(_paragraphs(extracted)))
    return 0 if extracted.ok else 1
