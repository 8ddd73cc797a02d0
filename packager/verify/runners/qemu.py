"""The launcher in a JVM for Linux on Arm, under qemu-user."""

import shutil
from pathlib import Path

from packager.config.platforms import Platform
from packager.errors import PackagerError
from packager.sources import debian
from packager.verify.runners.jvm import Jvm
from packager.verify.runners.runner import NoRunnerError


def find_qemu(arch: str) -> str:
    if found := shutil.which(f"qemu-{arch}") or shutil.which(f"qemu-{arch}-static"):
        return found
    raise NoRunnerError(f"qemu-{arch} is not installed. Try `apt install qemu-user`.")


class ArmJvm(Jvm):
    """Its root folder holds a JVM and what that needs, and nothing else."""

    name = "qemu"

    def __init__(self, platform: Platform, work: Path) -> None:
        self.qemu = find_qemu(platform.arch)
        try:
            self.root = debian.install(f"jvm-{platform.system}")
        except PackagerError as error:
            raise NoRunnerError(f"No JVM for Arm could be had: {error}") from None
        super().__init__(next(self.root.glob("usr/lib/jvm/*/bin/java")).parents[1].resolve(), work)

    def host_path(self, guest_path: str) -> Path:
        in_root = self.root / guest_path.lstrip("/")
        return (in_root if in_root.exists() else Path(guest_path)).resolve()

    def java(self) -> list[str]:
        # Code that a JVM compiles must be translated again, which is slower than interpreting it.
        return [self.qemu, "-L", str(self.root), *super().java(), "-Xint"]
