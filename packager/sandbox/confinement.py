"""The sandbox of a load test that runs on this machine's files.

Its root is empty, apart from the files that it is shown, read-only and at their own paths, and one scratch folder.
"""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from packager.files import cache, disk
from packager.files.tree import MAX_LINK_DEPTH
from packager.jvm.jar import is_code
from packager.sandbox import bubblewrap
from packager.sandbox.child import Exit, run_child

MOST_MOUNTED_JARS = 500  # bubblewrap limits its arguments, and gets slower with each mount
ROOT_USER = 0


def is_readable_inside(path: Path) -> bool:
    """In a sandbox, root may not read other users' private files."""
    if os.geteuid() != ROOT_USER:
        return True
    real = path.resolve()
    dependencies = [(real, stat.S_IROTH), *((folder, stat.S_IXOTH) for folder in real.parents)]
    return all(each.stat().st_uid == ROOT_USER or each.stat().st_mode & bit for each, bit in dependencies)


def with_linked_files(folder: Path) -> list[Path]:
    """Returns a folder, with the symbolic links in it. Showing those shows the files outside that they lead to."""
    below = (Path(parent, name) for parent, folders, files in os.walk(folder) for name in (*folders, *files))
    return [folder, *filter(Path.is_symlink, below)]


def with_linked_code(folder: Path) -> list[Path]:
    """Returns a folder of the input, with those of its links that lead to code. Any other may lead to a secret."""
    links = [path for path in with_linked_files(folder)[1:] if not path.resolve().is_relative_to(folder.resolve())]
    files = (each for link in links for each in ([link / name for name in disk.walk(link)] or [link]))
    return [folder, *(path for path in files if path.is_file() and is_code(path.resolve().name))]


def _links_on_the_way(path: Path, depth: int = 0) -> Iterator[Path]:
    """Yields the symbolic links that the kernel follows to reach a path, each at its real place."""
    for step in (*reversed(path.parents), path):
        if step.is_symlink() and depth < MAX_LINK_DEPTH:
            link = step.parent.resolve() / step.name
            yield link
            yield from _links_on_the_way(link.parent / link.readlink(), depth + 1)


class Sandbox:
    def __init__(self, work: Path) -> None:
        self._work = work
        self._shown: set[Path] = set()  # real paths
        self._links = set(_links_on_the_way(work))
        self.devices: list[Path] = []
        self.stand_ins: Mapping[str, Path] = {}  # by name, the files to show in place of this machine's
        self.hidden: Sequence[Path] = ()  # real paths to leave out after all

    def show(self, paths: Iterable[Path]) -> None:
        """Lets the code read these files and folders. Those that do not exist are left out."""
        for path in filter(os.path.exists, paths):
            self._shown.add(path.resolve())
            self._links.update(_links_on_the_way(path.absolute()))

    def _files_of_an_account(self) -> dict[str, str]:
        """Without these, a JVM knows neither its user's name nor its host's address."""
        return {
            "/etc/passwd": f"user:x:{os.getuid()}:{os.getgid()}::{self._work}:/\n",
            "/etc/group": f"user:x:{os.getgid()}:\n",
            "/etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
        }

    def _mounts(self, account_files: Path) -> Iterator[Sequence[str | Path]]:
        work = self._work.resolve()
        mounted = {work, *self._shown}
        yield bubblewrap.KERNEL_FOLDERS
        yield "--tmpfs", "/tmp"
        for link in sorted(link for link in self._links if mounted.isdisjoint(link.parents)):
            yield "--symlink", link.readlink(), link
        for path in sorted(self._shown.difference(self.hidden)):
            if mounted.isdisjoint(path.parents):
                yield "--ro-bind", self.stand_ins.get(path.name, path), path
        for place, text in self._files_of_an_account().items():
            (account_files / Path(place).name).write_bytes(os.fsencode(text))
            yield "--ro-bind", account_files / Path(place).name, place
        yield from (("--dev-bind", device, device) for device in self.devices)
        yield "--bind", work, work
        yield "--remount-ro", "/", "--chdir", work

    def run(self, command: Sequence[str], environment: Mapping[str, str], timeout: float, feed: bytes) -> Exit:
        with cache.scratch() as account_files:
            mounts = [word for group in self._mounts(account_files) for word in group]
            ending = run_child([*bubblewrap.command(), *mounts, "--", *command], environment, self._work, timeout, feed)
        return bubblewrap.exit_of_child(ending)
