"""What a failed load does to methods: which of them fail, which tell of it, and which go on without the library."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from packager.binary.bytecode import Body, Instruction, Kind, Member
from packager.jvm.jar_words import os_named_in
from packager.jvm.usage.paths import LOAD_ERRORS, Paths, Source, Thrown, Value, follow, simple_name
from packager.systems.kinds import Os

INITIALISER = "<clinit>"
CONSTRUCTOR = "<init>"
_NAMES_IN_LAMBDAS = {INITIALISER: "static", CONSTRUCTOR: "new"}
_STARTS_CODE = (Kind.CALL, Kind.READ, Kind.NEW, Kind.LAMBDA)
_FOR_NAME = ("java/lang/Class", "forName")
_COMPARES_TEXT = ("contains", "startsWith", "equals", "equalsIgnoreCase")
_OS_TEST = re.compile(r"(?i)(is|on)?_?(os)?_?(windows|win|linux|mac_?(os)?_?x?|osx|darwin)_?(os)?")
FOR_NAME_ARGUMENTS = 5  # how many instructions before its call the name may be pushed


def initialiser_of(class_name: str) -> Member:
    return Member(class_name, INITIALISER, "()V")


def outermost(class_name: str) -> str:
    return class_name.partition("$")[0]


def os_tests_in(body: Body, os: Os) -> dict[int, Value]:
    """Returns the outcome of each test such as `isWindows()`, `IS_OS_LINUX` or `name.startsWith("Mac")`."""
    values = {}
    for position, each in enumerate(body.instructions):
        name = ""
        if each.member.descriptor in ("Z", "()Z") and _OS_TEST.fullmatch(each.member.name):
            name = each.member.name
        elif each.member.name in _COMPARES_TEXT and _OS_TEST.fullmatch(body.instructions[position - 1].text):
            name = body.instructions[position - 1].text
        if each.kind != Kind.WRITE and (named := os_named_in(name)):
            values[position] = Value(named == os, Source.OS_TEST)
    return values


class Effect(NamedTuple):
    """What the failure does to one method."""

    at_worst: Paths  # if every call that may fail does
    at_best: Paths  # if only those fail that must
    precaution: str  # how it goes on without the library, if it does; completes "<method> ..."
    guards_native_code: bool = False  # it asks, and then calls native code or not


class Effects:
    """Grows as methods are studied. A method must be studied again after anything that it calls has changed."""

    def __init__(self, os: Os) -> None:
        self._os = os
        self.may_fail: dict[Member, Thrown] = {}
        self.must_fail: set[Member] = set()
        self.answers: dict[Member, bool] = {}  # what a method returns, or a field holds, after a failed load
        self.superclasses: dict[str, str] = {}
        self.loads: dict[tuple[Member, int], Thrown] = {}  # the calls that load the library, by method and position
        self._natives: set[Member] = set()
        self._members: defaultdict[str, set[Member]] = defaultdict(set)  # of which something is known, by class

    def add_native(self, member: Member) -> None:
        self._natives.add(member)
        self._note_failure(member, Thrown.ERROR, is_certain=True)

    def _note_failure(self, member: Member, thrown: Thrown, *, is_certain: bool) -> None:
        self.may_fail[member] = thrown
        self.must_fail.update([member] if is_certain else [])
        self._members[member.owner].add(member)

    def facts_about(self, class_name: str) -> set[tuple[Member, bool, bool, bool]]:
        members = self._members.get(class_name, ())
        facts = ((each, each in self.may_fail, each in self.must_fail, each in self.answers) for each in members)
        return {each for each in facts if any(each[1:])}

    def is_certain_about(self, class_name: str) -> bool:
        """Tells whether a class has a method that must fail, or an answer."""
        return any(each in self.must_fail or each in self.answers for each in self._members.get(class_name, ()))

    def _declared(self, member: Member) -> Member:
        """A call names the class of its object, which may only have inherited the method."""
        found, owners = member, {member.owner}
        while found not in self.may_fail and found not in self.answers:
            parent = self.superclasses.get(found.owner)
            if parent is None or parent in owners or member.name.startswith("<"):
                return member
            owners.add(parent)
            found = found._replace(owner=parent)
        return found

    def _runs(self, body: Body, position: int) -> Iterator[Member]:
        """Yields the method that an instruction calls, after the static initialiser that it may start."""
        each = body.instructions[position]
        if each.member.owner in self._members or each.member.owner in self.superclasses:
            member = self._declared(each.member)
            if (each.is_static or each.kind == Kind.NEW) and member.owner != body.member.owner:
                yield initialiser_of(member.owner)
            yield member
        elif each.member[:2] == _FOR_NAME:
            names = (earlier.text for earlier in body.instructions[max(position - FOR_NAME_ARGUMENTS, 0) : position])
            yield from (initialiser_of(name.replace(".", "/")) for name in names if name)

    def _inner_code(self, body: Body, instruction: Instruction) -> Iterator[Member]:
        """Yields the lambdas and the anonymous classes' methods that a method makes, and may well run at once."""
        owner, name, _ = body.member
        if instruction.kind == Kind.LAMBDA:
            start = f"lambda${_NAMES_IN_LAMBDAS.get(name, name)}$"
            yield from (each for each in self._members.get(owner, ()) if each.name.startswith(start))
        elif instruction.member.name == CONSTRUCTOR and instruction.member.owner.rpartition("$")[2].isdigit():
            yield from self._members.get(instruction.member.owner, ())

    def started_by(self, body: Body, position: int) -> list[Member]:
        return [*self._runs(body, position), *self._inner_code(body, body.instructions[position])]

    def _throwing(self, body: Body, *, counts_any_path: bool) -> tuple[dict[int, Thrown], dict[int, Thrown]]:
        """Returns the instructions that may throw, and those that must."""
        may, must = {}, {}
        for position, instruction in enumerate(body.instructions):
            if instruction.kind not in _STARTS_CODE:
                continue
            started = self.started_by(body, position)
            if thrown := self.loads.get((body.member, position)):
                may[position] = must[position] = thrown
            elif member := next((each for each in started if each in self.may_fail), None):
                may[position] = Thrown.ERROR if member.name == INITIALISER else self.may_fail[member]
                if not self.must_fail.isdisjoint(started if counts_any_path else self._runs(body, position)):
                    must[position] = may[position]
        return may, must

    def _questions(self, body: Body) -> dict[int, Member]:
        reading = ((at, each) for at, each in enumerate(body.instructions) if each.kind in (Kind.CALL, Kind.READ))
        declared = ((at, self._declared(each.member)) for at, each in reading if each.member.owner in self.superclasses)
        return {at: member for at, member in declared if member in self.answers}

    def _note_answers(self, body: Body, failed: Paths, loaded: Paths) -> bool:
        """Notes what tells the two cases apart. Returns whether anything does."""
        found = {}
        if body.member.descriptor.endswith(("Z", ";")) and len(failed.returned_knowingly) == 1:
            found[body.member] = failed.returned_knowingly, loaded.returned
        for member in {*failed.written, *loaded.written}:
            if member.descriptor.endswith(("Z", ";")) and outermost(member.owner) == outermost(body.member.owner):
                written = failed.written_knowingly[member] or failed.written[member] or {False}
                found[member] = written, loaded.written[member] or {False}
        telling = {
            member: truth
            for member, (if_failed, if_loaded) in found.items()
            for truth in if_failed
            if truth is not None and len(if_failed) == 1 and if_loaded - if_failed
        }
        for member, truth in telling.items():
            self.answers.setdefault(member, truth)
            self._members[member.owner].add(member)
        return body.member in telling

    def _precaution(self, body: Body, questions: dict[int, Member], at_worst: Paths, at_best: Paths) -> str:
        """A `catch (Throwable t)` counts only where a class picks an implementation, since many just write a log."""
        owner = outermost(body.member.owner)
        for paths in (at_best, at_worst):
            if not paths.returned_knowingly or paths.failing:
                continue
            for at, question in questions.items():
                if paths.asked and at in paths.reached and outermost(question.owner) != owner:
                    return f"asks {question.title} first"
            picks = body.member.name == INITIALISER or (body.is_static and body.member.descriptor.endswith(";"))
            for at, handler in paths.caught.items():
                is_another_class = outermost(body.instructions[at].member.owner) != owner
                is_for_loads = simple_name(handler.caught) in LOAD_ERRORS
                is_a_use = is_another_class and (body.member, at) not in self.loads
                if is_a_use and (is_for_loads or (picks and not handler.caught.endswith("Exception"))):
                    return f"catches the {simple_name(handler.caught)}"
        return ""

    def study(self, body: Body, *, counts_any_path: bool) -> Effect | None:
        """Returns None for a method that has nothing to do with the library.

        With `counts_any_path`, a method must fail if any of its paths does.
        """
        if body.member not in self._natives:
            self.may_fail.pop(body.member, None)
            self.must_fail.discard(body.member)
        (may, must), questions = self._throwing(body, counts_any_path=counts_any_path), self._questions(body)
        if not (may or questions):
            return None
        os_tests = os_tests_in(body, self._os)
        if_failed = os_tests | {at: Value(self.answers[each], Source.ANSWER) for at, each in questions.items()}
        if_loaded = os_tests | {at: Value(not self.answers[each]) for at, each in questions.items()}
        at_worst, loaded = follow(body, may, if_failed), follow(body, {}, if_loaded)
        at_best = at_worst if may == must else follow(body, must, if_failed)
        if at_worst.failing or at_best.failing:
            is_exception = Thrown.ERROR not in (*at_worst.failing.values(), *at_best.failing.values())
            is_certain = bool(at_best.failing) and (counts_any_path or not at_best.can_return)
            self._note_failure(body.member, Thrown.EXCEPTION if is_exception else Thrown.ERROR, is_certain=is_certain)
        passes_the_question_on = self._note_answers(body, at_worst, loaded)
        precaution = "" if passes_the_question_on else self._precaution(body, questions, at_worst, at_best)
        is_guard = bool(at_worst.returned_knowingly and not at_worst.failing) and any(
            at in loaded.reached and (body.member, at) not in self.loads for at in may
        )
        return Effect(at_worst, at_best, precaution, is_guard and not passes_the_question_on)
