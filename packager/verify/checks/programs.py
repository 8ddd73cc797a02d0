"""Findings of the programs in a jar, which Java starts as processes of their own."""

from collections.abc import Iterator

from packager.binary import Library, read_library
from packager.findings import NOT_FOR_MUSL, Finding, Needed, WarningReason
from packager.jvm.jar import NativeFile
from packager.jvm.jar_words import BuiltFor, family_of
from packager.jvm.usage import Need
from packager.linker import base_name, fits, link
from packager.linker.minimum_versions import oldest_os, too_new_for
from packager.rules import Code
from packager.systems.distributions import is_musl
from packager.systems.kinds import Libc, Os
from packager.verify.checks import links
from packager.verify.checks.absence import Absence
from packager.verify.checks.platforms import platforms_of
from packager.verify.checks.systems import NEWER
from packager.verify.planning.for_jars import is_ignored
from packager.verify.planning.plan import JarSubject, LoadPlan
from packager.verify.planning.selection import FilesNear, is_a_program, system_of


def _has_its_interpreter(program: Library, plan: LoadPlan) -> bool:
    system, name = plan.deployment.distribution, base_name(program.interpreter)
    if not name or system.has_added(name):
        return True
    return plan.root.files.has_file(program.interpreter) if plan.root else is_musl(name) == (system.libc == Libc.MUSL)


def _faults_of(file: NativeFile, plan: LoadPlan) -> Iterator[Finding]:
    platform, system = plan.platform, plan.deployment.distribution
    program = read_library(file.jar.unpack(file.member, gunzip=file.is_gzipped), platform.arch, as_program=True)
    if not fits(program, platform):  # such as one for 32 bits, which Windows runs too
        return
    if not _has_its_interpreter(program, plan):
        message = f"is a program that is started by {program.interpreter}, which {system.title} lacks"
        fix = NOT_FOR_MUSL if system.libc == Libc.MUSL else "Take a build for glibc."
        yield Finding(Code.MISSING_DEPENDENCY, file.member, message, fix)
        return
    graph = link(platform, FilesNear(plan.selection, []), program, distribution=system)
    missing = [edge for edge in graph.edges if edge.status == "missing"]  # whoever starts it may set a search path
    findings = [*links.broken_edges(missing, graph, platform, "jar"), *links.missing_symbols(graph)]
    for minimum, has in too_new_for(system, oldest_os(platform, graph)) if platform.os == Os.LINUX else ():
        message = f"needs {minimum.name} {minimum.version}, and {system.title} has {has}"
        findings.append(Finding(Code.NEEDS_NEWER_OS, file.member, message, NEWER))
    for each in findings:
        yield each.changed(file=file.member, message=f"is a program that {each.message.replace('the JVM', 'it')}")


def _about_a_program(finding: Finding, plan: LoadPlan, subject: JarSubject) -> Absence:
    if plan.application.usage.is_asked_about(subject.jar):
        return Absence(finding, need=Need(Needed.NEEDED, ""))
    return Absence(finding, need=Need(Needed.UNDECIDED, "what starts a program cannot be read"))


def in_archives(plan: LoadPlan, subject: JarSubject) -> Iterator[Absence]:
    """A jar may hold a whole installation as a tar. Jars of one family cover the platforms together."""
    jar, platform = subject.jar, plan.platform
    if not jar.packed_code or plan.options.all_platforms or plan.options.ignores(jar.origin):
        return
    family = [each for each in plan.application.class_path.jars if each.packed_code]
    family = [each for each in family if family_of(each.name) == family_of(jar.name)]
    headers = (header for each in family for header in each.packed_code.values())
    if jar is family[0] and not any(each.os == platform.os and platform.arch in each.arches for each in headers):
        message = f"holds native code, and no such archive has any for {platform.os_and_arch}"
        finding = Finding(Code.UNSUPPORTED_PLATFORM, min(jar.packed_code), message, "Add the jar for this platform.")
        yield Absence(finding, need=Need(Needed.UNDECIDED, "what unpacks and starts that code cannot be read"))


def programs(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding | Absence]:
    """One build of each program must start. Beside a library, a program is most often a tool that nothing runs."""
    families: dict[str, list[NativeFile]] = {}
    for file in plan.selection.programs.get(subject.jar, ()):
        if not is_ignored(file, plan.options) and not subject.jar.is_web_content(file.member):
            families.setdefault(family_of(file.name), []).append(file)
    for builds in families.values():
        for finding in min((list(_faults_of(file, plan)) for file in builds), key=len):
            if subject.entries:
                yield finding.as_warning(WarningReason.AS_RELEASED)
            else:
                yield _about_a_program(finding, plan, subject)


def absent_programs(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    """A program that is shipped for several OSes is meant for all. Windows and macOS run those of other CPUs too."""
    jar, present = subject.jar, plan.selection.programs.get(subject.jar)
    if present or subject.entries or plan.options.all_platforms or plan.options.ignores(jar.origin):
        return
    files = [file for file in jar.native_files if not jar.is_web_content(file.member) and is_a_program(file)]
    oses = {system.os for file in files if (system := system_of(file)) and system != BuiltFor.OTHER}
    if len(oses) > 1 and (plan.platform.os == Os.LINUX or plan.platform.os not in oses):
        message = f"has a program for {platforms_of(files)}, and none for {plan.platform.os_and_arch}"
        fix = "Install that program where the application runs, and tell the library where it is."
        yield Finding(Code.UNSUPPORTED_PLATFORM, jar.name, message, fix, warning_reason=WarningReason.PARTIAL)
