"""Verdicts as text for a terminal."""

from collections.abc import Iterator

from packager.verify.results import Result, Verdict


def level_text(verdict: Verdict) -> str:
    return verdict.level + (f" ({verdict.runner})" if verdict.runner and verdict.level != "static" else "")


def floors_text(verdict: Verdict) -> str:
    return ", ".join(f"{f.name} {f.version}" + (f" ({f.file})" if f.file else "") for f in verdict.oldest_os)


def _lines(verdict: Verdict) -> Iterator[str]:
    title = " ".join(filter(None, (verdict.platform, verdict.version)))
    yield f"{title}: {'ok' if verdict.ok else 'FAILED'}, level: {level_text(verdict)}"
    yield f"  {verdict.target}"
    if verdict.files:
        size = sum(file.size for file in verdict.files) / 1e6
        count = f"{len(verdict.files)} librar{'ies' if len(verdict.files) > 1 else 'y'}"
        yield f"  loads {verdict.entry}: {count}, {size:,.0f} MB"
    if verdict.oldest_os:
        yield f"  oldest OS: {floors_text(verdict)}"
    if verdict.host_requirements:
        yield f"  the host must supply: {', '.join(verdict.host_requirements)}"
    if verdict.host_missing is not None:
        yield f"  this machine lacks: {', '.join(verdict.host_missing) or 'none of them'}"
    for finding in sorted(verdict.findings, key=lambda finding: finding.severity):
        yield f"  {finding.severity} {finding.code}: {finding.file} {finding.message}"
        if len(finding.chain) > 1:
            yield f"    chain: {' -> '.join(finding.chain)}"
        yield f"    fix: {finding.fix}"
    yield from (f"  note: {note}" for note in verdict.notes)


def printable(text: str) -> str:
    """Names come from untrusted files, and must not steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def summary(result: Result) -> str:
    return "\n\n".join("\n".join(map(printable, _lines(verdict))) for verdict in result.bundles)
