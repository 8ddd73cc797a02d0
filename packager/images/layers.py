"""The file system that an image's layers add up to, by layer.md of the OCI image specification.

Each layer is decompressed once, and a file is copied out of it when it is first asked for. Links are followed in
memory, so no name in an image can reach outside `top`.
"""

import copy
import os
import posixpath
import re
import stat
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from errno import ENAMETOOLONG
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import quote

from packager.errors import DamagedError
from packager.files import disk
from packager.files.archive_streams import Allowance, decompressed, explaining_damage, tar_entries
from packager.files.tree import NOWHERE, Entry, FileTree, file_entry, link_entry, write_entry
from packager.images.users import EXECUTE, READ, User
from packager.support.parallel import run_all, stop_if_abandoned

WHITEOUT, OPAQUE = ".wh.", ".wh..wh..opq"
MAX_ENTRIES = 2_000_000
FREE_ENTRIES = 50_000  # beyond these, each must take BYTES_PER_ENTRY of the archive, as any real file does
BYTES_PER_ENTRY = 16
ROOT_USER = 0

OpenLayer = AbstractContextManager[IO[bytes]]


class _File(NamedTuple):
    tar: Path | None  # None for one that has been written since
    header_at: int
    size: int
    mode: int
    user: int = ROOT_USER
    group: int = ROOT_USER


@dataclass
class _Folder:
    mode: int = 0o755
    user: int = ROOT_USER
    group: int = ROOT_USER
    entries: dict[str, "_Node"] = field(default_factory=dict)


class _HardLink(NamedTuple):
    original: str


_Node = _Folder | _File | str  # a text is a symbolic link's target
_Change = tuple[str, _Node | _HardLink | None]  # None for a device or a pipe


def _plain(name: str) -> str:
    return posixpath.normpath(f"/{name}").lstrip("/")


def _change_of(entry: tarfile.TarInfo, tar: Path) -> _Node | _HardLink | None:
    if entry.isdir():
        return _Folder(entry.mode, entry.uid, entry.gid)
    if entry.issym():
        return entry.linkname
    if entry.islnk():
        return _HardLink(_plain(entry.linkname))
    return _File(tar, entry.offset, entry.size, entry.mode, entry.uid, entry.gid) if entry.isreg() else None


def _entry_of(node: _Node) -> Entry:
    if isinstance(node, _File):
        return Entry(stat.S_IFREG | stat.S_IMODE(node.mode), node.size, "", node.user, node.group)
    if isinstance(node, _Folder):
        return Entry(stat.S_IFDIR | stat.S_IMODE(node.mode), 0, "", node.user, node.group)
    return link_entry(node)


def _has_its_digest(tar: Path) -> bool:
    """In an OCI folder, a layer's name is its hash."""
    return not re.fullmatch("[0-9a-f]{64}", tar.name) or disk.sha256(tar) == tar.name


@contextmanager
def _unless_name_is_illegal() -> Iterator[None]:
    try:
        yield
    except ValueError:
        pass
    except OSError as error:
        if error.errno != ENAMETOOLONG:
            raise


