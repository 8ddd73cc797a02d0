"""What earlier releases stored differently. Those files must still open, and nothing writes them any more."""

import re
from functools import cache

from packager.files.resources import load_data

_VERSION_WITH_SUFFIX = re.compile(r"([0-9]+\.[0-9]+\.[0-9]+)(-SNAPSHOT)?(-[0-9]+)?")


def version_in_directory_name(version: str) -> str:
    """Commit b7ae0c9 put a version such as 1.0.0-SNAPSHOT or 1.0.0-2 into the release directory of 1.0.0."""
    match = _VERSION_WITH_SUFFIX.fullmatch(version)
    return match[1] if match else version


@cache
def _moved_recipes() -> dict[str, str]:
    return load_data("defaults/released-paths.toml", dict[str, str])


def current_path_of_include(name: str) -> str:
    """Users' recipes include built-in ones by the paths that those had in commit b7ae0c9."""
    return _moved_recipes().get(name, name)


def unrecorded_layout(libraries: str) -> dict[str, str]:
    """Manifests of b7ae0c9 have no `layout`. There were two then, and only the unusual one had no `libraries`."""
    return {} if libraries else {"folder": "{system}/{flavor}", "libraries": "", "dropped_suffix": "-SNAPSHOT"}
