"""The packages whose licences a release engineer must know of, each with what brought it into the bundle."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from packager.binary import Library
from packager.bundle.collect import Collection
from packager.bundle.origins import Origin
from packager.findings import Finding
from packager.recipes.licenses import is_copyleft, is_denied, is_weak_copyleft
from packager.rules import Code


class ShippedPackage(NamedTuple):
    license: str
    chain: tuple[str, ...]  # the packages through which it came, and then itself

    def __str__(self) -> str:
        *before, name = self.chain
        return f"{name} ({self.license}), " + (f"through {' -> '.join(before)}" if before else "which was asked for")


def shipped_packages(collection: Collection) -> list[ShippedPackage]:
    """Of several ways in which a package came in, the shortest is given."""
    origins, discovery, graph = collection.origins, collection.discovery, collection.graph
    parents: dict[Library, Library | None] = {}
    for name, library in collection.opened().items():
        parents[library] = discovery.opened.get(name)
    named_by = discovery.added_files
    parents |= {library: named_by.get(place) for place, library in collection.contents.plugins.items()}

    def chain_to(origin: Origin, parent: Library | None) -> tuple[str, ...]:
        names, seen = [origin.package_name], set[Library]()
        while parent and parent not in seen:
            seen.add(parent)
            names.append(origins[parent].package_name)
            parent = graph.libraries.get(parent) or parents.get(parent)
        return tuple(reversed(dict.fromkeys(names)))

    found = [(origin, graph.libraries.get(each) or parents.get(each)) for each, origin in origins.items()]
    found += dict.fromkeys((origin, named_by.get(place)) for place, origin in collection.data_origins.items())
    packages = (ShippedPackage(origin.license, chain_to(origin, parent)) for origin, parent in found)
    longest_first = sorted(packages, key=lambda package: len(package.chain), reverse=True)
    return sorted(
        {(each.chain[-1], each.license): each for each in longest_first}.values(), key=lambda each: each.chain[-1]
    )


def denied(collection: Collection) -> Iterator[Finding]:
    patterns = collection.recipe.deny_licenses
    for package in shipped_packages(collection) if patterns else ():
        if is_denied(package.license, patterns):
            message = f"is under {package.license}, which `deny_licenses` forbids"
            message += ", and the solver found no build without it" if collection.recipe.packages else ""
            fix = "Ship less of what brings it in, take another version of that, or allow this licence."
            yield Finding(Code.DENIED_LICENSE, package.chain[-1], message, fix, package.chain)


def notes(collection: Collection) -> Iterator[str]:
    packages = shipped_packages(collection)
    kinds: dict[str, Callable[[str], bool]] = {
        "Copyleft, which may apply to an application that ships it": is_copyleft,
        "Weak copyleft, which covers the library and not your application": is_weak_copyleft,
    }
    for title, is_of_kind in kinds.items():
        if found := [str(package) for package in packages if is_of_kind(package.license)]:
            yield f"{title}: {'; '.join(found)}."
