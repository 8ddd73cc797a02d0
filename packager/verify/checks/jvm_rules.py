"""Findings of what a JVM allows: its version, its modules, its native-access policy and its library path."""

from collections.abc import Iterator

from packager.findings import Finding
from packager.images.installed_jvm import installed_jvm
from packager.jvm.classes import JavaClass, java_needed_by
from packager.jvm.jar import Jar, Role
from packager.jvm.java_command import values_of
from packager.jvm.jdk import jdk_facts
from packager.rules import Code
from packager.verify.planning.plan import JarSubject, LoadPlan, Loads

DENY, ENABLE = "--illegal-native-access", "--enable-native-access"
GRANT_ACCESS = (
    f"Start Java with {ENABLE}=ALL-UNNAMED, or put `Enable-Native-Access: ALL-UNNAMED` into the main jar's manifest."
)


def _too_old(plan: LoadPlan, what: str, needed: int) -> Finding:
    message = f"needs Java {needed}, and the JVM is Java {plan.java_version}"
    return Finding(Code.NEEDS_NEWER_JVM, what, message, f"Deploy on Java {needed} or later.")


def _java_of_the_main_class(plan: LoadPlan, name: str) -> int:
    path = name.replace(".", "/")
    jar = plan.application.class_path.jar_with_class(path)
    members = [each for each in jar.members if jar.resource_of(each) == (f"{path}.class", 0)] if jar else []
    return max(map(java_needed_by, jar.files.starts(members, 8)), default=0) if jar else 0


def version_for_the_application(plan: LoadPlan, _subject: Loads) -> Iterator[Finding]:
    if not (version := plan.java_version):
        return
    own = [*plan.application.jvm_options, *plan.start.jvm_options]
    for option in (
        () if "-XX:+IgnoreUnrecognizedVMOptions" in own else dict.fromkeys(each.partition("=")[0] for each in own)
    ):
        if (since := jdk_facts().options_since.get(option, 0)) > version:
            yield _too_old(plan, f"The option {option}", since).changed(
                fix=f"Remove it, or deploy on Java {since} or later."
            )
    manifest = plan.application.main_manifest
    name = manifest.get("start-class") or plan.application.main_class or manifest.get("main-class", "")
    if (needed := _java_of_the_main_class(plan, name)) > version:
        yield _too_old(plan, name, needed)


def _loading_classes(plan: LoadPlan, jar: Jar) -> list[JavaClass]:
    """Returns those that have native methods or extract a library, each as this JVM would take it."""
    version = plan.java_version or 0
    taken = (
        next((each for each in own if not version or each.release <= version), None) for own in jar.classes.values()
    )
    return [each for each in taken if each and (each.methods or each.extracts)]


def version_for_a_jar(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    needed = min((each.java for each in _loading_classes(plan, subject.jar)), default=0)
    if subject.entries and plan.java_version and needed > plan.java_version:
        yield _too_old(plan, subject.entries[0].name, needed)


def modules(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    present = installed_jvm(plan.root).modules if plan.root else None
    if not (present and subject.entries):
        return
    owners = filter(None, map(plan.selection.owner_of, subject.entries))
    needed = {name for owner in owners for name in owner.library.modules}
    needed |= {name for each in _loading_classes(plan, subject.jar) if each.methods for name in each.modules}
    if absent := sorted(needed - present):
        message = f"is loaded by code that needs the module {' and '.join(absent)}, which the JVM lacks"
        fix = f"Add {','.join(absent)} to jlink's --add-modules, or take a whole JRE."
        remedy = "Give jlink's --add-modules the modules that are named below, or take a whole JRE."
        yield Finding(Code.MISSING_MODULE, subject.entries[0].name, message, fix, remedy=remedy)


def native_access(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    """On a module path, any grant is assumed to name the right module."""
    options, is_too_old = plan.jvm_options, (plan.java_version or 99) < jdk_facts().options_since[DENY]
    if values_of(f"{DENY}=", options)[-1:] != ["deny"] or is_too_old or not subject.entries:
        return
    granted = [name for names in values_of(f"{ENABLE}=", options) for name in names.split(",")]
    has_modules = values_of("--module-path=", options) or subject.jar.entry.role == Role.RUNTIME_MODULES
    is_an_agent = any(subject.entries[0].name in path for path in values_of("-agentpath:", options))
    if not ("ALL-UNNAMED" in granted or (granted and has_modules) or is_an_agent):
        message = f"cannot be loaded, since Java runs with {DENY}=deny and nothing grants it access"
        yield Finding(Code.NATIVE_ACCESS_DENIED, subject.entries[0].name, message, GRANT_ACCESS)
