"""Findings about libraries that need a newer OS than the oldest one that they must run on."""

from collections.abc import Iterator

from packager.config.platforms import Platform
from packager.config.systems import System, load_system
from packager.config.versions import numbers
from packager.linker.floors import Floor
from packager.verify.results import Finding, error


def _cpp_runtime_ceilings(system: System, glibc: str) -> dict[str, str]:
    """Those of the newest known glibc that is not above this one, or else of the oldest."""
    ceilings: dict[str, str] = {}
    for known, row in system.ceilings.items():  # oldest first
        if not ceilings or numbers(known) <= numbers(glibc):
            ceilings = row
    return ceilings


def above(platform: Platform, floors: tuple[Floor, ...], min_os: str) -> Iterator[Finding]:
    system = load_system(platform.os)
    title = system.version_families.get("GLIBC", system.title)
    allowed = {title: min_os} | _cpp_runtime_ceilings(system, min_os)
    for floor in floors:
        if floor.name in allowed and numbers(floor.version) > numbers(allowed[floor.name]):
            message = f"needs {floor.name} {floor.version}, but the floor is {title} {min_os}"
            if floor.name != title:
                message += f", whose systems may have only {allowed[floor.name]}"
            fix = "Raise the floor (--min-os, or min_os in the recipe), or use a build made for an older system."
            yield error("needs-newer-os", floor.file or str(platform), message, fix)
