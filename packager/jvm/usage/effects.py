"""What a failed load does to methods: which of them fail, which tell of it, and which go on without the library."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from packager.binary.bytecode import CONSTRUCTOR, INITIALISER, NAMES_IN_LAMBDAS, Body, Instruction, Kind, Member
from packager.jvm.jar_words import LoaderKind
from packager.jvm.library_requests import Load
from packager.jvm.usage.os_tests import os_tests_in
from packager.jvm.usage.paths import LOAD_ERRORS, Paths, Source, Thrown, Value, follow, simple_name
from packager.systems.kinds import Os

_STARTS_CODE = (Kind.CALL, Kind.READ, Kind.NEW, Kind.LAMBDA)
_IS_NO_WORK = re.compile(r"^java/lang/|^java/io/PrintStream|(?i:log)[^/]*(/|$)")
_FOR_NAME = ("java/lang/Class", "forName")
FOR_NAME_ARGUMENTS = 5  # how many instructions before its call the name may be pushed


def initialiser_of(class_name: str) -> Member:
    return Member(class_name, INITIALISER, "()V")


def outermost(class_name: str) -> str:
    return class_name.partition("$")[0]


def _is_a_status(descriptor: str) -> bool:
    return descriptor == "Z" or descriptor.endswith(("Throwable;", "Error;", "Exception;"))


def _has_another_way(body: Body, failed: Paths, loaded: Paths) -> bool:
    instead = (body.instructions[at].member.owner for at in failed.reached - loaded.reached)
    return any(owner and not _IS_NO_WORK.search(owner) for owner in instead)


class Effect(NamedTuple):
    """What the failure does to one method."""

    at_worst: Paths  # if every call that may fail does
    at_best: Paths  # if only those fail that must
    asks: str = ""  # how it goes on without the library, if it asks first; completes "<method> ..."
    catches: str = ""  # the same, if it catches the failure
    guards_native_code: bool = False  # it asks, and then calls native code or not
    has_another_way: bool = False  # it runs other code in place of the library


class Effects:
    """Grows as methods are studied. A method must be studied again after anything that it calls has changed."""

    def __init__(self, os: Os) -> None:
        self._os = os
        self.may_fail: dict[Member, Thrown] = {}
        self.must_fail: set[Member] = set()
        self.answers: dict[Member, bool] = {}  # what a method returns, or a field holds, after a failed load
        self.superclasses: dict[str, str] = {}
        self.choices: set[Member] = set()  # constants that insist on the library, if the application names them
        self.own_classes: set[str] = set()
        self._loads: dict[tuple[Member, int], Thrown] = {}  # the calls that load the library, by method and position
        self._loading_classes: set[str] = set()
        self._used_classes: set[str] = set()  # those through which the library is called
        self._natives: set[Member] = set()
        self._uses: set[Member] = set()  # the failing methods that lead to one of those classes
        self._studied: dict[Member, tuple[object, Effect | None]] = {}  # with what was known of its callees
        self._named: dict[Member, set[str]] = {}  # the classes that each method refers to
        self._members: defaultdict[str, set[Member]] = defaultdict(set)  # of which something is known, by class

    def add_native(self, member: Member) -> None:
        self._natives.add(member)
        self._uses.add(member)
        self._used_classes.add(member.owner)
        self._note_failure(member, Thrown.ERROR, is_certain=True)

    def add_load(self, load: Load) -> None:
        """Through JNA and its like, a library is called by way of the class that loads it."""
        self._loads[load.method, load.position] = Thrown.ERROR if load.throws_error else Thrown.EXCEPTION
        self._loading_classes.add(load.method.owner)
        self._used_classes.update([] if load.loader in (LoaderKind.PATH, LoaderKind.JAVA) else [load.method.owner])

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
            if member not in self.choices or body.member.owner in self.own_classes:
                yield member
        elif each.member[:2] == _FOR_NAME:
            names = (earlier.text for earlier in body.instructions[max(position - FOR_NAME_ARGUMENTS, 0) : position])
            yield from (initialiser_of(name.replace(".", "/")) for name in names if name)

    def _inner_code(self, body: Body, instruction: Instruction) -> Iterator[Member]:
        """Yields the lambdas and the anonymous classes' methods that a method makes, and may well run at once."""
        owner, name, _ = body.member
        if instruction.kind == Kind.LAMBDA:
            start = f"lambda${NAMES_IN_LAMBDAS.get(name, name)}$"
            yield from (each for each in self._members.get(owner, ()) if each.name.startswith(start))
        elif instruction.member.name == CONSTRUCTOR and instruction.member.owner.rpartition("$")[2].isdigit():
            yield from self._members.get(instruction.member.owner, ())

    def started_by(self, body: Body, position: int) -> list[Member]:
        return [*self._runs(body, position), *self._inner_code(body, body.instructions[position])]

    def _throwing(self, body: Body) -> tuple[dict[int, Thrown], dict[int, Thrown]]:
        """Returns the instructions that may throw, and those that must."""
        may, must = {}, {}
        for position, instruction in enumerate(body.instructions):
            if instruction.kind not in _STARTS_CODE:
                continue
            started = self.started_by(body, position)
            if thrown := self._loads.get((body.member, position)):
                may[position] = must[position] = thrown
            elif member := next((each for each in started if each in self.may_fail), None):
                may[position] = Thrown.ERROR if member.name == INITIALISER else self.may_fail[member]
                if not self.must_fail.isdisjoint(self._runs(body, position)):
                    must[position] = may[position]
        return may, must

    def _questions(self, body: Body) -> dict[int, Member]:
        reading = ((at, each) for at, each in enumerate(body.instructions) if each.kind in (Kind.CALL, Kind.READ))
        declared = ((at, self._declared(each.member)) for at, each in reading if each.member.owner in self.superclasses)
        return {at: member for at, member in declared if member in self.answers} | self._reflective_questions(body)

    def _reflective_questions(self, body: Body) -> dict[int, Member]:
        """Finds `(Boolean) Class.forName("a.B").getMethod("isAvailable").invoke(null)`."""
        texts = {each.text for each in body.instructions} if _FOR_NAME[0] in self._named[body.member] else set()
        members = (each for text in sorted(texts) for each in sorted(self._members.get(text.replace(".", "/"), ())))
        asked = next((each for each in members if each in self.answers and each.name in texts), None)
        return {at: asked for at, each in enumerate(body.instructions) if asked and each.member.name == "booleanValue"}

    def _note_answers(self, body: Body, failed: Paths, loaded: Paths) -> bool:
        """Notes the result and the fields that tell whether the library has loaded. Returns whether any does.

        A method that has met the failure itself may say so in any way. Otherwise only a plain question counts.
        """
        has_met_it = bool(failed.caught) or failed.has_tested_the_os
        member, found = body.member, {}
        is_a_question = member.descriptor.startswith("()") and _is_a_status(member.descriptor[2:])
        if has_met_it and body.is_static and member.descriptor.endswith(")Z"):
            found[member] = failed.returned_knowingly or failed.returned, loaded.returned
        elif is_a_question or (body.is_static and member.descriptor.endswith(")Z")):
            found[member] = failed.returned, loaded.returned
        for field in {each.member for each in body.instructions if each.kind == Kind.WRITE and each.is_static}:
            may_tell = _is_a_status(field.descriptor) or (has_met_it and member.name == INITIALISER)
            if may_tell and outermost(field.owner) == outermost(member.owner):
                written = failed.written_knowingly[field] or failed.written[field] or {False}
                found[field] = written, loaded.written[field] or {False}
        is_telling = False
        for each, (if_failed, if_loaded) in found.items() if failed.can_return else ():
            if if_failed in ({True}, {False}) and if_loaded - if_failed:
                self.answers.setdefault(each, True in if_failed)
                self._members[each.owner].add(each)
                is_telling |= each == member or _is_a_status(each.descriptor)
        return is_telling

    def _is_a_use(self, body: Body, position: int) -> bool:
        """Tells whether an instruction uses the library, and is no mere step in loading it."""
        return any(each in self._uses for each in self.started_by(body, position))

    def _asks(self, body: Body, questions: dict[int, Member], failed: Paths, loaded: Paths) -> str:
        """The answer must decide between the library and something else. A line in a log is nothing else."""
        has_another_way = _has_another_way(body, failed, loaded)
        leaves_it_out = body.member.name != INITIALISER and any(
            self._is_a_use(body, at) for at in loaded.reached - failed.reached
        )
        for at, question in questions.items() if failed.asked and (has_another_way or leaves_it_out) else ():
            if at in failed.reached and outermost(question.owner) != outermost(body.member.owner):
                return f"asks {question.title} first"
        return ""

    def _catches(self, body: Body, failed: Paths) -> str:
        """A `catch (Throwable t)` counts only where a class picks an implementation, since many just write a log."""
        picks = body.member.name == INITIALISER or (body.is_static and body.member.descriptor.endswith(";"))
        for at, handler in failed.caught.items():
            is_another_class = outermost(body.instructions[at].member.owner) != outermost(body.member.owner)
            is_meant = simple_name(handler.caught) in LOAD_ERRORS or (
                picks and not handler.caught.endswith("Exception")
            )
            if is_another_class and is_meant and self._is_a_use(body, at):
                return f"catches the {simple_name(handler.caught)}"
        return ""

    def _may_concern(self, body: Body) -> bool:
        """Most methods name nothing that is known, and that is quickly seen."""
        if body.member not in self._named:
            self._named[body.member] = {each.member.owner for each in body.instructions}
        named = self._named[body.member]
        is_in_a_known_class = body.member.owner in self._members or body.member.owner in self._loading_classes
        return is_in_a_known_class or _FOR_NAME[0] in named or any(map(self._is_known, named))

    def _is_known(self, class_name: str) -> bool:
        return class_name in self._members or self.superclasses.get(class_name, "") in self._members

    def study(self, body: Body) -> Effect | None:
        """Returns None for a method that has nothing to do with the library."""
        if body.member in self._natives or not self._may_concern(body):
            return None
        (may, must), questions = self._throwing(body), self._questions(body)
        given = may, must, questions, [self._is_a_use(body, at) for at in may]
        if body.member not in self._studied or self._studied[body.member][0] != given:
            self.may_fail.pop(body.member, None)
            self.must_fail.discard(body.member)
            effect = self._effect(body, may, must, questions) if may or questions else None
            self._studied[body.member] = given, effect
        return self._studied[body.member][1]

    def _effect(
        self,
        body: Body,
        may: dict[int, Thrown],
        must: dict[int, Thrown],
        questions: dict[int, Member],
    ) -> Effect:
        if_failed = {at: Value(self.answers[each], Source.ANSWER) for at, each in questions.items()}
        if_failed |= os_tests_in(body, self._os)
        at_worst = follow(body, may, if_failed)
        at_best = at_worst if may == must else follow(body, must, if_failed)
        if failing := at_best.failing | at_worst.failing:
            is_certain = bool(at_best.failing) and not at_best.can_return
            thrown = Thrown.ERROR if Thrown.ERROR in failing.values() else Thrown.EXCEPTION
            self._note_failure(body.member, thrown, is_certain=is_certain)
            if body.member.owner in self._used_classes or any(self._is_a_use(body, at) for at in may) or at_worst.asked:
                self._uses.add(body.member)
        if not (questions or at_worst.caught or at_worst.has_tested_the_os):
            return Effect(at_worst, at_best)
        loaded = follow(body, {}, {at: Value(not self.answers[each]) for at, each in questions.items()})
        if self._note_answers(body, at_worst, loaded):
            return Effect(at_worst, at_best)
        goes_on = bool(at_worst.returned_knowingly or at_worst.has_tested_the_os) and not at_worst.failing
        is_a_guard = goes_on and any(at in loaded.reached and self._is_a_use(body, at) for at in may)
        going_on = [each for each in (at_best, at_worst) if each.returned_knowingly and not each.failing]
        asks = next(filter(None, (self._asks(body, questions, each, loaded) for each in going_on)), "")
        catches = next(filter(None, (self._catches(body, each) for each in going_on)), "")
        return Effect(at_worst, at_best, asks, catches, is_a_guard, _has_another_way(body, at_worst, loaded))
