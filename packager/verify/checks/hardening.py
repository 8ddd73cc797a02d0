"""Findings of loaders that must write a library to disk, where the root is read-only and /tmp is noexec."""

import glob
from collections.abc import Iterator, Sequence

from packager.binary import Library
from packager.files.folders import RootFolder
from packager.files.names import filled_in, matches
from packager.files.tree import FileTree
from packager.findings import Finding, WarningReason
from packager.formats.jar import OUR_FOLDER
from packager.jvm.jar import Role
from packager.jvm.known_copies import KnownCopy
from packager.jvm.known_libraries import KnownLibrary, builtin_libraries
from packager.rules import Code
from packager.support.text import some
from packager.verify.planning.plan import BundleSubject, JarSubject, LoadPlan

TEMPORARY_FOLDERS = ("/tmp/", "/dev/")  # noexec, even if the image makes them volumes
EXTRACT = "Run `packager extract`, and build the image with the lines that it prints."
LIBRARY_PATH = "java.library.path"
WHY = "a hardened system has no folder that it can write to and load from"
_UNKNOWN = KnownCopy(KnownLibrary(name="its loader", files=("*",)))
_UNKNOWN_WITH_LIBRARY_PATH = KnownCopy(KnownLibrary(name="its loader", files=("*",), load_from=(LIBRARY_PATH,)))


def _values(plan: LoadPlan, copy: KnownCopy, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields each of these settings that is set, with its path."""
    settings = dict(plan.settings)
    if "$LD_LIBRARY_PATH" in settings:
        settings.setdefault(LIBRARY_PATH, settings["$LD_LIBRARY_PATH"])
    for wanted in map(copy.renamed, names):
        for name, value in settings.items():
            if name == wanted or ("*" in wanted and matches(name, [wanted])):
                paths = filter(None, value.split(":"))
                yield from ((name, plan.root.start.absolute(path) if plan.root else path) for path in paths)


def _is_on_a_volume(plan: LoadPlan, folder: str) -> bool:
    volumes = plan.root.start.volumes if plan.root else ()
    is_temporary = f"{folder}/".startswith(TEMPORARY_FOLDERS)
    return not is_temporary and any(f"{folder}/".startswith(f"{volume}/") for volume in volumes)


def _is_in_place(plan: LoadPlan, copy: KnownCopy, names: Sequence[str]) -> bool:
    """Tells whether a setting leads its loader to files that the image has."""
    known, added = copy.library, plan.application.added_files
    folders = [folder for _, folder in _values(plan, copy, known.load_from)]
    patterns = [filled_in(known.found_as, {"name": glob.escape(name)}) for name in names]
    systems: list[FileTree] = [*([plan.root.files] if plan.root else []), *([RootFolder(added)] if added else [])]
    for files in systems:
        in_folders = all(any(files.matching(pattern, folder) for folder in folders) for pattern in patterns)
        if in_folders or any(files.has_file(path) for _, path in _values(plan, copy, known.load_file)):
            return True
    return False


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
        ways.append(f"declare a VOLUME, mount it without noexec, and set {setting}")
    text = "; or ".join(ways)
    return f"{text[:1].upper()}{text[1:]}."


def _finding(plan: LoadPlan, copy: KnownCopy, file: str, names: Sequence[str]) -> Finding | None:
    known = copy.library
    chosen = next(_values(plan, copy, known.extract_to), None)
    if _is_in_place(plan, copy, names) or (chosen and _is_on_a_volume(plan, chosen[1])):
        return None
    doing = "downloads its libraries" if known.downloads else "must be extracted from its jar"
    message = f"{doing}, and {WHY}"
    given = chosen or next(_values(plan, copy, (*known.load_from, *known.load_file)), None)
    is_unchecked = not plan.root and not plan.application.added_files
    if given and is_unchecked and not f"{given[1]}/".startswith(TEMPORARY_FOLDERS):
        message = f"loads only if {given[1]}, which {given[0].lstrip('$')} names, is set up for it there"
        return Finding(
            Code.CANNOT_EXTRACT, file, message, "Check the image itself.", warning_reason=WarningReason.UNPROVEN
        )
    if chosen:
        message += f": {chosen[0].lstrip('$')} names {chosen[1]}, which is no volume that allows execution"
    remedy = EXTRACT if known.load_from or known.load_file else None
    finding = Finding(Code.CANNOT_EXTRACT, file, message, _fix(copy, names), remedy=remedy)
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
    if not plan.deployment.is_hardened or jar.entry.role not in (Role.CLASS_PATH, Role.RUNTIME_MODULES):
        return
    engines = [copy for copy in selection.known.with_classes if copy.library.downloads]  # each is checked as a whole
    is_an_engines = any(each.library.cache and each.library.cache.facts[0] in jar.members for each in engines)
    for owner, libraries in () if is_an_engines else libraries_by_owner(plan, subject).items():
        names = [_name_in_bundle(plan, library) for library in libraries]
        if owner is None:
            yield from filter(None, (_finding(plan, _UNKNOWN, name, [name]) for name in names))
        elif owner not in engines:
            yield from filter(None, [_finding(plan, owner, names[0], names)])
    for copy in selection.known.in_jar(jar):
        if copy.library.downloads and not plan.options.ignores(jar.origin):
            yield from filter(None, [_finding(plan, copy, jar.name, ["*"])])


def packed_bundles(plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    """Checks a bundle that its loader must unpack. One in a cache or a folder is loaded where it lies."""
    bundle = subject.bundle
    is_packed = bundle.temporary and not bundle.in_cache and (bundle.manifest or bundle.product)
    if not (plan.deployment.is_hardened and is_packed and subject.entries):
        return
    if subject.client or bundle.product:
        known = next(each for each in builtin_libraries() if each.downloads)
    else:
        known = next(each for each in builtin_libraries() if f"{OUR_FOLDER}*" in each.files)
    entry = bundle.whole_package.main if bundle.whole_package else subject.entries[0].name
    yield from filter(None, [_finding(plan, KnownCopy(known), entry, [entry])])
