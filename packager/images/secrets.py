"""Keeps an application's secrets out of the text that is quoted from its start script and its JVM.

Any variable or option may be a password, so their values are hidden. A path is the exception, since an error that
names one is about that path. But a program can cut a value up or encode it. So where a value is known to be secret,
only the words of the JVM and of the dynamic linker are quoted at all.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import quote, unquote

from packager.credentials import without_credentials
from packager.images.dependencies import jdk_library
from packager.images.roots import Root
from packager.jvm import java_command
from packager.jvm.java_command import without_option_lines
from packager.jvm.jdk import jdk_facts
from packager.jvm.load_errors import findings_in
from packager.rules import Code

HIDDEN = "***"
_NAME_OF_A_SECRET = re.compile(r"pass|pwd|secret|token|key|credential|auth|pin(?![a-z])", re.IGNORECASE)
_NAME_OF_A_PATH = re.compile(r"(dir|path|home|file|folder|store)$", re.IGNORECASE)
_SETTING = re.compile(r"([\w.$-]+)=([^,;&\s]+)")
_USER_PART = re.compile(r"[:/]([^/:@\s]+)(?=(?::[^/@\s]*)?@)")
WITHHELD = "(its words are not shown, since they may hold part of a secret)"
MOST_LINES = 200
_EXCEPTION = re.compile(r"(?:[a-z][a-z0-9]*\.){2,}[A-Z][\w$]*(?:Exception|Error)\b")
_BEFORE_AN_EXCEPTION = re.compile(rf"(?<![\w.$])(?={_EXCEPTION.pattern})")
_LOAD_ERROR = re.compile(
    r"java\.lang\.(UnsatisfiedLink|NoClassDefFound|UnsupportedClassVersion)Error|# +(SIG|[CVj] +\[)"
)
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
    def __init__(self, root: Root) -> None:
        start, self._root = root.start, root
        self._has_folder = root.files.has_folder  # tells paths from keys in base64 that happen to start with a slash
        options = (each.partition("=")[::2] for each in (*start.command.options, *start.entry_point.words))
        settings = [*start.environment.items(), *start.entry_point.environment.items(), *options]
        settings += (("secret", value) for value in start.conditions.secrets)
        parts = [part for name, value in settings for part in _parts_of(name, value)]
        named_so = (
            value for name, value in parts if _NAME_OF_A_SECRET.search(name) and self._may_be_secret(name, value)
        )
        self._known = {*start.conditions.secrets, *named_so}
        self.are_present = bool(self._known)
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

    def unless_part_of_one(self, word: str) -> str:
        """A script that leaves a secret unquoted turns its parts into the words of a command."""
        name = word.rpartition("/")[2]
        return HIDDEN if any(name in value for value in self._known) else word

    @cached_property
    def _jvms_own_text(self) -> bytes:
        paths = filter(None, (jdk_library(self._root, name) for name in jdk_facts().virtual_machines))
        return b"".join(file.read_bytes() for file in map(self._root.files.file_at, paths) if file)

    def _is_a_load_error(self, text: str) -> bool:
        """An error about the JVM's start does not count, since it repeats an option."""
        is_known = any(finding.code != Code.MISSING_JVM for finding in findings_in(text))
        return is_known or bool(_LOAD_ERROR.match(text))

    def _safe_part_of(self, line: str) -> str:
        if line.strip().encode(errors="replace") in self._jvms_own_text:
            return line
        kept: list[str] = []
        for part in filter(None, _BEFORE_AN_EXCEPTION.split(line)):
            exception = _EXCEPTION.match(part)
            kept += [part.strip()] if self._is_a_load_error(part) else [exception[0]] if exception else []
        return " ".join(kept)

    def quoted_from_the_jvm(self, text: str) -> str:
        if self.are_present and text.strip():
            lines = map(self._safe_part_of, text.splitlines()[-MOST_LINES:])
            text = "\n".join(filter(str.strip, lines)) or WITHHELD
        return self.hidden_in(text)
