"""What cannot be read from a popular jar. `docs/reference/known-libraries.md` explains the keys."""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from packager.errors import DamagedError, RecipeError
from packager.files.resources import PLATFORMS, Table, read_text
from packager.jvm.java_calls import steps_of
from packager.systems.kinds import Os


class Fallback(Table, frozen=True, kw_only=True):
    to: str
    call: str
    by_itself: bool = True


class HarmlessImports(Table, frozen=True, kw_only=True):
    names: tuple[str, ...]
    reason: str


class MuslSign(Table, frozen=True, kw_only=True):
    file: str
    in_class: str


class CacheLayout(Table, frozen=True, kw_only=True):
    facts: tuple[str, ...]
    folder: str
    file: str = "{name}"


class KnownLibrary(Table, frozen=True, kw_only=True):
    name: str
    class_name: str = msgspec.field(default="", name="class")
    maven: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    load: str = ""
    use: str = ""
    modules: tuple[str, ...] = ()
    fallback: Fallback | None = None
    needed: bool = False
    works_on: tuple[Os, ...] = tuple(Os)
    optional_classes: tuple[str, ...] = ()
    chosen_by: tuple[str, ...] = ()
    off_switches: tuple[str, ...] = ()
    harmless_imports: HarmlessImports | None = None
    # Where its loader puts a library, and where it takes one from instead
    extract_to: tuple[str, ...] = ("java.io.tmpdir",)
    creates_folder: bool = False
    tries: tuple[str, ...] = ("{java.io.tmpdir}",)
    tries_after_noexec: tuple[str, ...] = ()
    skips_noexec: bool = False
    load_from: tuple[str, ...] = ()
    last_resort: tuple[str, ...] = ()
    system_switches: tuple[str, ...] = ()
    load_file: tuple[str, ...] = ()
    found_as: str = "{name}"
    cache: CacheLayout | None = None
    downloads: bool = False
    # Which files its loader takes
    one_of: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    from_system: dict[Os, str] = {}
    takes_musl_build_if: MuslSign | None = None

    def __post_init__(self) -> None:
        if not (self.class_name or self.files or self.optional_classes):
            raise ValueError("it needs `class` or `files`, to be recognised by")
        for call in filter(None, (self.load, self.use, self.fallback.call if self.fallback else "")):
            try:
                steps_of(call)
            except (ValueError, RecursionError) as error:
                raise ValueError(f"in the call {call!r}, {error}") from None


class _File(Table, frozen=True):
    libraries: tuple[KnownLibrary, ...]


def _read(path: Path) -> tuple[KnownLibrary, ...]:
    try:
        return msgspec.convert(tomllib.loads(read_text(path)), _File).libraries
    except DamagedError as error:
        raise RecipeError(error.cause, error.fix, file=path) from None
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise RecipeError(str(error), "See docs/reference/known-libraries.md for the keys.", file=path) from None


@cache
def builtin_libraries() -> tuple[KnownLibrary, ...]:
    return tuple(each for path in sorted((PLATFORMS / "libraries").glob("*.toml")) for each in _read(path))


def known_libraries(own_files: Iterable[Path] = ()) -> tuple[KnownLibrary, ...]:
    """A user's entry replaces a built-in one of the same name."""
    own = [each for path in own_files for each in _read(path)]
    return (*own, *(each for each in builtin_libraries() if each.name not in {other.name for other in own}))
