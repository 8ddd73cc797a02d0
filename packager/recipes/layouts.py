"""Where a product's files lie in a release directory and in a jar. `docs/reference/recipes.md` explains each key."""

from packager.files.names import filled_in
from packager.files.resources import Table
from packager.recipes.keys import MavenGroup, PathTemplate, Url
from packager.support.versions import release_of
from packager.systems.kinds import Os
from packager.systems.platforms import Platform, parse_platform

_SAMPLE = Platform(Os.WINDOWS, "aarch64", "cu118")


def release_words(name: str, version: str, platform: Platform | None = None) -> dict[str, str]:
    """Returns the values that a template can name."""
    words = {"name": name, "version": version, "release": release_of(version)}
    return words | platform.words if platform else words


class Layout(Table, frozen=True, kw_only=True):
    """Where the files lie in a release directory."""

    tree: PathTemplate = "{name}-{version}"
    folder: PathTemplate = "{flavor}/{system}"
    libraries: PathTemplate = "native/lib"
    dropped_suffix: str = ""  # of the version, in the release directory's name
    escapes_names: bool = False  # the index has them URL-encoded

    def __post_init__(self) -> None:
        if "{version}" not in self.tree or self.tree.count("/") > 1:
            raise ValueError("`tree` must hold {version}, and be one or two folders deep")
        folder = self.folder_for(_SAMPLE)
        if folder.count("/") != 1 or parse_platform(folder.replace("/", "-")) != _SAMPLE:
            raise ValueError("`folder` must be two folders that name the flavor, the OS and the CPU, and nothing else")

    def directory_for(self, name: str, version: str) -> str:
        return filled_in(self.tree, release_words(name, version.removesuffix(self.dropped_suffix)))

    def folder_for(self, platform: Platform) -> str:
        return filled_in(self.folder, platform.words)


class JarLayout(Table, frozen=True, kw_only=True):
    folder: PathTemplate = ""
    module: str = ""
    properties_file: PathTemplate = ""  # for a client. It gets the key `libraries` too
    properties: dict[str, str] = {}
    all_platforms: bool = False  # also write one jar, with no classifier, that holds every platform
    loader: bool = True  # a whole package's jars hold a compiled NativeLoader
    per_platform: bool = True  # write a jar for each platform, with a classifier


class Developer(Table, frozen=True, kw_only=True):
    name: str
    email: str = ""
    organization: str = ""


class Maven(Table, frozen=True, kw_only=True):
    """A jar's group, and the facts that Maven Central asks for."""

    group: MavenGroup | None = None
    description: str = ""
    url: Url | None = None
    scm: str = ""  # the URL that the source is cloned from
    developers: tuple[Developer, ...] = ()
