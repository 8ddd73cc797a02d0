"""Platform names."""

import platform as host
import re
import sysconfig
from typing import NamedTuple

from packager.errors import UsageError
from packager.systems.cpus import CPUS, DEFAULT_CPU, Cpu, cpu_called
from packager.systems.kinds import Libc, Os

_OSES: dict[str, str] = {
    Os.LINUX.value: Os.LINUX,
    **dict.fromkeys((Os.WINDOWS.value, "windows", "win32", "win64"), Os.WINDOWS),
    **dict.fromkeys((Os.MACOS.value, "mac", "macos", "macosx", "darwin"), Os.MACOS),
}
# A flavor starts with one of these. A product may add words of its own, as in cpu-precxx11.
_FLAVOR_START = re.compile(r"cpu|mkl|cu[0-9]{1,4}")
_FLAVOR_WORD = re.compile(r"(?!(x86|i[36]86|arm|ppc|s390|riscv|loong|musl)\w*$)[a-z][a-z0-9]{0,30}")


class Platform(NamedTuple):
    os: Os
    arch: str = DEFAULT_CPU  # the name of its CPU
    flavor: str = "cpu"
    libc: Libc = Libc.GLIBC

    @property
    def cpu(self) -> Cpu:
        return CPUS[self.arch]

    @property
    def os_and_libc(self) -> str:
        return f"{self.os}-{self.libc}" if self.libc == Libc.MUSL else str(self.os)

    @property
    def system(self) -> str:
        """Returns the OS and CPU, such as linux, win, osx-aarch64 or linux-musl."""
        return self.os_and_libc if self.arch == DEFAULT_CPU else self.os_and_arch

    @property
    def os_and_arch(self) -> str:
        return f"{self.os_and_libc}-{self.arch}"

    @property
    def classifier(self) -> str:
        """Returns the platform as it stands in the name of a cache folder."""
        return f"{self.flavor}-{self.os_and_arch}"

    @property
    def cuda(self) -> str | None:
        """Returns the CUDA version that the flavor names: 12.8 for cu128."""
        match = re.match(r"cu([0-9]+)([0-9])", self.flavor)
        return f"{int(match[1])}.{match[2]}" if match else None

    @property
    def words(self) -> dict[str, str]:
        """Returns the values for the templates in a product's data."""
        return {"flavor": self.flavor, "system": self.system, "os": self.os_and_libc, "arch": self.arch}

    def __str__(self) -> str:
        return f"{self.system}-{self.flavor}"


def parse_platform(text: str) -> Platform | None:
    """Reads `win-cpu`, `macOS-arm64`, DJL's `cpu-precxx11-linux-x86_64` and the like."""
    parts: dict[str, str] = {}
    last_key = ""
    for word in text.strip().lower().replace("x86-64", "x86_64").split("-"):
        if word in _OSES:
            key, value = "os", _OSES[word]
        elif cpu := cpu_called(word):
            key, value = "arch", cpu.name
        elif word == Libc.MUSL and parts.get("os") == Os.LINUX:
            key, value = "libc", word
        elif _FLAVOR_START.fullmatch(word):
            key, value = "flavor", word
        elif last_key == "flavor" and _FLAVOR_WORD.fullmatch(word):
            key, value = "flavor", f"{parts.pop('flavor')}-{word}"
        else:
            return None
        if key in parts:
            return None
        parts[key], last_key = value, key
    if "os" not in parts or not CPUS[parts.get("arch", DEFAULT_CPU)].runs(Os(parts["os"])):
        return None
    libc = Libc(parts.get("libc", Libc.GLIBC))
    return Platform(Os(parts["os"]), parts.get("arch", DEFAULT_CPU), parts.get("flavor", "cpu"), libc)


def named_platform(name: str) -> Platform:
    """Parses any well-formed platform that a user names, with or without a recipe."""
    if platform := parse_platform(name):
        return platform
    raise UsageError(
        f"Unknown platform {name!r}", "A platform is written like linux-cpu, win-cu118 or osx-aarch64-cpu."
    )


def _host_name() -> str:
    has_musl = "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or "")
    return f"{'linux-musl' if has_musl else host.system()}-{host.machine()}"


def host_platform() -> Platform:
    name = _host_name()
    if found := parse_platform(name):
        return found
    raise UsageError(f"There are no bundles for this machine ({name})", "Name a platform with --platform.")


def is_host(platform: Platform) -> bool:
    """Tells whether this machine has that platform, in any flavor."""
    return parse_platform(f"{_host_name()}-{platform.flavor}") == platform
