"""The options of a check."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packager.errors import UsageError
from packager.files.names import matches
from packager.inputs.kinds import InputOptions
from packager.jvm.known_libraries import KnownLibrary
from packager.recipes.clients import Client
from packager.recipes.recipe import Smoke
from packager.systems.min_os import MinOs

TIMEOUT, MAX_TIMEOUT = 180.0, 1_000_000


def matches_end(path: Path | str, patterns: Iterable[str]) -> bool:
    """Tells whether one of the patterns matches a whole path, or its end."""
    return matches(f"/{Path(path).as_posix()}", (f"*/{pattern.removeprefix('/')}" for pattern in patterns))


@dataclass(frozen=True, kw_only=True)
class Options(InputOptions):
    ignore: tuple[str, ...] = ()
    verbose: bool = True  # also keep the warnings that are seldom of use
    # How the libraries will be loaded
    entry: str | None = None
    clients: Mapping[str, Client] = field(default_factory=dict)  # by product, since several can have one of a name
    consumers: tuple[Path, ...] = ()
    min_os: MinOs = field(default_factory=dict)
    just_bundled: bool = False
    libraries: tuple[KnownLibrary, ...] = ()  # the known ones
    run: str = ""  # the user's own command, which shows who needs a library
    # The load test
    static: bool = False
    run_was_asked_for: bool = False  # then an application's code runs even where there is no sandbox
    owes_a_load_test: bool = False  # then a result without one is incomplete
    is_downloaded: bool = False  # the bundle has just been made from someone else's files
    timeout: float = TIMEOUT
    smoke: Smoke = Smoke()  # noqa: RUF009 - it is frozen
    cpu: str | None = None

    def __post_init__(self) -> None:
        if not 0 < self.timeout < MAX_TIMEOUT:
            raise UsageError(f"--timeout takes a number of seconds above 0 and below {MAX_TIMEOUT:,}.")

    def ignores(self, path: Path | str) -> bool:
        return bool(self.ignore) and matches_end(path, self.ignore)
