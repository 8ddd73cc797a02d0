"""`packager cache`."""

from dataclasses import dataclass
from typing import Annotated

from packager.cli.help import Help
from packager.commands.requests import Option
from packager.errors import UsageError
from packager.files import cache

HELP = Help(
    "Shows where the download cache is and how large it is, or clears it. PACKAGER_CACHE names another folder.",
    examples=("packager cache clear",),
    headings={
        "What to do": ("action",),
    },
)


@dataclass(frozen=True)
class Arguments:
    action: Annotated[str, Option("what to do (default: show)", "show|clear", is_positional=True)] = "show"


def main(arguments: Arguments) -> int:
    if arguments.action not in ("show", "clear"):
        raise UsageError("The action of `packager cache` is show or clear.")
    if arguments.action == "clear":
        cache.clear()
    print(cache.root(), *(f"  {part:10}{size / 1e6:9,.1f} MB" for part, size in cache.usage().items()), sep="\n")
    return 0
