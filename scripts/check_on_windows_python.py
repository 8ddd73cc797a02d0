"""Runs the built wheel on a Windows Python under Wine, and compares its bundles with those made on Linux."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import packager
from environment import ROOT
from packager.files import cache
from packager.sandbox.child import run_child
from packager.sandbox.wine import wine_session
from packager.sources import tools
from pinned import PINS

PLATFORMS = ["linux-cpu", "win-cpu", "osx-aarch64-cpu"]
OUT = "输出 dist"


def on_drive_z(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def install(work: Path) -> None:
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", f"--wheel-dir={work}", str(ROOT)], check=True)
    windows = ["--platform=win_amd64", "--python-version=3.11", "--only-binary=:all:", f"--target={work / 'site'}"]
    subprocess.run([*pip, "install", *windows, str(next(work.glob("*.whl")))], check=True)


def manifests(dist: Path) -> dict[str, object]:
    return {path.relative_to(dist).as_posix(): json.loads(path.read_bytes()) for path in dist.rglob("manifest.json")}


def main(work: Path) -> int:
    python = tools.install("windows-python", [source for name, source in PINS.items() if name.startswith("windows-")])
    install(work)
    if not packager.make_bundles(PLATFORMS, static=True, out=work / "linux").ok:  # this also fills the cache
        return 1
    commands = [
        ["bundle", "--static", "--out", OUT, "--platform", *PLATFORMS],
        ["publish", "published", "--dist", OUT],
        ["fetch", "published", "--version=3.3.1", "--cache-dir=djl"],
        ["verify-load", "djl", "--report=report.html", "--require=ran"],
    ]
    with wine_session(work) as wine:
        environment = wine.environment | {
            "PYTHONPATH": on_drive_z(work / "site"),
            "WINEPATH": on_drive_z(python / "Library/bin"),
            "PACKAGER_CACHE": on_drive_z(cache.root()),
        }
        for command in commands:
            # Python needs its input and output to be Windows pipes or files, which cmd provides.
            start = [str(wine.wine), "cmd", "/c", on_drive_z(python / "python.exe"), "-m", "packager"]
            status, output = run_child([*start, *command, "<nul", ">log", "2>&1"], environment, work, 900)
            print(f"> packager {' '.join(command)}\n{output}{(work / 'log').read_text('cp1252', 'replace')}")
            if status != 0:
                return 1
    same = manifests(work / OUT) == manifests(work / "linux")
    print(f"The manifests, with every file's hash, are {'the same' if same else 'NOT the same'}.")
    return 0 if same else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
