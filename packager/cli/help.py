"""What `--help` says about a command, beside its options."""

import argparse
import textwrap
from collections.abc import Mapping
from typing import NamedTuple

WIDTH = 100
LAST_HEADING = "Other options"
BUNDLING_EXIT_CODES = {
    0: "every platform passed its check",
    1: "a check or a step failed; the output folder is as it was",
    2: "the command line or the recipe is wrong",
}


class Help(NamedTuple):
    description: str
    examples: tuple[str, ...]
    headings: Mapping[str, tuple[str, ...]]  # the fields under each, the commonest first. The rest come last
    exit_codes: Mapping[int, str] = {}

    @property
    def opening(self) -> str:
        return textwrap.fill(self.description, WIDTH)

    @property
    def closing(self) -> str:
        lines = ["Examples:", *(f"  {example}" for example in self.examples)]
        if self.exit_codes:
            lines += ["", "Exit codes:", *(f"  {code}  {meaning}" for code, meaning in self.exit_codes.items())]
        return "\n".join(lines)


class Formatter(argparse.RawDescriptionHelpFormatter):
    """Keeps the lines of the examples, and leaves room for an option and its text on one line."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=30)
