"""The folders that a loader extracts a library to, and whether that can work in a deployment."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from packager.files.names import matches
from packager.images.users import EXECUTE, WRITE, described, what_bars
from packager.jvm.jdk import jdk_facts
from packager.jvm.known_copies import KnownCopy
from packager.systems.conditions import Content
from packager.verify.planning.plan import LoadPlan

TEMPORARY_FOLDER = "java.io.tmpdir"


class Folder(NamedTuple):
    path: str
    setting: str  # the property or $VARIABLE that leads there
    is_created: bool  # by the loader, if it is absent


class Obstacle(NamedTuple):
    folder: Folder
    text: str  # completes "<folder> ..."
    is_noexec: bool = False


def values_of_settings(plan: LoadPlan, copy: KnownCopy, names: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yields each of these settings that is set, with its value."""
    for wanted in map(copy.renamed, names):
        for name, value in plan.settings.items():
            if value and (name == wanted or ("*" in wanted and matches(name, [wanted]))):
                yield name, value


def _known_folders(plan: LoadPlan) -> dict[str, str]:
    start = plan.start
    takes_the_variable = (plan.java_version or 0) >= jdk_facts().home_from_variable_since
    home = start.user.home or (start.environment.get("HOME", "?") if takes_the_variable else "?")
    folders = {TEMPORARY_FOLDER: "/tmp", "user.home": home, "user.dir": start.folder, **plan.settings}
    return folders | {"cache": folders.get("$XDG_CACHE_HOME") or f"{folders['user.home']}/.cache"}


def _filled_in(plan: LoadPlan, templates: tuple[str, ...]) -> Iterator[Folder]:
    values = _known_folders(plan)
    for name, rest in (re.findall(r"(?:\{(.*)\})?(.*)", template)[0] for template in templates):
        if not name or values.get(name):
            yield Folder(plan.start.absolute(values.get(name, "") + rest), name, is_created=bool(rest))


def _folders_of(plan: LoadPlan, copy: KnownCopy) -> list[Folder]:
    """Returns them in the order in which the loader tries them."""
    known = copy.library
    own_settings = tuple(name for name in known.extract_to if name != TEMPORARY_FOLDER)
    for name, value in values_of_settings(plan, copy, own_settings):
        return [Folder(plan.start.absolute(value), name, known.creates_folder)]
    first, *others = list(_filled_in(plan, known.tries)) or [Folder("/tmp", "", is_created=False)]
    return [first._replace(is_created=first.is_created or known.creates_folder), *others]


def _why_unwritable(plan: LoadPlan, folder: Folder, real: str) -> str | None:
    start, files, mount = plan.start, plan.root.files if plan.root else None, plan.start.mount_at(real)
    if mount and not mount.is_writable:
        return "is mounted read-only"
    if not mount and start.is_read_only:
        return "lies on the read-only root"
    exists = files.has_folder(real) if files else not mount
    if not (exists or folder.is_created or (mount and (mount.path == real or mount.content == Content.UNKNOWN))):
        return "does not exist"
    if mount and (mount.content != Content.THE_IMAGES or start.conditions.hardened):
        return None
    if files is None:  # only a folder that the user has named can be assumed to be set up for that user
        is_assumed = start.user.number == 0 or folder.setting not in ("user.home", "cache", "user.dir")
        return None if is_assumed else "is closed to its user"
    while not files.stat(real).mode:
        real = posixpath.dirname(real)
    if bar := what_bars(files, real, start.user, WRITE | EXECUTE) or (real == "/" and start.user.number and "/"):
        return f"is not writable for user {start.user.number} ({bar} has {described(files, bar)})"
    return None


def obstacle_at(plan: LoadPlan, folder: Folder) -> Obstacle | None:
    real = f"/{plan.root.files.resolve(folder.path)}" if plan.root else folder.path
    if text := _why_unwritable(plan, folder, real):
        return Obstacle(folder, text)
    mount = plan.start.mount_at(real)
    return Obstacle(folder, "is mounted noexec", is_noexec=True) if mount and not mount.allows_execution else None


def obstacle_for(plan: LoadPlan, copy: KnownCopy) -> Obstacle | None:
    """Returns why a loader finds no folder. Of several reasons, that of the temporary folder is the one to fix."""
    obstacles = []
    for folder in _folders_of(plan, copy):
        if (obstacle := obstacle_at(plan, folder)) is None:
            return None
        if obstacle.is_noexec and not copy.library.skips_noexec:
            others = _filled_in(plan, copy.library.tries_after_noexec)
            return obstacle if all(obstacle_at(plan, each) for each in others) else None
        obstacles.append(obstacle)
    return min(obstacles, key=lambda each: each.folder.setting != TEMPORARY_FOLDER, default=None)
