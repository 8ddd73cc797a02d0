"""`packager pin`."""

from packager.cli.help import Help
from packager.commands import pin

HELP = Help(
    "Writes the versions and hashes of a recipe's packages into packager.lock. It fills in the hashes of other "
    "downloads in the recipe itself.",
    examples=("packager pin --recipe packager.toml --update",),
    headings={
        "What to pin": ("recipe", "update"),
    },
)


Arguments = pin.PinRequest


def main(arguments: Arguments) -> int:
    lines = [f"{digest}  {name}" for name, digest in pin.run(arguments).items()]
    print("\n".join(lines) or "Every download has its hash already.")
    return 0
