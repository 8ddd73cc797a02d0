"""Package URLs, the names by which SBOMs and vulnerability scanners know a package."""

import re

from packageurl import PackageURL

from packager.recipes.keys import Source


def generic_url(name: str, version: str | None = None) -> str:
    """Returns the package URL for something that comes from no registry."""
    return PackageURL("generic", name=name, version=version).to_string()


def package_url(source: Source) -> str | None:
    """Returns a source's package URL. A path or a URL has none, since it may be private."""
    if source.pypi:
        name, version, *_ = source.pypi.removesuffix(".whl").split("-")
        url = PackageURL("pypi", None, re.sub(r"[_.]+", "-", name), version, {"file_name": source.pypi})
    elif source.conda:
        subdir, _, file = source.conda.partition("/")
        kind = "conda" if file.endswith(".conda") else "tar.bz2"
        name, version, build = file.removesuffix(f".{kind}").rsplit("-", 2)
        qualifiers = {"build": build, "channel": "conda-forge", "subdir": subdir, "type": kind}
        url = PackageURL("conda", None, name, version, qualifiers)
    elif source.maven:
        group, name, version, *classifier = source.maven.split(":")
        url = PackageURL("maven", group, name, version, {"classifier": classifier[0]} if classifier else None)
    else:
        return None
    return url.to_string()
