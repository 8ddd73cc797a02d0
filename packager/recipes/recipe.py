"""What a recipe says. `docs/reference/recipes.md` explains each key."""

from typing import Literal

from msgspec import Struct

from packager.errors import RecipeError, UsageError
from packager.files.names import matches
from packager.files.resources import Table
from packager.recipes.clients import Client
from packager.recipes.keys import (
    NO_LICENSE,
    ClassName,
    Define,
    Dotted,
    FileName,
    Name,
    OneLine,
    PathTemplate,
    Source,
    Variable,
)
from packager.recipes.layouts import JarLayout, Layout, Maven
from packager.recipes.shapes import FLAT, WHOLE_PACKAGE, Shape
from packager.support.versions import numbers, oldest_first, release_of
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform, parse_platform

WHOLE_PACKAGE_KEYS = ("packages", "libraries", "programs", "plugins", "data", "environment", "compile", "headers")

Level = Literal["static", "loaded", "ran"]


class Pin(Source, frozen=True, kw_only=True):
    """The package that holds one version of the main library."""

    min_os: Dotted | None = None
    level: Level = "ran"


class Component(Table, frozen=True, kw_only=True):
    """Files with one licence and one treatment."""

    files: tuple[str, ...]
    license: str = ""
    texts: tuple[str, ...] = ()
    keep: bool = False
    supplied_by: Literal["bundle", "cuda", "driver"] = "bundle"
    optional: bool = False
    clear_executable_stack: bool = False
    note: str = ""


class Runtime(Table, frozen=True, kw_only=True):
    """A library that is opened by name: always, or only in builds that show one of the signs."""

    name: FileName
    if_needs: tuple[str, ...] = ()
    if_fact: str = ""


class Link(Table, frozen=True, kw_only=True):
    """A library to link if the main library imports a symbol. `{fact}` in the name is filled in."""

    name: str
    if_imports: str


class BuildCheck(Table, frozen=True, kw_only=True):
    """Something that `packager build` needs, and how to tell that it is there."""

    name: str
    command: tuple[str, ...]
    pattern: str
    fix: str
    least: str = "0"
    os: tuple[str, ...] = tuple(os.value for os in Os)
    if_on: str = ""


class Build(Table, frozen=True, kw_only=True):
    """What a product's CMake build needs, beyond its options."""

    version_variable: Name | None = None
    environment: dict[Name, str] = {}
    checkout_in_docker: str = "/source"
    passed_to_docker: tuple[Name, ...] = ()
    uses_python: bool = False
    builds_all_first: bool = False
    checks: tuple[BuildCheck, ...] = ()


class Smoke(Struct, frozen=True):
    """The classes of a load test, and the one whose `main` is then run."""

    classpath: tuple[Source, ...] = ()
    main_class: str | None = None
    loader_group: str | None = None  # the Maven group of the NativeLoader that they may call


class Product(Table, frozen=True, kw_only=True):
    """The keys that hold for all of a product's platforms."""

    name: Name = "_"
    cache_name: Name | None = None
    license: str = NO_LICENSE
    layout: Layout = Layout()
    index_copy: PathTemplate = ""
    jar: JarLayout = JarLayout()
    maven: Maven = Maven()
    clients: tuple[Client, ...] = ()
    classpath: tuple[str | Source, ...] = ()
    smoke: ClassName | None = None
    probe: Name | None = None

    @property
    def folder_in_cache(self) -> str:
        return self.cache_name or self.name

    @property
    def own_smoke(self) -> Smoke:
        sources = (Source(path=entry) if isinstance(entry, str) else entry for entry in self.classpath)
        return Smoke(tuple(sources), self.smoke, self.maven.group if self.smoke else None)

    def layout_for(self, client: Client | None) -> Layout:
        return client.layout if client and client.layout else self.layout

    def usual_client(self, version: str) -> Client | None:
        """Returns the newest client release for a version, preferring one whose JNI library is pinned."""
        asking = [client for client in self.clients if client.asks_for(version)]
        pinned = {release: client for client in asking if (release := client.newest_release(pinned_for=version))}
        others = {release: client for client in asking if (release := client.newest_release())}
        by_release = pinned or others
        if not by_release:
            return None
        newest = max(by_release, key=oldest_first)
        return by_release[newest].only(newest)

    def client(self, name: str) -> Client:
        for client in self.clients:
            if client.is_called(name):
                return client.as_called(name)
        if not self.clients:
            raise UsageError(f"has no clients, so {name} cannot load it", "Leave --client out.", file=self.name)
        known = ", ".join(known for client in self.clients for known in client.names)
        raise UsageError(f"Unknown client {name!r} of {self.name}", f"The known ones are: {known}.")


