"""Sets up, then runs the tests. --quick picks those that take about a minute in all; other arguments go to pytest.

As root on Debian or Ubuntu it installs the programs below. Elsewhere, tests that need a missing
program are skipped, unless the variable CI is set, in which case they fail.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from environment import ROOT, hand_over, prepare

QUICK = "--quick"
QUICK_TESTS = ("-m", "not slow and not real and not huge")
# Debian's packages for each program.
FOR_QUICK_TESTS = {
    "clang": "clang",
    "ld.lld": "lld",
    "llvm-objdump": "llvm",
    "javac": "default-jdk-headless",
    "cmake": "cmake",
    "make": "make",
    "c++": "g++",
    "patchelf": "patchelf",
}
FOR_ALL_TESTS = FOR_QUICK_TESTS | {
    "wine": "wine wine64",
    "qemu-aarch64": "qemu-user",
    "qemu-aarch64-static": "qemu-user-static",
    "bwrap": "bubblewrap",
    "/lib/ld-musl-x86_64.so.1": "musl",  # it misleads some loaders, unless the sandbox hides it
    "skopeo": "skopeo",
    "umoci": "umoci",
    "docker-registry": "docker-registry",
    "gpg": "gnupg",
    "/usr/sbin/nginx": "nginx-light",
    "mvn": "maven",
    "git": "git",
    "aarch64-linux-gnu-g++": "g++-aarch64-linux-gnu",
    "riscv64-linux-gnu-gcc": "gcc-riscv64-linux-gnu",
    "s390x-linux-gnu-gcc": "gcc-s390x-linux-gnu",
    "x86_64-w64-mingw32-g++": "g++-mingw-w64-x86-64-win32",
}


def install_programs(packages: dict[str, str]) -> None:
    missing = [name for program, names in packages.items() if not shutil.which(program) for name in names.split()]
    if not missing or not shutil.which("apt-get"):
        return
    install = ["apt-get", "install", "--yes", "--quiet=2", "--no-install-recommends", *missing]
    if os.access("/var/lib/dpkg", os.W_OK):
        for command in (["apt-get", "update", "--quiet=2"], install):
            subprocess.run(command, check=True, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})
    else:
        print(f"So that no test is skipped, run: sudo {' '.join(install)}", file=sys.stderr)


def put_strict_wine_on_path(python: Path) -> None:
    strict_wine = subprocess.run([python, "scripts/strict_wine.py"], stdout=subprocess.PIPE, text=True, check=False)
    if strict_wine.returncode == 0:
        os.environ["PATH"] = f"{strict_wine.stdout.strip()}{os.pathsep}{os.environ['PATH']}"


def main(arguments: list[str]) -> None:
    is_quick = QUICK in arguments
    install_programs(FOR_QUICK_TESTS if is_quick else FOR_ALL_TESTS)
    os.chdir(ROOT)
    python = prepare("dev")
    # Tests start the tool hundreds of times. Where PYTHONDONTWRITEBYTECODE is set, each start would compile it.
    subprocess.run([python, "-m", "compileall", "-q", "packager"], check=True)
    if is_quick:
        arguments = [*QUICK_TESTS, *(argument for argument in arguments if argument != QUICK)]
    else:
        put_strict_wine_on_path(python)
    hand_over(python, "-m", "pytest", "--numprocesses=2", "--dist=loadfile", *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
