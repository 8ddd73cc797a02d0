"""Regenerates the tables of docs/reference/findings.md from packager/rules.py. A test checks that they are current."""

from environment import ROOT
from packager.rules import Code

PAGE = ROOT / "docs" / "reference" / "findings.md"
START, END = "<!-- Made from packager/rules.py by scripts/make_findings.py -->\n", "<!-- End of what is made -->\n"


def _table(title: str, severity: str) -> str:
    rows = (f"| `{code}` | {code.heading} | {code.explanation} |\n" for code in Code if code.severity == severity)
    return f"\n## {title}\n\n| Code | In short | When |\n|---|---|---|\n{''.join(rows)}"


def current_page() -> str:
    before, _, rest = PAGE.read_text().partition(START)
    after = rest.partition(END)[2]
    tables = _table("Errors", "error") + _table("Incomplete", "incomplete") + _table("Warnings", "warning")
    return f"{before}{START}{tables}\n{END}{after}"


if __name__ == "__main__":
    PAGE.write_text(current_page())
