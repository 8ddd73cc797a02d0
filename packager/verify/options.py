"""What the user asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packager.config.clients import Client
from packager.config.known_libraries import KnownLibrary
from packager.config.min_os import MinOs
from packager.config.names import matches
from packager.config.platforms import Platform
from packager.config.recipe import Smoke

TIMEOUT = 180.0


@dataclass(frozen=True, kw_only=True)
class Options:
    # Which of several bundles to judge. None means any.
    platform: Platform | None = None
    version: str | None = None
    product: str | None = None
    all_platforms: bool = False  # then a platform that a jar lacks is no finding
    ignore: tuple[str, ...] = ()
    used_patterns: set[str] = field(default_factory=set, repr=False)  # those of `ignore` that have matched so far
    verbose: bool = True  # also keep the warnings that are seldom of use
    # How they will be loaded
    entry: str | None = None
    clients: Mapping[str, Client] = field(default_factory=dict)  # by product, since several can have one of a name
    consumers: tuple[Path, ...] = ()
    min_os: MinOs = field(default_factory=dict)
    just_bundled: bool = False
    libraries: tuple[KnownLibrary, ...] = ()  # the known ones
    # Where
    installed: tuple[str, ...] = ()
    hardened: bool = False
    # The real load
    static: bool = False
    run_was_asked_for: bool = False  # then an application's code runs even where there is no sandbox
    timeout: float = TIMEOUT
    smoke: Smoke = Smoke()  # noqa: RUF009 - it is frozen
    cpu: str | None = None

    @property
    def is_for_bundles(self) -> bool:
        """These options name one way to load one library, so every target is then read as a bundle."""
        return bool(self.entry or self.consumers or self.clients)

    def ignores(self, path: Path | str) -> bool:
        """A pattern may match the whole path, or its end."""
        matching = [
            each for each in self.ignore if matches(f"/{Path(path).as_posix()}", [f"*/{each.removeprefix('/')}"])
        ]
        self.used_patterns.update(matching)
        return bool(matching)
