"""A finding is one error or warning. Its fields are keys of `--json`."""

from enum import StrEnum
from typing import Any, Self

from msgspec import Struct, structs

from packager.rules import Code, Severity

# A fix that several checks give. Reports make one action of it.
NOT_FOR_MUSL = "Take a build for musl, or deploy on a system with glibc."


class WarningReason(StrEnum):
    """Why a finding with an error's code is only a warning."""

    NOT_LOADED = "not-loaded"  # nothing is known to load the file, or to need it
    ALLOWED_HERE = "allowed-here"  # this system allows it, and another would not
    UNPROVEN = "unproven"  # it breaks only under a condition that could not be checked
    PARTIAL = "partial"  # it breaks only for some calls, or some ways of using it
    FALLS_BACK = "falls-back"  # the load fails, and Java code takes over
    AS_RELEASED = "as-released"  # its authors shipped it so, and it is known to work


class Needed(StrEnum):
    """Whether the application needs a library that cannot load."""

    NEEDED = "needed"
    OPTIONAL = "optional"
    UNDECIDED = "undecided"


_LEADS = {
    Needed.NEEDED: "It is needed",
    Needed.OPTIONAL: "The application can do without it",
    Needed.UNDECIDED: "Whether it is needed is not known",
}


class Finding(Struct, frozen=True):
    """`message` completes the sentence "<file> ...". `chain` names the files through which that file is loaded."""

    code: Code
    file: str
    message: str
    fix: str
    chain: tuple[str, ...] = ()
    warning_reason: WarningReason | None = None
    install: str | None = None  # the command that fixes it, if installing a package does
    remedy: str | None = None  # one step that fixes it together with other findings
    reason: str | None = None  # why the user has accepted it
    severity: Severity = "error"  # no check sets this; it follows from the other fields
    need: Needed | None = None
    evidence: str = ""  # for that need
    packages: tuple[str, ...] = ()  # those that `install` installs

    def __post_init__(self) -> None:
        own = "incomplete" if self.need == Needed.UNDECIDED else self.code.severity
        severity = "accepted" if self.reason else "warning" if self.warning_reason else own
        structs.force_setattr(self, "severity", severity)

    @property
    def explanation(self) -> str:
        """Returns the message, with what has shown whether the library is needed."""
        return f"{self.message}. {_LEADS[self.need]}: {self.evidence}" if self.need and self.evidence else self.message

    def changed(self, **fields: Any) -> Self:
        return type(self)(**structs.asdict(self) | fields)

    def as_warning(self, warning_reason: WarningReason, *, when: bool = True) -> Self:
        return self.changed(warning_reason=warning_reason) if when else self
