"""The table `[verify]` of packager.toml. `docs/reference/configuration.md` explains the keys."""

import re
from datetime import date
from typing import Annotated, Literal

from msgspec import Meta

from packager.files.resources import Table
from packager.rules import Code

CONFIG_FILE = "packager.toml"
_MATCHES_ANYTHING = re.compile(r"[*?:@.\s]*(\*\.[jw]ar)?", re.IGNORECASE)


class DeploymentKeys(Table, frozen=True, kw_only=True):
    """These may stand in the table itself, and in that of one system."""

    hardened: bool = False
    read_only: bool = False
    user: str | int = ""
    mounts: tuple[str, ...] = ()
    env: dict[str, str] = {}
    jvm_options: tuple[str, ...] = ()
    command: str = ""
    jdk: int | None = None
    kubernetes: tuple[str, ...] = ()
    container: str = ""


class SystemEntry(DeploymentKeys, frozen=True, kw_only=True):
    name: str
    installed: tuple[str, ...] = ()


class Acceptance(Table, frozen=True, kw_only=True):
    """Each of `code`, `jar`, `library` and `system` narrows it."""

    reason: Annotated[str, Meta(pattern=r"\S")]
    code: Code | None = None
    jar: str = ""
    library: str = ""
    system: str = ""
    expires: date | None = None  # the last day on which it counts

    def __post_init__(self) -> None:
        if not self.code and all(map(_MATCHES_ANYTHING.fullmatch, (self.jar, self.library, self.system))):
            raise ValueError(
                "This entry would accept every finding. Narrow it with `code`, `jar`, `library` or `system`"
            )

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires < date.today()


class VerifyTable(DeploymentKeys, frozen=True, kw_only=True):
    include: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    systems: tuple[str | SystemEntry, ...] = ()
    installed: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    classpath: tuple[str, ...] = ()
    smoke: str | None = None
    run: str = ""
    require: Literal["static", "loaded", "ran"] | None = None
    accept: tuple[Acceptance, ...] = ()
