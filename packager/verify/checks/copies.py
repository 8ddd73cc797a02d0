"""The copy of a library that a setting leads its loader to, in place of the one in its jar."""

import filecmp
import glob
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from packager.binary import Library
from packager.files.folders import RootFolder
from packager.files.names import filled_in
from packager.files.tree import FileTree
from packager.findings import Finding, WarningReason
from packager.images.dependencies import first_missing_library, jdk_folders
from packager.images.installed_jvm import library_path
from packager.jvm.known_copies import KnownCopy
from packager.rules import Code
from packager.verify.planning.folders import values_of_settings
from packager.verify.planning.plan import LoadPlan

LIBRARY_PATH = "java.library.path"
NOTICES, NOTICES_START = "THIRD-PARTY-NOTICES.txt", "This folder was written by `packager extract`."


class Copy(NamedTuple):
    files: FileTree
    path: str


def paths_in_settings(plan: LoadPlan, copy: KnownCopy, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields each of these settings that is set, with each of its paths."""
    for name in names:
        values = list(values_of_settings(plan, copy, (name,)))
        if name == LIBRARY_PATH and not values:
            values = list(values_of_settings(plan, copy, ("$LD_LIBRARY_PATH",)))
            values += [(name, ":".join(library_path(plan.root)))] if plan.root else []
        for setting, value in values:
            yield from ((setting, plan.start.absolute(path)) for path in value.split(":") if path)


def is_told_not_to_extract(plan: LoadPlan, copy: KnownCopy) -> bool:
    return any(value.lower() == "true" for _, value in values_of_settings(plan, copy, copy.library.system_switches))


def copies_of(plan: LoadPlan, copy: KnownCopy, name: str, *, as_last_resort: bool = False) -> list[Copy]:
    """Returns the files of that name that the loader's settings lead to, in its order."""
    known, added = copy.library, plan.application.added_files
    settings = (*known.load_from, *(known.last_resort if as_last_resort else ()))
    folders = paths_in_settings(plan, copy, [LIBRARY_PATH] if is_told_not_to_extract(plan, copy) else settings)
    pattern = filled_in(known.found_as, {"name": name if name == "*" else glob.escape(name)})
    trees: list[FileTree] = [*([RootFolder(added)] if added else []), *([plan.root.files] if plan.root else [])]
    named = [Copy(files, path) for _, path in paths_in_settings(plan, copy, known.load_file) for files in trees]
    found = [Copy(files, path) for _, folder in folders for files in trees for path in files.matching(pattern, folder)]
    return [each for each in (*named, *found) if each.files.has_file(each.path)]


def _is_the_same(found: Copy, library: Library, *, has_root_slots: bool) -> bool:
    file = found.files.file_at(found.path)
    if file is None or file.stat().st_size != library.path.stat().st_size:
        return False
    return has_root_slots or filecmp.cmp(file, library.path, shallow=False)


def _was_extracted(found: Copy) -> bool:
    texts = (found.files.text_of(f"{folder}/{NOTICES}") for folder in PurePosixPath(found.path).parents)
    return any(text.startswith(NOTICES_START) for text in texts)


def faults_of(plan: LoadPlan, copies: Sequence[Copy], library: Library, *, has_root_slots: bool) -> Iterator[Finding]:
    """The jar's own library is checked anyway, so only a copy that differs is looked at."""
    if not copies or any(_is_the_same(each, library, has_root_slots=has_root_slots) for each in copies):
        return
    found, root = copies[0], plan.root
    fix = "Run `packager extract` again, and rebuild the image. Or copy the jar's own file there."
    if root and found.files is root.files and not root.library_at(found.path):
        message = f"is what its loader takes, and is no library for Linux on {root.arch}"
        yield Finding(Code.WRONG_ARCHITECTURE, found.path, message, fix, remedy=fix)
    elif root and (
        missing := first_missing_library(root, found.path, (posixpath.dirname(found.path), *jdk_folders(root)))
    ):
        message = f"is what its loader takes, and cannot load: {missing}, which {root.title} lacks"
        yield Finding(Code.MISSING_DEPENDENCY, found.path, message, fix)
    else:
        message = f"is what its loader takes, and differs from the {library.name} in the jar"
        stale = Finding(Code.STALE_COPY, found.path, message, fix)
        yield stale.as_warning(WarningReason.UNPROVEN, when=not _was_extracted(found))
