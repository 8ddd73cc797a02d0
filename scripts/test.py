"""Sets up, then runs the tests. Arguments go to pytest.

As root on Debian or Ubuntu it installs the programs below. Elsewhere, tests that need a missing
program are skipped, unless the variable CI is set, in which case they fail.
"""

import os
import shutil
import subprocess
import sys

from environment import ROOT, hand_over, prepare

PACKAGES = {
    "clang": "clang",
    "ld.lld": "lld",
    "llvm-objdump": "llvm",
    "wine": "wine wine64",
    "qemu-aarch64": "qemu-user",
    "javac": "default-jdk-headless",
    "mvn": "maven",
    "cmake": "cmake",
    "make": "make",
    "c++": "g++",
    "patchelf": "patchelf",
    "git": "git",
    "aarch64-linux-gnu-g++": "g++-aarch64-linux-gnu",
    "x86_64-w64-mingw32-g++": "g++-mingw-w64-x86-64-win32",
}


def install_programs() -> None:
    missing = [name for program, names in PACKAGES.items() if not shutil.which(program) for name in names.split()]
    if not missing or not shutil.which("apt-get"):
        return
    install = ["apt-get", "install", "--yes", "--quiet=2", "--no-install-recommends", *missing]
    if os.access("/var/lib/dpkg", os.W_OK):
        for command in (["apt-get", "update", "--quiet=2"], install):
            subprocess.run(command, check=True, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})
    else:
        print(f"For all the tests, run: sudo {' '.join(install)}", file=sys.stderr)


if __name__ == "__main__":
    install_programs()
    os.chdir(ROOT)
    python = prepare("dev")
    strict_wine = subprocess.run([python, "scripts/strict_wine.py"], stdout=subprocess.PIPE, text=True, check=False)
    if strict_wine.returncode == 0:
        os.environ["PATH"] = f"{strict_wine.stdout.strip()}{os.pathsep}{os.environ['PATH']}"
    hand_over(python, "-m", "pytest", "--numprocesses=2", "--dist=loadfile", *sys.argv[1:])
