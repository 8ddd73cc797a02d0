"""The bundles that `packager bundle` has put into a jar, wherever that jar has been merged or nested since."""

from collections.abc import Iterator
from typing import NamedTuple

from packager.formats.jar import LISTING, OUR_FOLDER, Listing, parse_listing, sbom_path
from packager.jvm.jar import Jar
from packager.systems.platforms import Platform, parse_platform


class OwnBundle(NamedTuple):
    platform: Platform
    member: str  # the listing's path in the jar
    listing: Listing
    folder: str  # that of its files, in the jar

    @property
    def product(self) -> str:
        return self.listing.cache_folder.partition("/")[0]

    @property
    def members(self) -> set[str]:
        """What the jar has for it outside its folder: both paths of its listing, and its bill of materials."""
        start, _, name = self.member.rsplit("/", 2)
        listings = (f"{start}/{owner}/{name}" for owner in (self.product, f"{self.group}.{self.product}"))
        return {self.member, *listings, sbom_path(self.group, self.product, self.platform.classifier)}

    @property
    def group(self) -> str:
        return self.listing.group

    def is_for(self, platform: Platform) -> bool:
        return self.platform.os_and_arch == platform.os_and_arch


def own_bundles(jar: Jar) -> Iterator[OwnBundle]:
    """Yields each bundle once, although its listing has two paths."""
    seen = set()
    for member in (member for member in jar.members if OUR_FOLDER in member):
        outer, _, inner = member.partition(OUR_FOLDER)
        classifier = inner.rpartition("/")[2].removesuffix(".txt")
        if LISTING.fullmatch(OUR_FOLDER + inner) and (platform := parse_platform(classifier)):
            listing = parse_listing(jar.files.text_of(member))
            if (outer, listing.cache_folder) not in seen:
                seen.add((outer, listing.cache_folder))
                yield OwnBundle(platform, member, listing, outer + listing.source)
