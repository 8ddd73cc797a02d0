"""A bridge is a JNI library of ours through which Java calls a built-in product. `bridge.toml` explains each key."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from packager.files.resources import PLATFORMS, Table, load_data
from packager.recipes.clients import Client
from packager.recipes.products import builtin_products, product_id_of
from packager.support.versions import numbers, release_of
from packager.systems.kinds import Libc, Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform

DESCRIPTION = "bridge/bridge.toml"


class Function(Table, frozen=True, kw_only=True):
    """One function that the bridge looks up, by its mangled names on each OS."""

    since: str = "0"
    linux: tuple[str, ...] = ()
    osx: tuple[str, ...] = ()
    win: tuple[str, ...] = ()

    def names_on(self, os: Os) -> tuple[str, ...]:
        return {Os.LINUX: self.linux, Os.MACOS: self.osx, Os.WINDOWS: self.win}[os]


class Engine(Table, frozen=True, kw_only=True):
    """The Java library that calls the bridge."""

    group: str
    artifact: str
    package: str
    description: str


class Bridge(Table, frozen=True, kw_only=True):
    product: str
    library: str
    main_library: str
    since: str
    replaces_jni_of: str
    engine: Engine
    functions: dict[str, Function]

    @property
    def folder(self) -> Path:
        return PLATFORMS / self.product

    @property
    def client(self) -> Client:
        """Returns the client whose JNI library it can replace, with all its releases."""
        return next(each for each in builtin_products()[self.product].clients if each.is_called(self.replaces_jni_of))

    def file_name(self, os: Os) -> str:
        return operating_system(os).library_name.format(self.library)

    def build_for(self, platform: Platform) -> Path | None:
        path = self.folder / "bridge" / "built" / f"{platform.os}-{platform.arch}"
        return path if path.is_file() and platform.libc != Libc.MUSL else None

    def supports(self, version: str) -> bool:
        """Tells whether every build of a version that exports the product's API is meant to get the bridge."""
        return numbers(release_of(version)) >= numbers(self.since)

    def needed_functions(self, version: str, os: Os) -> dict[str, tuple[str, ...]]:
        """Returns the mangled names of each function that a version must export. Any one name of each will do."""
        return {
            name: function.names_on(os)
            for name, function in self.functions.items()
            if function.names_on(os) and numbers(release_of(version)) >= numbers(function.since)
        }

    def can_serve(self, client: Client, version: str) -> bool:
        """Tells whether a bundle of this version is meant to get a JNI library for the client."""
        return client.is_called(self.replaces_jni_of) and self.supports(version)

    def is_in(self, file_names: Iterable[str], platform: Platform) -> bool:
        return self.file_name(platform.os) in file_names


@cache
def bridge_of(product_name: str | None) -> Bridge | None:
    product_id = product_id_of(product_name or "")
    if product_id is None or builtin_products()[product_id].name != product_name:
        return None
    return load_data(f"{product_id}/{DESCRIPTION}", Bridge) if (PLATFORMS / product_id / DESCRIPTION).exists() else None
