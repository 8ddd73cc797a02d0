"""What is not known of how an application starts, although it decides the result."""

import re
from collections.abc import Iterator

from packager.findings import Finding
from packager.images.class_path import paths_of_unknown_content
from packager.images.roots import Root
from packager.images.start import Start
from packager.jvm.java_command import OPTION_VARIABLES
from packager.rules import Code
from packager.systems.conditions import unknown_variable_in

DECIDING_VARIABLES = (*OPTION_VARIABLES, "LD_LIBRARY_PATH", "LD_PRELOAD", "CLASSPATH", "PATH", "LOADER_PATH")
# The value of any other option is of no account, unless a loader reads it.
_DECIDING_PART = re.compile(
    r"(-D(java\.library\.path|loader\.path)|--(illegal|enable)-native-access|--[\w-]*module[\w-]*)=.*|(?!-X)[^=]*|"
)


def unknown_value(variable: str) -> Finding:
    if variable.startswith("/"):
        message = "is a volume whose files were not given, and they decide how Java starts"
        fix = "Give its Secret or ConfigMap with another --kubernetes, or the `java` command with --command."
        return Finding(Code.UNKNOWN_VALUE, variable, message, fix)
    message = "has a value that was not given, and that decides the result"
    fix = "Give its Secret or ConfigMap with another --kubernetes, or its value with --env."
    return Finding(Code.UNKNOWN_VALUE, variable, message, fix)


def unknown_values(start: Start) -> Iterator[Finding]:
    command = start.command
    parts = [found[0] for option in start.jvm_options if (found := _DECIDING_PART.match(option))]
    parts += [command.jar, command.main_class, command.class_path, *start.trail.process.words[:1]]
    values = {name: start.environment.get(name, "") for name in DECIDING_VARIABLES}
    parts += (re.sub(r"(?:^|\s)-\S+", "", text) if name in OPTION_VARIABLES else text for name, text in values.items())
    names = (start.trail.unknown_variable, *map(unknown_variable_in, parts))
    return map(unknown_value, dict.fromkeys(filter(None, names)))


def failed_start(root: Root) -> Finding:
    message = f"does not get as far as its application. {root.start.trail.failure}"
    fix = "Correct its script, give the variables that it needs with --env, or give the `java` command with --command."
    return Finding(Code.UNKNOWN_COMMAND, root.title, message, fix)


def open_questions(root: Root) -> Iterator[Finding]:
    start, label = root.start, root.title
    if unknown := list(unknown_values(start)):
        yield from unknown
    elif start.trail.absent_program:
        return  # that is an error
    elif start.trail.unclear or not (start.command.jar or start.command.main_class):
        why = start.trail.unclear or "It gives Java no class to start"
        fix = "Give the `java` command with --command, or the variables that its script needs with --env."
        if start.trail.unclear and start.entry_point.words and not start.was_watched:
            fix = (
                f"Make a load test, which watches it start: leave --static out, on Linux with bubblewrap. Or g{fix[1:]}"
            )
        yield Finding(Code.UNKNOWN_COMMAND, label, f"starts Java in a way that is not known. {why}", fix)
    for path in paths_of_unknown_content(root):
        message = "lies on a volume that something else fills, so the code that the JVM takes from there is not known"
        fix = "Check an image that has those files, with a manifest that does not mount that volume."
        yield Finding(Code.UNKNOWN_VALUE, path, message, fix)
