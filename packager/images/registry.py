"""Pulls `docker://` images with skopeo, which reads the user's Docker credentials and credential helpers."""

import re
import shutil
import subprocess
from pathlib import Path

from packager.credentials import has_credentials
from packager.errors import PackagerError, UsageError
from packager.files import cache, disk
from packager.files.resources import read_text
from packager.support.parallel import run_all
from packager.systems.cpus import CPUS
from packager.systems.platforms import host_platform

SCHEME = "docker://"
LOOPBACK_HOSTS = ("localhost", "127.0.0.1")  # Docker too does not insist on TLS for these


def _copy(reference: str, arch: str, layout: Path, blobs: Path) -> None:
    skopeo = shutil.which("skopeo")
    if skopeo is None:
        fix = "Try `apt install skopeo` or `brew install skopeo`, or give an archive from `docker save`."
        raise PackagerError("can be pulled only with skopeo, which is not installed", fix, file=reference)
    command = [skopeo, "--override-os=linux", f"--override-arch={CPUS[arch].debian}", "copy", "--quiet"]
    command += ["--remove-signatures", f"--dest-shared-blob-dir={blobs}"]
    if reference.removeprefix(SCHEME).partition("/")[0].partition(":")[0] in LOOPBACK_HOSTS:
        command.append("--src-tls-verify=false")
    done = subprocess.run(
        [*command, reference, "oci:."], cwd=layout, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        reason = done.stderr.strip().rpartition("msg=")[2].strip('"').replace('\\"', '"')
        raise PackagerError(f"cannot be pulled: {reason}", "Check the name, and run `docker login`.", file=reference)


def _blobs_named_in(document: Path, blobs: Path) -> list[Path]:
    digests = re.findall(r'"digest": ?"sha256:([0-9a-f]{64})"', read_text(document))
    return [blobs / "sha256" / digest for digest in dict.fromkeys(digests)]


def _remove_damaged_blobs(layout: Path, blobs: Path) -> bool:
    """Removes the blobs of the pulled image whose content does not have the hash in their name."""
    manifests = _blobs_named_in(layout / "index.json", blobs)
    parts = list(dict.fromkeys(part for manifest in manifests for part in _blobs_named_in(manifest, blobs)))
    are_intact = run_all(lambda blob: blob.is_file() and disk.sha256(blob) == blob.name, parts)
    for blob, is_intact in zip(parts, are_intact, strict=True):
        if not is_intact:
            disk.remove(blob)
    return not all(are_intact)


def pull(reference: str, arch: str | None, layout: Path) -> Path:
    """Pulls an image into a new OCI folder. A layer that is in the cache is not downloaded again."""
    if has_credentials(reference):
        raise UsageError(
            "is named with a user or a password", "Leave those out, and run `docker login`.", file=reference
        )
    blobs = cache.root() / "images" / "layers"
    layout.mkdir(parents=True)
    with disk.locked(cache.lock_for(blobs)):
        _copy(reference, arch or host_platform().arch, layout, blobs)
        if _remove_damaged_blobs(layout, blobs):  # skopeo takes any file of the right name for the layer
            (layout / "index.json").unlink()
            _copy(reference, arch or host_platform().arch, layout, blobs)
        for blob in blobs.glob("*/*"):
            disk.link_or_copy(blob, layout / "blobs" / blob.relative_to(blobs))
    return layout
