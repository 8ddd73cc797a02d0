"""Makes the checkout's virtual environment. It uses the standard library only."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / ".venv"
PYTHON = FOLDER / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def prepare(extras: str = "") -> Path:
    """Installs the project, unless it is installed as `pyproject.toml` stands, and returns the interpreter."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything has checked the version
        sys.exit("packager needs Python 3.11 or later.")
    digest = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()[:16]
    stamp = FOLDER / f"installed-{digest}-{extras}"
    if not stamp.exists():
        print(f"Installing into {FOLDER}", file=sys.stderr)
        if not PYTHON.exists():
            venv.create(FOLDER, with_pip=True, symlinks=os.name != "nt")
        project = f"{ROOT}[{extras}]" if extras else str(ROOT)
        if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", project], stdout=sys.stderr):
            sys.exit("pip could not install the project. Its reasons are above.")
        stamp.touch()
    return PYTHON


def hand_over(*command: str | Path) -> None:
    """Runs the command in this process's place."""
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
