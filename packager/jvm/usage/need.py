"""Reads who needs a library, by following its failure from its own classes out to those that use them.

A method that asks whether the library has loaded, or catches the failure, ends the trail. A failing method that nothing
is seen to call is a *loose end*. Whether one of those is ever entered cannot be read, unless it is `main`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from packager.binary.bytecode import CONSTRUCTOR, INITIALISER, Body, Kind, Member
from packager.findings import Needed
from packager.jvm.jar import Jar
from packager.jvm.usage.effects import Effect, Effects, outermost
from packager.jvm.usage.references import References
from packager.systems.kinds import Os

PROJECT_DEPTH = 2  # classes whose packages start alike so far are of one project
BUDGET = 250  # classes of dependencies. Past that, only a failure that is certain is followed, and as far again
PASSES_IN_A_CLASS = 8
OUT_OF_BUDGET = "too many classes use it for all of them to be followed"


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


class Need(NamedTuple):
    needed: Needed
    evidence: str  # a clause, such as "a.B.open asks a.Native.isLoaded first"


class Inquiry:
    """Follows the failure of one library on one OS."""

    def __init__(self, code: NativeCode, jars: Sequence[Jar], own: OwnCode, references: References, os: Os) -> None:
        self._jars, self._own, self._references, self._effects = jars, own, references, Effects(os)
        self._jar_of: dict[str, Jar] = {}  # of each class that was studied
        self._studied: dict[Member, tuple[Body, Effect]] = {}
        self._natives: list[Body] = []
        self._of_dependencies = 0
        self._unsearched: set[str] = {choice.owner for choice in code.choices}  # their users in other jars
        self._has_followed_all = False
        self._out_of_reach: set[str] = set()
        for choice in code.choices:
            self._effects.add_native(choice)
            self._effects.choices.add(choice)
        homes = defaultdict[Jar, set[str]](set)
        for jar, name in sorted(code.classes | code.loaders, key=lambda each: (each[0].origin, each[1])):
            self._add_native_code(code, jar, name, os)
            homes[jar].add(name)
        self.homes = list(homes)
        for jar, names in homes.items():
            self._explore(jar, names, changed=names)
        self._has_precaution = bool(self._precaution())
        goes_on = any(each.at_worst.caught and not each.at_worst.failing for _, each in self._studied.values())
        self.has_a_way_on = self._has_precaution or goes_on  # in the library's own jars

    def _add_native_code(self, code: NativeCode, jar: Jar, name: str, os: Os) -> None:
        bodies = self._references.code_of(jar, name).bodies
        natives = {(name, *method) for method in jar.classes[name][0].methods} if (jar, name) in code.classes else set()
        # An object's native methods are often called through an interface, so making one counts as a use.
        has_objects = any(body.member in natives and not body.is_static for body in bodies)
        for body in bodies:
            if body.member in natives or (has_objects and body.member.name == CONSTRUCTOR):
                self._effects.add_native(body.member)
                self._natives.append(body)
        for load in self._references.loads_of(jar, name, os):
            if not code.names or not set(code.names).isdisjoint(load.names):
                self._effects.add_load(load)

    # Following the failure

    def _study(self, jar: Jar, name: str) -> bool:
        """Studies a class until nothing in it changes. Returns whether anything has."""
        effects, (superclass, bodies) = self._effects, self._references.code_of(jar, name)
        effects.superclasses[name] = superclass
        self._of_dependencies += name not in self._jar_of and not self._own.has(jar, name)
        self._jar_of[name] = jar
        effects.own_classes.update([name] if self._own.has(jar, name) else [])
        at_first = before = effects.facts_about(name)
        for _ in range(PASSES_IN_A_CLASS):
            for body in bodies:
                self._studied.pop(body.member, None)
                if effect := effects.study(body):
                    self._studied[body.member] = body, effect
            if before == (before := effects.facts_about(name)):
                break
        return before != at_first

    def _worth_following(self, names: set[str]) -> set[str]:
        return names if self._of_dependencies <= BUDGET else set(filter(self._effects.is_certain_about, names))

    def _explore(self, jar: Jar, names: set[str], changed: set[str]) -> None:
        """Studies these classes, then those of their jar that use them, and so on."""
        while names:
            for name in sorted(names):
                is_affordable = self._of_dependencies <= 2 * BUDGET or name in self._jar_of or self._own.has(jar, name)
                if is_affordable and self._study(jar, name):
                    changed.add(name)
            self._unsearched |= changed
            names, changed = set(self._references.users_of(self._worth_following(changed), jar)), set()

    def _follow_into(self, jars: Sequence[Jar], names: set[str]) -> None:
        for jar in jars:
            if of_others := {name for name in names if self._jar_of.get(name) is not jar}:
                self._explore(jar, set(self._references.users_of(of_others, jar)), set())

    def _take_a_step(self) -> bool:
        """Goes on to the other jars. Returns False if there was nothing left to follow."""
        names, self._unsearched = self._worth_following(self._unsearched), set()
        self._follow_into(self._jars if self._of_dependencies <= 2 * BUDGET else self._own.jars, names)
        return bool(names)

    # What it shows

    def _precaution(self) -> str:
        effects = sorted(self._studied.items(), key=lambda each: not each[1][1].has_another_way)
        found = [f"{member.title} {effect.asks}" for member, (_, effect) in effects if effect.asks]
        found += (f"{member.title} {effect.catches}" for member, (_, effect) in effects if effect.catches)
        if all(body.is_private for body, effect in self._studied.values() if effect.at_worst.failing):
            guards = (member for member, (_, effect) in effects if effect.guards_native_code)
            found += (f"{member.title} calls it only if it has loaded" for member in guards)
        return next(iter(found), "")

    def _loose_ends(self) -> Iterator[tuple[Body, bool]]:
        """Yields each, and whether code that runs without the library makes or extends its class."""
        called, made, made_anyway = set[Member](), set[str](), set(self._effects.superclasses.values())
        for caller in (
            each for name, jar in self._jar_of.items() for each in self._references.code_of(jar, name).bodies
        ):
            effect = self._studied.get(caller.member, (caller, None))[1]
            for at, instruction in enumerate(caller.instructions):
                if effect and instruction.member.owner:
                    called.update(each for each in self._effects.started_by(caller, at) if each != caller.member)
                if instruction.kind == Kind.NEW:
                    made.add(owner := instruction.member.owner)
                    is_reached = effect is None or (at in effect.at_best.reached and not effect.at_best.failing)
                    made_anyway.update([owner] if is_reached else [])
        failing = [body for body, effect in self._studied.values() if effect.at_worst.failing]
        for body in (*failing, *([] if self._has_precaution else self._natives)):
            owner, is_of_an_object = body.member.owner, not body.is_static and body.member.name != CONSTRUCTOR
            is_guarded = is_of_an_object and owner in made and owner not in made_anyway and self._is_made_safely(owner)
            may_be_overridden = is_of_an_object and owner in made_anyway
            if (
                body.member not in called
                and not is_guarded
                and not (body.is_private and body.member not in self._studied)
            ):
                yield body, may_be_overridden or (is_of_an_object and owner in made)

    def _is_made_safely(self, class_name: str) -> bool:
        """No method that makes one goes on to fail, or else making one fails at once."""
        constructors = (body for body in self._references.code_of(self._jar_of[class_name], class_name).bodies)
        fails_at_once = any(
            each.member.name == CONSTRUCTOR and each.member in self._effects.must_fail for each in constructors
        )
        return fails_at_once or not any(
            each.kind == Kind.NEW and each.member.owner == class_name and at in effect.at_best.reached
            for body, effect in self._studied.values()
            for at, each in enumerate(body.instructions)
        )

    def _use_in(self, body: Body, seen: frozenset[Member] = frozenset()) -> str:
        """Follows the application's calls of its own methods, to the one that a reader would have to change."""
        if body.member not in self._studied:
            return f"{body.member.title} is a native method"
        effect = self._studied[body.member][1]
        at = min(effect.at_best.failing or effect.at_worst.failing)
        for inner in self._effects.started_by(body, at):
            is_own = inner in self._studied and self._own.has(self._jar_of[inner.owner], inner.owner)
            if is_own and inner not in seen and self._studied[inner][1].at_worst.failing:
                return self._use_in(self._studied[inner][0], seen | {inner})
        called = body.instructions[at].member
        return (
            f"{body.member.title} uses {called.title} unguarded"
            if called.owner
            else f"{body.member.title} throws without it"
        )

    def _is_within_reach(self, jar: Jar, class_name: str) -> bool:
        """Tells whether any chain of references may lead to a class from outside its jar."""
        found, latest = {class_name}, {class_name}
        while latest := set(self._references.users_of(latest - self._out_of_reach, jar)) - found:
            found |= latest
            if len(found) > BUDGET or any(self._own.has(jar, name) for name in latest):
                return True
        found -= self._out_of_reach
        others = (each for each in self._jars if each is not jar and found)
        if any(self._references.is_a_service(jar, name) for name in found):
            return True
        is_used = any(any(self._references.users_of(found, each)) for each in others)
        self._out_of_reach |= set() if is_used else found
        return is_used

    def _doubt(self, is_asked_about: Callable[[Jar], bool]) -> str:
        """Names a loose end that something may enter: the application's own, if it has one."""
        own_classes = self._effects.own_classes
        for body, is_made in sorted(self._loose_ends(), key=lambda each: each[0].member.owner not in own_classes):
            name = body.member.owner
            jar = self._jar_of[name]
            if self._own.has(jar, name) and self._own.main_class and body.member not in self._studied:
                continue  # a native method of the application's own, which it never calls
            is_offered = self._own.has(jar, name) or self._references.is_a_service(jar, name) or is_asked_about(jar)
            if is_offered or (is_made and self._is_within_reach(jar, name)):
                return f"{self._use_in(body)}, in {jar.name}, and whether that runs cannot be read"
        return OUT_OF_BUDGET if self._of_dependencies > BUDGET else ""

    def certain_failure(self) -> str:
        """Names a call by which the application's own classes are sure to fail."""
        while self._own.jars and not self._has_followed_all and self._take_a_step():
            pass
        self._has_followed_all = bool(self._own.jars)
        main_class = self._own.main_class
        if main_class:
            starts = [body for body, _ in self._studied.values() if body.member.owner == main_class]
            starts = [body for body in starts if body.member.name in ("main", INITIALISER)]
        else:  # then its classes are there to be called from outside
            starts = [body for body, _ in self._loose_ends()] if self._own.jars else []
            starts = [body for body in starts if self._own.has(self._jar_of[body.member.owner], body.member.owner)]
        return next((self._use_in(body) for body in starts if body.member in self._effects.must_fail), "")

    def is_guarded_by_the_application(self) -> bool:
        """Call it after `certain_failure`."""
        own = [
            effect
            for member, (_, effect) in self._studied.items()
            if self._own.has(self._jar_of[member.owner], member.owner)
        ]
        return any(each.at_worst.caught or each.at_worst.asked or each.at_worst.has_tested_the_os for each in own)

    def is_asked_for(self) -> bool:
        """Tells whether some class asks if the library has loaded."""
        while not (is_asked := any(each.at_worst.asked for _, each in self._studied.values())) and self._take_a_step():
            pass
        return is_asked

    def need(self, is_asked_about: Callable[[Jar], bool]) -> Need:
        """Tells the optional from the undecided."""
        while not (doubt := self._doubt(is_asked_about)) and self._take_a_step():
            pass
        if doubt:
            return Need(Needed.UNDECIDED, doubt)
        guards = (member for member, (_, each) in self._studied.items() if each.at_worst.caught or each.at_worst.asked)
        evidence = self._precaution() or next((f"{member.title} goes on without it" for member in guards), "")
        return Need(Needed.OPTIONAL, evidence or "nothing on this system refers to the code that uses it")

    def use_for_this_os(self) -> str:
        """Names a method that tests for this OS, and then cannot avoid the library."""
        native = {outermost(body.member.owner) for body in self._natives}
        for body, effect in self._studied.values():
            paths = effect.at_best
            if paths.has_tested_the_os and not paths.can_return and not paths.asked and paths.failing:
                called = body.instructions[min(paths.failing)].member
                if outermost(body.member.owner) not in native and outermost(called.owner) in native:
                    return self._use_in(body)
        return ""
