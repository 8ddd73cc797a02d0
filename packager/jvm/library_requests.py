"""Finds where a class loads a library, and under which names. The loaders are in `jar-words.toml`."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from packager.binary.bytecode import Body, Instruction, Kind, Member
from packager.jvm.jar_words import LoaderKind, jar_words
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system

STRING = "Ljava/lang/String;"
_MAP_LIBRARY_NAME = Member("java/lang/System", "mapLibraryName", f"({STRING}){STRING}")
_PROPERTY_OR_DEFAULT = Member("java/lang/System", "getProperty", f"({STRING}{STRING}){STRING}")
_LIBRARY_ENDING = re.compile(r"\.(so(\.[\d.]+)?|dll|drv|dylib)$")
_PUSHES_ONLY = (Kind.OTHER, Kind.FALSE, Kind.TRUE, Kind.LOAD)
MOST_STEPS = 3  # from a load, through fields and methods, to the constant that names its library

BodiesOf = Callable[[str], Sequence[Body]]  # gives the methods of a class, or none if it cannot be read
ReachedIn = Callable[[Body], Container[int]]  # gives the positions of the instructions that can run


class Load(NamedTuple):
    loader: LoaderKind
    names: tuple[str, ...]  # one of them is asked for. There is none if the name is worked out at run time
    method: Member
    position: int
    is_a_file_name: bool = False  # otherwise the loader adds `lib` and `.so`
    properties: tuple[str, ...] = ()  # a system property whose name ends in one of these may replace the names

    @property
    def throws_error(self) -> bool:
        return self.loader != LoaderKind.FOREIGN

    @property
    def takes_a_version(self) -> bool:
        """Without libz.so, these loaders take libz.so.1."""
        return self.loader in (LoaderKind.JNA, LoaderKind.JNR)

    def file_name(self, name: str, on: Os) -> str:
        is_whole = self.is_a_file_name or (self.takes_a_version and _LIBRARY_ENDING.search(name))
        return name if is_whole else operating_system(on).library_name.format(name)

    def takes(self, candidate: str, name: str, on: Os) -> bool:
        """Tells whether the loader would take a file of this name, when it is asked for that one."""
        fold = operating_system(on).fold
        candidate, wanted = fold(candidate).replace(".jnilib", ".dylib"), fold(self.file_name(name, on))
        return candidate == wanted or (self.takes_a_version and candidate.startswith(f"{wanted}."))


@cache
def _signs_of_loaders() -> dict[bytes, list[bytes]]:
    """Returns the loading methods of each class. A name is stored after its length."""
    signs: dict[bytes, list[bytes]] = {}
    for owner, methods in (each for loaders in jar_words().loaders.values() for each in loaders.items()):
        start = next((known for known in signs if owner.encode().startswith(known)), owner.encode())
        signs.setdefault(start, []).extend(len(method).to_bytes(2) + method.encode() for method in methods)
    return signs


def may_load(data: bytes) -> bool:
    """Is never wrong when it says no, and is many times faster than reading the class."""
    for owner, methods in _signs_of_loaders().items():
        if owner in data and any(method in data for method in methods):
            return True
    return False


def loader_called(owner: str, method_name: str) -> LoaderKind | None:
    """Shading may have put a prefix before the class's name."""
    for kind, loaders in jar_words().loaders.items():
        if any(owner.endswith(known) and method_name in methods for known, methods in loaders.items()):
            return kind
    return None


def _is_another_argument(instruction: Instruction) -> bool:
    is_plain_value = instruction.kind in (Kind.READ, Kind.CALL) and STRING not in instruction.member.descriptor
    return is_plain_value or instruction.kind in _PUSHES_ONLY


def _source_of_name(code: Sequence[Instruction], call: int) -> int:
    """Returns the position of the instruction that pushes a call's string. Other arguments may follow it."""
    parameters = code[call].member.descriptor.partition(")")[0]
    at, others = call - 1, parameters.partition(STRING)[2].count(";")
    while at > 0 and others and _is_another_argument(code[at]):
        at, others = at - 1, others - 1
    return at


