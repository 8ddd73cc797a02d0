"""What the requests of all commands share.

A request is a frozen dataclass. Each field is declared once, and is both an option of the command line and an argument
of the command's Python function.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple, ParamSpec, TypeVar

from packager.files import disk

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

PathText = str | Path
Several = PathText | Iterable[PathText] | None  # on the command line, an option that may be repeated


class Option(NamedTuple):
    """How a field appears on the command line."""

    help: str
    metavar: str | None = None
    flags: tuple[str, ...] = ()  # by default, the field's name with hyphens
    is_positional: bool = False
    takes_several_words: bool = False


ProductName = Annotated[str | None, Option("a built-in product (default: paddle); see `packager list`", "NAME")]
RecipeFile = Annotated[PathText | None, Option("your own recipe or product file", "FILE")]
Dist = Annotated[PathText, Option("the folder that `bundle` wrote (default: dist)", "DIR")]
JarGroup = Annotated[str | None, Option("the jars' Maven group (default: the product's)", "GROUP")]
Config = Annotated[PathText | None, Option("read the table [verify] from this file (default: ./packager.toml)", "FILE")]
Installed = Annotated[Several, Option("assume that this OS package is installed on the target", "PACKAGE")]
Ignore = Annotated[Several, Option("skip an optional library, or a jar", "PATTERN")]


@dataclass(frozen=True, kw_only=True)
class CheckingOptions:
    """The options of every command that ends with a check."""

    client: Annotated[str | None, Option("check it for this client, such as djl-0.27", "CLIENT")] = None
    static: Annotated[bool, Option("simulate the dynamic linker only; none of the library's code runs")] = False
    load_test: Annotated[bool, Option("insist on a load test, and run the code even where there is no sandbox")] = False
    timeout: Annotated[float, Option("the time limit of a load test (default: 180)", "SECONDS")] = 180.0
    verbose: Annotated[bool, Option("also show the warnings that you can seldom act on")] = False


def as_function(request_type: Callable[P, R], run: Callable[[R], T]) -> Callable[P, T]:
    """Makes a command's public function, whose arguments are the fields of its request."""

    def reusable(value: Any) -> Any:
        return tuple(value) if isinstance(value, Iterator) else value

    def function(*arguments: Any, **options: Any) -> T:
        return run(request_type(*map(reusable, arguments), **{name: reusable(each) for name, each in options.items()}))

    function.__doc__, function.__wrapped__ = run.__doc__, request_type  # type: ignore[attr-defined]
    return function


def one_or_many(value: Several) -> list[str]:
    if value is None or value == "":
        return []
    if isinstance(value, str | Path):
        return [str(value)]
    return [str(each) for each in value]


def optional_paths(value: Several) -> list[Path]:
    return [disk.user_path(each) for each in dict.fromkeys(one_or_many(value))]
