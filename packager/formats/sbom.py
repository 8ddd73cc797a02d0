"""A bundle's software bill of materials, in CycloneDX 1.6.

It lies beside the manifest and is in no index, so it is no part of the bundle's identity and old clients never see it.
"""

import json
import re
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from packager.formats import manifest
from packager.formats.manifest import File, Manifest
from packager.formats.scanner_hints import cpe_of, packages_in
from packager.linker.graph import base_name
from packager.recipes.keys import NO_LICENSE
from packager.systems.operating_systems import operating_system

NAME = "sbom.cdx.json"
_TYPES = {"data": "file", "program": "application"}
_SPDX_EXPRESSION = re.compile(r"\(*[\w.+-]+\)*( (AND|OR|WITH) \(*[\w.+-]+\)*)*", re.ASCII)


def _licenses(text: str) -> list[dict[str, Any]]:
    if text in ("", NO_LICENSE):
        return []
    return [{"expression": text} if _SPDX_EXPRESSION.fullmatch(text) else {"license": {"name": text}}]


def _properties(values: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": f"packager:{name}", "value": value} for name, value in values.items() if value]


def _component(file: File, package_url: str | None) -> dict[str, Any]:
    component = {
        "type": "file" if file.name == manifest.NOTICES else _TYPES.get(file.kind, "library"),
        "bom-ref": file.name,
        "name": file.name,
        "hashes": [{"alg": "SHA-256", "content": file.sha256}],
        "licenses": _licenses(file.license),
        "purl": package_url,
        "pedigree": {"notes": f"packager {'; '.join(file.edits)}."} if file.edits else None,
        "properties": _properties({"source": file.source}),
    }
    return {key: value for key, value in component.items() if value}


def _package_components(bundle: Manifest, source_urls: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    licences = {file.package_url: file.license for file in bundle.files}
    for package in packages_in(bundle.files):
        url = package.to_string()
        component = {
            "type": "library",
            "bom-ref": url,
            "name": package.name,
            "version": package.version,
            "licenses": _licenses(licences.get(url, "")),
            "cpe": cpe_of(package),
            "purl": url,
            "externalReferences": [{"type": "source-distribution", "url": source_urls[url]}]
            if source_urls.get(url)
            else None,
        }
        yield {key: value for key, value in component.items() if value}


def _dependencies(bundle: Manifest, own_reference: str) -> list[dict[str, Any]]:
    fold = operating_system(bundle.target.os).fold
    shipped = {fold(name): file.name for file in bundle.files for name in (base_name(file.name), file.name)}
    others = [file.name for file in bundle.files if file.kind in ("program", "plugin")]
    dependencies = {own_reference: (*bundle.system_loads, *bundle.runtime, *others)}
    dependencies |= {file.name: file.dependencies for file in bundle.files}
    return [
        {"ref": reference, "dependsOn": sorted({shipped[fold(name)] for name in names if fold(name) in shipped})}
        for reference, names in dependencies.items()
    ]


def encode(
    bundle: Manifest,
    product_license: str,
    own_url: str,
    package_urls: Mapping[str, str],
    source_urls: Mapping[str, str],
) -> bytes:
    """`package_urls` are by the manifest's `source`. It holds no time, so the same bundle gives the same bytes."""
    release = f"{bundle.name}/{bundle.version}/{bundle.platform}"
    facts = {"platform": bundle.platform, "identity": bundle.identity}
    facts["host-requirements"] = ", ".join(bundle.host_requirements)
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_URL, f"{release}/{bundle.identity}").urn,
        "version": 1,
        "metadata": {
            "tools": {"components": [{"type": "application", "name": "packager"}]},
            "component": {
                "type": "library",
                "bom-ref": release,
                "name": bundle.name,
                "version": bundle.version,
                "licenses": _licenses(product_license),
                "purl": own_url,
                "properties": _properties(facts),
            },
        },
        "components": [
            *(_component(file, package_urls.get(file.source)) for file in bundle.files),
            *_package_components(bundle, source_urls),
        ],
        "dependencies": _dependencies(bundle, release),
    }
    return msgspec.json.format(json.dumps(document).encode()) + b"\n"


class _Hash(Struct):
    content: str


class _Component(Struct):
    name: str
    hashes: list[_Hash] = []


class _Document(Struct):
    components: list[_Component]


def describes(data: bytes, bundle: Manifest) -> bool:
    """Tells whether an SBOM lists exactly the bundle's files."""
    try:
        components = msgspec.json.decode(data, type=_Document).components
    except (msgspec.DecodeError, RecursionError):
        return False
    listed = {(component.name, digest.content) for component in components for digest in component.hashes}
    return listed == {(file.name, file.sha256) for file in bundle.files}
