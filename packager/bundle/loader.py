"""Makes one Java source file from the loader's sources in `templates/loader/`, and fills in its constants."""

import hashlib
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from packager.djl.cache import jvm_cache
from packager.errors import MissingError, PackagerError, UsageError
from packager.files import journal
from packager.files.resources import TEMPLATES, read_text
from packager.formats import compiled_loader, engine_jar, manifest
from packager.formats.jar import listing_lines
from packager.formats.manifest import Manifest
from packager.formats.release_directory import PackedBundle, bundles_in, stem_of
from packager.recipes.bridges import Bridge
from packager.recipes.products import is_product, product_called
from packager.sources import net
from packager.support.versions import oldest_first
from packager.systems.cpus import CPUS

CLASS_NAME = "NativeLoader"
SOURCES = TEMPLATES / "loader"
_IMPORT = re.compile(r"^import .*\n", re.MULTILINE)
_LAST_OCTAL_ESCAPE = 0xFF


def _java_character(unit: int) -> str:
    """Java turns a `\\u` escape back into syntax before it reads a string, so octal is used where possible."""
    character = chr(unit)
    if character.isascii() and character.isprintable() and character not in '"\\':
        return character
    return f"\\{unit:03o}" if unit <= _LAST_OCTAL_ESCAPE else f"\\u{unit:04x}"


def _java_string(text: str) -> str:
    units = memoryview(text.encode("utf-16-le", "surrogatepass")).cast("H")
    return '"' + "".join(map(_java_character, units)) + '"'


def _listing(packed: PackedBundle, bundle: Manifest) -> list[str]:
    libraries = quote(f"{packed.directory_name}/{stem_of(packed.folder, bundle, '')}")
    manifest_path = quote(f"{packed.directory_name}/{packed.folder}/{manifest.NAME}")
    manifest_digest = hashlib.sha256(packed.manifest_bytes).hexdigest()
    return [
        f"from {libraries}",
        f"to {bundle.cache_name}/{bundle.cache_folder}",
        f"manifest {manifest_digest} {len(packed.manifest_bytes)} {manifest_path}",
        *listing_lines(bundle),
    ]


def newest_bundles(dist: Path, product: str | None, version: str | None) -> list[tuple[PackedBundle, Manifest]]:
    """Returns the newest bundle of each platform."""
    journal.recover(dist)
    pairs = [
        (packed, bundle)
        for packed, bundle in bundles_in(dist)
        if is_product(product, bundle.name) and version in (None, bundle.version)
    ]
    if not pairs:
        wanted = " ".join(filter(None, (product, version, "bundle")))
        raise MissingError(f"holds no {wanted}", "Run `packager bundle` first.", file=dist)
    products = sorted({bundle.name for _, bundle in pairs})
    if len(products) > 1:
        raise UsageError(
            f"holds {' and '.join(products)}, and a loader is for one", "Choose with --product.", file=dist
        )
    newest = {}
    for packed, bundle in sorted(pairs, key=lambda pair: oldest_first(pair[1].version)):
        if problem := packed.misplacement(any_directory_name=False):
            raise PackagerError(
                problem, "Move it there, or bundle it again.", file=packed.directory.label(packed.folder)
            )
        newest[bundle.platform] = (packed, bundle)
    return [newest[platform] for platform in sorted(newest)]


def checked_base_url(url: str) -> str:
    has_query_or_password = re.search(r"[?#]|//[^/]*@", url)
    if not (net.is_url(url) or url.startswith("file:")) or has_query_or_password:
        raise UsageError("--url must be an http, https or file URL with no password or query; it goes into the source.")
    parts = net.split(url.rstrip("/"))
    return parts._replace(path=quote(parts.path, safe="/%:~")).geturl()


def _java_value(value: str | Sequence[str]) -> str:
    if isinstance(value, str):
        return _java_string(value)
    return "{\n" + "".join(f"            {_java_string(each)},\n" for each in value) + "        }"


