"""Findings of how an image starts: what is not known of it, and what its user may not do."""

import posixpath
from collections.abc import Iterable, Iterator

from packager.binary import is_library_name
from packager.errors import DamagedError
from packager.files.archives import Zip
from packager.findings import Finding
from packager.images.class_path import JAVA_AGENT, NATIVE_AGENT, agent_paths, main_class_of
from packager.images.dependencies import java_home, jdk_folders, jdk_library, loaded_with
from packager.images.open_questions import unknown_values
from packager.images.roots import Root
from packager.images.secrets import Secrets
from packager.images.users import EXECUTE, READ, described, what_bars
from packager.jvm.jar import JAR_SUFFIXES, MAX_JAR_ENTRIES
from packager.jvm.jar_words import jar_words
from packager.jvm.jdk import jdk_facts
from packager.rules import Code
from packager.support.text import some
from packager.verify.planning.plan import LoadPlan, Loads

SIGNS_OF_A_LAUNCHER = ("java/net/URLClassLoader", "defineClass", "java/lang/ModuleLayer")
SPRING_BOOTS_LAUNCHERS = "org.springframework.boot.loader."


def open_questions(plan: LoadPlan, _subject: Loads) -> Iterator[Finding]:
    yield from plan.application.open_questions
    yield from unknown_values(plan.start)


def absent_files(plan: LoadPlan, _subject: Loads) -> Iterator[Finding]:
    root = plan.root
    if root is None or plan.has_unknown_options:
        return
    if plan.image and (name := root.start.trail.absent_program):
        fix = "Give the script Unix line endings." if name.endswith("\r") else "Copy it there, or correct the command."
        name = Secrets(root).unless_part_of_one(name)
        yield Finding(Code.MISSING_JVM, name, f"is not in {root.title}, which needs it to start Java", fix)
    for path in (*agent_paths(root, JAVA_AGENT), *agent_paths(root, NATIVE_AGENT)) if root.start.java else ():
        if not root.files.has_file(path):
            message = f"is named as an agent and is not in {root.title}, so the JVM does not start"
            yield Finding(Code.MISSING_JVM, path, message, "Copy it there, or remove the option.")


def _files_of_the_jvm(root: Root, java: str) -> Iterator[tuple[str, int]]:
    facts, home = jdk_facts(), java_home(root)
    yield java, EXECUTE
    own = filter(None, (jdk_library(root, name) for name in (*facts.virtual_machines, *facts.core_libraries)))
    yield from ((path, READ) for path in loaded_with(root, [java, *own], jdk_folders(root))[1:])
    yield from ((f"{home}/{name}", READ) for name in facts.class_stores)


def _needed_files(plan: LoadPlan, root: Root) -> Iterator[tuple[str, int]]:
    """Yields each with the rights that the user needs on it."""
    if plan.image:
        yield from ((path, EXECUTE) for path in root.start.trail.programs)
        yield from ((path, READ) for path in root.start.trail.scripts)
    yield from _files_of_the_jvm(root, root.start.java) if root.start.java else ()
    loaded = {library.path for subject in plan.subjects for library in subject.graph.libraries}
    in_the_image = (path for path in sorted(loaded) if path.is_relative_to(root.files.top))
    yield from ((path.relative_to(root.files.top).as_posix(), READ) for path in in_the_image)
    for entry in (jar.entry for jar in plan.application.class_path.jars if not plan.has_unknown_options):
        members = (entry.path / name for name in entry.only or ())
        used = (path for path in members if path.name.endswith((".class", *JAR_SUFFIXES)))
        for path in (used if entry.only else [entry.path]) if entry.path.is_relative_to(root.files.top) else ():
            yield path.relative_to(root.files.top).as_posix(), READ
    linked = (
        edge.dependency.name for subject in plan.subjects for edge in subject.graph.edges if edge.status == "system"
    )
    yield from ((path, READ) for path in loaded_with(root, list(filter(None, map(root.path_of, set(linked))))))


def denials(root: Root, needed: Iterable[tuple[str, int]]) -> Iterator[Finding]:
    """`needed` are paths, each with the rights that the user needs on it. Files that are alike get one finding."""
    user = root.start.user
    barring = {bar: rights for path, rights in needed if (bar := what_bars(root.files, path, user, rights))}
    fix = f"Let user {user.number} use it, as with `chmod a+rX`. A program needs `chmod a+rx`."
    by_kind: dict[tuple[str, str], list[str]] = {}
    for path, rights in barring.items():
        verb = "enter" if root.files.has_folder(path) else "run" if rights == EXECUTE else "read"
        by_kind.setdefault((verb, described(root.files, path)), []).append(path)
    for (verb, description), (first, *others) in by_kind.items():
        more = f". The same goes for {some(others)}" if others else ""
        message = f"has {description}, so user {user.number} may not {verb} it{more}"
        yield Finding(Code.PERMISSION_DENIED, first, message, fix)


def permissions(plan: LoadPlan, _subject: Loads) -> Iterator[Finding]:
    if plan.root and (plan.start.user.number != 0 or plan.start.trail.programs):
        yield from denials(plan.root, _needed_files(plan, plan.root))


def _has_native_code(root: Root, path: str) -> bool:
    """A jar that holds jars is assumed to."""
    try:
        names = Zip(root.files.file(root.files.resolve(path)), path, MAX_JAR_ENTRIES).paths
    except DamagedError:
        return False
    return any(is_library_name(name) or name.endswith(".jar") for name in names)


def _loads_in_its_own_way(plan: LoadPlan, main_class: str) -> bool:
    name = main_class.replace(".", "/")
    jar = plan.application.class_path.jar_with_class(name)
    if jar is None or main_class in jar_words().launchers or main_class.startswith(SPRING_BOOTS_LAUNCHERS):
        return False
    project = "/".join(posixpath.dirname(name).split("/")[:2])
    return any(each.startswith(project) for sign in SIGNS_OF_A_LAUNCHER for each in jar.classes_holding(sign))


def unchecked_jars(plan: LoadPlan, _subject: Loads) -> Iterator[Finding]:
    if not (plan.image and plan.unchecked_jars):
        return
    main_class, paths = main_class_of(plan.image), plan.unchecked_jars
    if main_class in jar_words().servers:  # it may be told to deploy from elsewhere
        paths = [path for path in paths if path.endswith(".war") or "/WEB-INF/" in path]
    elif not _loads_in_its_own_way(plan, main_class):
        return
    if native := [path for path in paths if _has_native_code(plan.image, path)]:
        message = f"loads classes in a way of its own, so it may use {some(native)}, which can hold native code"
        fix = "Check them separately, with the image as --system, and then pass `--ignore JAR` here."
        yield Finding(Code.UNCHECKED_JARS, main_class, message, fix)
