"""Reads a bundle's headers, and ships what they declare, so that its API can be written wherever the bundle is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from packager.api.headers import IS_CPP, Headers
from packager.api.reading import IS_NOT_EXPORTED, read_api
from packager.bundle.collect import Collection
from packager.bundle.relocate import Relocation
from packager.bundle.shipped import Shipped
from packager.compiler.prefix import prefix_of
from packager.compiler.toolchain import Toolchain
from packager.conda.lock import LockedPackage
from packager.errors import PackagerError
from packager.files import disk
from packager.formats import api_model
from packager.formats.api_model import Api
from packager.recipes.licenses import all_of
from packager.sources.package import is_header
from packager.support.text import counted, some


def _include_folder(collection: Collection) -> Path | None:
    """Returns the folder of headers in the product's own source, which is unpacked for this."""
    package = collection.pool.package
    places = {place: name for place, name in package.members_by_place.items() if place.startswith("include/")}
    paths = {place: package.file(name) for place, name in places.items() if collection.recipe.main and is_header(name)}
    return next((path.parents[place.count("/") - 1] for place, path in paths.items()), None)


def _notes(api: Api, headers: Headers) -> Iterator[str]:
    yield f"The API has {counted(len(api.functions), 'function')}, from {some(api.headers)}."
    if api.unbound:
        yield f"Not bound: {some([f'{name} ({reason})' for name, reason in api.unbound.items()])}."
    if absent := [name for name, reason in api.not_exported.items() if reason == IS_NOT_EXPORTED]:
        yield f"Declared, and exported by no library: {some(absent)}."
    if in_cpp := [name for name, reason in headers.left_out.items() if reason == IS_CPP]:
        yield f"These headers are C++, and were left out: {some(in_cpp)}."
    if others := [f"{name} ({reason})" for name, reason in headers.left_out.items() if reason != IS_CPP]:
        yield f"These headers do not compile as C, and were left out: {some(others)}."


def api_file(
    collection: Collection, relocation: Relocation, packages: Sequence[LockedPackage], folder: Path
) -> tuple[Shipped, list[str]]:
    """Also returns notes for the summary."""
    recipe, by_path = collection.recipe, {file.name: file for file in relocation.files}
    files = {name: by_path[path] for name, path in sorted(relocation.usage.plain_names.items())}
    headers = Headers(recipe, prefix_of(recipe, packages), _include_folder(collection), Toolchain())
    api = read_api(recipe, headers, {name: file.library for name, file in files.items() if file.library})
    if not api.functions:
        fix = "Name the headers of its C interface under `headers`, and see that the functions are exported."
        raise PackagerError(
            f"exports no function of {some(api.headers)} on {recipe.platform}", fix, file=relocation.main
        )
    origins = [files[name].origin for name in sorted({each.library for each in api.functions.values()})]
    texts = tuple(dict.fromkeys(path for origin in origins for path in origin.texts))
    api.license = all_of(origin.license for origin in origins)
    api.license_texts = list(dict.fromkeys(path.read_text("utf-8-sig", errors="replace").strip() for path in texts))
    disk.write_file(folder / api_model.NAME, msgspec.json.encode(api))
    origin = replace(origins[0], license=api.license, texts=texts, note="", edits=())
    shipped = Shipped(api_model.NAME, folder / api_model.NAME, origin, kind="data", is_executable=False)
    return shipped, list(_notes(api, headers))
