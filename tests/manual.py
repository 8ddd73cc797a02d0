"""Reads the examples in the manual's pages."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*/*.md"))]
ANY_TEXT = "..."
_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"(?:#|//) (\S+\.\w+)\n")


class Example(NamedTuple):
    command: str
    output: str

    def agrees_with(self, output):
        """A line that is only `...` stands for any number of lines. In a line, it stands for any text."""
        pattern = ""
        for line in self.output.splitlines():
            if line == ANY_TEXT:
                pattern += r"(?:.*\n)*?"
            else:
                pattern += ".*".join(map(re.escape, line.split(ANY_TEXT))) + r"\n"
        lines = "".join(f"{line}\n" for line in output.splitlines())  # the last may lack its line break
        return re.fullmatch(pattern, lines) is not None


def blocks(page):
    """The language and the text of each."""
    return _BLOCK.findall(page.read_text())


def examples(page):
    sessions = (text for language, text in blocks(page) if language == "console")
    steps = (step for session in sessions for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:])
    return [Example(*step.split("\n", 1)) for step in steps]


def files(page):
    """A block whose first line is a comment with a file's name shows that file."""
    named = ((_FILE_NAME.match(text), text) for _, text in blocks(page))
    return {name[1]: text[name.end() :] for name, text in named if name}


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", _BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
