"""The launcher in a Windows JVM under Wine."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packager.files import cache, disk
from packager.sandbox.child import run_child
from packager.sandbox.jvm import WINE_OPTIONS, Jvm
from packager.sandbox.runner import SETUP_TIMEOUT, NoRunnerError, pinned_tool, set_up
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform, is_host

LINKS = "packager"  # a folder on drive C
WINDOWS_FOLDER = "drive_c/windows"
# Wine is a set of scripts and Linux programs. A Windows program cannot load the Linux libraries among these.
SYSTEM_FOLDERS = ("/usr", "/bin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache")
WINE_FOLDERS = ("bin/wine*", "lib*", "share/wine")  # below the folder where it is installed

log = logging.getLogger(__name__)


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]


class Wine(Jvm):
    name = "wine"
    separator = ";"

    def __init__(self, wine: Path, prefix: Path, work: Path) -> None:
        super().__init__(pinned_tool("jdk-win") / "Library/lib/jvm", work)
        self.wine, self.prefix = wine, prefix
        windows = operating_system(Os.WINDOWS)
        del self.environment["TMPDIR"]  # Debian 13's Wine aborts if it is set and there is no /run/user/<id>
        hidden = ",".join(windows.hidden_in_wine)
        self.environment |= windows.wine_environment | {
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all,err+module",
            # n: never use Wine's own copy. d: disabled, so that no dialog or download waits for a user.
            "WINEDLLOVERRIDES": f"{hidden}=n;mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d",
        }

    def guest_path(self, path: Path) -> str:
        """Goes through a link on drive C, since the Windows JVM cannot open every Unicode path."""
        folder = self.jdk if path.is_relative_to(self.jdk) else path.parent
        link = self.prefix / "drive_c" / LINKS / _short_hash(str(folder))
        if not link.is_symlink():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(folder)
        return "\\".join(("C:", LINKS, link.name, *path.relative_to(folder).parts))

    def host_path(self, guest_path: str) -> Path:
        drive, _, rest = guest_path.removeprefix("\\\\?\\").replace("\\", "/").partition("/")
        return (self.prefix / "dosdevices" / drive.lower() / rest).resolve()

    def java(self) -> list[str]:
        return [str(self.wine), self.guest_path(self.jdk / "bin" / "java.exe"), *WINE_OPTIONS]

    def own_files(self, *, with_desktop: bool) -> list[Path]:
        home = self.wine.resolve().parent.parent
        own = (path for pattern in WINE_FOLDERS for path in home.glob(pattern))
        return [self.jdk, self.wine, *own, *map(Path, SYSTEM_FOLDERS), self.prefix / WINDOWS_FOLDER]

    def tell_server(self, option: str) -> None:
        beside_wine = os.pathsep.join(map(str, (self.wine.parent, self.wine.resolve().parent)))
        if server := shutil.which("wineserver", path=beside_wine):
            run_child([server, option], self.environment, self.work, SETUP_TIMEOUT)

    def prepare_prefix(self) -> None:
        ready = self.prefix / "ready"
        if not all(path.exists() for path in (ready, self.prefix / "system.reg", self.prefix / WINDOWS_FOLDER)):
            log.info("Setting up Wine, once")
            disk.remove(self.prefix)
            try:
                set_up([self.wine, "wineboot", "--init"], self.environment, self.work, "set up Wine")
                self.tell_server("--wait")
            finally:
                self.tell_server("--kill")
            ready.touch()


def _copy_prefix(kept: Path, copy: Path) -> None:
    """The copy shares Windows' own files, which are most of a prefix, and which a sandbox makes read-only."""
    shutil.copytree(
        kept, copy, symlinks=True, ignore=lambda folder, _: ["windows"] if Path(folder) == kept / "drive_c" else []
    )
    (copy / WINDOWS_FOLDER).symlink_to(kept / WINDOWS_FOLDER)


def _prefix_for(wine: Path) -> Path:
    """A prefix keeps the DLLs of the Wine that made it, so each Wine gets its own."""
    program = wine.resolve()
    return cache.root() / "tools" / f"wine-{_short_hash(f'{program} {program.stat().st_mtime_ns}')}"


@contextmanager
def wine_session(work: Path) -> Iterator[Wine]:
    """Starts Wine with a prefix of its own, so that no load test leaves anything for the next one."""
    found = shutil.which("wine") or shutil.which("wine64")
    if not found or not (is_host(Platform(Os.LINUX)) or is_host(Platform(Os.MACOS))):
        raise NoRunnerError("Wine is not installed, or this is not an x86_64 machine. Try `apt install wine wine64`.")
    kept, prefix = _prefix_for(Path(found)), work / f"wine-{os.urandom(4).hex()}"
    with disk.locked(cache.lock_for(kept)):
        cache.lease(kept)
        Wine(Path(found), kept, work).prepare_prefix()
        _copy_prefix(kept, prefix)
    wine = Wine(Path(found), prefix, work)
    try:
        yield wine
    finally:
        if wine.sandbox is None:  # a sandbox's processes end with it
            wine.tell_server("--kill")
        disk.remove(prefix)
