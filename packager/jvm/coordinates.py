"""A jar's Maven coordinates: `group:artifact:version`, and `:classifier` if it has one."""

import re
from collections.abc import Iterator

from packager.jvm.jar import Jar
from packager.jvm.known_copies import KnownCopies

# Maven's repository, and Gradle's cache. A version may hold hyphens, so these paths tell it best.
_IN_A_REPOSITORY = re.compile(r"/(?:repository/(.+)/([^/]+)/([^/]+)|files-2\.1/([^/]+)/([^/]+)/([^/]+)/\w+)/[^/]+$")
_VERSION_AND_CLASSIFIER = re.compile(r"([0-9].*?)(?:-((?:linux|osx|macos|win|native)[\w-]*))?\.jar")


def _artifacts(jar: Jar, known: KnownCopies) -> Iterator[tuple[str, str]]:
    yield from sorted(jar.maven_artifacts)
    owners = (*known.in_jar(jar), *filter(None, map(known.owner_of, jar.native_files)))
    yield from (name.partition(":")[::2] for owner in owners for name in owner.library.maven)


def coordinates_of(jar: Jar, known: KnownCopies) -> str | None:
    """What went into a jar counts only if the jar is named for it."""
    if jar.entry.coordinates:
        return jar.entry.coordinates
    if match := _IN_A_REPOSITORY.search(jar.entry.path.absolute().as_posix()):
        group, artifact, version = filter(None, match.groups())
        if jar.name.startswith(f"{artifact}-{version}"):
            classifier = jar.name.removeprefix(f"{artifact}-{version}").removesuffix(".jar")[1:]
            return ":".join(filter(None, (group.replace("/", "."), artifact, version, classifier)))
    for group, artifact in _artifacts(jar, known):
        rest = _VERSION_AND_CLASSIFIER.fullmatch(jar.name.removeprefix(f"{artifact}-"))
        if rest and jar.name.startswith(f"{artifact}-"):
            return ":".join(filter(None, (group, artifact, *rest.groups())))
    return None
