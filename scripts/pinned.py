"""The real inputs and programs that the tests and the benchmark use, from `pins.toml`."""

import tomllib
from pathlib import Path

import msgspec

from packager.recipes.keys import Source
from packager.sources import download, tools

PINS = msgspec.convert(tomllib.loads(Path(__file__).with_name("pins.toml").read_text()), dict[str, Source])


def pinned_file(name: str) -> Path:
    return download.cached(PINS[name])


def pinned_program(name: str) -> Path:
    return tools.install(name, [PINS[name]]) / "bin" / name
