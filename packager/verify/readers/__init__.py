"""Recognises what the user has pointed at. A reader returns None for what is not its kind."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from packager.config.names import MANIFEST
from packager.config.platforms import Platform
from packager.errors import MissingError
from packager.formats.tree import INDEX
from packager.support import disk, net
from packager.verify.options import Options
from packager.verify.readers import (
    argument_files,
    builds,
    bundle_folders,
    class_paths,
    files,
    images,
    native_jars,
    saved_errors,
    trees,
)
from packager.verify.readers.reading import Context, Location, Reading

# The first that takes a location has it.
READERS: tuple[Callable[[Location, Context], Reading | None], ...] = (
    images.read,
    builds.read,
    argument_files.read,
    saved_errors.read,
    files.read_download,
    trees.read_url,
    trees.read_folder,
    bundle_folders.read_cache,
    class_paths.read_folder,
    bundle_folders.read_folder,
    native_jars.read,
    class_paths.read_jar,
    files.read_archive,
    files.read_library,
    class_paths.read_list,
)


def _read(location: Location, context: Context) -> Reading:
    for reader in READERS:
        if reading := reader(location, context):
            return reading
    problem = "is not a regular file" if location.path.exists() else "does not exist"
    fix = "Run `packager bundle` first, or name what to verify." if location.text == "dist" else "Check the path."
    raise MissingError(problem, fix, file=location.label)


def label_of(text: str) -> str:
    return "standard input" if text == saved_errors.STANDARD_INPUT else net.redacted(text)


def read(text: str, options: Options, scratch: Path, platforms: Sequence[Platform] = ()) -> Reading:
    path = disk.user_path(net.local_path(text))
    if path.name in (INDEX, MANIFEST) and path.is_file():
        text, path = str(path.parent), path.parent
    reading = _read(Location(text, path, label_of(text)), Context(options, scratch, platforms, _read))
    return replace(
        reading, class_path=[entry._replace(target=entry.target or label_of(text)) for entry in reading.class_path]
    )
