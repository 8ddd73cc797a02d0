"""Follows every path through one method, as it would run if a library had loaded, or if it had not.

Only truth is tracked: whether the value on top of the stack, or in a local variable, is false or null. That is enough
to follow `if (isAvailable())`, and a flag that a `catch` block sets.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from packager.binary.bytecode import Body, Handler, Instruction, Kind, Member

MOST_STATES = 50_000  # of one method. Past that, local variables are no longer tracked
LOAD_ERRORS = ("UnsatisfiedLinkError", "LinkageError", "NoClassDefFoundError", "ExceptionInInitializerError")
_ANY_ERROR = ("", "Throwable", "Error", *LOAD_ERRORS)
_USES_A_TRUTH = (Kind.IF_FALSE, Kind.IF_TRUE, Kind.WRITE, Kind.STORE, Kind.RETURN, Kind.THROW)
_ENDS_THE_PROCESS = (Member("java/lang/System", "exit", "(I)V"), Member("java/lang/Runtime", "halt", "(I)V"))


class Thrown(Enum):
    ERROR = auto()  # which `catch (Exception e)` lets through
    EXCEPTION = auto()


class Source(Enum):
    CODE = auto()
    OS_TEST = auto()
    ANSWER = auto()  # it tells whether the library has loaded
    CAUGHT = auto()  # it is the error of the failed load


class Value(NamedTuple):
    truth: bool
    source: Source = Source.CODE


class _State(NamedTuple):
    position: int
    top: Value | None = None
    variables: frozenset[tuple[int, Value]] = frozenset()
    knows: bool = False  # this path has caught the failure, or has asked

    def at(self, position: int, top: Value | None = None) -> "_State":
        return _State(position, top, self.variables, self.knows)


@dataclass
class Paths:
    """What the paths through a method do. A truth is None where it is not known."""

    reached: set[int] = field(default_factory=set)
    failing: dict[int, Thrown] = field(default_factory=dict)  # the instructions at which a failure leaves the method
    can_return: bool = False
    has_tested_the_os: bool = False
    asked: set[int] = field(default_factory=set)  # the branches that an answer has decided
    caught: dict[int, Handler] = field(default_factory=dict)  # by the instruction that threw
    returned: set[bool | None] = field(default_factory=set)
    returned_knowingly: set[bool | None] = field(default_factory=set)
    written: defaultdict[Member, set[bool | None]] = field(default_factory=lambda: defaultdict(set))
    written_knowingly: defaultdict[Member, set[bool | None]] = field(default_factory=lambda: defaultdict(set))


def simple_name(class_name: str) -> str:
    return class_name.rpartition("/")[2]


class _Walk:
    def __init__(self, body: Body, throwing: Mapping[int, Thrown], values: Mapping[int, Value]) -> None:
        self._body, self._throwing, self._values = body, throwing, values
        self.paths = Paths()
        pairs = zip(body.instructions, body.instructions[1:], strict=False)
        self._tracked = {load.variable for load, use in pairs if load.kind == Kind.LOAD and use.kind in _USES_A_TRUTH}

    def _throw(self, state: _State, thrown: Thrown) -> Iterator[_State]:
        for handler in self._body.handlers:
            if state.position in handler.covered and (
                thrown == Thrown.EXCEPTION or simple_name(handler.caught) in _ANY_ERROR
            ):
                if handler.caught:
                    self.paths.caught[state.position] = handler
                yield _State(handler.start, Value(truth=True, source=Source.CAUGHT), state.variables, knows=True)
                return
        self.paths.failing[state.position] = thrown

    def _kind_of_throw(self, state: _State) -> Thrown:
        """A method that has learnt of the failure throws the error again, or something of its own."""
        if state.top and state.top.source != Source.CODE:
            return Thrown.ERROR
        earlier = reversed(self._body.instructions[: state.position])
        made = next((each.member.owner for each in earlier if each.member.owner.endswith(("Error", "Exception"))), "")
        return Thrown.EXCEPTION if made.endswith("Exception") else Thrown.ERROR

    def _branch(self, state: _State, instruction: Instruction) -> Iterator[_State]:
        jumping, going_on = state.at(instruction.targets[0]), state.at(state.position + 1)
        if state.top is None:
            yield from (jumping, going_on)
            return
        taken = jumping if state.top.truth == (instruction.kind in (Kind.IF_TRUE, Kind.IF_SAME)) else going_on
        self.paths.has_tested_the_os |= state.top.source == Source.OS_TEST
        if state.top.source == Source.ANSWER:
            self.paths.asked.add(state.position)
        yield taken._replace(knows=True) if state.top.source == Source.ANSWER else taken

    def _store(self, state: _State, variable: int, value: Value | None) -> _State:
        variables = {each for each in state.variables if each[0] != variable}
        if value and variable in self._tracked:
            variables.add((variable, value))
        return _State(state.position + 1, None, frozenset(variables), state.knows)

    def _note_result(self, state: _State, instruction: Instruction) -> None:
        paths, truth = self.paths, state.top.truth if state.top else None
        knows = state.knows or (state.top is not None and state.top.source == Source.ANSWER)
        if instruction.kind == Kind.RETURN:
            paths.can_return = True
            paths.returned.add(truth)
            paths.returned_knowingly.update([truth] if knows else [])
        else:
            paths.written[instruction.member].add(truth)
            paths.written_knowingly[instruction.member].update([truth] if knows else [])

    def _after(self, state: _State, instruction: Instruction) -> Iterator[_State]:  # noqa: C901 - one case for each kind
        following = state.position + 1
        match instruction.kind:
            case _ if state.position in self._throwing:
                yield from self._throw(state, self._throwing[state.position])
            case Kind.THROW if state.knows:
                yield from self._throw(state, self._kind_of_throw(state))
            case Kind.THROW:
                pass
            case Kind.CALL if instruction.member in _ENDS_THE_PROCESS:
                self.paths.failing.update({state.position: Thrown.ERROR} if state.knows else {})
            case Kind.RETURN | Kind.WRITE:
                self._note_result(state, instruction)
                yield from [state.at(following)] if instruction.kind == Kind.WRITE else []
            case Kind.FALSE | Kind.TRUE:
                yield state.at(following, Value(instruction.kind == Kind.TRUE))
            case Kind.LOAD:
                yield state.at(following, dict(state.variables).get(instruction.variable))
            case Kind.STORE | Kind.INCREMENT:
                yield self._store(state, instruction.variable, state.top if instruction.kind == Kind.STORE else None)
            case Kind.IF_FALSE | Kind.IF_TRUE:
                yield from self._branch(state, instruction)
            case Kind.IF_SAME | Kind.IF_DIFFERENT if state.top and state.top.source == Source.OS_TEST:
                yield from self._branch(state, instruction)
            case Kind.JUMP if len(instruction.targets) == 1:
                yield state.at(instruction.targets[0], state.top)
            case Kind.JUMP:
                yield from map(state.at, instruction.targets)
            case _:
                yield from map(state.at, instruction.targets)
                yield state.at(following, self._values.get(state.position))

    def run(self) -> Paths:
        instructions, pending, seen = self._body.instructions, [_State(0)], set[_State]()
        while pending:
            state = pending.pop()
            if len(seen) > MOST_STATES:
                state = state._replace(variables=frozenset())
            if state not in seen and state.position < len(instructions):
                seen.add(state)
                self.paths.reached.add(state.position)
                pending += self._after(state, instructions[state.position])
        return self.paths


def follow(body: Body, throwing: Mapping[int, Thrown], values: Mapping[int, Value]) -> Paths:
    """Follows a method in which the instructions at some positions throw, and those at others give known values."""
    return _Walk(body, throwing, values).run()
