"""Findings of the JDK that a system brings: whether it can start, and whether java.awt has what it needs."""

from collections.abc import Iterator

from packager.findings import Finding, WarningReason
from packager.images.dependencies import (
    MissingLibrary,
    first_missing_library,
    has_a_font,
    java_home,
    jdk_folders,
    jdk_library,
)
from packager.images.roots import Root
from packager.jvm.classes import JavaClass
from packager.jvm.jar import Jar
from packager.jvm.jdk import AwtUse, jdk_facts
from packager.jvm.usage import project_of
from packager.rules import Code
from packager.support.text import some
from packager.systems.kinds import Os
from packager.verify.planning.plan import LoadPlan, Loads

THE_JDK = "the JDK"
ADD_A_JVM = "Build it on a JRE image, or correct JAVA_HOME, PATH or its command."


def _fix_for(missing: MissingLibrary, root: Root) -> str:
    if missing.version:
        return "Take a JDK that was built for this system, or a newer base image."
    command = root.install_command(missing.needed)
    return f"Install it there: `{command}`." if command else f"Install {missing.needed} there."


def _why_it_cannot_start(root: Root, java: str) -> tuple[str, str] | None:
    """Returns a cause and a fix."""
    if not root.files.has_file(java) or "/" not in java:
        return f"is not in {root.title}{'' if '/' in java else ', on its PATH'}", ADD_A_JVM
    if not root.files.is_executable(java):
        return "is not executable", "Copy the JDK with its files' permissions."
    home = java_home(root)
    if home is None:
        is_script = root.files.text_of(java).startswith("#!")
        return None if is_script else (f"is not a program for Linux on {root.arch}", "Take a JDK for this CPU.")
    machine = next(filter(None, (jdk_library(root, name) for name in jdk_facts().virtual_machines)), None)
    if machine is None or not any(root.files.has_file(f"{home}/{name}") for name in jdk_facts().class_stores):
        return f"lacks its {'classes' if machine else 'libjvm.so'}", f"Copy the whole of {home}."
    lacks = (first_missing_library(root, path, jdk_folders(root)) for path in (java, machine))
    if missing := next(filter(None, lacks), None):
        return f"cannot start: {missing}, which {root.title} lacks", _fix_for(missing, root)
    return None


def jvm(plan: LoadPlan, _subject: Loads) -> Iterator[Finding]:
    root = plan.root
    if root is None:
        return
    if root.start.java:
        if reason := _why_it_cannot_start(root, root.start.java):
            yield Finding(Code.MISSING_JVM, root.start.java, *reason)
    elif plan.image:
        yield Finding(Code.MISSING_JVM, root.title, "holds no JVM", ADD_A_JVM)
    elif plan.options.smoke.main_class and not plan.options.static:
        message = "holds no JVM, so the smoke test cannot run there"
        yield Finding(
            Code.MISSING_JVM, root.title, message, "Name an image that has one.", warning_reason=WarningReason.UNPROVEN
        )


def own_packages(plan: LoadPlan) -> set[str]:
    """Returns the packages of the main class. Many dependencies name one too, so only the first jar is asked."""
    first = next(iter(plan.application.class_path.checked_jars), None)
    manifest = first.manifest if first else {}
    names = (plan.application.main_class, manifest.get("start-class", manifest.get("main-class", "")))
    return {project_of(name.replace(".", "/")) for name in names if name}


def is_the_applications(plan: LoadPlan, jar: Jar, java_class: JavaClass, packages: set[str]) -> bool:
    is_alone = not packages and len(plan.application.class_path.checked_jars) == 1
    package = project_of(java_class.name)
    # Unless a command or a class folder tells, a published jar may be a library.
    may_be_a_library = not plan.application.usage.own.is_certain and jar.is_published
    if package in packages and may_be_a_library:  # it may be an application all the same, if it uses the class
        return _is_used_elsewhere(plan, jar, java_class)
    return ((is_alone or package in packages) and not may_be_a_library) or jar.is_in_class_folder(java_class.name)


def _is_used_elsewhere(plan: LoadPlan, jar: Jar, java_class: JavaClass) -> bool:
    """Many libraries hold a demo or a viewer that neither the main class nor another package leads to."""
    usage = plan.application.usage
    users = {name for each in {jar, *usage.own.jars} for name in usage.users_of([java_class.name], each)}
    if any(name.rpartition("/")[0] != java_class.package for name in users):
        return True
    leading_to_it = {java_class.name}
    while usage.own.main_class and (users := users - leading_to_it):
        leading_to_it |= users
        users = usage.users_of(users, jar)
    return usage.own.main_class in leading_to_it


