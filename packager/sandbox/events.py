"""What a runner returns: the events that its launcher reported, and how the process ended."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from packager.sandbox.child import Exit

_EVENT_LINE = re.compile(r"^@packager (\w+) (.*?)\r?$\n?", re.MULTILINE)


class EventKind(StrEnum):
    """The comment after each kind says what its text is. `PackagerLauncher.java` reports them."""

    STARTED = "started"  # the JVM's home
    BEGIN = "begin"  # nothing; the commands for the next subject follow
    LOADED = "loaded"  # a library's path
    OWN = "own"  # the path of a library that the jar's own code has loaded
    MAPPED = "mapped"  # the path of a file that the process has newly mapped
    FAILED = "failed"  # the exception that ended the run
    HAS = "has"  # a name that the dynamic linker finds
    LACKS = "lacks"  # a name that it does not find
    CALLING = "calling"  # the known library whose call starts
    CALLED = "called"  # the same, once the call has returned
    UNFIT = "unfit"  # why that call does not suit this version of the library
    THREW = "threw"  # the exception from a class's static initialiser
    TRYING = "trying"  # the use of java.awt that starts
    WORKED = "worked"  # the same, once it has succeeded
    BROKE = "broke"  # the exception from that use
    ABSENT = "absent"  # why the smoke test cannot be started
    SKIPPED = "skipped"  # the smoke test's reason for skipping itself
    RETURNED = "returned"  # the smoke test's class
    EXITED = "exited"  # the same, if it has called System.exit
    CLASS_NOT_FOUND = "class-not-found"  # a class that the JVM's log shows to be missing


class Event(NamedTuple):
    kind: EventKind
    text: str


@dataclass(frozen=True)
class Transcript:
    status: int | None  # None when the time ran out
    output: str  # all that the process printed, apart from its events
    events: Sequence[Event]

    @classmethod
    def of(cls, ending: Exit) -> "Transcript":
        kinds = {kind.value: kind for kind in EventKind}
        events = [Event(kinds[name], text) for name, text in _EVENT_LINE.findall(ending.output) if name in kinds]
        return cls(ending.status, _EVENT_LINE.sub("", ending.output), events)

    def texts(self, kind: EventKind) -> list[str]:
        return [event.text for event in self.events if event.kind == kind]

    def after(self, event: Event) -> Event | None:
        return next((second for first, second in pairwise(self.events) if first == event), None)

    def sections(self) -> list["Transcript"]:
        """Splits it at each BEGIN. Every section also has the events from before the first."""
        starts = [index for index, event in enumerate(self.events) if event.kind == EventKind.BEGIN] or [0]
        before, bounds = self.events[: starts[0]], pairwise([*starts, len(self.events)])
        return [replace(self, events=[*before, *self.events[start:end]]) for start, end in bounds]
