"""Platform names."""

import platform as host
import re
from typing import NamedTuple

from packager.errors import UsageError

_OSES = {
    "linux": "linux",
    **dict.fromkeys(("win", "windows", "win32", "win64"), "win"),
    **dict.fromkeys(("osx", "mac", "macos", "macosx", "darwin"), "osx"),
}
_ARCHES = {**dict.fromkeys(("x86_64", "amd64", "x64"), "x86_64"), **dict.fromkeys(("aarch64", "arm64"), "aarch64")}
# A flavor starts with one of these. A product may add words of its own, as in cpu-precxx11.
_FLAVOR_START = re.compile(r"cpu|mkl|cu[0-9]{1,4}")
_FLAVOR_WORD = re.compile(r"(?!(x86|i[36]86|arm|ppc|s390|riscv|loong|musl)\w*$)[a-z][a-z0-9]{0,30}")


class Platform(NamedTuple):
    os: str
    arch: str = "x86_64"
    flavor: str = "cpu"

    @property
    def system(self) -> str:
        """The OS and CPU: linux, win, osx, linux-aarch64 or osx-aarch64."""
        return self.os if self.arch == "x86_64" else f"{self.os}-{self.arch}"

    @property
    def os_and_arch(self) -> str:
        return f"{self.os}-{self.arch}"

    @property
    def classifier(self) -> str:
        """As in the name of a cache folder."""
        return f"{self.flavor}-{self.os_and_arch}"

    @property
    def cuda(self) -> str | None:
        """The CUDA version that the flavor names: 12.8 for cu128."""
        match = re.match(r"cu([0-9]+)([0-9])", self.flavor)
        return f"{int(match[1])}.{match[2]}" if match else None

    @property
    def words(self) -> dict[str, str]:
        """For the templates in a product's data."""
        return {"flavor": self.flavor, "system": self.system, "os": self.os, "arch": self.arch}

    def __str__(self) -> str:
        return f"{self.system}-{self.flavor}"


def parse_platform(text: str) -> Platform | None:
    """Reads `win-cpu`, `macOS-arm64`, DJL's `cpu-precxx11-linux-x86_64` and the like."""
    parts: dict[str, str] = {}
    last_key = ""
    for word in text.strip().lower().replace("x86-64", "x86_64").split("-"):
        if word in _OSES:
            key, value = "os", _OSES[word]
        elif word in _ARCHES:
            key, value = "arch", _ARCHES[word]
        elif _FLAVOR_START.fullmatch(word):
            key, value = "flavor", word
        elif last_key == "flavor" and _FLAVOR_WORD.fullmatch(word):
            key, value = "flavor", f"{parts.pop('flavor')}-{word}"
        else:
            return None
        if key in parts:
            return None
        parts[key], last_key = value, key
    return Platform(**parts) if "os" in parts else None


def named_platform(name: str) -> Platform:
    """Any well-formed platform that a user names, with or without a recipe."""
    if platform := parse_platform(name):
        return platform
    raise UsageError(f"Unknown platform {name!r}. A platform is written like linux-cpu, win-cu118 or osx-aarch64-cpu.")


def host_platform() -> Platform:
    name = f"{host.system()}-{host.machine()}"
    if found := parse_platform(name):
        return found
    raise UsageError(f"There are no bundles for this machine ({name}). Name a platform with --platform.")


def is_host(platform: Platform) -> bool:
    """In any flavor."""
    return parse_platform(f"{host.system()}-{host.machine()}-{platform.flavor}") == platform
