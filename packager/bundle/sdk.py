"""`bundle --sdk`: what a compiler needs to build against a bundle."""

import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from packager.binary import Library, data_exports
from packager.bundle.collect import Collection
from packager.bundle.relocate import Relocation
from packager.sources.package import Package, is_header
from packager.systems.kinds import Os

FOLDER = "sdk"
INCLUDE = "include"


def _headers(package: Package, main_member: str) -> dict[str, str]:
    """Finds the headers in the `include` folder nearest to the main library, or else those that lie beside it."""
    headers = [PurePosixPath(name) for name in package.names if is_header(name)]
    main = PurePosixPath(main_member)
    for folder in (parent / INCLUDE for parent in main.parents):
        if inside := [header for header in headers if header.is_relative_to(folder)]:
            return {str(header.relative_to(folder)): str(header) for header in inside}
    return {header.name: str(header) for header in headers if header.parent == main.parent}


def _module_definition(library: Library) -> str:
    """Writes a .def file, from which `lib /def` or `llvm-dlltool` makes an import library for the renamed DLL."""
    variables = data_exports(library)
    lines = [f'LIBRARY "{library.name}"', "EXPORTS"]
    for name in sorted(library.exports):
        is_ordinal = name.startswith("#")
        if not is_ordinal and name.isprintable() and '"' not in name:
            lines.append(f'    "{name}" DATA' if name in variables else f'    "{name}"')
    return "\n".join(lines) + "\n"


def write_sdk(collection: Collection, relocation: Relocation, folder: Path) -> Iterator[str]:
    """Yields a note on what the source lacks."""
    folder.mkdir(parents=True)
    headers = _headers(collection.package, collection.main_member)
    for name, member in headers.items():
        (folder / INCLUDE / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(collection.package.file(member), folder / INCLUDE / name)
    if not headers:
        yield "The source has no headers, so the SDK has none."
    elif (api := collection.recipe.api_header) and not any(PurePosixPath(name).match(api) for name in headers):
        yield f"The source's headers do not include {api}, so no code can be compiled against its API."
    root_names = {relocation.main, *relocation.usage.plain_names.values(), *(root.name for root in collection.roots)}
    for file in relocation.files:
        if file.library and file.library.os == Os.WINDOWS and file.name in root_names:
            (folder / "lib").mkdir(exist_ok=True)
            path = folder / "lib" / f"{Path(file.library.name).stem}.def"
            path.write_bytes(_module_definition(file.library).encode())
