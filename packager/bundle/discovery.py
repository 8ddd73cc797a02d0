"""Finds what the chosen files name in their own text: libraries that they open, and data in their package's folder."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator

from packager.binary import Library
from packager.binary.constants import constant_data
from packager.bundle.contents import Contents, code_or_data, is_left_out
from packager.bundle.install_prefix import paths_below_prefix
from packager.bundle.pool import Member, Pool
from packager.errors import PackagerError
from packager.files.folders import Folder
from packager.files.names import matches
from packager.linker import base_name, fits
from packager.sources.layout import usual_layout
from packager.support.text import some
from packager.systems.distributions import Distribution
from packager.systems.kinds import BinaryFormat

LONGEST_NAME = 120
LARGEST_SETTINGS = 64 << 10
_ENDINGS = {
    BinaryFormat.ELF: re.compile(rb"\.so(\.[0-9]+)*(?![\w.%])"),
    BinaryFormat.MACH_O: re.compile(rb"\.dylib(?![\w.%])"),
    BinaryFormat.PE: re.compile(rb"\.(dll|DLL)(?![\w.%])|\.\0d\0l\0l\0(?=\0)"),  # also in UTF-16
}
_NAME_CHARACTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+.-"


def _library_names(data: bytes, binary_format: BinaryFormat) -> set[str]:
    names = set[str]()
    for ending in _ENDINGS[binary_format].finditer(data):
        step = 2 if b"\0" in ending[0] else 1
        before = data[max(ending.start() - step * LONGEST_NAME, ending.start() % step) : ending.start() : step]
        names.add((before[len(before.rstrip(_NAME_CHARACTERS)) :] + ending[0][::step]).decode())
    return names


def _names_in_code(library: Library) -> list[str]:
    """Returns the file names that a library may pass to `dlopen` or `LoadLibrary`."""
    if not library.format or not library.opens_libraries:
        return []
    linked = {base_name(dependency.name).lower() for dependency in library.dependencies}
    data = constant_data(library)
    is_elf = library.format == BinaryFormat.ELF  # the others have the paths that they link among their constants
    names = _library_names(data, library.format)
    return sorted(name for name in names if name.lower() not in linked or (is_elf and f"/{name}\0".encode() in data))


def _relative_data_folders(library: Library) -> list[str]:
    """Returns the folders of data that a library may look for from its own. On Windows that is the usual way."""
    pattern = rb"share[/\\]+([\w.+-]+)" if library.format == BinaryFormat.PE else rb"\.\./share/([\w.+-]+)"
    return sorted({f"share/{name.decode()}" for name in re.findall(pattern, constant_data(library))})


def _names_in_settings(member: Member, binary_format: BinaryFormat) -> list[str]:
    """A small text file may list plug-ins or drivers."""
    with member.package.file(member.name).open("rb") as file:
        text = file.read(LARGEST_SETTINGS + 1)
    is_settings = len(text) <= LARGEST_SETTINGS and b"\0" not in text
    return sorted(_library_names(text, binary_format)) if is_settings else []


def _refuse_what_may_be_private(files: dict[str, Library | Member], path: str, naming: Library) -> None:
    """In a folder of this machine, a file that no package owns may be a key or a password."""
    data = {place: file for place, file in files.items() if isinstance(file, Member)}
    in_a_folder = {place: file for place, file in data.items() if isinstance(file.package.files, Folder)}
    if unowned := [place for place, file in in_a_folder.items() if file.package.owner_of(file.name) is None]:
        raise PackagerError(
            f"{naming.name} names {path}. No package owns {some(unowned)}, and such a file may be private",
            f'To ship all of it, add data = ["{path}"] to the product file, or name single files there. '
            f'To ship none of it, add leave_out = ["{path}"].',
            file=data[unowned[0]].package.place,
        )


class Discovery:
    """Follows the files of a bundle, and adds what they name to its contents, until nothing more turns up."""

    def __init__(self, pool: Pool, contents: Contents, system: Distribution, on_host: Callable[[str], bool]) -> None:
        self._pool, self._contents, self._system, self._on_host = pool, contents, system, on_host
        self._named_by_the_recipe = [*contents.data, *contents.plugins]
        self._seen: set[Library] = set()
        self.opened: dict[str, Library] = {}  # each name that is opened, with the first library that opens it
        self.added_paths: dict[str, Library] = {}  # the same for the files and folders that were added
        self.added_files: dict[str, Library] = {}  # and for each file in those
        self.unusable: dict[str, str] = {}  # what is named and was left out, with the library that it lacks

    def _is_elsewhere(self, name: str) -> bool:
        return self._system.provides(name) or self._on_host(base_name(name))

    def _dependencies(self, library: Library) -> Iterator[tuple[str, Library | None]]:
        for dependency in library.dependencies:
            if not self._is_elsewhere(dependency.name):
                target = self._pool.named(base_name(dependency.name))
                if target or dependency.kind == "link":
                    yield dependency.name, target if target and fits(target, self._pool.recipe.target) else None

    def _is_usable(self, library: Library, name: str) -> bool:
        """What cannot be loaded in its own package either must be optional."""
        reached = [library]
        for source in reached:
            for dependency, target in self._dependencies(source):
                if target is None:
                    self.unusable[name] = base_name(dependency)
                    return False
                if target not in reached and target not in self._seen:
                    reached.append(target)
        return fits(library, self._pool.recipe.target)

    def _opened_by(self, library: Library, names: Iterable[str]) -> Iterator[Library]:
        pool = self._pool
        for name in names:
            is_unwanted = is_left_out(pool, name) or matches(name, usual_layout().not_opened)
            if name in self.opened or is_unwanted or not pool.has_file(name) or self._is_elsewhere(name):
                continue
            if sum(base_name(place) == name for place in self._contents.plugins) > 1:
                continue  # plug-ins of one name can only be opened by their paths
            target = pool.named(name)
            if target and target is not library and self._is_usable(target, name):
                self.opened[name] = library
                yield target

    def _is_wanted(self, place: str) -> bool:
        package, member = self._pool.places[place]
        if place in self._contents or is_left_out(self._pool, place) or matches(place, usual_layout().not_needed):
            return False
        # What was put into a prefix later, or lies outside it, is the build machine's own.
        is_inside = package.real_path(member).is_relative_to(package.files.top.resolve())
        return is_inside and not (package.is_conda_prefix and package.owner_of(member) is None)

    def _places_at(self, path: str) -> list[str]:
        """Where the recipe names some of a folder's files, it has chosen among them."""
        below = f"{path}/"
        if path in usual_layout().layout_folders or any(each.startswith(below) for each in self._named_by_the_recipe):
            return []
        return [place for place in self._pool.places if place == path or place.startswith(below)]

    def _named_by(self, member: Member, library: Library) -> Iterator[Library]:
        for path in map(posixpath.normpath, (*paths_below_prefix(member), *_relative_data_folders(library))):
            places = filter(self._is_wanted, self._places_at(path))
            files = {place: code_or_data(self._pool, self._pool.places[place]) for place in places}
            _refuse_what_may_be_private(files, path, library)
            for place, file in files.items():
                if isinstance(file, Member) or (file not in self._seen and self._is_usable(file, place)):
                    self._contents.add(place, file)
                    self.added_files[place] = library
                    self.added_paths.setdefault(path, library)
                    yield from [file] if isinstance(file, Library) else []

    def _follow_code(self, pending: list[Library]) -> None:
        recipe = self._pool.recipe
        for library in pending:
            if library in self._seen or not fits(library, recipe.target):
                continue
            self._seen.add(library)
            pending += (target for _, target in self._dependencies(library) if target)
            pending += self._opened_by(library, () if "*" in recipe.leave_out else _names_in_code(library))
            if recipe.shape.has_data:
                pending += self._named_by(self._pool.members[library], library)

    def follow(self, main: Library, others: Iterable[Library]) -> None:
        assert main.format
        self._follow_code([main, *others])
        read = set[str]()
        while unread := [place for place in self._contents.data if place not in read]:
            read.update(unread)
            for place in unread:
                names = _names_in_settings(self._contents.data[place], main.format)
                self._follow_code(list(self._opened_by(self.added_files.get(place, main), names)))
