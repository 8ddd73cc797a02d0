"""The folders and jars of a real load."""

from pathlib import Path

from packager.config.keys import Source
from packager.config.recipe import Smoke
from packager.errors import MissingError
from packager.sources.package import obtain
from packager.verify.runners.jdk import compile_java


def _paths(entry: Source, work: Path) -> list[Path]:
    if entry.path is None:
        return [obtain(entry, work)]
    path = Path(entry.path)
    if path.name in ("*", "*.jar"):  # as on Java's command line
        return sorted(path.parent.glob("*.jar"))
    if not path.exists():
        raise MissingError(
            f"{path} is on the class path, and does not exist. Compile the classes first, or correct it."
        )
    return [obtain(entry, work)]


def resolve_classpath(smoke: Smoke, work: Path) -> list[Path]:
    """Pinned jars are downloaded, and `.java` files are compiled against the other entries."""
    paths = [path for entry in smoke.classpath for path in _paths(entry, work)]
    sources = [path for path in paths if path.suffix == ".java"]
    compiled = [path for path in paths if path not in sources]
    if not sources:
        return compiled
    compile_java(sources, compiled, work, into=work / "smoke")
    return [work / "smoke", *compiled]
