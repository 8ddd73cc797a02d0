"""Remembers the static verdicts on a build's class path, since every build asks again."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from packager.config.distributions import find_distribution
from packager.config.verify_table import SystemEntry
from packager.errors import PackagerError
from packager.support import cache, disk
from packager.verify.options import Options
from packager.verify.readers import builds
from packager.verify.readers.reading import Location
from packager.verify.results import Result


def _stamps(path: Path) -> list[str]:
    """What differs once a file, or any file in a folder, has changed, come or gone."""
    files = [path / name for name in disk.walk(path)] or [path]
    return [ascii(disk.stamp(file)) for file in files if file.exists()]


def _last_change(path: Path) -> int:
    files = [path, *(path / name for name in disk.walk(path))]
    return max((file.stat().st_ctime_ns for file in files if file.exists()), default=0)


class _Remembered(Struct):
    result: Result
    used_patterns: set[str]
    referenced: dict[str, list[str]]  # the stamps of what the jars' manifests lead to, by path


def unless_unchanged(
    targets: Sequence[str],
    systems: Sequence[SystemEntry],
    options: Options,
    judge: Callable[[], tuple[Result, Sequence[Path]]],
) -> Result:
    """`judge` also returns the other paths that it has looked at. The result is reused only if none has changed."""
    are_named = all(find_distribution(each.name.partition("@")[0]) for each in systems)
    is_a_build = len(targets) == 1 and targets[0].endswith(builds.ENDING)
    if not (is_a_build and are_named and options.static) or options.smoke.classpath or options.is_for_bundles:
        return judge()[0]
    try:
        entries = builds.entries_in(Location(targets[0], Path(targets[0]), targets[0]))
        key = (
            "verdicts",
            targets[0],
            Path(targets[0]).read_bytes(),
            [_stamps(each.path) for each in entries],
            systems,
            options,
        )
    except (OSError, PackagerError):
        return judge()[0]
    remembered = cache.recall(key, _Remembered)
    if remembered and all(_stamps(Path(path)) == stamps for path, stamps in remembered.referenced.items()):
        options.used_patterns.update(remembered.used_patterns)
        return remembered.result
    started = time.time_ns()
    result, referenced = judge()
    stamps = {str(path): _stamps(path) for path in referenced}
    if all(_last_change(path) < started for path in referenced):  # otherwise the stamps may not be of what was read
        cache.remember(key, _Remembered(result, options.used_patterns, stamps))
    return result
