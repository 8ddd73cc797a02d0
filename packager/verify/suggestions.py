"""`--suggest`: looks for a later version of each failing jar that passes on every system."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from packager.errors import PackagerError
from packager.files.resources import MAX_TEXT
from packager.recipes.keys import Source
from packager.sources import download, net, registries
from packager.support.versions import is_version, numbers
from packager.verify.results import Suggestion, TargetResult

MOST_JARS = 10
MOST_VERSIONS = 3  # of each: the newest of its own minor line, of its own major line, and of all
_PRE_RELEASE = re.compile(r"(?i)(?<![a-z])(alpha|beta|rc|cr|m[0-9]|ea|dev|pre(view)?|snapshot)(?![a-z])")
_COORDINATES = re.compile(r"\w[\w.-]*(:\w[\w.+-]*){2,3}")
_NO_HASH = "0" * 64

CheckJar = Callable[[Path], Sequence[TargetResult]]


def _published_versions(source: Source) -> list[str]:
    url = f"{registries.locate(source)[0].rsplit('/', 2)[0]}/maven-metadata.xml"

    def read() -> bytes:
        with net.get(url, access=registries.access_to(source, url)) as response:
            return response.raw.read(MAX_TEXT)

    return re.findall(r"<version>\s*([^<\s]+)\s*</version>", net.retrying(read).decode(errors="replace"))


def _candidates(version: str, published: Sequence[str]) -> list[str]:
    """Picks the versions to try. The nearest comes first, since it is the least work to upgrade to."""
    own = numbers(version)
    later = [each for each in published if is_version(each) and numbers(each) > own and not _PRE_RELEASE.search(each)]
    lines = ([each for each in later if (*numbers(each), 0, 0)[:depth] == (*own, 0, 0)[:depth]] for depth in (2, 1, 0))
    return list(dict.fromkeys(max(line, key=numbers) for line in lines if line))[:MOST_VERSIONS]


def _for(coordinates: str, check: CheckJar) -> Suggestion:
    group, artifact, version, *classifier = coordinates.split(":")
    outcome = "no later version is published"
    for later in _candidates(version, _published_versions(Source(maven=coordinates, sha256=_NO_HASH))):
        source = Source(maven=":".join((group, artifact, later, *classifier)), sha256=_NO_HASH)
        results = check(download.cached(structs.replace(source, sha256=download.cache_unpinned(source))))
        failing = dict.fromkeys(each.place for each in results if not each.ok)
        if not failing and any(each.entry for each in results):
            return Suggestion(coordinates, later, f"{later} passes on every system, statically")
        how = f"fails too, on {', '.join(failing)}" if failing else "no longer holds the native code itself"
        outcome = f"the newest, {later}, {how}"
    return Suggestion(coordinates, None, outcome)


def suggestions_for(results: Sequence[TargetResult], check: CheckJar) -> Iterator[Suggestion]:
    """Looks for a later version of each failing jar. Each candidate is checked by itself."""
    failing = dict.fromkeys(each.coordinates for each in results if not each.ok and each.coordinates)
    for number, coordinates in enumerate(filter(_COORDINATES.fullmatch, failing)):
        try:
            yield (
                _for(coordinates, check)
                if number < MOST_JARS
                else Suggestion(coordinates, None, f"only the first {MOST_JARS} jars were looked up")
            )
        except PackagerError as error:
            yield Suggestion(coordinates, None, f"later versions could not be looked up: {error.statement}")
