"""One file as it will lie in a bundle."""

from dataclasses import dataclass
from pathlib import Path

from packager.binary import Library
from packager.bundle.origins import Origin
from packager.formats.manifest import Kind
from packager.formats.root_slots import Slots


@dataclass(frozen=True)
class Shipped:
    name: str  # its path in the bundle
    path: Path  # the edited copy, if there is one
    origin: Origin
    library: Library | None = None  # as read from `path`. Data has none
    kind: Kind = "library"
    edits: tuple[str, ...] = ()
    is_executable: bool = True
    slots: Slots = Slots(())  # noqa: RUF009 - it is a tuple
    lost_paths: tuple[str, ...] = ()  # those below its package's prefix that it can no longer find
