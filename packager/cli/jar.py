"""`packager jar`."""

from packager.cli.help import Help
from packager.commands import jar

HELP = Help(
    "Writes the jars for the bundles in a dist folder, such as those that several machines have made.",
    examples=("packager jar --recipe packager.toml --dist dist",),
    headings={
        "Which bundles": ("recipe", "product", "version", "dist"),
    },
)


Arguments = jar.JarRequest


def main(arguments: Arguments) -> int:
    print(*jar.run(arguments), sep="\n")
    return 0
