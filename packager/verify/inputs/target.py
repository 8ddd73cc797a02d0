"""One folder of libraries to judge, with whatever is known about it."""

from dataclasses import dataclass
from pathlib import Path

from packager.config.platforms import Platform
from packager.config.recipe import Product
from packager.formats.manifest import Manifest
from packager.verify.results import Finding


@dataclass(frozen=True)
class Target:
    label: str
    folder: Path
    platform: Platform | None = None
    version: str | None = None
    manifest: Manifest | None = None
    entry: Path | None = None  # set when the user named one library
    findings: tuple[Finding, ...] = ()
    temporary: bool = False
    # Set if it lies where the clients of a built-in product look, so that no other library can be its entry.
    product: Product | None = None
    in_cache: bool = False

    @property
    def product_name(self) -> str | None:
        if self.manifest:
            return self.manifest.name
        return self.product.name if self.product else None
