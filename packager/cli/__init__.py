"""The command line. Each command has a file with its `Arguments` and a `main` that prints its result."""

from packager.cli.program import main, run

__all__ = ["main", "run"]
