"""`packager publish`."""

from packager.commands import publish

Arguments = publish.PublishRequest


def main(arguments: Arguments) -> int:
    print(*publish.run(arguments), sep="\n")
    return 0
