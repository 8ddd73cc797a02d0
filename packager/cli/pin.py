"""`packager pin`."""

from packager.commands import pin

Arguments = pin.PinRequest


def main(arguments: Arguments) -> int:
    lines = [f"{digest}  {name}" for name, digest in pin.run(arguments).items()]
    print("\n".join(lines) or "Every download has its hash already.")
    return 0
