"""Recipes: what to collect for a platform, and from where. `docs/recipes.md` explains each key."""

import re
import tomllib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from packager.config import min_os
from packager.config.platforms import Platform, parse_platform
from packager.config.systems import load_system, matches
from packager.config.versions import is_version, numbers, oldest_first, release_of
from packager.errors import DamagedError, RecipeError, UsageError
from packager.formats.manifest import is_plain_name
from packager.support import disk
from packager.support.resources import PLATFORMS, TEMPLATES, read_text

MAX_INCLUDE_DEPTH = 16
_FORMS: dict[str, str] = {}


def _form(pattern: str, description: str) -> Meta:
    """A form of text, with the words that stand for its pattern in errors and in the schema."""
    _FORMS[repr(pattern)] = description
    return Meta(pattern=pattern, description=description)


Name = Annotated[str, _form(r"^[0-9A-Za-z_][0-9A-Za-z._+-]{0,127}$", "a name of ASCII letters, digits and ._+-")]
FileName = Annotated[str, _form(r"^[^/\\:]+$", "a file name with no folder")]
Dotted = Annotated[str, _form(r"^[0-9]+(\.[0-9]+)*$", "a version such as 2.28")]
Wheel = Annotated[str, _form(r"^[\w.]+-[\w.+!-]+\.whl$", "a wheel's file name")]
Conda = Annotated[str, _form(r"^[\w-]+/[\w.-]+-[\w.+]+-[\w.+]+\.(conda|tar\.bz2)$", "subdir/name-version-build.conda")]
Maven = Annotated[str, _form(r"^[\w.-]+(:[\w.-]+){2,3}$", "group:artifact:version, with an optional :classifier")]
Url = Annotated[str, _form(r"^https?://", "an http or https URL")]
Sha256 = Annotated[str, _form(r"^[0-9a-fA-F]{64}$", "64 hexadecimal digits")]


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Source(_Table, frozen=True, kw_only=True):
    """A package, named by exactly one of `pypi`, `conda`, `maven`, `url` and `path`."""

    pypi: Wheel | None = None
    conda: Conda | None = None
    maven: Maven | None = None
    url: Url | None = None
    path: str | None = None
    sha256: Sha256 | None = None
    provides: tuple[str, ...] = ("*",)
    license: str = "NOASSERTION"

    def __post_init__(self) -> None:
        if sum(bool(key) for key in (self.pypi, self.conda, self.maven, self.url, self.path)) != 1:
            raise ValueError("Give exactly one of `pypi`, `conda`, `maven`, `url` and `path`")
        if not self.path and not self.sha256:
            raise ValueError("A download needs the key `sha256`")


class Pin(Source, frozen=True, kw_only=True):
    """The package that holds one version of the main library."""

    min_os: Dotted | None = None
    level: Literal["static", "loaded", "ran"] = "ran"


class Component(_Table, frozen=True, kw_only=True):
    """Files with one licence and one treatment."""

    files: tuple[str, ...]
    license: str = ""
    texts: tuple[str, ...] = ()
    keep: bool = False
    supplied_by: Literal["bundle", "cuda", "driver"] = "bundle"
    optional: bool = False
    clear_executable_stack: bool = False
    note: str = ""


class Runtime(_Table, frozen=True, kw_only=True):
    """A library that is opened by name: always, or only in builds that show one of the signs."""

    name: FileName
    if_needs: tuple[str, ...] = ()
    if_fact: str = ""


class Link(_Table, frozen=True, kw_only=True):
    """A library to link if the main library imports a symbol. `{fact}` in the name is filled in."""

    name: str
    if_imports: str


