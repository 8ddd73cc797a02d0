"""Follows an image's command through scripts and wrappers such as tini, up to `java`. Nothing is run."""

import posixpath
import re
from dataclasses import dataclass, field, replace

from packager.files.tree import FileTree
from packager.images.shell import ASSIGNMENT, Process, Shell, UnknownValueError
from packager.images.shell_words import UnclearError
from packager.jvm.jdk import jdk_facts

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
    unknown_variable: str = ""

    @property
    def reaches_java(self) -> bool:
        return bool(self.process.words) and posixpath.basename(self.process.words[0]) == "java"


def path_of_program(files: FileTree, name: str, process: Process) -> str | None:
    on_path = (f"{folder or '.'}/{name}" for folder in process.environment.get("PATH", "").split(":"))
    return next(filter(files.has_file, map(process.absolute, [name] if "/" in name else on_path)), None)


def _behind_wrapper(trail: Trail, name: str) -> Process:
    """Such a program takes some options, and then starts the rest of its arguments."""
    words, environment = list(trail.process.words[1:]), dict(trail.process.environment)
    if name in jdk_facts().user_switchers and words:
        trail.new_user = words.pop(0)
    while words and name == "env" and (assignment := ASSIGNMENT.fullmatch(words[0])):
        environment[assignment[1]] = assignment[2]
        words.pop(0)
    while words and re.fullmatch(jdk_facts().wrappers[name], words[0]):
        words.pop(0)
    if not words or words[0].startswith("-"):
        raise UnclearError("is given options that are not simple")
    return replace(trail.process, words=words, environment=environment)


def _behind_shell(files: FileTree, trail: Trail, unknown_prefixes: tuple[str, ...]) -> Process:
    process, words, options = trail.process, list(trail.process.words[1:]), ""
    while words and re.fullmatch("-[ceux]+|--", words[0]):
        options += words.pop(0)
    if words and "c" in options:
        script, arguments = words[0], words[1:] or process.words[:1]
    elif words and files.has_file(process.absolute(words[0])):
        trail.scripts.append(process.absolute(words[0]))
        script, arguments = files.text_of(trail.scripts[-1]), words
    else:
        raise UnclearError("is given no script that is in the image")
    return Shell(files, replace(process, words=arguments), unknown_prefixes).process_started_by(script)


def _next_process(files: FileTree, trail: Trail, path: str, unknown_prefixes: tuple[str, ...]) -> Process:
    name = posixpath.basename(path)
    (start,) = files.starts([files.resolve(path)], 256)
    if start.startswith(b"#!"):
        interpreter = re.findall("[^ \t]+", start[2:].partition(b"\n")[0].decode(errors="replace"))
        return replace(trail.process, words=[*interpreter, path, *trail.process.words[1:]] if interpreter else [])
    if name in jdk_facts().shells:
        return _behind_shell(files, trail, unknown_prefixes)
    if name in jdk_facts().wrappers:
        return _behind_wrapper(trail, name)
    raise UnclearError("is a program whose doings cannot be read")


def follow(files: FileTree, process: Process, unknown_prefixes: tuple[str, ...]) -> Trail:
    trail = Trail(process)
    while trail.process.words and not trail.reaches_java and len(trail.programs) < MAX_STEPS:
        name, scripts_before = trail.process.words[0], len(trail.scripts)
        path = path_of_program(files, name, trail.process)
        if path is None:
            is_a_file = not trail.programs or "/" in name  # a shell may have it built in
            trail.absent_program, trail.unclear = name if is_a_file else "", f"It runs {posixpath.basename(name)}"
            return trail
        trail.programs.append(path)
        try:
            trail.process = _next_process(files, trail, path, unknown_prefixes)
        except UnknownValueError as error:
            trail.unknown_variable, trail.unclear = str(error), f"Its script tests {error}"
            return trail
        except UnclearError as error:
            is_inline = posixpath.basename(path) in jdk_facts().shells and len(trail.scripts) == scripts_before
            subject = "Its shell command" if is_inline else (trail.scripts[scripts_before:] or [path])[0]
            trail.unclear = f"{subject} {error}"
            return trail
    trail.unclear = "" if trail.reaches_java else "It does not lead to Java" if process.words else "It names no command"
    return trail
