"""The command line."""

from packager.cli.commands import main, run

__all__ = ["main", "run"]
