"""Findings of loaders that must write a library to disk, and find no folder for that."""

from collections.abc import Iterator, Sequence

from packager.binary import Library
from packager.findings import Finding, WarningReason
from packager.formats.jar import OUR_FOLDER
from packager.images.open_questions import unknown_value
from packager.images.users import READ
from packager.jvm.classes import JavaClass
from packager.jvm.jar import Jar, Role
from packager.jvm.java_command import OPTION_VARIABLES
from packager.jvm.known_copies import KnownCopy
from packager.jvm.known_libraries import KnownLibrary, builtin_libraries
from packager.rules import Code
from packager.support.text import some
from packager.systems.conditions import unknown_variable_in
from packager.systems.kinds import Os
from packager.verify.checks.copies import LIBRARY_PATH, copies_of, faults_of, is_told_not_to_extract, paths_in_settings
from packager.verify.checks.jdk import is_the_applications, own_packages
from packager.verify.checks.start import denials
from packager.verify.planning.folders import TEMPORARY_FOLDER, Obstacle, obstacle_for, values_of_settings
from packager.verify.planning.plan import BundleSubject, JarSubject, LoadPlan

EXTRACT = "Run `packager extract`, and build the image with the lines that it prints."
_UNKNOWN = KnownCopy(KnownLibrary(name="its loader", files=("*",)))
_UNKNOWN_WITH_LIBRARY_PATH = KnownCopy(KnownLibrary(name="its loader", files=("*",), load_from=(LIBRARY_PATH,)))


def _as_typed(setting: str, value: str) -> str:
    return f"{setting[1:]}={value}" if setting.startswith("$") else f"-D{setting.replace('*', '<its package>')}={value}"


def _fix(copy: KnownCopy, names: Sequence[str]) -> str:
    known, ways = copy.library, []
    if known.load_from or known.load_file:
        ways.append("run `packager extract`")
    if known.downloads:
        ways.append(f"fill FOLDER with `packager fetch`, and set {_as_typed(known.load_from[0], 'FOLDER')}")
    elif known.load_from and known.found_as == "{name}":
        setting = _as_typed(copy.renamed(known.load_from[0]), "FOLDER")
        ways.append(f"put {some(list(names))} into a folder of the image, and set {setting}")
    elif known.load_file:
        ways.append(f"put it into the image, and set {_as_typed(copy.renamed(known.load_file[0]), 'FILE')}")
    if known.extract_to:
        setting = _as_typed(copy.renamed(known.extract_to[0]), "FOLDER")
        ways.append(f"mount a volume without noexec, and set {setting}")
    text = "; or ".join(ways)
    return f"{text[:1].upper()}{text[1:]}."


def _is_in_place(plan: LoadPlan, copy: KnownCopy, names: Sequence[str], *, as_last_resort: bool = False) -> bool:
    return all(copies_of(plan, copy, name, as_last_resort=as_last_resort) for name in names)


def _one_fix(plan: LoadPlan, obstacle: Obstacle) -> str | None:
    """Returns what lets every loader extract. Where the folder is noexec on purpose, there is no such thing."""
    if obstacle.is_noexec or plan.start.conditions.hardened or obstacle.folder.setting != TEMPORARY_FOLDER:
        return None
    folder = plan.start.absolute(plan.settings.get(TEMPORARY_FOLDER, "/tmp"))
    if plan.start.is_read_only or plan.start.mount_at(folder):
        return (
            f"Mount a writable folder at {folder}, such as an emptyDir, or name one with -D{TEMPORARY_FOLDER}=FOLDER."
        )
    return (
        f"Create {folder} in the image with `chmod 1777`, or name a writable folder with -D{TEMPORARY_FOLDER}=FOLDER."
    )


