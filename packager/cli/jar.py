"""`packager jar`."""

from packager.commands import jar

Arguments = jar.JarRequest


def main(arguments: Arguments) -> int:
    print(*jar.run(arguments), sep="\n")
    return 0
