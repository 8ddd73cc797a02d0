"""The jars and class folders of an application: their classes, their native files, and the jars inside them."""

import gzip
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple, cast

from packager.binary import is_library_name
from packager.binary.headers import HEAD_SIZE, Header, identify, is_stub
from packager.errors import DamagedError, PackagerError
from packager.files import cache, disk
from packager.files.archive_streams import (
    LEAVES_FOLDER,
    ZIP_ENTRY_MAGIC,
    Allowance,
    decompressed,
    explaining_damage,
    tar_entries,
)
from packager.files.names import matches
from packager.files.resources import MAX_TEXT
from packager.files.tree import FileTree
from packager.jvm.class_scan import CLASSES_IN_A_BATCH, MAX_CLASS_FILE, Scanned, Scanner
from packager.jvm.classes import JavaClass
from packager.jvm.jar_words import jar_words
from packager.linker import base_name

MAX_NESTING = 4
MAX_JAR_ENTRIES = 1_000_000  # of one archive, with all that is nested in it
JAR_SUFFIXES = (".jar", ".war", ".ear", ".jmod", ".rar")
TAR_SUFFIXES = (".tar", ".tgz", ".txz", ".tbz2", ".tar.gz", ".tar.xz", ".tar.bz2", ".tar.zst")
JAR_MANIFEST = "META-INF/MANIFEST.MF"
VERSIONS = "META-INF/versions/"
_FOR_RELEASE = re.compile(rf"{VERSIONS}([0-9]{{1,4}})/(.*)", re.DOTALL)
_GZIP_MAGIC = b"\x1f\x8b"


def is_in_a_web_folder(path: str) -> bool:
    return matches(path, jar_words().web_folders)


def manifest_in(files: FileTree) -> dict[str, str]:
    """Returns the main section of a jar's manifest, by names in lower case."""
    text = b"".join(files.starts([JAR_MANIFEST] if files.has_file(JAR_MANIFEST) else [], MAX_TEXT))
    main_section = re.split(rb"\r?\n\r?\n", re.sub(rb"\r?\n ", b"", text))[0].decode(errors="replace")
    return {name.lower(): value for name, value in re.findall(r"^([\w-]+): (.*?)\s*$", main_section, re.MULTILINE)}


class Role(Enum):
    CLASS_PATH = auto()
    LOOSE_LIBRARIES = auto()  # they lie beside the jars, and the dynamic linker alone must find what they need
    RUNTIME_LIBRARIES = auto()  # they lie in a jlink image, where the JVM finds them as it finds its own
    RUNTIME_MODULES = auto()


class ClassPathEntry(NamedTuple):
    """A jar or a folder that the user named, or that such a one leads to."""

    path: Path
    label: str
    is_checked: bool = True  # otherwise it only supplies classes and libraries to the others
    role: Role = Role.CLASS_PATH
    only: tuple[str, ...] | None = None  # of a folder, the files that count
    target: str = ""  # the label of the argument that led to it. Only entries of one target have an order
    image: FileTree | None = None  # set if it lies in a container image, where its neighbours lie too
    coordinates: str | None = None  # if a build has told them
    brought_in_by: tuple[str, ...] = ()
    was_led_to: bool = False  # a jar has named it, and not the user


def is_code(name: str) -> bool:
    return name.lower().endswith((".class", *JAR_SUFFIXES)) or is_library_name(name)


@dataclass(frozen=True, eq=False)
class NativeFile:
    jar: "Jar"
    member: str
    header: Header | None  # None if only its name is that of a library
    is_gzipped: bool = False
    is_stub: bool = False

    @property
    def path_in_jar(self) -> str:
        return self.member.removesuffix(".gz") if self.is_gzipped else self.member

    @property
    def resource(self) -> str:
        """Returns the name under which a class asks for it."""
        return self.jar.resource_of(self.path_in_jar)[0]

    @property
    def name(self) -> str:
        return base_name(self.path_in_jar)