class Settings(Table, frozen=True, kw_only=True):
    """The keys that can differ between platforms."""

    library: Name | None = None
    library_up_to: dict[Dotted, Name] = {}
    not_renamed: tuple[str, ...] = ()
    main: tuple[str, ...] = ()
    roots: tuple[str, ...] = ()
    packages: tuple[OneLine, ...] = ()
    deny_licenses: tuple[str, ...] = ()
    libraries: tuple[Name, ...] = ()
    programs: tuple[Name, ...] = ()
    plugins: tuple[OneLine, ...] | None = None  # None leaves it to `packages`
    data: tuple[OneLine, ...] | None = None
    environment: dict[Variable, OneLine] = {}
    leave_out: tuple[str, ...] = ()
    strip: bool = True
    prefer: tuple[str, ...] = ()
    cuda: Dotted | None = None
    cuda_runtime: dict[Dotted, dict[str, tuple[FileName, ...]]] = {}
    min_os: Dotted | None = None
    runtime: tuple[Runtime, ...] = ()
    link: tuple[Link, ...] = ()
    runtime_preloader: FileName | None = None
    api_header: str = ""
    fact_files: tuple[str, ...] = ()
    facts: dict[str, tuple[str, ...]] = {}
    versions: dict[str, Pin] = {}
    sources: dict[str, Source] = {}
    components: dict[str, Component] = {}
    compile: tuple[OneLine, ...] = ()
    include_dirs: tuple[OneLine, ...] = ()
    defines: tuple[Define, ...] = ()
    compile_options: tuple[OneLine, ...] = ()
    link_libraries: tuple[Name, ...] = ()
    link_options: tuple[OneLine, ...] = ()
    headers: tuple[OneLine, ...] = ()
    api_leave_out: tuple[OneLine, ...] = ()
    api_errno: tuple[OneLine, ...] = ()
    cmake: dict[Name, str] = {}
    build_target: Name | None = None
    build: Build = Build()


class Recipe(Settings, frozen=True, kw_only=True):
    """All that is known about one product on one platform."""

    product: Product
    platform: str
    # A built-in recipe has neither of these.
    file: str = ""  # beside which its lock lies
    version: str | None = None

    @property
    def target(self) -> Platform:
        platform = parse_platform(self.platform)
        assert platform, "checked when the recipe is loaded"
        return platform

    @property
    def shape(self) -> Shape:
        return WHOLE_PACKAGE if any(getattr(self, key) for key in WHOLE_PACKAGE_KEYS) else FLAT

    @property
    def pinned(self) -> list[str]:
        """Returns the pinned versions, newest first."""
        return sorted(self.versions, key=oldest_first, reverse=True)

    @property
    def needs_no_pin(self) -> bool:
        """Tells whether all its files come from `packages` and `compile`."""
        return bool(self.compile or (self.packages and not self.versions))

    def takes_version(self, version: str | None) -> bool:
        """Tells whether it pins this version, or any. Without a pin, the version is only a name."""
        if self.needs_no_pin:
            return True
        return version in self.versions or (version is None and bool(self.versions))

    def pin(self, version: str | None) -> tuple[str, Pin]:
        """Returns a pinned version, by default the newest."""
        chosen = version or next(iter(self.pinned), None)
        if chosen is None or chosen not in self.versions:
            lacking = f"version {version}" if version else "version"
            raise UsageError(
                f"has no pinned {lacking}. It pins: {', '.join(self.pinned) or 'none'}",
                "Bundle any other package with --from.",
                file=self.platform,
            )
        return chosen, self.versions[chosen]

    def main_name(self, version: str) -> str | None:
        """Returns the file name that the recipe gives the main library, if it renames it."""
        release = numbers(release_of(version))
        limits = [limit for limit in self.library_up_to if release <= numbers(limit)]
        stem = self.library_up_to[min(limits, key=numbers)] if limits else self.library
        return operating_system(self.target.os).library_name.format(stem) if stem else None

    def component(self, file: str) -> Component:
        for component in self.components.values():
            if matches(file, component.files):
                return component
        return Component(files=())

    def cuda_names(self, facts: tuple[str, ...] = ()) -> tuple[str, ...]:
        """Returns the CUDA libraries that it opens by name.

        A list under `<os>+<fact>` is for builds that record the fact.
        """
        if self.cuda is None or not self.cuda_runtime:
            return ()
        os, lists = self.target.os, self.cuda_runtime.get(self.cuda, {})
        if os not in lists:
            known = ", ".join(version for version, by_os in self.cuda_runtime.items() if os in by_os)
            raise RecipeError(f"Recipe {self.platform}: cuda: {self.cuda} is not in cuda_runtime, which has: {known}.")
        return next((lists[f"{os}+{fact}"] for fact in facts if f"{os}+{fact}" in lists), lists[os])
