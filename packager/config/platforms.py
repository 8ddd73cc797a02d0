"""Platform names."""

import platform as host
import re
from typing import NamedTuple

from packager.errors import UsageError

_WORDS = {
    **dict.fromkeys(("linux",), ("os", "linux")),
    **dict.fromkeys(("win", "windows", "win32", "win64"), ("os", "win")),
    **dict.fromkeys(("osx", "mac", "macos", "macosx", "darwin"), ("os", "osx")),
    **dict.fromkeys(("x86_64", "amd64", "x64"), ("arch", "x86_64")),
    **dict.fromkeys(("aarch64", "arm64"), ("arch", "aarch64")),
}
_FLAVOR = re.compile(r"cpu|mkl|cu[0-9]{1,4}")


class Platform(NamedTuple):
    os: str
    arch: str = "x86_64"
    flavor: str = "cpu"

    @property
    def system(self) -> str:
        """The `<os>` folder of a tree: linux, win, osx, linux-aarch64 or osx-aarch64."""
        return self.os if self.arch == "x86_64" else f"{self.os}-{self.arch}"

    @property
    def classifier(self) -> str:
        return f"{self.flavor}-{self.os}-{self.arch}"

    def __str__(self) -> str:
        return f"{self.system}-{self.flavor}"


def parse_platform(text: str) -> Platform | None:
    """Reads `win-cpu`, `macOS-arm64`, DJL's `cpu-linux-x86_64` and the like."""
    parts: dict[str, str] = {}
    for word in text.strip().lower().replace("x86-64", "x86_64").split("-"):
        key, value = ("flavor", word) if _FLAVOR.fullmatch(word) else _WORDS.get(word, ("", ""))
        if not key or key in parts:
            return None
        parts[key] = value
    return Platform(**parts) if "os" in parts else None


def host_platform() -> Platform:
    name = f"{host.system()}-{host.machine()}"
    if found := parse_platform(name):
        return found
    raise UsageError(f"There are no bundles for this machine ({name}). Name a platform with --platform.")


def is_host(platform: Platform) -> bool:
    return parse_platform(f"{host.system()}-{host.machine()}-{platform.flavor}") == platform
