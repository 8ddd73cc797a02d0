"""`packager fetch`."""

from packager.commands import fetch

Arguments = fetch.FetchRequest


def main(arguments: Arguments) -> int:
    print(fetch.run(arguments))
    return 0
