"""A comparison as text for a terminal."""

from collections.abc import Iterator

from msgspec import structs

from packager.compare.differences import Comparison, FileChange, PlatformChange, SetChange
from packager.support.text import printable, size_text, some

ARROW = " -> "
MOST_NAMES = 10


def _sizes(change: FileChange | PlatformChange) -> str:
    sizes = (size_text(size) for size in (change.old_size, change.new_size) if size is not None)
    return ARROW.join(dict.fromkeys(sizes))


def _file_line(file: FileChange) -> str:
    line = f"  {file.status:8}{file.name}, {_sizes(file)}"
    if file.old_license and file.new_license and file.old_license != file.new_license:
        return f"{line}, {file.old_license}{ARROW}{file.new_license}"
    return line


def _set_lines(title: str, change: SetChange) -> Iterator[str]:
    if change.added:
        yield f"  {title} added: {', '.join(change.added)}"
    if change.removed:
        yield f"  {title} removed: {', '.join(change.removed)}"


def _platform_lines(change: PlatformChange) -> Iterator[str]:
    yield f"{change.platform}: {change.status}, {_sizes(change)}"
    for package in change.packages:
        yield f"  package {package.name}: {package.old or 'none'}{ARROW}{package.new or 'none'}"
    if change.status == "changed":
        yield from (_file_line(file) for file in change.files if file.status != "same")
    for minimum in change.floors:
        yield f"  {minimum.name} {minimum.old or 'none'}{ARROW}{minimum.new or 'none'} ({minimum.file or 'any file'})"
    yield from _set_lines("host requirements", change.host_requirements)
    yield from _set_lines("system libraries", change.system_libraries)
    yield from _set_lines("licences", change.licenses)
    for name, symbols in change.removed_exports.items():
        yield f"  exports removed from {name}: {some(list(symbols))}"
    for word, titles in structs.asdict(change.api).items():
        if titles:
            yield f"  API {word}: {some(list(titles), MOST_NAMES)}"


def _lines(comparison: Comparison) -> Iterator[str]:
    for word, label, version in (
        ("old", comparison.old, comparison.old_version),
        ("new", comparison.new, comparison.new_version),
    ):
        yield f"{word}: {label} ({version})" if version else f"{word}: {label}"
    for change in comparison.platforms:
        yield ""
        yield from _platform_lines(change)
    yield ""
    yield "No regression." if comparison.ok else "Regressions:"
    yield from (f"  {change.platform} {text}" for change in comparison.platforms for text in change.regressions)
    yield from (f"  {path} is no longer shipped" for path in comparison.lost_builds)
    if comparison.needs_new_version:
        yield f"The bytes of {comparison.new_version} differ, so a new version is needed: see `bundle --revision`."


def comparison_text(comparison: Comparison) -> str:
    return "\n".join(map(printable, _lines(comparison)))
