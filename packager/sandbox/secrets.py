"""Hides an application's environment variables and JVM options in the text that is quoted from its JVM.

Any of those values may be a password. A path is the exception, since an error that names one is about that path.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from urllib.parse import quote, unquote

from packager.credentials import without_credentials
from packager.jvm import java_command
from packager.jvm.java_command import without_option_lines

HIDDEN = "***"
_NAME_OF_A_SECRET = re.compile(r"pass|pwd|secret|token|key|credential|auth|pin(?![a-z])", re.IGNORECASE)
_NAME_OF_A_PATH = re.compile(r"(dir|path|home|file|folder|store)$", re.IGNORECASE)
_SETTING = re.compile(r"([\w.$-]+)=([^,;&\s]+)")
_USER_PART = re.compile(r"[:/]([^/:@\s]+)(?=(?::[^/@\s]*)?@)")
# Values such as `true`, `en` and `1` appear in many messages by chance, and hiding them would garble it.
SHORTEST_HIDDEN = 6
SHORTEST_HIDDEN_WITHIN_A_WORD = 12


def _parts_of(name: str, value: str) -> Iterator[tuple[str, str]]:
    """Yields a value, and whatever the application may cut out of it: lines, options, settings, a URL's password."""
    yield from ((name, line.strip()) for line in value.splitlines())
    for word in java_command.words_of(value):
        if word.startswith("-") and "=" in word:
            yield word.partition("=")[::2]
    yield from _SETTING.findall(value)
    yield from _SETTING.findall(value.partition("=")[2])
    yield from (("password", form) for part in _USER_PART.findall(value) for form in (part, unquote(part)))


class Secrets:
    def __init__(
        self, environment: Mapping[str, str], options: Sequence[str], has_folder: Callable[[str], bool]
    ) -> None:
        """`has_folder` tells the application's paths from keys in base64 that happen to start with a slash."""
        self._has_folder = has_folder
        settings = [*environment.items(), *(option.partition("=")[::2] for option in options)]
        parts = (part for name, value in settings for part in _parts_of(name, value))
        values = {value for name, value in parts if self._may_be_secret(name, value)}
        self._values = sorted(
            values | {quote(value, safe="", errors="replace") for value in values}, key=len, reverse=True
        )

    def _is_a_path(self, name: str, value: str) -> bool:
        if not value.startswith("/"):
            return False
        return bool(_NAME_OF_A_PATH.search(name)) or self._has_folder(re.split("[/:]", value)[1])

    def _may_be_secret(self, name: str, value: str) -> bool:
        if not value or self._is_a_path(name, value):
            return False
        return len(value) >= SHORTEST_HIDDEN or bool(_NAME_OF_A_SECRET.search(name))

    def hidden_in(self, text: str) -> str:
        text = without_credentials(without_option_lines(text))
        for value in self._values:
            if len(value) >= SHORTEST_HIDDEN_WITHIN_A_WORD:
                text = text.replace(value, HIDDEN)
            elif value in text:
                text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])", HIDDEN, text)
        return text
