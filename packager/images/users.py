"""The user that an image runs as, and what owners and modes let that user do."""

import re
import stat
from typing import NamedTuple

from packager.files.tree import Entry, FileTree

READ, WRITE, EXECUTE = stat.S_IROTH, stat.S_IWOTH, stat.S_IXOTH
ANY_EXECUTE = 0o111
_NUMBER = "[0-9]{1,10}"


class User(NamedTuple):
    number: int = 0
    group: int = 0
    home: str | None = None  # None if it has no account
    other_groups: tuple[int, ...] = ()

    def rights_on(self, entry: Entry) -> int:
        """Returns the sum of READ, WRITE and EXECUTE, as far as it may do them."""
        if self.number == 0:
            return READ | WRITE | (EXECUTE if stat.S_ISDIR(entry.mode) or entry.mode & ANY_EXECUTE else 0)
        is_in_its_group = entry.group == self.group or entry.group in self.other_groups
        return entry.mode >> (6 if entry.user == self.number else 3 if is_in_its_group else 0) & 0o7


def find_user(files: FileTree, text: str) -> User | None:
    """Looks up a user as Docker does: `name`, `number`, or either with `:group`. A name must have an account."""
    name, _, group = (text or "0").partition(":")
    accounts = re.findall(
        rf"(?m)^([^:\n]*):[^:\n]*:({_NUMBER}):({_NUMBER}):[^:\n]*:([^:\n]*)", files.text_of("etc/passwd")
    )
    groups = re.findall(rf"(?m)^([^:\n]*):[^:\n]*:({_NUMBER}):?(.*)", files.text_of("etc/group"))
    no_account = ("", "0" if name == "root" else name, "0", None)
    login, number, own_group, home = next((each for each in accounts if name in each[:2]), no_account)
    others = [each for _, each, members in groups if login and not group and login in members.split(",")]
    group = next((each for group_name, each, _ in groups if group_name == group), "0" if group == "root" else group)
    if not re.fullmatch(_NUMBER, number) or not re.fullmatch(_NUMBER, group or own_group):
        return None
    return User(int(number), int(group or own_group), home, tuple(map(int, others)))


def what_bars(files: FileTree, path: str, user: User, rights: int) -> str | None:
    """Returns the path, or the folder above it, whose mode denies the user these rights. None if nothing does."""
    steps = files.resolve(path).split("/")
    for depth in range(1, len(steps) + 1):
        above, needed = "/".join(steps[:depth]), rights if depth == len(steps) else EXECUTE
        if (entry := files.entry(above)) and user.rights_on(entry) & needed != needed:
            return f"/{above}"
    return None


def described(files: FileTree, path: str) -> str:
    entry = files.stat(path)
    return f"mode {stat.S_IMODE(entry.mode):04o}, owner {entry.user}:{entry.group}"