def _as_nested_class(source: str) -> str:
    declaration = _IMPORT.sub("", source).partition(";\n")[2].strip()
    return textwrap.indent(
        re.sub(r"^(final )?class ", r"private static \g<0>", declaration, flags=re.MULTILINE), "    "
    )


def _one_file(kind: str, package: str, class_name: str, constants: Mapping[str, str | Sequence[str]], note: str) -> str:
    """The other classes become nested ones, so that a user has one file, and a package can hold several loaders."""
    if class_name != CLASS_NAME and any(SOURCES.glob(f"*/{class_name}.java")):
        raise UsageError(f"The loader has a nested class called {class_name}", "Give --class-name another name.")
    main = read_text(SOURCES / "common" / f"{CLASS_NAME}.java")
    others = [read_text(path) for folder in ("common", kind) for path in sorted((SOURCES / folder).glob("*.java"))]
    others.remove(main)
    imports = sorted({line for source in (main, *others) for line in _IMPORT.findall(source)})
    body = "\n\n".join(
        [_IMPORT.sub("", main).partition(";\n")[2].strip().removesuffix("\n}"), *map(_as_nested_class, others)]
    )
    body = re.sub(rf"\b{CLASS_NAME}\b", class_name, body).replace(compiled_loader.PACKAGE, package)

    def filled(declaration: re.Match[str]) -> str:
        name = declaration["name"]
        return f"{declaration['start']}{_java_value(constants[name])};" if name in constants else declaration[0]

    body = re.sub(r"(?P<start>static final String(\[\])? (?P<name>\w+) = ).*;", filled, body)
    return f"// Generated by `packager loader`. {note}\npackage {package};\n\n{''.join(imports)}\n{body}\n}}\n"


def class_path_loader(package: str, class_name: str, product: str, group: str | None = None) -> str:
    note = "It holds no version or hash, so it works with every release of the jars."
    constants = {"PRODUCT": product, "GROUP": f"{group}." if group else "", "CPUS": list(CPUS)}
    return _one_file("classpath", package, class_name, constants, note)


def download_listings(bundles: Sequence[tuple[PackedBundle, Manifest]]) -> list[str]:
    """Returns the lines that tell a downloading loader each bundle's files, and where they are published."""
    listings = ([f"platform {bundle.target.classifier}", *_listing(packed, bundle)] for packed, bundle in bundles)
    return [line for lines in listings for line in lines]


def _downloading(package: str, class_name: str, constants: Mapping[str, str | Sequence[str]], note: str) -> str:
    cache = jvm_cache()
    of_the_cache = {
        "CACHE_VARIABLES": cache.variables,
        "CACHE_IN_HOME": cache.folder_in_home,
        "OFFLINE_VARIABLE": cache.offline_variable,
        "OFFLINE_PROPERTIES": cache.offline_properties,
    }
    return _one_file("download", package, class_name, {**constants, **of_the_cache}, note)


def downloading_loader(
    package: str, class_name: str, base_url: str, bundles: Sequence[tuple[PackedBundle, Manifest]]
) -> str:
    constants = {"PRODUCT": bundles[0][1].name, "BASE_URL": base_url, "LISTINGS": download_listings(bundles)}
    return _downloading(package, class_name, constants, "Generate it again whenever a bundle changes.")


def engine_loaders(bridge: Bridge) -> dict[str, str]:
    """Returns the sources of an engine's two loaders, by their paths."""
    package, product = bridge.engine.package, product_called(bridge.product).name
    constants = {"PRODUCT": product, "BASE_URL": "", "LISTINGS_RESOURCE": engine_jar.LISTINGS}
    loaders = {
        CLASS_NAME: class_path_loader(package, CLASS_NAME, product),
        "DownloadingLoader": _downloading(package, "DownloadingLoader", constants, "Its bundles are in a resource."),
    }
    folder = package.replace(".", "/")
    return {
        f"{folder}/{name}.java": text.replace("public final class", "final class") for name, text in loaders.items()
    }