def awt_finding(plan: LoadPlan, key: str, lacking: str, fix: str) -> Finding:
    """`lacking` tells what stands in the way of a use that the application makes of java.awt."""
    use, users, packages = jdk_facts().awt[key], plan.awt_users[key], own_packages(plan)
    own = [each.title for jar, each in users if is_the_applications(plan, jar, each, packages)]
    in_use = [] if own else [jar.name for jar, each in users if _is_used_elsewhere(plan, jar, each)]
    jars = list(dict.fromkeys(in_use or (jar.name for jar, _ in users)))
    who = f"{own[0]} {use.doing}" if own else f"code in {some(jars)} {use.doing}, if the application calls it"
    code = Code.MISSING_FONTS if use.needs_a_font else Code.MISSING_DEPENDENCY
    install = plan.deployment.distribution.font_install_command() if fix == fix_for_fonts(plan) else None
    finding = Finding(code, THE_JDK, f"{lacking}, and {who}", fix, install=install)
    return finding.as_warning(WarningReason.PARTIAL if in_use else WarningReason.AS_RELEASED, when=not own)


def fix_for_fonts(plan: LoadPlan) -> str:
    if command := plan.deployment.distribution.font_install_command():
        return f"Install what it needs where the application runs: `{command}`."
    return "Add FreeType, fontconfig and a font, or take a base image that has them."


def _lacking_library(root: Root, names: tuple[str, ...]) -> tuple[str, str] | None:
    for name in names:
        path = jdk_library(root, name)
        if path is None:
            return f"has no {name}", "Take a JRE that has the module java.desktop, or give that to jlink."
        if missing := first_missing_library(root, path, jdk_folders(root)):
            return f"cannot load {name}: {missing}, which {root.title} lacks", _fix_for(missing, root)
    return None


def _lacking_for_fonts(plan: LoadPlan, root: Root) -> str | None:
    facts = jdk_facts()
    has_own_list = any(root.files.has_file(f"{java_home(root)}/{name}") for name in facts.own_font_lists)
    if root.fonts or facts.font_list_property in plan.settings:
        return None
    if not has_own_list:
        path = root.path_of(facts.fontconfig)
        if path is None:
            return f"finds no {facts.fontconfig} in {root.title}"
        if missing := first_missing_library(root, path):
            return f"cannot list fonts: {missing}, which {root.title} lacks"
    return None if has_a_font(root) else f"finds no font in {root.title}"


def _in_root(plan: LoadPlan, root: Root, key: str, use: AwtUse) -> Iterator[Finding]:
    if reason := _lacking_library(root, use.libraries):
        yield awt_finding(plan, key, *reason)
    if use.needs_a_font and (lacking := _lacking_for_fonts(plan, root)):
        yield awt_finding(plan, key, lacking, fix_for_fonts(plan))
    if not reason and (reason := _lacking_library(root, use.libraries_for_some)):
        yield awt_finding(plan, key, *reason).as_warning(WarningReason.PARTIAL)


def awt_findings(plan: LoadPlan, key: str) -> Iterator[Finding]:
    """Checks one use of java.awt. A clean system is assumed to have what its JDK needs."""
    system, root, use = plan.deployment.distribution, plan.root, jdk_facts().awt[key]
    if system.os != Os.LINUX or not plan.deployment.is_named:
        return
    if root and java_home(root):
        yield from _in_root(plan, root, key, use)
    elif use.needs_a_font and not system.fonts and not (root and not _lacking_for_fonts(plan, root)):
        is_sure = system.fonts is False
        lacking = f"finds no font on {system.title}{'' if is_sure else ', unless its package brings one'}"
        finding = awt_finding(plan, key, lacking, fix_for_fonts(plan))
        is_shown = finding.warning_reason != WarningReason.AS_RELEASED
        yield finding.as_warning(WarningReason.UNPROVEN, when=is_shown and not is_sure)


def awt(plan: LoadPlan, _subject: Loads) -> Iterator[Finding]:
    return (finding for key in plan.awt_users for finding in awt_findings(plan, key))
