"""Decides who needs a library, by following its failure from its own classes out to those that use them.

The classes of one project in one jar are a *party*. A party that asks whether the library has loaded, or catches the
failure, and then goes on, can do without it. One that only passes the question on leaves the decision to its users.
The application's own classes are held to more: each of their uses must be guarded.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from packager.binary.bytecode import CONSTRUCTOR, INITIALISER, Body, Kind, Member
from packager.jvm.jar import Jar
from packager.jvm.usage.effects import Effect, Effects, outermost
from packager.jvm.usage.references import References
from packager.systems.kinds import Os

PROJECT_DEPTH = 2  # classes whose packages start alike so far are of one project
MOST_ROUNDS = 6  # each leads one class further from the library
ROUNDS_FOR_DOUBTS = 2  # after these, a method is followed only if it is sure to fail
MOST_CLASSES = 300  # of one dependency; past that, a failure is no longer followed through it
PASSES_IN_A_CLASS = 8
FEW_CLASSES = 8
BINDING_SHARE = 0.1  # of a jar's classes. If more of them fail without a library, the jar is a binding of it
LARGE_JAR, SIDE_SHARE = 500, 0.02  # in a jar of so many classes, a feature that takes no more than this share is minor

_Failing = tuple[Body, Iterable[int]]  # a method, and the positions at which it fails


def project_of(class_name: str) -> str:
    return "/".join(class_name.split("/")[:-1][:PROJECT_DEPTH])


class NativeCode(NamedTuple):
    """The classes that stand directly on one library."""

    classes: frozenset[tuple[Jar, str]]  # their native methods are in it
    loaders: frozenset[tuple[Jar, str]]
    names: tuple[str, ...] = ()  # if set, only the loads of these names are its
    choices: tuple[Member, ...] = ()  # constants with which an application insists on the library


class OwnCode(NamedTuple):
    """What tells the application from its dependencies."""

    has: Callable[[Jar, str], bool]
    jars: Sequence[Jar]
    main_class: str
    is_certain: bool  # otherwise a manifest has suggested it, and many libraries have a Main-Class too


class Needed(Enum):
    NO = auto()
    BY_THE_APPLICATION = auto()
    BY_A_DEPENDENCY = auto()
    NOT_SHOWN = auto()  # no class decides it


class Need(NamedTuple):
    needed: Needed
    evidence: str = ""  # a clause, such as "a.B.open asks a.Native.isLoaded first"


@dataclass(eq=False)
class _Party:
    jar: Jar
    project: str
    is_home: bool = False  # it holds the native methods or the loader
    classes: set[str] = field(default_factory=set)
    effects: dict[Member, tuple[Body, Effect]] = field(default_factory=dict)

    def failing(self) -> Iterator[tuple[Body, Effect]]:
        return ((body, effect) for body, effect in self.effects.values() if effect.at_worst.failing)

    def _doubts_own_precautions(self) -> tuple[bool, bool]:
        """A binding asks and catches here and there, and is still of no use without its library.

        Returns whether that goes for this party's questions, and for its handlers.
        """
        dependent = {outermost(body.member.owner) for body, _ in self.failing()} if self.is_home else set()
        if len(dependent) <= FEW_CLASSES:
            return False, False
        return len(dependent) >= BINDING_SHARE * len(set(map(outermost, self.jar.class_names))), True

    @property
    def precaution(self) -> str:
        doubts_questions, doubts_handlers = self._doubts_own_precautions()
        effects = sorted(
            ((member, each) for member, (_, each) in self.effects.items()), key=lambda each: not each[1].has_another_way
        )
        found = [f"{member.title} {effect.asks}" for member, effect in effects if effect.asks and not doubts_questions]
        found += (
            f"{member.title} {effect.catches}" for member, effect in effects if effect.catches and not doubts_handlers
        )
        if all(body.is_private for body, _ in self.failing()):
            found += (
                f"{member.title} calls it only if it has loaded"
                for member, effect in effects
                if effect.guards_native_code
            )
        return next(iter(found), "")


def _use(body: Body, positions: Iterable[int]) -> str:
    called = next(filter(lambda each: each.owner, (body.instructions[at].member for at in sorted(positions))), None)
    return f"{body.member.title} uses {called.title} unguarded" if called else f"{body.member.title} throws without it"


class Inquiry:
    """Follows the failure of one library on one OS."""

    def __init__(self, code: NativeCode, jars: Sequence[Jar], own: OwnCode, references: References, os: Os) -> None:
        self._code, self._jars, self._own, self._references = code, jars, own, references
        self._os, self._effects = os, Effects(os)
        self._parties: dict[tuple[Jar, str], _Party] = {}
        for jar, name in sorted(code.classes | code.loaders, key=lambda each: (each[0].origin, each[1])):
            self._add_native_code(jar, name)
            party = self._party(jar, name)
            party.is_home = True
            party.classes.add(name)
        self._homes = list(self._parties.values())
        for party in self._homes:
            self._explore(party, set(party.classes))

    def _party(self, jar: Jar, name: str) -> _Party:
        return self._parties.setdefault((jar, project_of(name)), _Party(jar, project_of(name)))

    def _add_native_code(self, jar: Jar, name: str) -> None:
        code, bodies = self._code, self._references.code_of(jar, name).bodies
        natives = {(name, *method) for method in jar.classes[name][0].methods} if (jar, name) in code.classes else set()
        # An object's native methods are often called through an interface, so making one counts as a use.
        has_objects = any(body.member in natives and not body.is_static for body in bodies)
        for body in bodies:
            if body.member in natives or (has_objects and body.member.name == CONSTRUCTOR):
                self._effects.add_native(body.member)
        for load in self._references.loads_of(jar, name, self._os):
            if not code.names or not set(code.names).isdisjoint(load.names):
                self._effects.add_load(load)

    def _study(self, party: _Party, name: str, *, is_strict: bool) -> bool:
        """Studies a class until nothing in it changes. Returns whether anything has."""
        effects, (superclass, bodies) = self._effects, self._references.code_of(party.jar, name)
        effects.superclasses[name] = superclass
        party.classes.add(name)
        at_first = before = effects.facts_about(name)
        for _ in range(PASSES_IN_A_CLASS):
            for body in bodies:
                party.effects.pop(body.member, None)
                if effect := effects.study(body, counts_any_path=is_strict):
                    party.effects[body.member] = body, effect
            if before == (before := effects.facts_about(name)):
                break
        return before != at_first

    def _explore(self, party: _Party, first: set[str], *, is_strict: bool = False) -> None:
        """Studies these classes, then those of the party that use them, and so on."""
        changed = first | {name for name in sorted(first) if self._study(party, name, is_strict=is_strict)}
        for number in range(MOST_ROUNDS):
            if not is_strict and len(party.classes) > MOST_CLASSES:
                return
            if not is_strict and (party.precaution or number >= ROUNDS_FOR_DOUBTS):
                changed = {name for name in changed if self._effects.is_certain_about(name)}
            users = self._references.users_of(changed, party.jar) if changed else ()
            ours = [name for name in users if project_of(name) == party.project]
            changed = {name for name in ours if self._study(party, name, is_strict=is_strict)}

    def _affected(self, parties: Iterable[_Party]) -> set[str]:
        return {name for party in parties for name in party.classes if self._effects.facts_about(name)}

    def _using(self, names: set[str], jar: Jar, *, are_own: bool) -> Iterator[_Party]:
        """Explores and yields the parties in a jar that use these classes."""
        users: dict[_Party, set[str]] = {}
        for name in self._references.users_of(names, jar) if names else ():
            party = self._party(jar, name)
            if self._own.has(jar, name) == are_own and (are_own or not party.is_home):
                users.setdefault(party, set()).add(name)
        for party, first in users.items():
            self._explore(party, first | (party.classes if are_own else set()), is_strict=are_own)
            yield party

    def _is_guarded(self, body: Body, party: _Party) -> bool:
        """Tells whether a failing method has callers, which have then been studied in their turn.

        A method of an object is guarded if the object is made only where the library has loaded.
        """
        member = body.member
        is_of_an_object = not body.is_static and member.name != CONSTRUCTOR
        is_made = is_made_anyway = False
        for caller in (each for name in party.classes for each in self._references.code_of(party.jar, name).bodies):
            effect = party.effects.get(caller.member, (caller, None))[1]
            for at, instruction in enumerate(caller.instructions):
                if caller is not body and member in self._effects.started_by(caller, at):
                    return True
                if is_of_an_object and instruction.kind == Kind.NEW and instruction.member.owner == member.owner:
                    is_made = True
                    is_made_anyway |= effect is None or at in effect.at_best.reached
        return is_made and not is_made_anyway

    def _innermost_use(self, body: Body, positions: Iterable[int], failing: Sequence[_Failing]) -> str:
        """Follows the application's calls of its own methods, to the one that a reader would have to change."""
        others = [each for each in failing if each[0] is not body]
        started = self._effects.started_by(body, min(positions))
        inner = next((each for each in others if each[0].member in started), None)
        return self._innermost_use(*inner, others) if inner else _use(body, positions)

    def _unguarded_use(self, party: _Party, *, is_all_own: bool) -> str:
        failing = [(body, effect.at_best.failing) for body, effect in party.effects.values() if effect.at_best.failing]
        for body, positions in failing:
            if body.member.owner == self._own.main_class and body.member.name in ("main", INITIALISER):
                return self._innermost_use(body, positions, failing)
        own = (each for each in failing if is_all_own and self._own.has(party.jar, each[0].member.owner))
        return next((_use(body, positions) for body, positions in own if not self._is_guarded(body, party)), "")

    def by_the_application(self) -> Need:
        """Asks only the application's own classes, about all that has been explored so far."""
        for choice in self._code.choices:
            self._effects.add_native(choice)
        affected = self._affected(self._parties.values()) | {choice.owner for choice in self._code.choices}
        precautions: list[str] = []
        had_precaution = {party for party in self._homes if party.precaution}
        for party in (each for jar in self._own.jars for each in self._using(affected, jar, are_own=True)):
            # A library that has a Main-Class is still a library, and guards its native code in ways of its own.
            is_a_library = party.is_home and (party in had_precaution or not self._own.is_certain)
            is_all_own = not is_a_library or any(map(party.jar.is_in_class_folder, party.classes))
            if use := self._unguarded_use(party, is_all_own=is_all_own):
                return Need(Needed.BY_THE_APPLICATION, use)
            guards = (
                member
                for member, (_, effect) in party.effects.items()
                if effect.guards_native_code or effect.at_best.asked
            )
            if is_all_own:
                precautions += filter(None, [party.precaution])
                precautions += (f"{member.title} goes on without it" for member in guards)
        return Need(Needed.NO, precautions[0]) if precautions else Need(Needed.NOT_SHOWN)

    def by_dependencies(self) -> Need:
        undecided, precautions = list(self._homes), list[str]()
        for party in undecided:
            if party.precaution:
                precautions.append(party.precaution)
            elif party.is_home or any(answer.owner in party.classes for answer in self._effects.answers):
                affected = self._affected([party])
                for user in (each for jar in self._jars for each in self._using(affected, jar, are_own=False)):
                    if user not in undecided:
                        undecided.append(user)
                    if need := self._need_of(user):
                        return need
        evidence = precautions[0] if precautions else next(self._lookups_by_name(), "")
        return Need(Needed.NO, evidence) if evidence else Need(Needed.NOT_SHOWN)

    def _lookups_by_name(self) -> Iterator[str]:
        """Another project that finds a library's `isAvailable` class by reflection has it as an option."""
        asked_classes = dict.fromkeys(each.owner for each in self._effects.answers if each.descriptor == "()Z")
        for asked, home in itertools.product(asked_classes, self._homes):
            other_jars = [jar for jar in self._jars if jar is not home.jar] if asked in home.classes else []
            for user in (name for jar in other_jars for name in self._references.looking_up(asked, jar)):
                if project_of(user) != home.project:
                    yield f"{Member(user).title} only looks for {Member(asked).title} by its name"

    def _need_of(self, user: _Party) -> Need | None:
        """Returns the need of a party that uses the library, and neither asks nor lets its own users ask."""
        if user.precaution or any(answer.owner in user.classes for answer in self._effects.answers):
            return None

        def is_indirect(failing: tuple[Body, Effect]) -> bool:
            called = {failing[0].instructions[at].member.owner for at in failing[1].at_worst.failing}
            return called <= {"", *user.classes}

        uses = (_use(body, effect.at_worst.failing) for body, effect in sorted(user.failing(), key=is_indirect))
        return next((Need(Needed.BY_A_DEPENDENCY, f"{use}, in {user.jar.name}") for use in uses), None)

    def need(self) -> Need:
        of_dependencies = self.by_dependencies()
        for party in self._parties.values():
            if not party.precaution:
                self._effects.must_fail.update(body.member for body, _ in party.failing())
        of_the_application = self.by_the_application()
        order = (Needed.BY_THE_APPLICATION, Needed.BY_A_DEPENDENCY, Needed.NO, Needed.NOT_SHOWN)
        return min(of_the_application, of_dependencies, key=lambda each: order.index(each.needed))

    def is_reached(self) -> bool:
        """Tells whether any code runs into the library on this OS."""
        return bool(self._effects.may_fail)

    def use_for_this_os(self) -> str:
        """Names a method that tests for this OS, and then cannot avoid the library."""
        native = {outermost(name) for _, name in self._code.classes}
        for body, effect in (each for party in self._homes for each in party.failing()):
            paths = effect.at_best
            if paths.has_tested_the_os and not paths.can_return and not paths.asked and paths.failing:
                called = body.instructions[min(paths.failing)].member
                if outermost(body.member.owner) not in native and outermost(called.owner) in native:
                    return _use(body, paths.failing)
        return ""

    def minor_feature(self) -> str:
        """Describes a library that a few classes of a large jar use, and that its other classes can pass by."""
        everything = {outermost(name) for party in self._homes for name in party.jar.class_names}
        failing = [each for party in self._homes for each in party.failing()]
        dependent = {outermost(body.member.owner) for body, effect in failing if effect.at_best.failing}
        choosing = (body.member for body, effect in failing if effect.at_best.failing and effect.at_best.can_return)
        if len(everything) < LARGE_JAR or len(dependent) > SIDE_SHARE * len(everything):
            return ""
        effects = (each for party in self._homes for each in party.effects.values())
        caught = (body.member for body, effect in effects if effect.at_worst.caught)
        catching = (member for member in caught if outermost(member.owner) not in dependent)
        counts = f"only {len(dependent)} of {len(everything):,} classes depend on it"
        ways = [f"{member.title} uses it only in some cases" for member in choosing]
        ways += (f"{member.title} catches the failure" for member in catching)
        return f"{counts}, and {ways[0]}" if ways else ""
