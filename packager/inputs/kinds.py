"""The kinds of input that a user can name, and what a reader needs to recognise one."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from packager.errors import PackagerError
from packager.findings import Finding
from packager.images.roots import Root
from packager.inputs.bundle import Bundle
from packager.inputs.conditions import conditions_of
from packager.jvm.application import Application
from packager.jvm.jar import ClassPathEntry
from packager.recipes.verify_table import SystemEntry
from packager.systems.conditions import Conditions
from packager.systems.platforms import Platform


class Location(NamedTuple):
    text: str  # as the user typed it
    path: Path
    label: str
    is_temporary: bool = False

    @property
    def is_file(self) -> bool:
        return os.path.isfile(self.path)  # noqa: PTH113 - never raises

    @property
    def is_folder(self) -> bool:
        return os.path.isdir(self.path)  # noqa: PTH112 - never raises


@dataclass(frozen=True)
class Bundles:
    """The bundles of one target, such as a dist folder, a URL, a cache or a native jar."""

    label: str
    bundles: Iterable[Bundle]  # each one's temporary files last until the next one is asked for
    jars: Sequence[ClassPathEntry] = ()  # what the target adds to the application's class path
    are_in_release_directories: bool = False


@dataclass(frozen=True)
class Image:
    """A container image or a root folder, which is an application together with its system."""

    label: str
    root: Root
    application: Application
    cached_bundles: Iterable[Bundle]


@dataclass(frozen=True)
class ErrorLog:
    label: str
    findings: Sequence[Finding]
    libraries: Sequence[Bundle]  # those that it names and that are on this machine


@dataclass(frozen=True)
class Unreadable:
    label: str
    error: PackagerError


Input = Application | Bundles | Image | ErrorLog | Unreadable


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """The options that choose among a target's bundles and describe the systems. None means any."""

    platform: Platform | None = None
    version: str | None = None
    product: str | None = None
    all_platforms: bool = False  # then a platform that a jar lacks is no finding
    as_bundles: bool = False  # an option names one way to load one library, so even a jar is read as a bundle
    installed: tuple[str, ...] = ()
    conditions: Conditions = Conditions()  # noqa: RUF009 - those of the table [verify]
    given_conditions: Conditions = Conditions()  # noqa: RUF009 - those of the flags

    def conditions_for(self, entry: SystemEntry | None = None) -> Conditions:
        """A system's own table overrides the table [verify], and a flag overrides both."""
        own = conditions_of(entry) if entry else Conditions()
        return self.conditions.then(own).then(self.given_conditions).spelled_out()


@dataclass(frozen=True)
class Context:
    options: InputOptions
    scratch: Path
    platforms: Sequence[Platform]  # those to take from a jar that has several. Empty for all
    read: Callable[[Location, "Context"], Input]  # for what a reader has downloaded or unpacked
    watch: Callable[[Root], Root] | None = None  # runs an image's entry point, to learn how it starts its JVM