def _unknown_setting(plan: LoadPlan, copy: KnownCopy, obstacle: Obstacle | None) -> str | None:
    """Returns a variable that was not given, and that decides where the loader takes or puts its library."""
    known, prefixes = copy.library, plan.start.conditions.unknown_prefixes
    settings = (*known.extract_to, *known.load_from, *known.load_file)
    variables = (unknown_variable_in(value) for _, value in values_of_settings(plan, copy, settings))
    may_be_set = obstacle and OPTION_VARIABLES[0].startswith(prefixes)
    return next(filter(None, variables), OPTION_VARIABLES[0] if may_be_set else None)


def _finding(plan: LoadPlan, copy: KnownCopy, file: str, names: Sequence[str]) -> Finding | None:
    known, obstacle = copy.library, obstacle_for(plan, copy)
    if is_told_not_to_extract(plan, copy) and plan.root and not _is_in_place(plan, copy, names):
        message = f"is not on {LIBRARY_PATH}, and {known.name} is told to take it from there"
        return Finding(Code.LIBRARY_NOT_FOUND, file, message, f"Put it there, or remove -D{known.system_switches[0]}.")
    if variable := _unknown_setting(plan, copy, obstacle):
        return unknown_value(variable)
    if obstacle is None:
        return None
    if _is_in_place(plan, copy, names, as_last_resort=True):
        copies = (copies_of(plan, copy, name, as_last_resort=True)[0] for name in names)
        return next(denials(plan.root, ((each.path, READ) for each in copies)), None) if plan.root else None
    folder, is_set = obstacle.folder, obstacle.folder.setting in plan.settings
    given = next(paths_in_settings(plan, copy, (*known.load_from, *known.load_file)), None)
    if is_set and plan.start.conditions.hardened and not plan.start.mount_at(folder.path):
        given = folder.setting, folder.path  # it may be a VOLUME
    if given and not plan.root and not plan.application.added_files and not plan.start.mount_at(given[1]):
        message = f"loads only if {given[1]}, which {given[0].lstrip('$')} names, is set up for it there"
        unproven = Finding(Code.CANNOT_EXTRACT, file, message, "Check the image itself.")
        return unproven.as_warning(WarningReason.UNPROVEN)
    doing = "downloads its libraries" if known.downloads else "must be extracted from its jar"
    source = f", which {folder.setting.lstrip('$')} leads to," if is_set else ""
    one_fix = _one_fix(plan, obstacle)
    remedy = None if one_fix or not (known.load_from or known.load_file) else EXTRACT
    message = f"{doing}, and {folder.path}{source} {obstacle.text}"
    finding = Finding(Code.CANNOT_EXTRACT, file, message, one_fix or _fix(copy, names), remedy=remedy)
    may_try_that_first = copy is _UNKNOWN and _is_in_place(plan, _UNKNOWN_WITH_LIBRARY_PATH, names)
    return finding.as_warning(WarningReason.UNPROVEN, when=may_try_that_first)


def libraries_by_owner(plan: LoadPlan, subject: JarSubject) -> dict[KnownCopy | None, list[Library]]:
    """Groups the libraries that a jar's loaders extract, with the entries first. An unknown loader has only entries."""
    by_owner: dict[KnownCopy | None, list[Library]] = {}
    for library in dict.fromkeys((*subject.entries, *subject.graph.libraries)):
        owner = plan.selection.owner_of(library)
        if plan.selection.files[library].jar is subject.jar and (owner or library in subject.entries):
            by_owner.setdefault(owner, []).append(library)
    return by_owner


def _name_in_bundle(plan: LoadPlan, library: Library) -> str:
    """Returns a library's file name or, in a whole package of ours, its path below the package's root."""
    inner = plan.selection.files[library].member.partition(OUR_FOLDER)[2]
    return inner.split("/", 2)[-1] if inner.count("/") > 1 else library.name


