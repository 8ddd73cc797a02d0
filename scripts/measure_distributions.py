"""Regenerates platforms/systems/measured.toml, which says what the named systems really have.

    python scripts/measure_distributions.py PEP600_COMPLIANCE [NAME=IMAGE ...]

The first argument is a checkout of the pep600_compliance project, which measures symbol versions for each CPU. The
libraries of Debian's releases come from their essential packages, through this machine's apt. Those of any other
system come from an image or a root folder, if one is given.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from packager.files import cache
from packager.files.resources import PLATFORMS, load_data
from packager.images.reading import read_system
from packager.sources import debian
from packager.support.versions import numbers
from packager.systems.conditions import Conditions
from packager.systems.cpus import CPUS
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system

SUITES = {"debian-11": "bullseye", "debian-12": "bookworm", "debian-13": "trixie"}
# Their names in pep600_compliance, where those differ. manylinux2014 is built on CentOS 7.
MEASURED_AS = {"centos-7": "manylinux-2014", **{f"rhel-{number}": f"rhubi-{number}" for number in range(7, 11)}}
HEADER = """\
# Made by scripts/measure_distributions.py. The keys are explained in distributions.toml.
# The versions are those that the pep600_compliance project (Matthieu Darbois, MIT licence) has measured.

"""


def libraries_in(root: Path) -> list[str]:
    """Lists those that a program can link, apart from glibc's and the others that linux.toml describes."""
    with cache.scratch() as scratch:
        system = read_system(root, root.name, "x86_64", scratch, Conditions())
        names = (name for name in system.libraries if re.fullmatch(r"lib.*\.so\.[\d.]+", name))
        sonames = {library.soname for library in map(system.library, names) if library and library.soname}
    of_glibc = re.compile(r"lib(nss_|BrokenLocale|c_malloc|thread_db|nsl\.so\.1)")
    return sorted(name for name in sonames - set(operating_system(Os.LINUX).libraries) if not of_glibc.match(name))


def essential_libraries(suite: str) -> list[str]:
    # In Debian 12 apt would pick usrmerge, and Perl with it. Images have the other choice.
    names = ("?essential", *(["usr-is-merged"] if suite == "bookworm" else []))
    with cache.scratch() as root:
        debian.unpack(debian.Packages(suite=suite, architecture="amd64", names=names, with_dependencies=True), root)
        if not (root / "lib64").exists():
            (root / "lib64").symlink_to("usr/lib64")
        return libraries_in(root)


def versions_by_cpu(checkout: Path, name: str, known: dict[str, str]) -> Iterator[tuple[str, dict[str, Any]]]:
    for cpu in CPUS:
        for path in checkout.glob(f"**/cache/{cpu}/{MEASURED_AS.get(name, name)}.json"):
            symbols: dict[str, list[str]] = json.loads(path.read_text())["symbols"]
            numbered = {family: [each for each in symbols.get(family, ()) if each[0].isdigit()] for family in known}
            newest = {family: max(versions, key=numbers) for family, versions in numbered.items() if versions}
            # glibc names a version only where it adds a symbol, which on another CPU may have been earlier.
            differing = {family: each for family, each in newest.items() if each != known[family] and family != "GLIBC"}
            markers = [f"GLIBC_{each}" for each in symbols["GLIBC"] if each.startswith("ABI_")]
            if facts := {key: value for key, value in (("versions", differing), ("markers", markers)) if value}:
                yield cpu, facts


def main(checkout: str, *images: str) -> None:
    given, document = dict(each.split("=", 1) for each in images), tomlkit.document()
    for name, keys in load_data("systems/distributions.toml", dict[str, dict[str, Any]])["systems"].items():
        facts: dict[str, Any] = {}
        if name in given or name in SUITES:
            has = libraries_in(Path(given[name])) if name in given else essential_libraries(SUITES[name])
            facts["has"] = tomlkit.array(json.dumps(has)).multiline(multiline=True)
        if "GLIBC" in keys.get("versions", {}) and (
            by_cpu := dict(versions_by_cpu(Path(checkout), name, keys["versions"]))
        ):
            facts["on_cpus"] = by_cpu
        if facts:
            document[name] = facts
    (PLATFORMS / "systems" / "measured.toml").write_text(HEADER + tomlkit.dumps(document))


if __name__ == "__main__":
    main(*sys.argv[1:])
