"""The artifact `<name>-api` in the output folder's Maven repository."""

import gzip
import logging
from collections.abc import Sequence
from pathlib import Path

from packager.api.java_compiler import compiled
from packager.api.java_source import java_sources
from packager.api.merging import MergedApi
from packager.formats import api_model, jar, maven, module_info
from packager.formats.api_model import Api
from packager.formats.compiled_loader import loader_classes, loader_package, package_for
from packager.formats.release_directory import PackedBundle
from packager.recipes.recipe import Product

log = logging.getLogger(__name__)


def _api_of(packed: PackedBundle) -> Api:
    item = next(each for each in packed.items() if each.name == api_model.NAME)
    path = Path(packed.directory.location, f"{item.stem}.gz")
    return api_model.parse_api(gzip.decompress(path.read_bytes()), path)


def write_api(repository: Path, natives: maven.Artifact, product: Product, bundles: Sequence[PackedBundle]) -> None:
    """`bundles` are those in the artifact `natives`. Each has an API."""
    manifests = {packed.manifest.platform: (packed.manifest, packed) for packed in bundles if packed.manifest}
    first = next(iter(manifests.values()))[0]
    api = MergedApi({platform: _api_of(packed) for platform, (_, packed) in manifests.items()})
    log.info("Writing the API for %s", ", ".join(api.platforms))
    package = package_for(natives.group, product.name)
    sources = java_sources(api, package, loader_package(natives.group, first))
    classes, pages = compiled(sources, loader_classes(natives.group, first))
    module, of_natives = f"{package}_api", jar.module_of(first, product, natives.group, all_platforms=True)
    texts = dict.fromkeys(text for each in api.apis for text in each.license_texts)
    notices = f"This API was generated from headers that are under {api.apis[0].license}.\n\n" + "\n\n\n".join(texts)
    not_bound = "".join(f"{name}: {reason}\n" for name, reason in api.not_bound().items())
    shared = {"META-INF/LICENSE.txt": f"{notices}\n".encode(), "META-INF/NOT-BOUND.txt": not_bound.encode()}
    sources["module-info.java"] = (
        f"module {module} {{\n    requires transitive {of_natives};\n    exports {package};\n}}\n"
    )
    main = {
        "META-INF/MANIFEST.MF": jar.java_manifest(module),
        module_info.NAME: module_info.encode(module, [package], [of_natives]),
    }
    jars = {
        "": main | shared | classes,
        "sources": shared | {name: text.encode() for name, text in sources.items()},
        "javadoc": shared | pages,
    }
    maven.write_api(repository, natives, product, api.apis[0].license, jars)
