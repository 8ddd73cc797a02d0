"""Follows an image's command through scripts and wrappers such as tini, up to `java`. Nothing is run."""

import posixpath
import re
from dataclasses import dataclass, field, replace

from packager.images.shell import ASSIGNMENT, Shell
from packager.images.shell_syntax import UnclearError
from packager.images.shell_tools import Process, Surroundings
from packager.images.shell_words import UnknownValueError
from packager.images.users import find_user
from packager.jvm.jdk import jdk_facts
from packager.systems.conditions import Content

MAX_STEPS = 16


@dataclass
class Trail:
    """How far a command could be followed."""

    process: Process  # the last one, which is Java's if nothing stood in the way
    programs: list[str] = field(default_factory=list)  # the paths of those that are executed before Java
    scripts: list[str] = field(default_factory=list)
    new_user: str = ""  # whom a wrapper such as gosu changes to
    absent_program: str = ""
    unclear: str = ""  # a sentence without its full stop
    unknown_variable: str = ""  # or the path of a volume whose files were not given
    failure: str = ""  # how it was seen to end without its application, although it could be read

    @property
    def reaches_java(self) -> bool:
        return bool(self.process.words) and posixpath.basename(self.process.words[0]) == "java"


def _behind_wrapper(trail: Trail, name: str) -> Process:
    """Such a program takes some options, and then starts the rest of its arguments."""
    words, environment = list(trail.process.words[1:]), dict(trail.process.environment)
    if name in jdk_facts().user_switchers and words:
        trail.new_user = words.pop(0)
    while words and name == "env" and (assignment := ASSIGNMENT.fullmatch(words[0])):
        environment[assignment[1]] = assignment[3]
        words.pop(0)
    while words and re.fullmatch(jdk_facts().wrappers[name], words[0]):
        words.pop(0)
    if not words or words[0].startswith("-"):
        raise UnclearError("is given options that are not simple")
    return replace(trail.process, words=words, environment=environment)


def _behind_shell(around: Surroundings, trail: Trail) -> Process:
    files, process, words, options = around.files, trail.process, list(trail.process.words[1:]), ""
    while words and re.fullmatch("-[ceux]+|--", words[0]):
        options += words.pop(0)
    if words and "c" in options:
        script, arguments = words[0], words[1:] or process.words[:1]
    elif words and files.has_file(around.known_path(process.absolute(words[0]))):
        trail.scripts.append(process.absolute(words[0]))
        script, arguments = files.text_of(trail.scripts[-1]), words
    else:
        raise UnclearError("is given no script that is in the image")
    return Shell(around, replace(process, words=arguments), options).process_started_by(script)


def _next_process(around: Surroundings, trail: Trail, path: str) -> Process:
    files, name = around.files, posixpath.basename(path)
    (start,) = files.starts([files.resolve(path)], 256)
    if start.startswith(b"#!"):
        interpreter = re.findall("[^ \t]+", start[2:].partition(b"\n")[0].decode(errors="replace"))
        return replace(trail.process, words=[*interpreter, path, *trail.process.words[1:]] if interpreter else [])
    if name in jdk_facts().shells:
        return _behind_shell(around, trail)
    if name in jdk_facts().wrappers:
        return _behind_wrapper(trail, name)
    raise UnclearError("is a program whose doings cannot be read")


def _as_user_of(trail: Trail, around: Surroundings) -> Surroundings:
    return replace(around, user=find_user(around.files, trail.new_user) or around.user) if trail.new_user else around


def _follow(around: Surroundings, trail: Trail) -> str:
    """Returns why the trail ends before Java, if it does."""
    while trail.process.words and not trail.reaches_java and len(trail.programs) < MAX_STEPS:
        name, scripts_before = trail.process.words[0], len(trail.scripts)
        path = around.path_of_program(name, trail.process)
        if path is None:
            is_a_file = not trail.programs or "/" in name  # a shell may have it built in
            trail.absent_program = name if is_a_file else ""
            return "It runs a command that is no file of the image"
        trail.programs.append(path)
        try:
            trail.process = _next_process(_as_user_of(trail, around), trail, path)
        except UnknownValueError:
            raise
        except UnclearError as error:
            is_inline = posixpath.basename(path) in jdk_facts().shells and len(trail.scripts) == scripts_before
            subject = "Its shell command" if is_inline else (trail.scripts[scripts_before:] or [path])[0]
            return f"{subject} {error}"
    return "" if trail.reaches_java else "It does not lead to Java" if trail.programs else "It names no command"


def _unknown_volume_named(around: Surroundings, trail: Trail) -> str:
    """Returns a volume of unknown content that a script names, by its path or through a variable."""
    text = "\n".join([*map(around.files.text_of, trail.scripts), *trail.process.words])
    text += "".join(f"\n{value}" for name, value in trail.process.environment.items() if name in text)
    unknown = (each.path for each in around.mounts if each.content == Content.UNKNOWN and not each.is_writable)
    return next((path for path in unknown if re.search(rf"{re.escape(path)}(?![\w.-])", text)), "")


def follow(around: Surroundings, process: Process) -> Trail:
    trail = Trail(process)
    try:
        trail.unclear = _follow(around, trail)
    except UnknownValueError as error:
        trail.unknown_variable, trail.unclear = str(error), f"Its script tests {error}"
    if trail.unclear and not trail.unknown_variable:  # watching it with that volume empty would prove nothing
        trail.unknown_variable = _unknown_volume_named(around, trail)
    return trail
