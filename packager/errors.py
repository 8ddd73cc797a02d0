"""Errors that are shown to the user as they are: each names a file, a cause and a fix."""


class PackagerError(Exception):
    """An operation failed."""

    exit_code = 1


class UsageError(PackagerError):
    """The command was called wrongly."""

    exit_code = 2


class RecipeError(UsageError):
    """A recipe is invalid."""


class MissingError(PackagerError):
    """A file is not in its folder or on its server."""


class DamagedError(PackagerError):
    """Bytes are not what a hash, a size or their own format promises."""


class TransientError(PackagerError):
    """A transfer failed in a way that another attempt may cure."""


class ForbiddenError(MissingError):
    """A server answered 403, which can mean that the file is not there, or that it may not be read."""


class ChangedError(PackagerError):
    """A file changed between being checked and being used."""
