"""Reads a recipe file for one platform, laid over the files that it includes."""

import glob
from collections.abc import Iterator
from functools import cache, reduce
from pathlib import Path
from typing import Any

from packager import older_formats
from packager.files import disk
from packager.files.names import matches
from packager.files.resources import PLATFORMS, TEMPLATES
from packager.recipes import syntax
from packager.recipes.syntax import PIN_KEYS, Toml, mistake, only, without
from packager.systems.platforms import Platform, parse_platform

RUNTIMES = PLATFORMS / "runtimes"
MAX_INCLUDE_DEPTH = 16
_READ_ALREADY = frozenset({"include", "version", "platforms", "systems"})
_LISTS_THAT_GROW = ("runtime", "link", "roots", "clients")

_parse_built_in = cache(syntax.parse)


def _parse(path: Path) -> Toml:
    return _parse_built_in(path) if path.is_relative_to(PLATFORMS) else syntax.parse(path)


def laid_over(lower: Toml, upper: Toml) -> Toml:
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


def _find(recipe: Path, key: str, name: str, built_in: Path) -> Path:
    for candidate in (recipe.parent / name, built_in):
        if candidate.is_file():
            return candidate.resolve()
    raise mistake(recipe, key, f"There is no file {name} beside the recipe or in the tool")


def _with_full_paths(recipe: Path, layer: Toml) -> Toml:
    """Paths are relative to the file that names them, which is forgotten once the layers are merged."""

    def full(path: str) -> str:
        return str((recipe.parent / disk.user_path(path)).absolute())

    def source(entry: Any) -> Any:
        if isinstance(entry, str):
            return full(entry)
        return entry | {"path": full(entry["path"])} if "path" in entry else entry

    def component(name: str, entry: Toml) -> Toml:
        key = f'components."{name}".texts'
        texts = [_find(recipe, key, text, TEMPLATES / "licenses" / text) for text in entry.get("texts", ())]
        return entry | {"texts": [str(text) for text in texts]}

    changed: Toml = {
        "components": {name: component(name, entry) for name, entry in layer.get("components", {}).items()}
    }
    for table in ("versions", "sources"):
        changed[table] = {name: source(entry) for name, entry in layer.get(table, {}).items()}
    if "classpath" in layer:
        changed["classpath"] = [source(entry) for entry in layer["classpath"]]
    if "include_dirs" in layer:
        changed["include_dirs"] = list(map(full, layer["include_dirs"]))
    if "compile" in layer:
        folder = Path(glob.escape(str(recipe.parent.absolute())))
        changed["compile"] = [str(folder / disk.user_path(pattern)) for pattern in layer["compile"]]
    return layer | changed


def _tables_for(raw: Toml, platform: Platform) -> Iterator[Toml]:
    """Yields a file's tables for this OS and CPU in any flavor, and then for this very platform."""
    for group, wanted in (("systems", platform._replace(flavor="cpu")), ("platforms", platform)):
        for name, table in raw.get(group, {}).items():
            if parse_platform(name) == wanted:
                yield without(table, PIN_KEYS)
                if pin := only(table, PIN_KEYS):
                    yield {"versions": {raw["version"]: pin}}


def _files(path: Path, parents: tuple[Path, ...] = ()) -> Iterator[tuple[Path, Toml]]:
    """Yields each file that a recipe is made of, lowest layer first."""
    raw = _parse(path)
    if len(parents) > MAX_INCLUDE_DEPTH:
        raise mistake(path, "include", f"Includes are nested more than {MAX_INCLUDE_DEPTH} deep")
    for name in raw.get("include", ()):
        included = _find(path, "include", name, PLATFORMS / older_formats.current_path_of_include(name))
        if included in (*parents, path.resolve()):
            raise mistake(path, "include", "The recipe includes itself")
        if not _parse(included):
            fix = "To share a table [verify], put `include` into that table"
            raise mistake(path, "include", f"{name} has no keys of a product, so it brings in nothing. {fix}")
        yield from _files(included, (*parents, path.resolve()))
    yield path, raw


def included_files(path: Path) -> list[Path]:
    """Returns the files that a recipe includes, directly or through others."""
    return [file for file, _ in _files(path) if file != path]


def version_in(path: Path) -> str | None:
    versions = [raw["version"] for _, raw in _files(path) if "version" in raw]
    return versions[-1] if versions else None


def platforms_in(path: Path) -> list[Platform]:
    """Returns the platforms that a product file has tables for.

    A one-platform recipe has none, whatever it includes.
    """
    if "platforms" not in _parse(path):
        return []
    own_files = (raw for file, raw in _files(path) if file.parent != RUNTIMES)
    names = (name for raw in own_files for name in raw.get("platforms", ()))
    return list(dict.fromkeys(filter(None, map(parse_platform, names))))


def _name_of(entry: Any) -> str:
    """Returns what an entry of a list is about: a file's name, or a client's."""
    return entry if isinstance(entry, str) else entry.get("name") or str(entry.get("names"))


def _with_built_in_entries(merged: Toml, built_in: Toml, left_out: list[str]) -> Toml:
    """A recipe adds to these lists of a built-in product. Only `leave_out` takes an entry away."""

    def joined(own: list[Any], inherited: list[Any]) -> list[Any]:
        named = set(map(_name_of, own))
        kept = [each for each in inherited if _name_of(each) not in named]
        return [each for each in (*kept, *own) if each not in inherited or not matches(_name_of(each), left_out)]

    lists = {key: joined(merged[key], built_in[key]) for key in _LISTS_THAT_GROW if key in built_in}
    cuda_runtime = {
        version: own | {os: joined(own.get(os, []), names) for os, names in by_os.items()}
        for version, own in merged.get("cuda_runtime", {}).items()
        for by_os in [built_in.get("cuda_runtime", {}).get(version, {})]
    }
    return merged | lists | ({"cuda_runtime": cuda_runtime} if cuda_runtime else {})


def read_layers(path: Path, platform: Platform | None) -> Toml:
    """Merges a recipe with its includes. With no platform, the result has only what holds for all of them."""
    layers, built_in = [], []
    for file, raw in _files(path):
        tables = [without(raw, _READ_ALREADY), *(_tables_for(raw, platform) if platform else ())]
        of_file = [_with_full_paths(file, table) for table in tables]
        layers += of_file
        built_in += of_file if file.is_relative_to(PLATFORMS) else []
    merged = reduce(laid_over, layers)
    if len(built_in) in (0, len(layers)):
        return merged
    left_out = [pattern for pattern in merged.get("leave_out", ()) if pattern != "*"]
    return _with_built_in_entries(merged, reduce(laid_over, built_in), left_out)
