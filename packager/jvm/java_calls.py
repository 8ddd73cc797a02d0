"""Calls such as `new a.B("text").count(1)`, as steps that the launcher takes by reflection.

That is the little of Java that data files need: constructors, methods and fields, with texts, whole numbers, booleans
and null. A class is named with its package, and a nested one with `$`.
"""

import re
from collections.abc import Callable, Iterator

_TOKEN = re.compile(r'\s*("[^"]*"|-?[0-9]{1,9}|[A-Za-z_][\w$]*|[().,])')
_CONSTANTS = ("true", "false", "null")


class _Parser:
    """Each step pushes one value, after popping those that it needs."""

    def __init__(self, call: str, renamed: Callable[[str], str]) -> None:
        if leftover := _TOKEN.sub("", call).strip():
            raise ValueError(f"{leftover[0]!r} has no meaning in a call")
        self._tokens, self._renamed = ["", *reversed(_TOKEN.findall(call))], renamed

    def _takes(self, token: str) -> bool:
        is_next = self._tokens[-1] == token
        if is_next:
            self._tokens.pop()
        return is_next

    def expect(self, token: str) -> None:
        if not self._takes(token):
            raise ValueError(f"expected {token or 'the end'}, and found {self._tokens[-1] or 'the end'}")

    def _name(self) -> str:
        if not self._tokens[-1][:1].isidentifier():
            raise ValueError(f"expected a name, and found {self._tokens[-1] or 'the end'}")
        return self._tokens.pop()

    def _class_name(self) -> str:
        """It ends at a part that starts with a capital, or else before a method."""
        parts = [self._name()]
        while not parts[-1][0].isupper() and not re.fullmatch(r"\( [a-z]\S* \.", " ".join(self._tokens[-3:])):
            self.expect(".")
            parts.append(self._name())
        return self._renamed(".".join(parts))

    def _with_arguments(self, step: str) -> Iterator[str]:
        count = 0
        while not self._takes(")"):
            if count:
                self.expect(",")
            yield from self.value()
            count += 1
        yield f"{step}:{count}"

    def _start(self) -> Iterator[str]:
        token = self._tokens[-1]
        if token.startswith('"'):
            yield f"text:{self._tokens.pop()[1:-1]}"
        elif token in _CONSTANTS:
            yield f"{self._tokens.pop()}:"
        elif token.lstrip("-").isdigit():
            yield f"number:{self._tokens.pop()}"
        elif self._takes("new"):
            yield f"class:{self._class_name()}"
            self.expect("(")
            yield from self._with_arguments("new")
        else:
            yield f"class:{self._class_name()}"

    def value(self) -> Iterator[str]:
        yield from self._start()
        while self._takes("."):
            name = self._name()
            yield from self._with_arguments(f"method:{name}") if self._takes("(") else [f"field:{name}"]


def steps_of(call: str, renamed: Callable[[str], str] = str) -> list[str]:
    """`renamed` gives each class the name that shading has given it. Raises ValueError for a mistake."""
    parser = _Parser(call, renamed)
    steps = list(parser.value())
    parser.expect("")
    return steps
