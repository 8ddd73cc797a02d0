"""Findings of jars that `packager bundle` wrote, and whose loaders could take each other's files."""

from collections import defaultdict
from collections.abc import Iterator

from packager.findings import Finding, WarningReason
from packager.jvm.class_path import ClassPath
from packager.jvm.jar import Jar
from packager.jvm.own_bundles import OwnBundle, own_bundles
from packager.rules import Code
from packager.systems.platforms import Platform


def _finding(first: tuple[Jar, OwnBundle], hidden: tuple[Jar, OwnBundle]) -> Finding:
    (first_jar, taken), (jar, own) = first, hidden
    message = (
        f"has {own.listing.cache_folder}, and its loader would take {taken.listing.cache_folder} from {first_jar.name}"
    )
    fix = (
        "Bundle it again with this release, whose loaders tell groups apart. If both have one group, keep one of them."
    )
    finding = Finding(Code.BUNDLE_COLLISION, jar.name, message, fix)
    # Of two releases of one group, the first also supplies the loader, so they behave as any two versions of a jar do.
    return finding.as_warning(WarningReason.UNPROVEN, when=bool(own.group) and own.group == taken.group)


def collisions(class_path: ClassPath) -> Iterator[tuple[Jar, Platform, Finding]]:
    """A jar with no group in its paths, as 0.4.0 wrote them, gets the first bundle of its name on the class path."""
    by_name = defaultdict[tuple[str, Platform], list[tuple[Jar, OwnBundle]]](list)
    for jar in class_path.jars:
        for own in own_bundles(jar):
            by_name[own.product, own.platform].append((jar, own))
    for (_, platform), rivals in by_name.items():
        for jar, own in rivals:
            first = next(pair for pair in rivals if not own.group or pair[1].group == own.group)
            if first[1].listing.cache_folder != own.listing.cache_folder:
                yield jar, platform, _finding(first, (jar, own))
