"""conda's Windows packages have their code in `Library/`. A bundle drops that folder unless data lies beside it.

Then a DLL may look for that data two folders above its own, as poppler's does.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from packager.bundle.collect import Collection
from packager.formats.manifest import ROOT
from packager.sources.layout import WINDOWS_TOP

_PATH = re.compile(rf"{re.escape(ROOT)}/([^:;]*)")


@dataclass(frozen=True)
class WindowsTop:
    beside: frozenset[str]  # the places of the data outside that folder. Without any, no path changes

    @classmethod
    def of(cls, collection: Collection) -> "WindowsTop":
        has_one = any(member.name.startswith(WINDOWS_TOP) for member in collection.pool.members.values())
        data = collection.contents.data.items() if has_one else ()
        return cls(frozenset(place for place, member in data if not member.name.startswith(WINDOWS_TOP)))

    def _lies_beside(self, path: str) -> bool:
        return path in self.beside or any(place.startswith(f"{path.rstrip('/')}/") for place in self.beside)

    def path_of(self, place: str) -> str:
        return WINDOWS_TOP + place if self.beside and place not in self.beside else place

    def from_the_root(self, environment: Mapping[str, str]) -> dict[str, str]:
        def moved(found: re.Match[str]) -> str:
            return f"{ROOT}/{WINDOWS_TOP}{found[1]}" if self.beside and not self._lies_beside(found[1]) else found[0]

        return {name: _PATH.sub(moved, value) for name, value in environment.items()}

    def from_the_code(self, environment: Mapping[str, str]) -> dict[str, str]:
        """For the bundle's own DLLs, the root is the folder above theirs."""

        def moved(found: re.Match[str]) -> str:
            return f"{ROOT}/../{found[1]}" if self._lies_beside(found[1]) else found[0]

        return {name: _PATH.sub(moved, value) for name, value in environment.items()}
