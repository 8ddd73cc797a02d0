"""Results as Markdown, for a pull request or a job's summary."""

import re

from packager.files.resources import render
from packager.reports.digest import Digest
from packager.support.text import printable
from packager.verify.results import Result


def as_text(text: object) -> str:
    """No sign keeps a meaning, so a name cannot make a link, a mention, an emoji or a tag."""
    escaped = re.sub(r"[^\w ,/]|_", lambda sign: f"&#{ord(sign[0])};", printable(str(text)))
    return re.sub("&#(?:35|58|64);", r"\g<0>&#8203;", escaped)  # GitHub looks for these after it has decoded them


def as_code(text: object) -> str:
    """Formats a name as code. It must not be used in a table, where a bar would end the cell."""
    shown = printable(str(text))
    fence = "`" * (max(map(len, re.findall("`+", shown)), default=0) + 1)
    return f"{fence} {shown} {fence}" if "`" in shown else f"{fence}{shown}{fence}"


def with_commands(text: str) -> str:
    """Formats text, and keeps what stands between backquotes as code that can be copied."""
    parts = re.split("`([^`]+)`", text)
    return "".join(as_code(part) if index % 2 else as_text(part) for index, part in enumerate(parts))


def page(overall: Result) -> str:
    filters = {"text": as_text, "code": as_code, "prose": with_commands}
    return render("report.md.j2", filters, result=overall, digest=Digest.of(overall))
