"""A folder of libraries that Java loads by path, with whatever is known about it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packager.binary import Library, is_library_name, read_library
from packager.files import disk
from packager.findings import Finding
from packager.formats.manifest import Kind, Manifest
from packager.recipes.recipe import Product
from packager.systems.platforms import Platform


@dataclass(frozen=True, eq=False)
class Bundle:
    label: str
    folder: Path
    platform: Platform | None = None
    version: str | None = None
    manifest: Manifest | None = None
    entry: Path | None = None  # set when the user named one library
    findings: tuple[Finding, ...] = ()  # those that reading it showed
    temporary: bool = False
    # Set if it lies where the clients of a built-in product look, so that no other library can be its entry.
    product: Product | None = None
    in_cache: bool = False
    is_in_an_application: bool = False  # it came in a jar or an image, so it may be anyone's
    is_our_copy: bool = False  # it was unpacked for this check alone, so its files may be written to
    group: str = ""  # that of its jar, if the jar tells
    own_loader: tuple[str, Path] | None = None  # the class and the jar, if its jar has a compiled loader
    _read: dict[tuple[Path, str], Library] = field(default_factory=dict, init=False)

    @property
    def product_name(self) -> str | None:
        if self.manifest:
            return self.manifest.name
        return self.product.name if self.product else None

    @cached_property
    def paths(self) -> list[Path]:
        if self.entry:
            beside = (path for path in self.folder.iterdir() if is_library_name(path.name) and path.is_file())
            return sorted({self.entry, *beside})
        return [self.folder / name for name in disk.walk(self.folder)]

    @property
    def whole_package(self) -> Manifest | None:
        """Returns its manifest, if that has format 2."""
        return self.manifest if self.manifest and self.manifest.is_whole_package else None

    def paths_of(self, kind: Kind) -> list[Path]:
        """Returns the files of one kind that a whole package has."""
        files = self.whole_package.files if self.whole_package else ()
        return [path for file in files if file.kind == kind and (path := self.folder / file.name).is_file()]

    @cached_property
    def _programs(self) -> set[Path]:
        return set(self.paths_of("program"))

    def library(self, path: Path, arch: str) -> Library:
        """Asking twice gives the same object."""
        if (path, arch) not in self._read:
            self._read[path, arch] = read_library(path, arch, as_program=path in self._programs)
        return self._read[path, arch]
