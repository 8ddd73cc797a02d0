"""Finds where a method asks which OS it runs on, and gives the answers."""

import re
from functools import cache

from packager.binary.bytecode import Body, Instruction, Kind
from packager.jvm.jar_words import BuiltFor, jar_words
from packager.jvm.usage.paths import Source, Value
from packager.systems.kinds import Os

_COMPARES_TEXT = ("contains", "startsWith", "equals", "equalsIgnoreCase")
# Each group is named after its `Os`.
_OUR_SYSTEMS = r"(?P<win>windows|win)|(?P<linux>linux)|(?P<osx>mac_?(os)?_?x?|osx|darwin)"


@cache
def _name_of_a_test() -> re.Pattern[str]:
    systems = "|".join((_OUR_SYSTEMS, *jar_words().systems[BuiltFor.OTHER]))
    return re.compile(rf"(?i)(is|on)?_?(os)?_?({systems})_?(os)?")


def _is_compared_with_a_constant(asked: Instruction, constant: Instruction) -> bool:
    """A parameter or a variable may well hold the OS of another machine, so only a getter or a static field counts."""
    is_a_constant = constant.kind == Kind.READ and constant.member.descriptor == f"L{constant.member.owner};"
    is_a_getter = asked.kind == Kind.CALL and asked.member.descriptor.startswith("()")
    return is_a_constant and constant.is_static and (is_a_getter or (asked.kind == Kind.READ and asked.is_static))


def _names_asked_about(body: Body) -> dict[int, str]:
    """Returns each name that may be that of an OS, by the instruction after which a jump can test it."""
    names, instructions = {}, body.instructions
    for position, each in enumerate(instructions):
        if each.member.descriptor in ("Z", "()Z") and each.kind != Kind.WRITE:
            names[position] = each.member.name
        elif each.member.name in _COMPARES_TEXT:
            names[position] = instructions[position - 1].text
        elif each.kind in (Kind.IF_SAME, Kind.IF_DIFFERENT):
            asked, constant = instructions[position - 2], instructions[position - 1]
            if _is_compared_with_a_constant(asked, constant):
                names[position - 1] = constant.member.name
    return names


def os_tests_in(body: Body, os: Os) -> dict[int, Value]:
    """Returns the outcome of each test such as `isWindows()`, `name.startsWith("Mac")` or `getOs() == Os.SOLARIS`."""
    tests = {position: _name_of_a_test().fullmatch(name) for position, name in _names_asked_about(body).items()}
    return {position: Value(bool(test[os]), Source.OS_TEST) for position, test in tests.items() if test}
