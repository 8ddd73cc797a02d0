"""The probe in a Windows JVM under Wine."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packager.config.platforms import Platform, is_host
from packager.config.systems import load_system
from packager.support import cache, disk
from packager.verify.runners.child import run_child
from packager.verify.runners.jvm import Jvm
from packager.verify.runners.runner import SETUP_TIMEOUT, NoRunnerError, pinned, set_up

log = logging.getLogger(__name__)


class Wine(Jvm):
    name = "wine"

    def __init__(self, wine: Path, prefix: Path, work: Path) -> None:
        super().__init__(pinned("jdk-win") / "Library/lib/jvm", work)
        self.wine, self.separator, self._links = wine, ";", prefix / "drive_c" / "packager"
        hidden = ",".join(load_system("win").hidden_in_wine)
        del self.environment["LD_BIND_NOW"]
        del self.environment["TMPDIR"]  # Debian 13's Wine aborts if it is set and there is no /run/user/<id>
        self.environment |= {
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all,err+module",
            "WINEDLLOVERRIDES": f"{hidden}=n;mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d",
        }

    def spell(self, path: Path) -> str:
        """Goes through a link on drive C, since the Windows JVM cannot open every Unicode path."""
        folder = self.jdk if path.is_relative_to(self.jdk) else path.parent
        link = self._links / hashlib.sha256(bytes(folder)).hexdigest()[:12]
        if not link.is_symlink():
            self._links.mkdir(exist_ok=True)
            link.symlink_to(folder)
        return "\\".join(("C:", self._links.name, link.name, *path.relative_to(folder).parts))

    def locate(self, spelled: str) -> Path:
        drive, _, rest = spelled.removeprefix("\\\\?\\").replace("\\", "/").partition("/")
        return Path(self.environment["WINEPREFIX"], "dosdevices", drive.lower(), rest).resolve()

    def command(self, program: str) -> list[str]:
        # Otherwise, under Wine 10, listing the network adapters can fail, and with it every temporary file.
        ipv4 = "-Djava.net.preferIPv4Stack=true"
        option = ipv4 if program == "java" else f"-J{ipv4}"
        return [str(self.wine), self.spell(self.jdk / "bin" / f"{program}.exe"), option]


def _prefix_for(wine: Path) -> Path:
    """A prefix keeps the DLLs of the Wine that made it, so each Wine gets its own."""
    program = wine.resolve()
    identity = f"{program} {program.stat().st_mtime_ns}"
    return cache.root() / "tools" / f"wine-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]}"


@contextmanager
def wine_session(work: Path) -> Iterator[Wine]:
    """The tool's own Wine prefix, for one user at a time. Its server is stopped afterwards."""
    found = shutil.which("wine") or shutil.which("wine64")
    if not found or not (is_host(Platform("linux")) or is_host(Platform("osx"))):
        raise NoRunnerError("Wine is not installed, or this is not an x86_64 machine. Try `apt install wine wine64`.")
    prefix = _prefix_for(Path(found))
    wine = Wine(Path(found), prefix, work)
    ready = prefix / "ready"

    def server(option: str) -> None:
        program = shutil.which("wineserver", path=f"{wine.wine.parent}{os.pathsep}{wine.wine.resolve().parent}")
        if program:
            run_child([program, option], wine.environment, work, SETUP_TIMEOUT)

    with disk.locked(cache.lock_for(prefix)):
        try:
            if not all(path.exists() for path in (ready, prefix / "system.reg", prefix / "drive_c/windows/system32")):
                log.info("Setting up Wine, once")
                disk.remove(prefix)
                set_up([found, "wineboot", "--init"], wine.environment, work, "set up Wine")
                server("--wait")
                ready.touch()
            yield wine
        finally:
            server("--kill")
            disk.remove(prefix / "drive_c" / "packager")
