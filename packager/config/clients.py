"""What each generation of DJL expects, from `platforms/clients/`."""

from functools import cache

from msgspec import Struct

from packager.config.platforms import Platform
from packager.config.systems import load_system
from packager.errors import UsageError
from packager.support.resources import load_data


class Layout(Struct, frozen=True):
    """Where a bundle lies in a tree."""

    folder: str = "{flavor}/{system}"
    libraries: str = "native/lib"
    dropped_suffix: str = ""  # of the version, in the tree's name

    def folder_for(self, platform: Platform) -> str:
        return self.folder.format(flavor=platform.flavor, system=platform.system)


class Client(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys are explained in the data file."""

    title: str
    names: tuple[str, ...]
    library: str
    paddle: str
    cuda: bool = True
    preload: dict[str, tuple[str, ...]] = {}
    required: tuple[str, ...] = ()
    layout: Layout = Layout()
    cache_suffix: str = ""

    def cache_version(self, version: str) -> str:
        return version if self.cache_suffix in version else version + self.cache_suffix

    def main_name(self, os: str) -> str:
        return load_system(os).library_name.format(self.library)


class Djl(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    product: str
    cache_name: str
    cache_variables: tuple[str, ...]
    cache_home: str
    version_pattern: str
    arch: str
    group: str
    clients: tuple[Client, ...]


@cache
def djl() -> Djl:
    return load_data("paddle/shared/clients.toml", Djl)


def load_client(name: str) -> Client:
    wanted = name.strip().lower()
    for client in djl().clients:
        if wanted in client.names or wanted.rpartition(".")[0] in client.names:  # djl-0.27.0 is djl-0.27
            return client
    known = ", ".join(name for client in djl().clients for name in client.names)
    raise UsageError(f"Unknown client {name!r}. The known ones are: {known}.")
