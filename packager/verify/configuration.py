"""Finds the table `[verify]`, and reads its paths from where the file lies."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import structs

from packager.errors import MissingError, UsageError
from packager.files import disk
from packager.inputs.conditions import conditions_of
from packager.jvm.known_libraries import known_libraries
from packager.recipes.includes import MAX_INCLUDE_DEPTH, included_files
from packager.recipes.syntax import Toml, mistake, read_verify_keys
from packager.recipes.verify_table import CONFIG_FILE, Acceptance, SystemEntry, VerifyTable
from packager.systems.distributions import find_distribution, package_names, plain_name
from packager.verify.options import Options

# The entries of an included file are added to these lists. Any other key of the including file replaces its value.
_ADDED_UP = ("accept", "libraries")
_WITH_PATHS = ("targets", "libraries", "classpath", "kubernetes")


class Configuration(NamedTuple):
    path: Path  # it need not exist
    table: VerifyTable  # with the included files merged in, and with paths that start at the working folder
    own_acceptances: tuple[Acceptance, ...] = ()  # those that stand in the file itself
    included: tuple[Path, ...] = ()

    @property
    def files(self) -> list[Path]:
        return [self.path, *self.included, *map(disk.user_path, (*self.table.libraries, *self.table.kubernetes))]

    def options(self, installed: list[str], ignore: list[str], libraries: list[str]) -> Options:
        """Each of these flags replaces its key in the table."""
        own_libraries = existing_files(libraries or self.table.libraries, "Give --libraries a TOML file.")
        return Options(
            installed=tuple(map(require_known_package, installed or self.table.installed)),
            ignore=tuple(ignore or self.table.ignore),
            libraries=known_libraries(own_libraries),
            conditions=conditions_of(self.table),
        )

    def systems(self, named_by_flags: list[str]) -> list[SystemEntry]:
        """Returns the systems to check. A system that a flag names keeps what the file says is installed there."""
        own = [SystemEntry(name=each) if isinstance(each, str) else each for each in self.table.systems]
        by_name = {plain_name(entry.name): entry for entry in own}
        for package in (package for entry in own for package in entry.installed):
            require_known_package(package)
        chosen = [by_name.get(plain_name(name), SystemEntry(name=name)) for name in named_by_flags]
        named = (structs.replace(entry, name=name) for entry, name in zip(chosen, named_by_flags, strict=True))
        return list(named) or own


def require_known_package(name: str) -> str:
    if name not in package_names():
        fix = "Give it a package that a finding names. For any other, name your own image with --system."
        raise UsageError(f"--installed {name} is not a package that is known", fix)
    return name


def _beside(file: Path, text: str) -> str:
    """Returns a path or a class path that a file names, as seen from the working folder."""
    if "://" in text or file.parent == Path():
        return text
    mark = "@" if text.startswith("@") else ""
    parts = text.removeprefix(mark).split(os.pathsep)
    return mark + os.pathsep.join(str(file.parent / disk.user_path(each)) for each in parts)


def _system_beside(file: Path, system: str | Toml) -> str | Toml:
    if isinstance(system, dict):
        manifests = [_beside(file, each) for each in system.get("kubernetes", ())]
        return system | {"name": _system_beside(file, system["name"]), "kubernetes": manifests}
    return system if find_distribution(system.partition("@")[0]) else _beside(file, system)


def _own_keys(file: Path) -> Toml:
    keys = read_verify_keys(file)
    for key in keys.keys() & _WITH_PATHS:
        keys[key] = [_beside(file, text) for text in keys[key]]
    if "systems" in keys:
        keys["systems"] = [_system_beside(file, system) for system in keys["systems"]]
    return keys


def _tables(file: Path, includers: tuple[Path, ...] = ()) -> dict[Path, Toml]:
    """Returns the table of each file that a configuration is made of. A file comes after those that it includes."""
    keys, tables, chain = _own_keys(file), dict[Path, Toml](), (*includers, file.resolve())
    for name in keys.get("include", ()):
        included = file.parent / disk.user_path(name)
        if not included.is_file():
            raise mistake(file, "verify.include", f"There is no file {included}")
        if included.resolve() in chain or len(chain) > MAX_INCLUDE_DEPTH:
            raise mistake(
                file, "verify.include", f"It includes itself, or is nested more than {MAX_INCLUDE_DEPTH} deep"
            )
        its_tables = _tables(included, chain)
        if not any(value for table in its_tables.values() for value in table.values()):
            raise mistake(file, "verify.include", f"{name} has no keys in a table [verify], so it brings in nothing")
        tables |= its_tables
    return tables | {file.resolve(): keys}


def _refuse_include_outside_the_table(path: Path, tables: dict[Path, Toml]) -> None:
    """`include` at the top of a file brings in a product's keys only."""
    for file in included_files(path):
        if file not in tables and read_verify_keys(file):
            raise mistake(
                path, "verify.include", f"{file.name} has a table [verify], which counts only if it is named here"
            )


def read_configuration(named: str | Path | None, *, may_be_new: bool = False) -> Configuration:
    path = disk.user_path(named or CONFIG_FILE)
    if not os.path.lexists(path) and (may_be_new or not named):
        return Configuration(path, VerifyTable())
    tables, merged = _tables(path), Toml()
    _refuse_include_outside_the_table(path, tables)
    for table in tables.values():
        merged |= table | {key: [*table.get(key, ()), *merged.get(key, ())] for key in _ADDED_UP}
    own = msgspec.convert(tables.pop(path.resolve()), VerifyTable)
    return Configuration(path, msgspec.convert(merged, VerifyTable), own.accept, tuple(tables))


def existing_files(paths: Iterable[str], fix: str) -> Iterator[Path]:
    for path in map(disk.user_path, paths):
        if not path.is_file():
            raise MissingError("is not a file", fix, file=path)
        yield path
