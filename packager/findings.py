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
    severity: Severity = "error"  # no check sets this; it follows from the fields above

    def __post_init__(self) -> None:
        severity = "accepted" if self.reason else "warning" if self.warning_reason else self.code.severity
        structs.force_setattr(self, "severity", severity)

    def changed(self, **fields: Any) -> Self:
        return type(self)(**structs.asdict(self) | fields)

    def as_warning(self, warning_reason: WarningReason, *, when: bool = True) -> Self:
        return self.changed(warning_reason=warning_reason) if when else self