class Jar:
    """One element of a class path: a jar, a folder, a jmod or a jlink image's modules."""

    def __init__(
        self,
        entry: ClassPathEntry,
        contents: FileTree,
        class_folders: tuple[str, ...],
        scratch: Path,
        allowance: Allowance,
        outer: "Jar | None",
    ) -> None:
        self.entry, self.origin, self.scratch, self.allowance = entry, entry.label, scratch, allowance
        self.outermost: Jar | None = (outer.outermost or outer) if outer else None  # None unless it is nested
        self.files = contents
        # The folders in it that count as roots of the class path, and that a JVM does not look into by itself.
        self._class_folders = class_folders
        self.class_names: set[str] = set()  # with slashes
        self.classes: dict[str, list[JavaClass]] = {}  # those that concern native code, for the latest Java first
        self.named_packages: set[bytes] = set()  # see `Scanned`
        self.native_files: list[NativeFile] = []
        self.packed_code: dict[str, Header] = {}  # the first native file of each tar that has one
        self.inner_archives: list[str] = []
        self.inner_jars: dict[str, Jar] = {}  # those of them that could be read
        self._tars: list[str] = []
        self._latest: dict[str, int] = {}  # the latest Java for which a class has a version of its own
        self._scans: list[Callable[[], Scanned | PackagerError]] = []

    @property
    def name(self) -> str:
        return base_name(self.origin.rstrip("/"))

    @property
    def is_published(self) -> bool:
        """Tells whether it is named as a release in a repository is, and holds no other project."""
        if self.entry.coordinates:
            return True
        is_one_project = len({group for group, _ in self.maven_artifacts}) <= 1 and not self.has_class_folders
        return self.has_a_version and not self.inner_jars and is_one_project

    @property
    def has_a_version(self) -> bool:
        return bool(re.search(r"-\d[\w.-]*\.jar$", self.name))

    @cached_property
    def manifest(self) -> dict[str, str]:
        return manifest_in(self.files)

    @cached_property
    def maven_artifacts(self) -> set[tuple[str, str]]:
        """Returns the group and the name of each Maven artifact that went into the jar."""
        found = (re.match("META-INF/maven/([^/]+)/([^/]+)/pom", name) for name in self.files.paths)
        return {(match[1], match[2]) for match in found if match}

    @property
    def members(self) -> Sequence[str]:
        return self.files.paths

    @cached_property
    def _class_members(self) -> dict[str, str]:
        """Returns the file of each class, for the latest Java."""
        members = sorted(
            (each for each in self.members if each.endswith(".class")), key=lambda each: self.resource_of(each)[1]
        )
        return {self.resource_of(member)[0].removesuffix(".class"): member for member in members}

    def read_classes(self, names: Collection[str] | None = None) -> Iterator[tuple[str, bytes]]:
        """Yields the name and the content of these classes, or of all."""
        present = [name for name in (self._class_members if names is None else names) if name in self._class_members]
        contents = self.files.starts([self._class_members[name] for name in present], MAX_CLASS_FILE)
        return zip(present, contents, strict=True)

    def classes_holding(self, text: str) -> list[str]:
        return [name for name, data in self.read_classes() if text.encode() in data]

    def class_holds(self, name: str, text: str) -> bool:
        members = [member for member in self.files.paths if member.endswith(f"{name.replace('.', '/')}.class")]
        return any(text.encode() in data for data in self.files.starts(members, MAX_CLASS_FILE))

    @property
    def has_class_folders(self) -> bool:
        return self.entry.path.is_dir() or any(member.startswith(self._class_folders) for member in self.members)

    @cached_property
    def opens_its_inner_jars(self) -> bool:
        """Tells whether it is something to start or deploy, such as a Spring Boot jar, and no library."""
        application_folders = tuple(f"{folder.partition('/')[0]}/" for folder in self._class_folders)
        is_a_plain_jar = self.entry.path.is_file() and self.name.lower().endswith(".jar")
        has_application_folder = any(member.startswith(application_folders) for member in self.members)
        return not is_a_plain_jar or has_application_folder or "main-class" in self.manifest

    @property
    def is_kept_as_data(self) -> bool:
        """Tells whether it has classes, and lies in a library's jar, where no JVM looks by itself."""
        return bool(self.class_names) and self.outermost is not None and not self.outermost.opens_its_inner_jars

    def is_in_class_folder(self, class_name: str) -> bool:
        """Tells whether a class lies where a build, a war or a Spring Boot jar keeps the project's own classes."""
        in_folders = (f"{folder}{class_name}.class" for folder in self._class_folders)
        return self.entry.path.is_dir() or any(map(self.files.has_file, in_folders))

    def is_web_content(self, member: str) -> bool:
        """Tells whether a web server hands the file out.

        It is then for the client's machine, not for this application.
        """
        is_a_war = self.name.lower().endswith(".war") or self.files.has_file("WEB-INF/web.xml")
        is_page_content = is_a_war and not member.startswith(("WEB-INF/", "META-INF/"))
        return is_page_content or is_in_a_web_folder(self.resource_of(member)[0])

    def shares_class_path(self, other: "Jar") -> bool:
        """Two Spring Boot jars or wars each have their own."""
        return self.outermost is other.outermost or self is other.outermost or other is self.outermost

    def resource_of(self, member: str) -> tuple[str, int]:
        """Returns a member's name on the class path, and the first Java that takes it, or 0."""
        if member.startswith(self._class_folders):
            folder = next(each for each in self._class_folders if member.startswith(each))
            member = member.removeprefix(folder)
        if (
            member.startswith(VERSIONS)
            and (match := _FOR_RELEASE.match(member))
            and self.manifest.get("multi-release", "").lower() == "true"
        ):
            return match[2], int(match[1])
        return member, 0

    def _note_content(self, member: str, head: bytes) -> None:
        is_gzipped = head.startswith(_GZIP_MAGIC)
        if is_gzipped:
            with suppress(zlib.error):
                head = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16).decompress(head, HEAD_SIZE)
        header = identify(head)
        if header or is_library_name(member.removesuffix(".gz")):
            if not matches(member, jar_words().not_for_loading):
                self.native_files.append(NativeFile(self, member, header, is_gzipped, is_stub(head)))
        elif member.lower().endswith(JAR_SUFFIXES[:-1]) or (head.startswith(ZIP_ENTRY_MAGIC) and not is_gzipped):
            self.inner_archives.append(member)
        elif member.lower().endswith(TAR_SUFFIXES) and not self.is_web_content(member):
            self._tars.append(member)

    def _look_into(self, tar: str) -> None:
        """An archive that cannot be read is data, which may be damaged on purpose."""
        with suppress(DamagedError), explaining_damage(self.origin), self.unpack(tar).open("rb") as file:
            for entry, archive in tar_entries(decompressed(file)):
                self.allowance.spend(entries=1, size=entry.size)
                content = archive.extractfile(entry) if entry.isreg() else None
                if content and (header := identify(content.read(HEAD_SIZE))):
                    self.packed_code[tar] = header
                    return

    @property
    def _key_of_classes(self) -> tuple[str, object] | None:
        """Every build asks about the same dependencies, so what their classes show is kept."""
        return (
            ("classes", disk.stamp(self.entry.path)) if self.entry.coordinates and self.entry.path.is_file() else None
        )

    def _start_on_classes(self, members: list[str], scanner: Scanner) -> None:
        named = ((member, *self.resource_of(member.removesuffix(".class"))) for member in members)
        entries = [(member, name, release) for member, name, release in named if not name.startswith(VERSIONS)]
        self.class_names = {name for _, name, _ in entries}
        self._latest = dict(sorted((name, release) for _, name, release in entries if release))
        for at in range(0, len(entries), CLASSES_IN_A_BATCH):
            batch, has_libraries = entries[at : at + CLASSES_IN_A_BATCH], bool(self.native_files)
            self._scans.append(scanner.start(self.files, batch, self.allowance, is_beside_libraries=has_libraries))

    def start_scan(self, scanner: Scanner) -> None:
        """Finds the native files and the inner jars. What the classes show is known only after `finish_scan`."""
        members, key = self.files.paths, self._key_of_classes
        self.allowance.spend(entries=len(members))
        others = [member for member in members if not member.endswith(".class")]
        for member, head in zip(others, self.files.starts(others, HEAD_SIZE), strict=True):
            self._note_content(member, head)
        for tar in self._tars:
            self._look_into(tar)
        if key and (remembered := cache.recall(key, tuple[set[str], dict[str, list[JavaClass]], set[bytes]])):
            self.class_names, self.classes, self.named_packages = remembered
        else:
            self._start_on_classes([member for member in members if member.endswith(".class")], scanner)

    def finish_scan(self) -> None:
        scans, self._scans = self._scans, []
        for outcome in (wait() for wait in scans):
            if isinstance(outcome, PackagerError):
                raise outcome
            self.allowance.spend(size=outcome.size)
            self.named_packages |= outcome.named_packages
            for found in outcome.classes:
                self.classes.setdefault(found.name, []).append(found)
        for name, versions in self.classes.items() if scans else ():
            if self._latest.get(name, 0) not in (each.release for each in versions):
                versions.append(JavaClass(name, self._latest[name]))
            versions.sort(key=lambda each: -each.release)
        if scans and (key := self._key_of_classes):
            cache.remember(key, (self.class_names, self.classes, self.named_packages))

    def place_of(self, member: str, *, gunzip: bool = False) -> Path:
        """Under its path in the jar, since a library may look for another beside itself, or at its own name."""
        relative = (member.removesuffix(".gz") if gunzip else member).replace("\\", "/")
        if LEAVES_FOLDER.search(relative) or ".." in relative.split("/"):
            raise PackagerError(
                f"has the entry {member!r}, which leaves its folder", "Do not use it.", file=self.origin
            )
        return self.scratch / relative

    def unpack(self, member: str, *, gunzip: bool = False) -> Path:
        if self.entry.role in (Role.LOOSE_LIBRARIES, Role.RUNTIME_LIBRARIES) and not gunzip:
            return self.entry.path.resolve() / member  # it is loaded where it lies
        target = self.place_of(member, gunzip=gunzip)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with (
                explaining_damage(self.origin),
                self.files.open(member) as stream,
                disk.replacing(target, "part") as part,
                part.open("wb") as file,
            ):
                content = cast("IO[bytes]", gzip.GzipFile(fileobj=stream)) if gunzip else stream
                for data in disk.chunks(content):
                    self.allowance.spend(size=file.write(data))
        return target

    def class_path(self) -> list[Path]:
        """A JVM does not look into the class folders of a war, a Spring Boot jar or a jmod, so they are unpacked."""
        if self.entry.was_led_to and not self.entry.image and self.entry.path.is_dir():
            for member in self.files.paths:  # a sandbox must show nothing else of that folder
                disk.write_file(self.scratch / "classes" / member, self.files.file(member).read_bytes())
            return [self.scratch / "classes"] if self.files.paths else []
        folders = self._class_folders
        for member in self.files.paths:
            if member.startswith(folders):
                self.unpack(member)
        itself = [self.entry.path] if self.entry.role == Role.CLASS_PATH else []
        return [*itself, *(self.scratch / folder for folder in folders if (self.scratch / folder).is_dir())]