class Recipe(_Table, frozen=True, kw_only=True):
    platform: str = ""
    include: tuple[str, ...] = ()
    name: Name | None = None
    cache_name: Name | None = None
    library: Name | None = None
    library_up_to: dict[Dotted, Name] = {}
    main: tuple[str, ...] = ()
    prefer: tuple[str, ...] = ()
    probe: Name | None = None
    cuda: Dotted | None = None
    min_os: Dotted | None = None
    runtime: tuple[Runtime, ...] = ()
    link: tuple[Link, ...] = ()
    fact_files: tuple[str, ...] = ()
    facts: dict[str, tuple[str, ...]] = {}
    versions: dict[str, Pin] = {}
    sources: dict[str, Source] = {}
    components: dict[str, Component] = {}
    cmake: dict[Name, str] = {}
    build_target: Name | None = None

    @property
    def target(self) -> Platform:
        platform = parse_platform(self.platform)
        assert platform, "checked when the recipe is loaded"
        return platform

    @property
    def pinned(self) -> list[str]:
        """Newest first."""
        return sorted(self.versions, key=oldest_first, reverse=True)

    def pin(self, version: str | None) -> tuple[str, Pin]:
        """A pinned version, by default the newest."""
        version = version or next(iter(self.pinned), "")
        if version not in self.versions:
            raise UsageError(
                f"{self.platform} has no pinned version {version}".rstrip()
                + f". It pins: {', '.join(self.pinned) or 'none'}. Bundle any other package with --from."
            )
        return version, self.versions[version]

    def main_name(self, version: str) -> str | None:
        """The file name that the recipe gives the main library, if it renames it."""
        release = numbers(release_of(version))
        limits = sorted((limit for limit in self.library_up_to if release <= numbers(limit)), key=numbers)
        stem = self.library_up_to[limits[0]] if limits else self.library
        return load_system(self.target.os).library_name.format(stem) if stem else None

    def component(self, file: str) -> Component:
        return next((c for c in self.components.values() if matches(file, c.files)), Component(files=()))


_TABLES: dict[str, type[_Table]] = {"versions": Pin, "sources": Source, "components": Component}


def _invalid(path: Path, key: str, problem: str) -> RecipeError:
    return RecipeError(f"{path}: {key + ': ' if key else ''}{problem}. See docs/recipes.md for the keys.")


def _convert(path: Path, key: str, value: object, shape: Any) -> None:
    try:
        msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at ")
        if form := _FORMS.get(problem.partition(" matching regex ")[2]):
            problem = f"Expected {form}"
        if re.fullmatch(r'versions\."\d+"', key):
            problem += ' (a version needs quotes, as in [versions."1.2.3"])'
        raise _invalid(path, (key + place.strip("`").rpartition("$")[2]).strip("."), problem) from None


def _validate(path: Path, raw: dict[str, Any]) -> None:
    # msgspec does not name the keys of a table in its errors, so each entry is checked alone.
    for table, shape in (_TABLES | {"cmake": str, "facts": tuple[str, ...], "library_up_to": Name}).items():
        if isinstance(raw.get(table), dict):
            for key, value in raw[table].items():
                _convert(path, f'{table}."{key}"', value, shape)
    _convert(path, "", raw, Recipe)
    for version in raw.get("versions", ()):
        if not is_version(version) or not is_plain_name(version):
            raise _invalid(path, f'versions."{version}"', "A version names a folder, in letters, digits and ._- only")
    for key in ("name", "cache_name"):
        if key in raw and not is_plain_name(raw[key]):
            raise _invalid(path, key, f"{raw[key]!r} cannot name a folder on every OS")
    for fact, patterns in raw.get("facts", {}).items():
        try:
            [re.compile(pattern) for pattern in patterns]
        except (re.error, OverflowError, RecursionError) as error:
            raise _invalid(path, f'facts."{fact}"', f"Not a regular expression ({error})") from None


def _find(path: Path, key: str, name: str, shipped: Path) -> Path:
    for candidate in (path.parent / name, shipped):
        if candidate.is_file():
            return candidate.absolute()
    raise _invalid(path, key, f"There is no file {name} beside the recipe or in the tool")


def _parse(path: Path) -> dict[str, Any]:
    try:
        raw = tomllib.loads(read_text(path))
    except OSError as error:
        raise RecipeError(f"{path}: {error.strerror}. Check the path of the recipe.") from None
    except DamagedError as error:
        raise RecipeError(str(error)) from None
    except (ValueError, RecursionError) as error:  # an integer of thousands of digits is a plain ValueError
        raise _invalid(path, "", f"Not valid TOML: {error}") from None
    _validate(path, raw)
    if _holds_nul(raw):
        raise _invalid(path, "", "A value holds a NUL character")
    return raw


def _holds_nul(value: object) -> bool:
    if isinstance(value, dict):
        return _holds_nul(list(value.values()))
    if isinstance(value, list):
        return any(map(_holds_nul, value))
    return isinstance(value, str) and "\0" in value


