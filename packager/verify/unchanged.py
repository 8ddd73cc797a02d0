"""Remembers the static results on a build's class path, since every build asks again."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from packager.errors import PackagerError
from packager.files import cache, disk
from packager.inputs import builds
from packager.inputs.kinds import Location
from packager.recipes.verify_table import SystemEntry
from packager.systems.distributions import find_distribution
from packager.verify.options import Options
from packager.verify.targets import Checked


def _stamps(path: Path) -> list[str]:
    """Returns what differs once a file, or any file in a folder, has changed, come or gone."""
    files = [path / name for name in disk.walk(path)] or [path]
    return [ascii(disk.stamp(file)) for file in files if file.exists()]


def _last_change(path: Path) -> int:
    files = [path, *(path / name for name in disk.walk(path))]
    return max((file.stat().st_ctime_ns for file in files if file.exists()), default=0)


class _Remembered(Struct):
    checked: Checked
    stamps: dict[str, list[str]]  # of what the jars' manifests lead to, by path


def unless_unchanged(
    targets: Sequence[str],
    systems: Sequence[SystemEntry],
    options: Options,
    check: Callable[[], Checked],
) -> Checked:
    """Returns the last answer if no file has changed since, and otherwise calls `check`."""
    are_named = all(find_distribution(each.name.partition("@")[0]) and not each.kubernetes for each in systems)
    is_a_build = len(targets) == 1 and targets[0].endswith(builds.ENDING)
    if (
        not (is_a_build and are_named and options.static)
        or options.smoke.classpath
        or options.as_bundles
        or options.run
    ):
        return check()
    try:
        entries = builds.entries_in(Location(targets[0], Path(targets[0]), targets[0]))
        key = (
            "results",
            targets[0],
            Path(targets[0]).read_bytes(),
            [_stamps(each.path) for each in entries],
            systems,
            options,
        )
    except (OSError, PackagerError):
        return check()
    remembered = cache.recall(key, _Remembered)
    if remembered and all(_stamps(Path(path)) == stamps for path, stamps in remembered.stamps.items()):
        return remembered.checked
    started, checked = time.time_ns(), check()
    stamps = {path: _stamps(Path(path)) for path in checked.referenced}
    if all(_last_change(Path(path)) < started for path in stamps):  # otherwise the stamps may not be of what was read
        cache.remember(key, _Remembered(checked, stamps))
    return checked
