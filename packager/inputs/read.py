"""Turns the user's arguments into inputs. `verify-load`, `slim`, `extract` and `diff` all start here."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from packager.errors import MissingError, PackagerError, UsageError
from packager.files import disk
from packager.files.names import MANIFEST
from packager.formats.release_directory import INDEX
from packager.images.roots import Root
from packager.inputs import (
    argument_files,
    builds,
    bundle_folders,
    class_paths,
    error_logs,
    files,
    images,
    native_jars,
    release_directories,
)
from packager.inputs.kinds import Bundles, Context, ErrorLog, Image, Input, InputOptions, Location, Unreadable
from packager.jvm.application import Application
from packager.sources import net
from packager.support.text import some
from packager.systems.platforms import Platform

# A reader returns None for what is not its kind. The first that returns an input has the location.
READERS: tuple[Callable[[Location, Context], Input | None], ...] = (
    images.read,
    builds.read,
    argument_files.read,
    error_logs.read,
    files.read_download,
    release_directories.read_url,
    release_directories.read_folder,
    bundle_folders.read_cache,
    class_paths.read_folder,
    bundle_folders.read_folder,
    native_jars.read,
    class_paths.read_jar,
    files.read_archive,
    files.read_library,
    class_paths.read_list,
)


def _read(location: Location, context: Context) -> Input:
    # A class path may be longer than any path, so nothing else is asked about it.
    is_a_list = os.pathsep in location.text and "://" not in location.text and not location.text.startswith("@")
    for reader in [class_paths.read_list] if is_a_list and not os.path.lexists(location.path) else READERS:
        if reading := reader(location, context):
            return reading
    problem = "is not a regular file" if location.path.exists() else "does not exist"
    fix = "Run `packager bundle` first, or name what to verify." if location.text == "dist" else "Check the path."
    raise MissingError(problem, fix, file=location.label)


def label_of(text: str) -> str:
    return "standard input" if text == error_logs.STANDARD_INPUT else net.redacted(text)


def _read_target(text: str, context: Context) -> Input:
    path, label = disk.user_path(net.local_path(text)), label_of(text)
    if path.name in (INDEX, MANIFEST) and path.is_file():
        path = path.parent
        text = str(path)
    try:
        return _read(Location(text, path, label), context)
    except PackagerError as error:
        return Unreadable(label, error)


def _joined(parts: Sequence[Application], scratch: Path) -> Application:
    """Separate targets have no order on the class path, so they are taken in the order of their names."""
    parts = sorted(parts, key=lambda part: part.label)
    entries = [entry._replace(target=entry.target or part.label) for part in parts for entry in part.entries]
    return Application(
        some([entry.label for entry in entries if entry.is_checked]),
        scratch,
        entries,
        main_class=next(filter(None, (part.main_class for part in parts)), ""),
        jvm_options=tuple(option for part in parts for option in part.jvm_options),
        notes=tuple(note for part in parts for note in part.notes),
        starts_a_jar=all(part.starts_a_jar for part in parts),
        settings={name: value for part in reversed(parts) for name, value in part.settings.items()},
    )


def read_inputs(
    targets: Sequence[str],
    options: InputOptions,
    scratch: Path,
    platforms: Sequence[Platform] = (),
    watch: Callable[[Root], Root] | None = None,
) -> list[Input]:
    """Reads the targets. All their jars and classes together are one application, which comes last."""
    context, parts, others = Context(options, scratch, platforms, _read, watch), list[Application](), list[Input]()
    for found in (_read_target(text, context) for text in dict.fromkeys(targets)):
        if isinstance(found, Application):
            parts.append(found)
        else:
            others.append(found)
            parts += (
                [Application(found.label, scratch, found.jars)] if isinstance(found, Bundles) and found.jars else []
            )
    has_other_libraries = any(isinstance(each, Bundles | ErrorLog) for each in others)
    return [*others, replace(_joined(parts, scratch), has_other_libraries=has_other_libraries)] if parts else others


def read_application(targets: Sequence[str], options: InputOptions, scratch: Path) -> Application:
    """Reads targets that must be an application, or an image with one. Anything unreadable is an error."""
    parts = []
    for found in read_inputs(targets, options, scratch):
        match found:
            case Unreadable(error=error):
                raise error
            case (Application() as part) | Image(application=part):
                parts.append(replace(part, entries=[entry._replace(is_checked=True) for entry in part.entries]))
    application = _joined(parts, scratch)
    if not application.entries:
        raise UsageError("holds no jar", "Name a jar, a war or a folder of jars.", file=targets[0])
    application.class_path.require_readable()
    return application
