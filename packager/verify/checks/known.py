"""Findings that follow from what is known of a popular jar's loader."""

import os
from collections.abc import Iterator

from packager.files.names import matches
from packager.findings import Finding
from packager.jvm.jar_words import BuiltFor
from packager.jvm.known_copies import KnownCopy
from packager.rules import Code
from packager.systems.kinds import Libc
from packager.verify.planning.plan import JarSubject, LoadPlan
from packager.verify.planning.selection import arches_of, read_native_file, system_of


def _copies(plan: LoadPlan, subject: JarSubject) -> list[KnownCopy]:
    return [] if plan.options.ignores(subject.jar.origin) else plan.selection.known.in_jar(subject.jar)


def misnamed_after_shading(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    for copy in _copies(plan, subject):
        files = plan.selection.files.values()
        if copy.prefix and not any(copy.names(file, copy.prefix) for file in files):
            for file in (file for file in files if file.jar is copy.jar and copy.names(file, "")):
                if (owner := plan.selection.known.owner_of(file)) is None or owner.jar is None:
                    message = f"is never found: {copy.library.name} was shaded, so its loader asks for a prefix"
                    fix = f"Rename the file as well, so that {copy.prefix} follows any `lib` at the start of its name."
                    yield Finding(Code.MISSING_FILE, file.member, message, fix)


def looks_for_musl(copy: KnownCopy) -> str | None:
    """Returns the file whose presence makes this version's loader take the build for musl."""
    sign = copy.library.takes_musl_build_if
    return sign.file if sign and copy.jar and copy.jar.class_holds(copy.renamed(sign.in_class), sign.file) else None


def is_misled_on_this_machine(copy: KnownCopy) -> bool:
    return os.path.exists(looks_for_musl(copy) or "")  # noqa: PTH110 - Path("") would exist


def stray_musl(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    root, arch = plan.root, plan.platform.arch
    for copy in _copies(plan, subject) if root and root.libc == Libc.GLIBC else ():
        if root and copy.jar and (sign := looks_for_musl(copy)) and root.files.has_file(sign):
            builds = (file for file in copy.jar.native_files if system_of(file) == BuiltFor.MUSL)
            for file in (file for file in builds if arch in arches_of(file) and copy.names(file, copy.prefix)):
                dependencies = (dependency.name for dependency in read_native_file(file, arch).dependencies)
                lacking = next((name for name in dependencies if not root.provides(name)), "musl")
                message = f"needs {lacking}, and {copy.library.name} takes this build since {root.title} has {sign}"
                fix = f"Remove {sign}, which the package musl brings, or take another version of {copy.jar.name}."
                yield Finding(Code.MISSING_DEPENDENCY, file.member, message, fix)


def takes_the_systems(plan: LoadPlan, subject: JarSubject) -> bool:
    return any(plan.platform.os in copy.library.from_system for copy in _copies(plan, subject))


def system_libraries(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    """Checks jars that ship a library for some OSes, and open the system's library on the others."""
    system = plan.deployment.distribution
    for copy in _copies(plan, subject) if not plan.options.all_platforms or plan.deployment.is_named else ():
        pattern = copy.library.from_system.get(plan.platform.os)
        present = (*system.has, *(plan.root.libraries if plan.root else ()))
        if (
            pattern
            and copy.jar
            and not system.has_added(pattern)
            and not any(matches(each, [pattern]) for each in present)
        ):
            message = f"opens the system's {pattern}, which {system.title} lacks"
            command = system.install_command(pattern)
            fix = f"Install it where the application runs{f': `{command}`' if command else ''}."
            yield Finding(Code.MISSING_DEPENDENCY, copy.jar.name, message, fix, install=command)
