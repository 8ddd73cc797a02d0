"""Debian's packages, through this machine's apt and its mirror. apt checks them against Debian's signing keys."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache as memoize
from pathlib import Path

from packager.errors import PackagerError
from packager.files import cache
from packager.files.resources import Table, load_data
from packager.sources import tools

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


class Packages(Table, frozen=True, kw_only=True):
    suite: str
    architecture: str
    names: tuple[str, ...]
    glibc: str = ""  # its version in that suite
    with_dependencies: bool = False


@memoize
def mirror() -> str | None:
    """Returns the URL of apt's mirror, or None unless this machine runs Debian."""
    if not KEYRING.exists() or not shutil.which("apt-get"):
        return None
    query = ["apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI)", "Component: main"]
    mirrors = subprocess.run(query, capture_output=True, text=True, check=False).stdout.split()
    return next((each for each in mirrors if each.rstrip("/").endswith("/debian")), None)


def _run(command: Sequence[str | Path], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise PackagerError(
            f"failed: {' '.join(done.stderr.split()[-40:])}", "Check apt and the network.", file=command[0]
        )


def _keep_links_inside(root: Path) -> None:
    """A package's absolute links mean its own root folder, and not this machine's."""
    for folder, folders, files in os.walk(root):
        for link in filter(Path.is_symlink, (Path(folder, name) for name in (*folders, *files))):
            if (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / target.relative_to("/"), folder))


def unpack(packages: Packages, root: Path) -> None:
    """Unpacks packages, and runs none of their scripts. apt gets a state of its own, so the machine's is safe."""
    with cache.scratch() as work:
        (work / "lists/partial").mkdir(parents=True)
        (work / "status").touch()
        (work / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror()} {packages.suite} main\n")
        settings = {
            "Dir::Etc::SourceList": work / "sources.list",
            "Dir::Etc::SourceParts": work / "none",
            "Dir::State::Lists": work / "lists",
            "Dir::State::status": work / "status",
            "Dir::Cache": work,
            "APT::Architecture": packages.architecture,
            "APT::Architectures": packages.architecture,
            "APT::Sandbox::User": "root",  # its own user may not enter the cache
        }
        apt = ["apt-get", "--quiet=2", *(f"-o{name}={value}" for name, value in settings.items())]
        _run([*apt, "update"], work)
        with_all = ["install", "--download-only", "--no-install-recommends", "--yes", f"-oDir::Cache::Archives={work}"]
        _run([*apt, *(with_all if packages.with_dependencies else ["download"]), *packages.names], work)
        root.mkdir(parents=True, exist_ok=True)
        for package in sorted(work.glob("*.deb")):
            _run(["dpkg-deb", "--extract", package, root], work)
    _keep_links_inside(root)
    if not os.path.lexists(root / "lib"):  # from Debian 13 on, packages rely on this link
        (root / "lib").symlink_to("usr/lib")


def package_sets() -> dict[str, Packages]:
    """Returns those of `platforms/systems/debian.toml`, or none unless this machine can get them."""
    return load_data("systems/debian.toml", dict[str, Packages]) if mirror() else {}


def install(name: str) -> Path:
    """Returns a root folder in the cache with one of those sets."""
    packages = package_sets()[name]
    return tools.unpacked(name, packages, lambda root: unpack(packages, root))
