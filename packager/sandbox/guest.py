"""The launcher in a Linux JVM on another system than this one: another glibc, another CPU, or both."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.errors import PackagerError
from packager.sandbox import host_files
from packager.sandbox.jvm import UNDER_EMULATION, Jvm
from packager.sandbox.runner import NoRunnerError, pinned_tool
from packager.sources import debian
from packager.systems.distributions import USUAL_PAGE_SIZE

GLIBCS_SMALLER_PARTS = ("libutil.so.1", "librt.so.1", "libanl.so.1", "libnsl.so.1", "libresolv.so.2", "libmvec.so.1")


@dataclass(frozen=True)
class CLibrary:
    """A glibc to run in place of this machine's, with the libraries that go with it."""

    title: str
    dynamic_linker: Path
    libraries: Mapping[str, Path]


def find_qemu(arch: str) -> str:
    if found := shutil.which(f"qemu-{arch}") or shutil.which(f"qemu-{arch}-static"):
        return found
    raise NoRunnerError(f"qemu-{arch} is not installed. Try `apt install qemu-user`.")


def debian_root(name: str) -> Path:
    try:
        return debian.install(name)
    except PackagerError as error:
        raise NoRunnerError(f"Debian's packages for {name} could not be fetched: {error}") from None


def pinned_glibc(version: str) -> CLibrary:
    folder = next(pinned_tool(f"glibc-{version}").glob("*/sysroot/lib64"))
    libraries = {path.name: path for path in folder.iterdir()}
    return CLibrary(f"glibc {version}", libraries["ld-linux-x86-64.so.2"], libraries)


def linked_folder(libraries: Mapping[str, Path], folder: Path) -> Path:
    folder.mkdir()
    for name, path in libraries.items():
        (folder / name).symlink_to(path.absolute())
    return folder


def guest_files(emulator: Sequence[str], work: Path, system_files: Iterable[Path]) -> list[Path]:
    """Returns what a sandbox must show for another system to run: qemu, and the folders of that system's libraries."""
    qemu = host_files.libraries_for([Path(emulator[0])]) if emulator else []
    return [*qemu, *{file.parent for file in system_files}, *work.glob("system/*")]


class GuestJvm(Jvm):
    """A JVM on another system. With no `c_library`, it uses this machine's, or that of qemu's `-L` folder."""

    def __init__(
        self, jdk: Path, work: Path, emulator: list[str], c_library: CLibrary | None, parts: list[str]
    ) -> None:
        super().__init__(jdk, work)
        self.name = "qemu" if emulator else "native"
        self.loaded_on = ", ".join([c_library.title, *parts] if c_library else parts)
        self._before_java, self._emulator = list(emulator), emulator
        self._emulation_options = list(UNDER_EMULATION) if emulator else []
        if c_library:
            folder = linked_folder(c_library.libraries, work / "system")
            self._before_java += [str(c_library.dynamic_linker), "--inhibit-cache", "--library-path", folder.name]
            parts_of_glibc = () if emulator else GLIBCS_SMALLER_PARTS
            self.stand_ins = {name: path for name, path in c_library.libraries.items() if name in parts_of_glibc}
            self.system_files = frozenset(
                path.resolve() for path in (c_library.dynamic_linker, *c_library.libraries.values())
            )

    def own_files(self, *, with_desktop: bool) -> list[Path]:
        return [
            *super().own_files(with_desktop=with_desktop),
            *guest_files(self._emulator, self.work, self.system_files),
        ]

    def java(self) -> list[str]:
        return [*self._before_java, *super().java(), *self._emulation_options]


def x86_jvm(work: Path, jdk: Path | None, c_library: CLibrary | None, cpu_model: str | None) -> GuestJvm:
    """Sets up a JVM for x86_64. Without a `jdk` it is the pinned one, which runs on glibc 2.17 and later."""
    if c_library:
        own = {path.name: path for path in pinned_tool("jdk-libraries").glob("lib/*")}
        c_library = CLibrary(c_library.title, c_library.dynamic_linker, own | dict(c_library.libraries))
    emulator = [find_qemu("x86_64"), "-cpu", cpu_model] if cpu_model else []
    parts = [f"an emulated {cpu_model.partition(',')[0]} CPU"] if cpu_model else []
    return GuestJvm(jdk or pinned_tool("jdk-linux") / "lib/jvm", work, emulator, c_library, parts)


class EmulatedJvm(GuestJvm):
    """Debian's JVM for another CPU, in a root folder that holds what it needs and nothing else."""

    def __init__(self, arch: str, glibc: str, work: Path, c_library: CLibrary | None, page_size: int) -> None:
        emulator = [find_qemu(arch)]
        self.root = debian_root(f"jvm-linux-{arch}")
        emulator += ["-L", str(self.root)]
        parts = [] if c_library else [f"Debian's glibc {glibc}"]
        if page_size != USUAL_PAGE_SIZE:
            emulator += ["-p", str(page_size)]
            parts.append(f"{page_size >> 10} KB pages")
        jdk = next(self.root.glob("usr/lib/jvm/*/bin/java")).parents[1].resolve()
        super().__init__(jdk, work, emulator, c_library, parts)

    def own_files(self, *, with_desktop: bool) -> list[Path]:
        return [self.root, *guest_files(self._emulator, self.work, self.system_files)]

    def host_path(self, guest_path: str) -> Path:
        in_root = self.root / guest_path.lstrip("/")
        return (in_root if in_root.exists() else Path(guest_path)).resolve()