def _laid_over(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """Tables merge entry by entry, and other values replace.

    In a table the upper entries stand first, because the first that matches is the one that counts.
    """
    merged = dict(lower)
    for key, value in upper.items():
        if isinstance(value, dict):
            inherited = {name: entry for name, entry in lower.get(key, {}).items() if name not in value}
            merged[key] = value | inherited
        else:
            merged[key] = value
    return merged


def _read(path: Path, parents: tuple[Path, ...] = ()) -> dict[str, Any]:
    """One file, laid over those that it includes."""
    raw = _parse(path)
    for source in (*raw.get("versions", {}).values(), *raw.get("sources", {}).values()):
        if "path" in source:
            source["path"] = str((path.parent / disk.user_path(source["path"])).absolute())
    for name, component in raw.get("components", {}).items():
        key, texts = f'components."{name}".texts', component.get("texts", ())
        component["texts"] = [str(_find(path, key, text, TEMPLATES / "licenses" / text)) for text in texts]
    included = [_find(path, "include", name, PLATFORMS / "paddle" / name.replace("shared/paddle", "product")).resolve() for name in raw.get("include", ())]
    if set(included) & set(parents):
        raise _invalid(path, "include", "The recipe includes itself")
    if len(parents) > MAX_INCLUDE_DEPTH:
        raise _invalid(path, "include", f"Includes are nested more than {MAX_INCLUDE_DEPTH} deep")
    layers = [_read(other, (*parents, path.resolve())) for other in included]
    return reduce(_laid_over, [*layers, raw])


def load_recipe(path: Path, platform: str | None = None) -> Recipe:
    """Reads a recipe. `platform` serves where the file names none, and must agree where it does."""
    raw = _read(path)
    target = parse_platform(raw.setdefault("platform", platform or path.stem))
    if target is None:
        raise _invalid(path, "platform", f"{raw['platform']!r} is not a platform such as linux-cpu")
    if platform and parse_platform(platform) != target:
        raise _invalid(path, "platform", f"The recipe is for {target}, not {platform}")
    for key in ("name", "main"):
        if not raw.get(key):
            raise _invalid(path, key, "This key is required")
    if raw.get("probe") and not (PLATFORMS / raw["probe"] / "smoke").is_dir():
        raise _invalid(path, "probe", f"There is no probe {raw['probe']}")
    for floor in (raw.get("min_os"), *(pin.get("min_os") for pin in raw.get("versions", {}).values())):
        if floor and not min_os.suits(floor, target.os):
            raise _invalid(path, "min_os", f"{floor} is not a version of {load_system(target.os).floor_names[0]}")
    return msgspec.convert(raw | {"platform": str(target)}, Recipe)


def load_recipes(paths: Sequence[Path], platforms: Sequence[str]) -> list[Recipe]:
    """Each recipe, for each of the platforms that it suits. With no platforms, for its own."""
    if not platforms:
        return [load_recipe(path) for path in paths]
    targets = list(dict.fromkeys(map(known_platform, platforms)))
    recipes = []
    for path in paths:
        own = parse_platform(_read(path).get("platform", "")) if len(paths) > 1 else None
        recipes += [load_recipe(path, str(target)) for target in ([own] if own in targets else targets)]
    for target in targets:
        if all(recipe.target != target for recipe in recipes):
            raise UsageError(f"None of the recipes is for {target}. Add one, or leave that platform out.")
    return recipes


def known_platforms() -> list[str]:
    return sorted(path.stem for path in PLATFORMS.glob("paddle/*-*.toml"))


def known_platform(name: str) -> Platform:
    """Any well-formed platform name, with or without a recipe."""
    if platform := parse_platform(name):
        return platform
    raise _unknown(name)


def builtin_recipe(name: str) -> Recipe:
    platform = str(known_platform(name))
    if platform not in known_platforms():
        raise _unknown(name)
    return load_recipe(PLATFORMS / "paddle" / f"{platform}.toml")


def _unknown(name: str) -> UsageError:
    return UsageError(f"Unknown platform {name!r}. The known ones are: {', '.join(known_platforms())}.")


def list_platforms() -> dict[str, list[str]]:
    """Each built-in platform, with its pinned versions, newest first."""
    return {name: builtin_recipe(name).pinned for name in known_platforms()}


def platforms_pinning(version: str | None) -> list[str]:
    """The platforms that pin this version, or any version."""
    if found := [name for name, pins in list_platforms().items() if (version in pins if version else pins)]:
        return found
    raise UsageError(f"No platform pins the version {version}. `packager list` shows those that are pinned.")