class _NameFinder:
    """Follows a string back to the constants that it may be."""

    def __init__(self, bodies_of: BodiesOf, reached_in: ReachedIn | None) -> None:
        self._bodies_of, self._reached_in = bodies_of, reached_in
        self.properties: list[str] = []

    def names_at(self, body: Body, last: int, steps: int = MOST_STEPS) -> tuple[str, ...]:
        """Returns the string at a position, and the others of a choice such as `isWindows() ? "msvcrt" : "c"`."""
        code = body.instructions
        joining = [at - 1 for at in range(1, last) if code[at].kind == Kind.JUMP and code[at].targets == (last + 1,)]
        choices = self._that_can_run([(body, at) for at in (*joining, last)])
        return _all_or_none([self._pushed_by(body, at, steps) for _, at in choices])

    def _that_can_run(self, places: list[tuple[Body, int]]) -> list[tuple[Body, int]]:
        if len(places) < 2 or not self._reached_in:
            return places
        return [(body, at) for body, at in places if at in self._reached_in(body)] or places

    def _pushed_by(self, body: Body, position: int, steps: int) -> tuple[str, ...]:
        instruction = body.instructions[position]
        if instruction.kind == Kind.TEXT:
            return (instruction.text,)
        if not steps or not instruction.is_static:
            return ()
        if instruction.member == _PROPERTY_OR_DEFAULT:
            self.properties += (each.text for each in body.instructions[:position] if "." in each.text)
            return self.names_at(body, position - 1, steps - 1)
        sources = self._that_can_run(list(self._sources(instruction)))
        return _all_or_none([self.names_at(other, at - 1, steps - 1) for other, at in sources])

    def _sources(self, instruction: Instruction) -> Iterator[tuple[Body, int]]:
        """Yields where a static field is written, or where a static method without parameters returns."""
        member = instruction.member
        for body in self._bodies_of(member.owner) if member.descriptor in (STRING, f"(){STRING}") else ():
            for at, each in enumerate(body.instructions):
                is_written = each.kind == Kind.WRITE and each.member == member
                if is_written or (each.kind == Kind.RETURN and body.member == member):
                    yield body, at


def _all_or_none(choices: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in choices for name in names)) if all(choices) else ()


def _load_at(body: Body, position: int, loader: LoaderKind, finder: _NameFinder) -> tuple[Load, bool]:
    """Also tells whether the name is the method's own first parameter."""
    code = body.instructions
    if STRING not in code[position].member.descriptor.partition(")")[0]:
        return Load(loader, (), body.member, position), False
    source = _source_of_name(code, position)
    is_mapped = code[source].member == _MAP_LIBRARY_NAME
    source -= is_mapped
    is_a_file_name = loader in (LoaderKind.FOREIGN, LoaderKind.PATH) and not is_mapped
    is_passed_on = body.is_static and body.member.descriptor.startswith(f"({STRING})") and code[source].variable == 0
    is_changed = any(each.kind == Kind.STORE and each.variable == 0 for each in code)
    load = Load(loader, finder.names_at(body, source), body.member, position, is_a_file_name)
    return load, is_passed_on and not is_changed


def _calls(bodies: Sequence[Body]) -> Iterator[tuple[Body, int, Member]]:
    for body in bodies:
        yield from ((body, at, each.member) for at, each in enumerate(body.instructions) if each.kind == Kind.CALL)


def loads_in(bodies: Sequence[Body], bodies_of: BodiesOf, reached_in: ReachedIn | None = None) -> Iterator[Load]:
    """Yields a class's loads. One in a helper such as `load(String name)` gets each name that the class passes."""
    for body, position, called in _calls(bodies):
        if loader := loader_called(called.owner, called.name):
            finder = _NameFinder(bodies_of, reached_in)
            load, is_in_a_helper = _load_at(body, position, loader, finder)
            callers = [each for each in _calls(bodies) if each[2] == body.member] if is_in_a_helper else []
            given = dict.fromkeys(finder.names_at(caller, at - 1) for caller, at, _ in callers)
            for names in given or [load.names]:
                yield load._replace(names=names, properties=tuple(finder.properties))
