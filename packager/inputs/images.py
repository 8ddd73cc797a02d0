"""Reads an image or a root folder as an application together with its system."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from packager.djl.cache import chosen_root, jvm_cache
from packager.images import registry
from packager.images.class_path import entries_at, entries_of_image, in_the_systems_folders
from packager.images.open_questions import open_questions
from packager.images.reading import is_image, read_system
from packager.images.roots import Root
from packager.inputs import bundle_folders
from packager.inputs.bundle import Bundle
from packager.inputs.kinds import Context, Image, Input, Location
from packager.jvm.application import Application


def _cached_bundles(root: Root, context: Context) -> Iterator[Bundle]:
    """Yields the bundles in the cache that a JVM in the image would read."""
    start = root.start
    folder = start.absolute(
        chosen_root(start.settings) or f"{start.environment.get('HOME', '/')}/{jvm_cache().folder_in_home}"
    )
    for entry in entries_at(root, folder):
        cached = bundle_folders.read_cache(Location(folder, entry.path, folder, is_temporary=True), context)
        for bundle in cached.bundles if cached else ():
            label = f"{root.name}!{folder}/{Path(bundle.label).relative_to(entry.path)}"
            yield replace(bundle, label=label, is_in_an_application=True)


def read(location: Location, context: Context) -> Input | None:
    is_in_a_registry = location.text.startswith(registry.SCHEME)
    if not is_in_a_registry and (context.options.as_bundles or not is_image(location.path)):
        return None
    scratch, platform = Path(tempfile.mkdtemp(dir=context.scratch)), context.options.platform
    arch = platform.arch if platform else None
    path = registry.pull(location.text, arch, scratch / "pulled") if is_in_a_registry else location.path
    root = read_system(path, location.label, arch, scratch, context.options.conditions_for())
    root = context.watch(root) if context.watch else root
    questions = tuple(open_questions(root))
    entries, notes = entries_of_image(root, is_command_known=not questions)
    if root.start.has_assigned_user:
        notes.append(
            f"Its user is root, which runAsNonRoot forbids. It was checked as user {root.start.user.number}, as "
            "OpenShift would start it. Elsewhere the Pod needs runAsUser, or it does not start."
        )
    application = Application(
        root.title,
        context.scratch,
        [entry._replace(target=entry.target or location.label) for entry in entries],
        main_class=root.start.command.main_class,
        settings=root.start.settings,
        jvm_options=tuple(root.start.jvm_options),
        starts_a_jar=bool(root.start.command.jar),
        notes=tuple(notes),
        open_questions=questions,
        find_library=partial(in_the_systems_folders, root),
        is_an_image=True,
    )
    return Image(location.label, root, application, _cached_bundles(root, context))
