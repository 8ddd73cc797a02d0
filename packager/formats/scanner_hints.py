"""What lets a vulnerability scanner see the packages in a bundle."""

from collections.abc import Iterable, Iterator
from functools import cache

from packageurl import PackageURL

from packager.files.resources import load_data
from packager.formats.manifest import File

# Scanners read no bill of materials inside a jar, but they do read this file. No Maven group can have this name.
GROUP = "conda-forge"
PROPERTIES = """# This is no Maven artifact. It tells scanners that the jar holds files of the package {url}
groupId={group}
artifactId={name}
version={version}
"""


@cache
def _cpe_names() -> dict[str, str]:
    return load_data("defaults/cpe.toml", dict[str, str])


def cpe_of(package: PackageURL) -> str | None:
    name = _cpe_names().get(package.name)
    return f"cpe:2.3:a:{name}:{package.version}:*:*:*:*:*:*:*" if name and package.version else None


def packages_in(files: Iterable[File]) -> list[PackageURL]:
    urls = sorted({file.package_url for file in files} - {""})
    return [package for package in map(PackageURL.from_string, urls) if package.version]


def jar_entries(files: Iterable[File]) -> Iterator[tuple[str, bytes]]:
    """Scanners match a name with that of the project, so `libzlib` is given as `zlib`."""
    texts = {}
    for package in (each for each in packages_in(files) if each.type == "conda"):
        name = _cpe_names().get(package.name, package.name).rpartition(":")[2]
        text = PROPERTIES.format(url=package, group=GROUP, name=name, version=package.version)
        texts[f"META-INF/maven/{GROUP}/{name}-{package.version}/pom.properties"] = text.encode()
    return iter(sorted(texts.items()))
