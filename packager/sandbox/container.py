"""Runs a program inside a root folder or an image, as a container engine would: with its user, rights and mounts."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from packager.images.layers import Layers
from packager.images.roots import Root
from packager.images.start import SHARED_MEMORY
from packager.sandbox import bubblewrap
from packager.sandbox.child import Exit, run_child
from packager.sandbox.runner import JvmError, NoRunnerError
from packager.systems.conditions import Mount

OURS = "/.packager"  # where this tool's files appear inside
MADE_BY_AN_ENGINE = ("proc", "dev", "sys", OURS[1:])
MOST_COVERED = 1500  # bubblewrap takes 9,000 arguments
# bubblewrap cannot mount with noexec, and keeps that flag on what it binds. The arguments up to `--` are folders.
WITH_NOEXEC_FOLDERS = (
    'while [ "$1" != -- ]; do "$0" --bind "$1" "$1" && "$0" -o remount,bind,noexec "$1" || exit; shift; done; '
    'shift; exec "$@"'
)
Arguments = Iterator[Sequence[str | Path]]


class Container:
    def __init__(self, root: Root, work: Path) -> None:
        if reason := bubblewrap.why_unavailable():
            raise NoRunnerError(f"A load test inside it needs a sandbox. {reason}")
        self._root, self._start, self._work = root, root.start, work
        self._layers = root.files if isinstance(root.files, Layers) else None
        if self._layers:
            for name in MADE_BY_AN_ENGINE:
                self._layers.make_folder(name)
            self._layers.complete(root.start.user)
        settings = (*root.start.environment.values(), *root.start.command.options)
        uses_shared_memory = any(SHARED_MEMORY.path in text for text in settings)
        mounts = (*([SHARED_MEMORY] if uses_shared_memory else []), *root.start.mounts)
        self._mounts = {mount.path: mount for mount in mounts if self._layers or not mount.is_a_file}

    def _folder_of(self, mount: Mount) -> Path:
        """In an image, what is written there lasts from one run to the next. A root folder is never changed."""
        if not self._layers or mount.path.startswith("/dev/"):
            (folder := self._work / f"mount-{list(self._mounts).index(mount.path)}").mkdir(exist_ok=True)
            return folder
        folder = self._layers.top / mount.path[1:]
        if folder.resolve() != folder:
            raise NoRunnerError(f"Its code has put a link in the place of {mount.path}.")
        return folder

    def files_at(self, place: str, *, is_writable: bool = False) -> Arguments:
        files = self._root.files
        if self._layers:
            yield "--bind" if is_writable else "--ro-bind", files.top, place or "/"
            return
        for name in (name for name in files.names_in("") if name not in MADE_BY_AN_ENGINE):
            if target := files.link_target(name):
                yield "--symlink", target, f"{place}/{name}"
            elif f"/{name}" not in self._mounts:
                yield "--ro-bind", files.top / name, f"{place}/{name}"

    def _covers(self) -> Arguments:
        """Covers what the user may not read with something that nobody may."""
        file, folder = self._work / "unreadable", self._work / "closed"
        file.touch(0)
        folder.mkdir(0, exist_ok=True)
        for path in islice(self._layers.unreadable_for(self._start.user), MOST_COVERED) if self._layers else ():
            place = self._root.files.top / path
            if path.partition("/")[0] not in MADE_BY_AN_ENGINE and place.exists() and place.resolve() == place:
                yield "--ro-bind", folder if place.is_dir() else file, f"/{path}"

    def _arguments(self, more: Arguments) -> Arguments:
        user = self._start.user
        yield "--uid", str(user.number), "--gid", str(user.group)
        yield from self.files_at("", is_writable=not self._start.is_read_only)
        yield "--tmpfs", OURS, "--tmpfs", "/sys", *bubblewrap.KERNEL_FOLDERS
        for mount in self._mounts.values():
            yield "--bind" if mount.is_writable else "--ro-bind", self._folder_of(mount), mount.path
        yield from self._covers()
        yield from more
        if self._start.is_read_only or user.number:
            yield "--remount-ro", "/dev" if SHARED_MEMORY.path in self._mounts else OURS
        if not self._layers and (self._start.is_read_only or user.number):
            yield "--remount-ro", "/"

    def _with_noexec_folders(self) -> list[str | Path]:
        folders = [self._folder_of(mount) for mount in self._mounts.values() if not mount.allows_execution]
        unshare, mount = shutil.which("unshare"), shutil.which("mount")
        if not folders:
            return []
        if not unshare or not mount:
            raise NoRunnerError("A noexec mount needs `unshare` and `mount`. Try `apt install util-linux mount`.")
        return [unshare, "--map-root-user", "--mount", "/bin/sh", "-c", WITH_NOEXEC_FOLDERS, mount, *folders, "--"]

    def run(
        self,
        words: Sequence[str],
        environment: Mapping[str, str],
        folder: str,
        *,
        more: Arguments,
        timeout: float,
        feed: bytes = b"",
    ) -> Exit:
        """`more` are further mounts, as bubblewrap takes them."""
        variables = {**environment, "OPT_OUT_TRACKING": "true"}
        settings = [("--setenv", name, value) for name, value in variables.items() if name]
        arguments = [word for group in (*self._arguments(more), *settings) for word in group]
        if any("\0" in str(word) for word in (*arguments, folder, *words)):
            raise JvmError("its configuration holds a NUL character")
        with tempfile.NamedTemporaryFile(dir=self._work) as file:  # any user of this machine can see a command line
            file.write(b"".join(os.fsencode(word) + b"\0" for word in arguments))
            file.flush()
            command = ["/bin/sh", "-c", 'exec "$@" 3<"$0"', file.name, *bubblewrap.command(), "--args", "3"]
            command += ["--chdir", folder, "--", *words]
            ending = run_child([*self._with_noexec_folders(), *command], {}, self._work, timeout, feed)
        return bubblewrap.exit_of_child(ending)
