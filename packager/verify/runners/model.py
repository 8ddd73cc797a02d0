"""The small model that a real load runs, from `platforms/probes/`."""

import math
from collections.abc import Iterator, Sequence

from msgspec import Struct

from packager.binary import Library
from packager.errors import PackagerError
from packager.support.resources import PLATFORMS, load_data

Command = tuple[str, ...]


class Step(Struct, frozen=True):
    call: str
    arguments: tuple[str, ...]
    returns: str = ""
    method: bool = False


class Api(Struct, frozen=True):
    library: str
    symbols: dict[str, str]


class Probe(Struct, frozen=True):
    files: tuple[str, ...]
    input: tuple[tuple[float, ...], ...]
    weights: tuple[tuple[float, ...], ...]
    steps: tuple[Step, ...]
    apis: tuple[Api, ...]

    @property
    def expected(self) -> list[float]:
        columns = list(zip(*self.weights, strict=True))
        return [sum(x * w for x, w in zip(row, column, strict=True)) for row in self.input for column in columns]

    def accepts(self, values: Sequence[float]) -> bool:
        pairs = zip(values, self.expected, strict=False)
        return len(values) == len(self.expected) and all(math.isclose(*pair, abs_tol=1e-4) for pair in pairs)

    def api_of(self, library: Library) -> Api | None:
        prefix = "_" if library.os == "osx" else ""

        def exported(symbol: str) -> bool:
            return prefix + symbol in library.exports or f"{symbol}@" in library.exports

        return next((api for api in self.apis if all(map(exported, api.symbols.values()))), None)

    def commands(self, api: Api) -> Iterator[Command]:
        shape = f"{len(self.input)},{len(self.input[0])}"
        values = ",".join(str(value) for row in self.input for value in row)
        yield "library", api.library
        for step in self.steps:
            if symbol := api.symbols.get(step.call):
                kind = "method" if step.method else "function" if step.returns else "void"
                arguments = (argument.format(shape=shape, input=values) for argument in step.arguments)
                yield "call", symbol, kind, step.returns or "-", *arguments
        yield "print", "result", str(len(self.expected))


def load_probe(name: str) -> Probe:
    if not (PLATFORMS / "paddle/smoke" / f"{name}.toml").is_file():
        raise PackagerError(f"The manifest asks for the probe {name}, which this release lacks. Upgrade packager.")
    return load_data(f"paddle/smoke/{name}.toml", Probe)
