"""The DLL that loads, by path, what a Windows bundle opens by name. Its source is in `templates/preload/`."""

from collections.abc import Sequence
from pathlib import Path

from packager.binary import Edit, Import, Library, read_library, write_edited
from packager.files.resources import TEMPLATES
from packager.linker import AT_LOAD_TIME, Graph

NAME = "packager_preload.dll"
IMPORT = Import("packager_preload", NAME)


def libraries_to_preload(graph: Graph, roots: Sequence[Library], main: Library) -> list[Library]:
    """Returns the DLLs that are opened by name or delay-loaded, with what only they need, dependencies first.

    One that imports the main library is left out. The helper runs before the main library is
    initialised, so that DLL's start-up code would call into it too soon.
    """
    imported = set(graph.dependencies_first(roots, AT_LOAD_TIME))
    later = [library for library in graph.dependencies_first(roots) if library not in imported]
    return [library for library in later if main not in graph.dependencies_first([library], AT_LOAD_TIME)]


def write_helper(names: Sequence[str], arch: str, path: Path) -> Library:
    template = read_library(TEMPLATES / "preload" / f"{arch}.dll", arch)
    write_edited(template, Edit(preload=tuple(names)), path)
    return read_library(path, arch)
