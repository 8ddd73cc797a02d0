"""musl's own dynamic linker. A small program opens the libraries, so constructors run, and JNI_OnLoad does not."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from packager.files.resources import TEMPLATES
from packager.sandbox.events import Transcript
from packager.sandbox.guest import debian_root, find_qemu, guest_files, linked_folder
from packager.sandbox.runner import Command, Runner, clean_environment
from packager.systems.platforms import Platform, host_platform


class MuslLinker(Runner):
    def __init__(
        self, platform: Platform, work: Path, dynamic_linker: Path | None, libraries: Mapping[str, Path]
    ) -> None:
        """Without a `dynamic_linker`, Debian's is used."""
        super().__init__(work)
        self.libraries = libraries
        self._emulator = emulator = [] if platform.arch == host_platform().arch else [find_qemu(platform.arch)]
        self.name = "qemu" if emulator else "native"
        self.loaded_on = f"{'its own' if dynamic_linker else 'the'} dynamic linker of musl, with no JVM"
        dynamic_linker = dynamic_linker or next(debian_root(f"musl-{platform.arch}").rglob("libc.so"))
        self.system_files = frozenset(path.resolve() for path in (dynamic_linker, *libraries.values()))
        system = linked_folder(libraries, work / "system")
        opener = shutil.copyfile(TEMPLATES / "musl" / platform.arch, work / "opener")
        self._start = [*emulator, str(dynamic_linker.resolve()), "--library-path", str(system.name), str(opener)]

    def guest_path(self, path: Path) -> str:
        return str(path.absolute())

    def own_files(self, *, with_desktop: bool) -> list[Path]:
        return guest_files(self._emulator, self.work, self.system_files)

    def run(
        self, commands: Sequence[Command], timeout: float, classpath: Sequence[Path] = (), *, lazy: bool = False
    ) -> Transcript:
        arguments = [command[1] for command in commands if command[0] in ("begin", "load")]
        command = [*self._start, "lazy" if lazy else "now", *arguments]
        ending = self._run_child(command, clean_environment(self.work), timeout)
        return Transcript.of(ending)