class Layers(FileTree):
    def __init__(self, scratch: Path, label: str, archive_size: int) -> None:
        limits = Allowance(label, archive_size, min(MAX_ENTRIES, FREE_ENTRIES + archive_size // BYTES_PER_ENTRY))
        self.top = scratch.resolve() / "root"
        self.top.mkdir(parents=True)
        self._scratch, self._limits = scratch, limits
        self._copies = copy.copy(limits)
        self._root, self._is_complete = _Folder(), False

    # Adding layers

    def _changes_in(self, tar: Path, *, may_lack_its_end: bool) -> list[_Change]:
        """Some tools end a layer with its last file's last byte, and container engines accept that."""
        changes, end = [], -tarfile.BLOCKSIZE
        with tar.open("rb") as file:
            try:
                for entry, archive in tar_entries(file):
                    stop_if_abandoned()
                    self._limits.spend(entries=1, size=entry.size if entry.issparse() else 0)
                    changes.append((_plain(entry.name), _change_of(entry, tar)))
                    end = entry.offset_data + entry.size
                    archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            except tarfile.ReadError:
                if not (
                    may_lack_its_end and 0 <= tar.stat().st_size - end < tarfile.BLOCKSIZE and _has_its_digest(tar)
                ):
                    raise
        return changes

    def _read(self, layer: Path | OpenLayer, *, may_lack_its_end: bool) -> list[_Change]:
        with explaining_damage(self._limits.label), layer.open("rb") if isinstance(layer, Path) else layer as file:
            stream = decompressed(file)
            if stream is file and isinstance(layer, Path):
                return self._changes_in(layer, may_lack_its_end=may_lack_its_end)
            tar = self._scratch / f"{os.urandom(6).hex()}.tar"
            with tar.open("wb") as target:
                for data in disk.chunks(stream):
                    self._limits.spend(size=target.write(data))
            return self._changes_in(tar, may_lack_its_end=may_lack_its_end)

    def _node(self, path: str) -> _Node | None:
        node: _Node | None = self._root
        for step in filter(None, path.split("/")):
            node = node.entries.get(step) if isinstance(node, _Folder) else None
        return node

    def _made_folder(self, path: str) -> _Folder:
        folder = self._root
        for step in filter(None, self.resolve(path).split("/")):
            inner = folder.entries.get(step)
            if not isinstance(inner, _Folder):
                inner = folder.entries[step] = _Folder()
            folder = inner
        return folder

    def _put(self, path: str, change: _Node | _HardLink | None) -> None:
        """A folder over a folder keeps its files. Any other entry replaces what was there."""
        folder, name = posixpath.split(path)
        entries = self._made_folder(folder).entries
        if isinstance(change, _HardLink):
            its_folder, its_name = posixpath.split(change.original)
            original = self._node(posixpath.join(self.resolve(its_folder), its_name))
            change = None if isinstance(original, _Folder) else original
        if isinstance(change, _Folder):
            lower = entries.get(name)
            change.entries = lower.entries if isinstance(lower, _Folder) else {}
        if change is None:
            entries.pop(name, None)
        else:
            entries[name] = change

    def _white_out(self, path: str) -> None:
        folder, name = self._node(self.resolve(posixpath.dirname(path))), posixpath.basename(path)
        if isinstance(folder, _Folder) and name == OPAQUE:
            folder.entries.clear()
        elif isinstance(folder, _Folder):
            folder.entries.pop(name.removeprefix(WHITEOUT), None)

    def _apply(self, changes: list[_Change]) -> None:
        """A whiteout hides only what lower layers hold. It must not pass through a link that its layer replaces."""
        whiteouts = {path for path, _ in changes if posixpath.basename(path).startswith(WHITEOUT)}
        additions = [(path, change) for path, change in changes if path and path not in whiteouts]
        for path, change in additions:
            if whiteouts and isinstance(change, _Folder):
                self._put(path, change)
        for path in whiteouts:
            self._white_out(path)
        for path, change in additions:
            self._put(path, change)

    def add(self, layers: Sequence[Path | OpenLayer], *, are_of_an_image: bool = False) -> None:
        """Adds layers, the lowest first."""
        for changes in run_all(partial(self._read, may_lack_its_end=are_of_an_image), layers):
            self._apply(changes)

    # Reading

    def entry(self, path: str) -> Entry | None:
        node = self._node(path)
        return None if node is None else _entry_of(node)

    def _all(self, top: str = "", leaving_out: tuple[str, ...] = ()) -> Iterator[tuple[str, _Node]]:
        """Yields every node in the order of their names, each folder before what it holds."""
        pending = [(top, node)] if (node := self._node(top)) else []
        while pending:
            path, node = pending.pop()
            yield path, node
            if isinstance(node, _Folder) and path not in leaving_out:
                start = f"{path}/" if path else ""
                pending += ((start + name, node.entries[name]) for name in sorted(node.entries, reverse=True))

    def walk(self, folder: str, leaving_out: tuple[str, ...] = ()) -> Iterator[str]:
        return (path for path, node in self._all(folder, leaving_out) if not isinstance(node, _Folder))

    def names_in(self, folder: str) -> list[str]:
        node = self._node(folder)
        return sorted(node.entries) if isinstance(node, _Folder) else []

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        node = self._node(self.resolve(path))
        if not isinstance(node, _File):
            raise DamagedError(f"lacks {path}, which it lists", "Save the image again.", file=self._limits.label)
        if node.tar is None:
            with self._place_of(self.resolve(path)).open("rb") as written:
                yield written
            return
        with explaining_damage(self._limits.label), node.tar.open("rb") as file:
            file.seek(node.header_at)
            with tarfile.open(fileobj=file, mode="r:") as archive:
                entry = archive.next()
                content = archive.extractfile(entry) if entry else None
                assert content
                yield content

    def _place_of(self, path: str) -> Path:
        return self.top / (quote(path) if os.name == "nt" else path)  # there, a colon or a backslash could lead out

    def unpacked(self, path: str) -> Path | None:
        node, place = self._node(self.resolve(path)), self._place_of(path)
        if not isinstance(node, _File):
            return None
        with _unless_name_is_illegal():
            if not self._is_complete and not place.exists():
                place.parent.mkdir(parents=True, exist_ok=True)
                with place.open("wb") as target, self.open(path) as content:
                    for data in disk.chunks(content):  # many links may lead to one large file
                        self._copies.spend(size=target.write(data))
                place.chmod(0o755 if node.mode & stat.S_IXUSR else 0o644)
            return place
        return None

    # As a root

    def make_folder(self, path: str) -> None:
        if not self._node(self.resolve(path)):
            self._made_folder(path)

    def mount(self, path: str, *, keeps_files: bool) -> None:
        """Puts a folder there that anyone may write to."""
        folder = self._made_folder(path)
        folder.mode, folder.entries = 0o1777, folder.entries if keeps_files else {}

    def put_file(self, path: str, content: bytes, mode: int, group: int) -> None:
        real = self.resolve(path)
        self._put(real, _File(None, 0, len(content), mode, ROOT_USER, group))
        disk.remove(self._place_of(real))
        write_entry(self._place_of(real), [content], file_entry(len(content), mode))

    def _link(self, path: str) -> None:
        """Each link is made relative, so that it stays inside on this machine too."""
        if (end := self.resolve(path)) != NOWHERE:
            self._place_of(path).symlink_to(posixpath.relpath(f"/{end}", f"/{posixpath.dirname(path)}"))

    def complete(self, user: User) -> None:
        """Unpacks everything, for use as a root.

        In a sandbox all files belong to its user, so that user's rights to write and execute become the owner's.
        """
        nodes = [] if self._is_complete else list(self._all())
        for path, node in nodes:
            with _unless_name_is_illegal(), suppress(FileExistsError):  # a copy replaces a link to a file
                if isinstance(node, _Folder):
                    self._place_of(path).mkdir()
                elif isinstance(node, _File):
                    self.unpacked(path)
                else:
                    self._link(path)
        for path, node in (each for each in nodes if not isinstance(each[1], str)):
            rights = user.rights_on(_entry_of(node)) | READ | (EXECUTE if isinstance(node, _Folder) else 0)
            with _unless_name_is_illegal():
                self._place_of(path).chmod(rights << 6)
        self._is_complete = True

    def unreadable_for(self, user: User) -> Iterator[str]:
        """Yields the files that the user may not read, and the topmost folders that the user may not enter."""
        closed = NOWHERE
        for path, node in self._all() if user.number != ROOT_USER else ():
            if not isinstance(node, str) and not path.startswith(f"{closed}/"):
                needed = EXECUTE if isinstance(node, _Folder) else READ | EXECUTE
                if not user.rights_on(_entry_of(node)) & needed:
                    yield (closed := path)

    def take_changes(self, user: User, since: int) -> None:
        """Adopts what a program in the sandbox has written or removed since a time, in nanoseconds."""
        new_links, pending = [], [("", self._root)]
        for folder_path, folder in pending:
            on_disk = {each.name: each.stat(follow_symlinks=False) for each in os.scandir(self._place_of(folder_path))}
            folder.entries = {name: node for name, node in folder.entries.items() if name in on_disk}
            for name, status in on_disk.items():
                path, is_changed = posixpath.join(folder_path, name), status.st_ctime_ns >= since
                mode = stat.S_IMODE(status.st_mode)
                if stat.S_ISDIR(status.st_mode):
                    if not isinstance(inner := folder.entries.get(name), _Folder):
                        inner = folder.entries[name] = _Folder(mode, user.number, user.group)
                    pending.append((path, inner))
                elif stat.S_ISLNK(status.st_mode) and is_changed:
                    folder.entries[name] = str(self._place_of(path).readlink())
                    new_links.append(path)
                elif stat.S_ISREG(status.st_mode) and is_changed:
                    folder.entries[name] = _File(None, 0, status.st_size, mode, user.number, user.group)
                elif is_changed:
                    folder.entries.pop(name, None)
        for path in new_links:
            self._place_of(path).unlink()
            self._link(path)
