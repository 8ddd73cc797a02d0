"""Finds the package that a file belongs to, from the records that conda, pip or dpkg keep in a folder above it."""

import csv
import email
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct
from packageurl import PackageURL

from packager.binary import is_library_name
from packager.errors import DamagedError
from packager.files import disk
from packager.recipes.keys import NO_LICENSE

# The records, as patterns for their paths in an archive.
RECORD_FILES = ("conda-meta/*.json", "info/index.json", "*.dist-info/RECORD", "*.dist-info/METADATA")
_LICENCE_NAME = re.compile(r"licen[cs]e|copying|copyright|notice|eula", re.IGNORECASE)
_NOT_TEXT = (".h", ".hpp", ".py", ".pyc", ".rtf", ".pdf", ".gz")
LONGEST_LICENCE_NAME = 100  # older wheels have the whole text in that field


@dataclass(frozen=True)
class Owner:
    label: str
    license: str
    texts: tuple[Path, ...]
    package_url: str
    # A wheel or a lone conda package is one project's release, so a recipe may know its licence better than it does.
    is_a_release: bool = False
    source_url: str = ""  # where its source code and the way to build it are


class _CondaRecord(Struct):
    name: str
    version: str
    build: str = ""
    subdir: str = ""
    license: str | None = None
    channel: str | None = None
    extracted_package_dir: str = ""
    files: list[str] = []
    depends: list[str] = []


class _CondaPath(Struct, rename={"path": "_path"}):
    path: str
    prefix_placeholder: str | None = None


class _CondaPaths(Struct):
    paths: list[_CondaPath]


def placeholders_in(record: Path) -> dict[str, str]:
    """Reads a conda package's `paths.json`. Returns the folder that it was built for, by each file that names it."""
    try:
        paths = msgspec.json.decode(record.read_bytes(), type=_CondaPaths).paths
    except msgspec.DecodeError as error:
        raise DamagedError(f"does not list a conda package ({error})", "Get it again.", file=record) from None
    return {each.path: each.prefix_placeholder for each in paths if each.prefix_placeholder}


def _files_below(folder: Path) -> list[Path]:
    return [folder / name for name in disk.walk(folder) if not name.endswith(_NOT_TEXT)]


def _licence_texts(top: Path, names: Iterable[str]) -> list[Path]:
    named = (name for name in names if _LICENCE_NAME.search(name) and not name.endswith(_NOT_TEXT))
    paths = (top / name for name in named if ".." not in Path(name).parts and not Path(name).is_absolute())
    return [path for path in paths if path.is_file() and not is_library_name(path.name)]


def read_conda_record(path: Path) -> _CondaRecord:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_CondaRecord)
    except msgspec.DecodeError as error:
        raise DamagedError(f"is not a record of a conda package ({error})", "Install it again.", file=path) from None


def _conda_owner(record: _CondaRecord, texts: list[Path], *, is_a_release: bool) -> Owner:
    channel = (record.channel or "").rstrip("/").removesuffix(f"/{record.subdir}").rpartition("/")[2]
    qualifiers = {"build": record.build, "channel": channel, "subdir": record.subdir}
    url = PackageURL("conda", None, record.name, record.version, qualifiers).to_string()
    label = f"{record.name}-{record.version}-{record.build}"
    return Owner(label, record.license or NO_LICENSE, tuple(texts), url, is_a_release)


def _in_conda_prefix(prefix: Path) -> Iterator[tuple[str, Owner]]:
    """conda leaves a package's licence texts in its cache of packages, and does not install them."""
    for path in sorted(prefix.glob("conda-meta/*.json")):
        record = read_conda_record(path)
        in_caches = (Path(record.extracted_package_dir or prefix), prefix / "pkgs" / path.stem)
        texts = next(filter(None, (_files_below(folder / "info/licenses") for folder in in_caches)), [])
        owner = _conda_owner(record, texts or _licence_texts(prefix, record.files), is_a_release=False)
        yield from ((name.replace("\\", "/"), owner) for name in record.files)


def _in_conda_package(top: Path) -> Iterator[tuple[str, Owner]]:
    if (top / "info/index.json").is_file():
        texts = _files_below(top / "info/licenses")
        yield "*", _conda_owner(read_conda_record(top / "info/index.json"), texts, is_a_release=True)


def _in_python_packages(top: Path) -> Iterator[tuple[str, Owner]]:
    for record in sorted(top.glob("*.dist-info/RECORD")):
        if record.with_name("METADATA").is_file():
            metadata = email.message_from_string(record.with_name("METADATA").read_text("utf-8", errors="replace"))
            names = [row[0] for row in csv.reader(record.read_text("utf-8", errors="replace").splitlines()) if row]
            licence = (metadata["License-Expression"] or metadata["License"] or "").strip()
            is_a_name = licence not in ("", "UNKNOWN") and "\n" not in licence and len(licence) <= LONGEST_LICENCE_NAME
            name, _, version = record.parent.stem.partition("-")
            url = PackageURL("pypi", None, name, version or None).to_string()
            texts = tuple(_licence_texts(top, (each for each in names if each.startswith(record.parent.name))))
            owner = Owner(record.parent.stem, licence if is_a_name else NO_LICENSE, texts, url, is_a_release=True)
            yield from ((each, owner) for each in names)


def _in_debian_root(root: Path) -> Iterator[tuple[str, Owner]]:
    """A `copyright` file covers a whole source package, so it does not tell one library's licence."""
    for listing in sorted(root.glob("var/lib/dpkg/info/*.list")):
        names = listing.read_text("utf-8", errors="replace").splitlines()
        if libraries := [name.lstrip("/") for name in names if ".so" in name or ".dll" in name]:
            package = listing.stem.partition(":")[0]
            texts = tuple(_licence_texts(root, [f"usr/share/doc/{package}/copyright"]))
            owner = Owner(package, NO_LICENSE, texts, PackageURL("deb", None, package).to_string())
            yield from ((form, owner) for name in libraries for form in (name, f"usr/{name}"))


class Owners:
    """Reads the records of each folder once."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, dict[str, Owner]] = {}
        self._above: dict[tuple[Path, Path | None], list[tuple[str, dict[str, Owner]]]] = {}

    def _recorded_in(self, folder: Path) -> dict[str, Owner]:
        if folder not in self._by_folder:
            readers = (_in_python_packages, _in_conda_package, _in_conda_prefix, _in_debian_root)
            self._by_folder[folder] = {name: owner for read in readers for name, owner in read(folder)}
        return self._by_folder[folder]

    def _records_for(self, folder: Path, top: Path | None) -> list[tuple[str, dict[str, Owner]]]:
        """Returns the records in a folder and above it, nearest first. Each has the folder's path from there."""
        if (folder, top) not in self._above:
            real = folder.resolve()
            holders = (each for each in (real, *real.parents) if not top or each.is_relative_to(top.resolve()))
            self._above[folder, top] = [
                ("".join(f"{part}/" for part in real.relative_to(holder).parts), recorded)
                for holder in holders
                if (recorded := self._recorded_in(holder))
            ]
        return self._above[folder, top]

    def of(self, file: Path, top: Path | None = None) -> Owner | None:
        """Returns the package that a file belongs to, by the nearest record. No record above `top` counts."""
        real = file.resolve() if file.is_symlink() else file
        for start, recorded in self._records_for(real.parent, top):
            if owner := recorded.get(start + real.name) or recorded.get("*"):
                return owner
        return None
