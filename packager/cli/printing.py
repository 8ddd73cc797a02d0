"""What several commands print in the same way."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from packager.commands.requests import Option
from packager.files import output


@dataclass(frozen=True, kw_only=True)
class JsonOption:
    json: Annotated[bool, Option("print the result as JSON")] = False


def as_json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), indent=2)


def print_or_write(text: str, path: Path | None, command: str) -> None:
    if path:
        output.write_generated(path, text, command)
    print(f"{path}\n" if path else text, end="")
