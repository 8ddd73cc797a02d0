"""What is asked of a check, and what the static check hands on to a real load."""

from dataclasses import dataclass
from pathlib import Path

from packager.binary import Library
from packager.config.clients import Client
from packager.config.distributions import Distribution
from packager.config.min_os import MinOs
from packager.config.platforms import Platform
from packager.config.recipe import Smoke
from packager.linker import Graph


@dataclass(frozen=True)
class Options:
    """How the user means to load a target."""

    platform: Platform | None = None
    entry: str | None = None
    client: Client | None = None
    consumers: tuple[Path, ...] = ()
    min_os: MinOs | None = None
    smoke: Smoke | None = None
    just_bundled: bool = False
    distribution: Distribution | None = None  # None for a clean system
    cpu: str | None = None
    ignore: tuple[str, ...] = ()


@dataclass(frozen=True)
class Load:
    platform: Platform
    libraries: tuple[Library, ...]  # one System.load each
    entry: Library
    graph: Graph
    smoke: Smoke
    cpu: str | None = None
    product_names: tuple[str, ...] = ()
