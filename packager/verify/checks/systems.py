"""Findings of libraries that load on some systems, and not on the one that was asked about."""

from collections.abc import Iterator

from packager.files import disk
from packager.findings import Finding, WarningReason
from packager.images.dependencies import first_missing_library, jdk_folders
from packager.linker.minimum_versions import cpp_runtime_ceilings, evidence_of_newer_os, too_new_for
from packager.rules import Code
from packager.support.text import some
from packager.support.versions import numbers
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import is_host
from packager.verify.checks.links import how_to_install
from packager.verify.planning.plan import BundleSubject, LoadPlan, Loads

LARGE_PAGE = 64 << 10
NEWER = "Deploy on a newer system, or take a version of the library that was built for an older one."


def _too_new_for_macos(plan: LoadPlan, subject: Loads, has: str) -> Iterator[Finding]:
    """dyld names a file's minimum version only beside another error (Loader::tooNewErrorAddendum)."""
    evidence = evidence_of_newer_os(plan.platform, subject.graph)
    lacking = [each for each in evidence if numbers(each.version) > numbers(has)]
    for library in subject.graph.libraries:
        if own := [each for each in lacking if each.library is library]:
            newest = max((each.version for each in own), key=numbers)
            message = f"imports {some([each.needed for each in own])}, which macOS lacks before {newest}"
            yield Finding(Code.NEEDS_NEWER_OS, library.name, message, NEWER)
        elif numbers(library.min_os) > numbers(has):
            title = plan.deployment.distribution.title
            message = f"was built for macOS {library.min_os}. Nothing shows that it imports what {title} lacks"
            yield Finding(
                Code.NEEDS_NEWER_OS, library.name, message, "Try it there.", warning_reason=WarningReason.UNPROVEN
            )


def too_new(plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    system = plan.deployment.distribution
    if macos := system.versions.get("macOS"):
        yield from _too_new_for_macos(plan, subject, macos)
        return
    for minimum, has in too_new_for(system, subject.minimum_versions):
        message = f"needs {minimum.name} {minimum.version}, and {system.title} has {has}"
        yield Finding(Code.NEEDS_NEWER_OS, minimum.file, message, NEWER)


def above_min_os(plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    min_os, system = subject.min_os, operating_system(plan.platform.os)
    if not min_os:
        return
    title = system.version_families.get("GLIBC", system.title)
    allowed = {title: min_os} | cpp_runtime_ceilings(system, min_os)
    for minimum in subject.minimum_versions:
        if minimum.name in allowed and numbers(minimum.version) > numbers(allowed[minimum.name]):
            message = f"needs {minimum.name} {minimum.version}, but the minimum is {title} {min_os}"
            if minimum.name != title:
                message += f", whose systems may have only {allowed[minimum.name]}"
            fix = "Raise the minimum (--min-os, or the key min_os), or use a build made for an older system."
            yield Finding(Code.NEEDS_NEWER_OS, minimum.file or str(plan.platform), message, fix)


def page_alignment(plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    graph, system = subject.graph, plan.deployment.distribution
    for library in graph.libraries if plan.platform.os == Os.LINUX and plan.platform.cpu.has_large_pages else ():
        if library.largest_page < LARGE_PAGE:
            is_allowed = library.largest_page >= system.page_size(plan.platform)
            message = f"is aligned for {library.largest_page >> 10} KB pages, "
            if is_allowed:
                message += "so it cannot load on an Arm kernel with 64 KB pages, such as RHEL 8's"
            else:
                message += f"and the Arm kernel of {system.title} has 64 KB pages"
            fix = "Take a build that was linked with -z max-page-size=65536, or deploy on a kernel with 4 KB pages."
            finding = Finding(Code.PAGE_ALIGNMENT, library.name, message, fix, graph.chain(library))
            yield finding.as_warning(WarningReason.ALLOWED_HERE, when=is_allowed)


def unloadable_folder(plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    """Checks the folder of a bundle that will be loaded from where it lies."""
    if subject.bundle.temporary or not subject.graph.libraries:
        return
    entry = subject.entries[0]
    if is_host(plan.platform) and not plan.deployment.is_named and (mount := disk.noexec_mount(entry.path.parent)):
        message = f"lies on {mount}, which is mounted noexec, so no library can be loaded from there"
        yield Finding(Code.NOEXEC_MOUNT, entry.name, message, "Move it to another mount, or remount with exec.")
    if plan.platform.os == Os.WINDOWS and not str(subject.bundle.folder).isascii():
        message = "lies in a path that the Windows JVM cannot load from unless the system code page can spell it"
        yield Finding(Code.NON_ASCII_PATH, entry.name, message, "Move it to a folder with an ASCII path.")


def broken_system_libraries(plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    """A root may have a library, and lack what that needs in turn."""
    root, graph = plan.root, subject.graph
    for edge in graph.edges if root else ():
        path = root.path_of(edge.dependency.name) if root and edge.status == "system" else None
        if root and path and (missing := first_missing_library(root, path, jdk_folders(root))):
            message = f"needs {edge.dependency.name}. {root.title} has that, but {missing}, which it lacks"
            chain = (*graph.chain(edge.source), edge.dependency.name, missing.needed)
            fix, install = how_to_install(missing.needed, graph), root.install_command(missing.needed)
            yield Finding(Code.MISSING_DEPENDENCY, edge.source.name, message, fix, chain, install=install)
