"""Errors that are shown to the user as they are: each names a file, a cause and a fix."""

from packager.credentials import without_credentials

INCOMPLETE = 3  # the exit code of a check that found no error, and cannot say that all is well


class PackagerError(Exception):
    """An operation failed. Where there is a `file`, the `cause` completes "<file> ..."."""

    exit_code = 1

    def __init__(self, cause: str = "", fix: str = "", *, file: object = "") -> None:
        self.file, self.cause, self.fix = map(without_credentials, (str(file), cause, fix))
        super().__init__(f"{self.statement}. {self.fix}" if fix else self.statement)

    @property
    def statement(self) -> str:
        """Returns the file and the cause, without the fix."""
        return f"{self.file} {self.cause}" if self.file else self.cause


class UsageError(PackagerError):
    """The command was called wrongly."""

    exit_code = 2


class RecipeError(UsageError):
    """A recipe is invalid. Its `cause` starts with the key, if one is at fault."""

    @property
    def statement(self) -> str:
        return f"{self.file}: {self.cause}" if self.file else self.cause


class MissingError(PackagerError):
    """A file is not in its folder or on its server."""


class DamagedError(PackagerError):
    """Bytes are not what a hash, a size or their own format promises."""


class TransientError(PackagerError):
    """A transfer failed in a way that another attempt may cure."""


class NoSpaceError(PackagerError):
    """A disk is full."""


class ForbiddenError(MissingError):
    """A server answered 403, which can mean that the file is not there, or that it may not be read."""


class ChangedError(PackagerError):
    """A file changed between being checked and being used."""


class UnfinishedError(PackagerError):
    """A check could not be finished, for a reason that says nothing about its target."""

    exit_code = INCOMPLETE
