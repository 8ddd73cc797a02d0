"""The releases in a local Maven repository, checked and signed for publishing."""

import os
import shutil
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from packager.errors import DamagedError, MissingError, PackagerError
from packager.files import disk
from packager.files.checksums import HashedFile, hash_file
from packager.formats import maven

SIGNATURE = ".asc"
PASSPHRASE_VARIABLE = "MAVEN_GPG_PASSPHRASE"


@dataclass(frozen=True)
class MavenRelease:
    """One version of one artifact."""

    folder: PurePosixPath
    files: dict[str, HashedFile]  # by their paths in a repository

    @property
    def coordinates(self) -> str:
        return f"{'.'.join(self.folder.parts[:-2])}:{self.folder.parent.name}:{self.folder.name}"

    @property
    def is_a_snapshot(self) -> bool:
        return self.folder.name.endswith("-SNAPSHOT")

    @property
    def artifacts(self) -> list[str]:
        """Leaves out checksums and signatures."""
        return [key for key in self.files if not key.endswith((SIGNATURE, *(f".{each}" for each in maven.CHECKSUMS)))]


def releases_in(repository: Path, product: str | None) -> list[MavenRelease]:
    by_folder = defaultdict[PurePosixPath, list[str]](list)
    for name in disk.walk(repository):
        folder = PurePosixPath(name).parent
        if PurePosixPath(name).name.startswith(f"{folder.parent.name}-{folder.name}"):
            by_folder[folder].append(name)
    releases = [
        MavenRelease(folder, {name: hash_file(repository / name) for name in names})
        for folder, names in by_folder.items()
        if product is None or folder.parent.name.startswith(f"{product}-")
    ]
    if not releases:
        raise MissingError("holds no jars", "Run `packager bundle --jar` first.", file=repository)
    for key in (key for release in releases for key in release.artifacts):
        recorded = repository / f"{key}.sha256"
        if not recorded.is_file() or recorded.read_text("ascii", errors="replace") != disk.sha256(repository / key):
            raise DamagedError("does not have its recorded SHA-256", "Bundle it again.", file=repository / key)
    return releases


def _sign(path: Path, signature: Path) -> None:
    passphrase = os.environ.get(PASSPHRASE_VARIABLE)
    from_input = ["--pinentry-mode=loopback", "--passphrase-fd=0"] if passphrase else []
    command = [
        "gpg",
        "--batch",
        "--yes",
        *from_input,
        "--armor",
        f"--output={signature}",
        "--detach-sign",
        "--",
        str(path),
    ]
    done = subprocess.run(command, input=(passphrase or "").encode(), capture_output=True, check=False)
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        fix = f"Import a secret key, and put its passphrase into {PASSPHRASE_VARIABLE}."
        raise PackagerError(f"could not be signed ({said})", fix, file=path)


def signed(release: MavenRelease, scratch: Path) -> MavenRelease:
    """Adds a signature by gpg's default key to each artifact."""
    if not shutil.which("gpg"):
        raise PackagerError("--sign needs gpg", "Install GnuPG.")
    (scratch / release.folder).mkdir(parents=True, exist_ok=True)
    for key in release.artifacts:
        _sign(release.files[key].path, scratch / (key + SIGNATURE))
    signatures = {key + SIGNATURE: hash_file(scratch / (key + SIGNATURE)) for key in release.artifacts}
    return MavenRelease(release.folder, release.files | signatures)