def extracting_jars(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    jar, selection = subject.jar, plan.selection
    if plan.platform.os != Os.LINUX or jar.entry.role not in (Role.CLASS_PATH, Role.RUNTIME_MODULES):
        return
    engines = [copy for copy in selection.known.with_classes if copy.library.downloads]  # each is checked as a whole
    is_an_engines = any(each.library.cache and each.library.cache.facts[0] in jar.members for each in engines)
    for owner, libraries in () if is_an_engines else libraries_by_owner(plan, subject).items():
        names = [_name_in_bundle(plan, library) for library in libraries]
        if owner is None:
            yield from filter(None, (_finding(plan, _UNKNOWN, name, [name]) for name in names))
        elif owner not in engines:
            yield from filter(None, [_finding(plan, owner, names[0], names)])
            for library, name in zip(libraries, names, strict=True) if plan.root else ():
                copies = copies_of(plan, owner, name, as_last_resort=bool(obstacle_for(plan, owner)))
                yield from faults_of(plan, copies, library, has_root_slots=name != library.name)
    for copy in selection.known.in_jar(jar):
        if copy.library.downloads and not plan.options.ignores(jar.origin):
            yield from filter(None, [_finding(plan, copy, jar.name, ["*"])])


def packed_bundles(plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    """Checks a bundle that its loader must unpack. One in a cache or a folder is loaded where it lies."""
    bundle = subject.bundle
    is_packed = bundle.temporary and not bundle.in_cache and (bundle.manifest or bundle.product)
    if not (plan.platform.os == Os.LINUX and is_packed and subject.entries):
        return
    if subject.client or bundle.product:
        known = next(each for each in builtin_libraries() if each.downloads)
    else:
        known = next(each for each in builtin_libraries() if f"{OUR_FOLDER}*" in each.files)
    entry = bundle.whole_package.main if bundle.whole_package else subject.entries[0].name
    yield from filter(None, [_finding(plan, KnownCopy(known), entry, [entry])])


def _known_files_named_by(plan: LoadPlan, loader: JavaClass) -> Iterator[Library]:
    """Yields the known libraries that a class of another project names, by their plain name or their folder.

    A short folder, such as META-INF/native, is that of many libraries.
    """
    folders = tuple(text.lstrip("/") for text in loader.extracts if text.strip("/").count("/") > 1)
    names = {name for text in loader.extracts for name in (text, f"lib{text}.so")}
    for library in (library for subject in plan.jars for library in subject.entries):
        owner, file = plan.selection.owner_of(library), plan.selection.files[library]
        if owner and owner.jar and file.jar.entry.role == Role.CLASS_PATH:
            project = "/".join(owner.renamed(owner.library.class_name).split(".")[:2])
            is_named = file.resource.startswith(folders) or file.name in names
            if is_named and not loader.name.startswith(project):
                yield library


def _is_called(plan: LoadPlan, jar: Jar, loader: JavaClass) -> bool:
    users = (name for each in plan.application.class_path.jars for name in each.classes_holding(loader.name))
    is_the_applications_own = is_the_applications(plan, jar, loader, own_packages(plan))
    return is_the_applications_own or any(not name.startswith(loader.name) for name in users)


def other_loaders(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    """Any class that copies a library out of a jar and loads it is a loader, and heeds none of that jar's settings."""
    loaders = [each for each in plan.application.class_path.classes_of(subject.jar) if each.extracts]
    is_checked = loaders and plan.platform.os == Os.LINUX and not plan.options.ignores(subject.jar.origin)
    if not is_checked or (obstacle := obstacle_for(plan, _UNKNOWN)) is None:
        return
    for loader in loaders:
        for library in _known_files_named_by(plan, loader):
            if finding := _finding(plan, _UNKNOWN, loader.title, [library.name]):
                message = f"extracts {library.name} by itself, and {obstacle.folder.path} {obstacle.text}"
                own = finding.changed(message=message) if finding.code == Code.CANNOT_EXTRACT else finding
                yield own.as_warning(WarningReason.NOT_LOADED, when=not _is_called(plan, subject.jar, loader))
