"""Reads `@file`, which holds a `java` command's arguments, or only a class path."""

from pathlib import Path

from packager.binary import is_library_name
from packager.errors import PackagerError
from packager.files import disk
from packager.files.resources import read_text
from packager.inputs.class_paths import entries_of, without_absent_folders
from packager.inputs.kinds import Context, Input, Location
from packager.jvm import java_command
from packager.jvm.application import JAVAS_WILDCARDS, Application
from packager.jvm.jar import ClassPathEntry, Role


def read(location: Location, context: Context) -> Input | None:
    path = disk.user_path(location.text.removeprefix("@"))
    if not location.text.startswith("@") or location.is_file or not path.is_file():
        return None
    words = list(java_command.words_of(read_text(path)))
    is_class_path_alone = len(words) == 1 and not words[0].startswith("-")
    command = java_command.parse(["-cp", *words] if is_class_path_alone else words)
    entries, notes = without_absent_folders(
        entries_of(command.jar or command.class_path, () if command.jar else JAVAS_WILDCARDS)
    )
    for entry in entries_of(command.module_path):
        inside = context.read(Location(entry.label, entry.path, entry.label), context) if entry.path.is_dir() else None
        entries += inside.entries if isinstance(inside, Application) else [entry]
    if not entries:
        raise PackagerError("names no class path", "Give it -cp, -jar or --module-path.", file=location.label)
    for agent in (value.partition("=")[0] for value in java_command.values_of("-javaagent:", command.options)):
        entries += entries_of(agent)
    for file in (Path(value.partition("=")[0]) for value in java_command.values_of("-agentpath:", command.options)):
        entries.append(ClassPathEntry(file.parent, str(file), role=Role.LOOSE_LIBRARIES, only=(file.name,)))
    for folder in entries_of(command.properties.get("java.library.path", "")):
        if libraries := tuple(sorted(each.name for each in folder.path.glob("*") if is_library_name(each.name))):
            entries.append(ClassPathEntry(folder.path, folder.label, role=Role.LOOSE_LIBRARIES, only=libraries))
    return Application(
        location.label,
        context.scratch,
        entries,
        main_class=command.main_class,
        settings=command.properties,
        jvm_options=tuple(command.options),
        notes=notes,
        starts_a_jar=bool(command.jar),
    )
