"""`packager extract`."""

from collections.abc import Iterator
from dataclasses import dataclass

from packager.cli.printing import JsonOption, as_json
from packager.commands import extract
from packager.repair.extract import Extracted
from packager.reports.text import failures_text
from packager.support.text import counted, printable, size_text
from packager.verify.policy.levels import result_of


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
