"""Verifies a packed bundle: as it loads by itself, and as each client that may ask for it would load it."""

from dataclasses import replace
from pathlib import Path

from msgspec import structs

from packager.errors import PackagerError
from packager.files import cache
from packager.files.names import filled_in, matches
from packager.findings import Finding, WarningReason
from packager.formats.release_directory import INDEX, PackedBundle
from packager.inputs.bundle import Bundle
from packager.inputs.release_directories import unpacked
from packager.recipes.clients import Client
from packager.recipes.products import smoke_of
from packager.recipes.recipe import Product
from packager.rules import Code
from packager.sources.package import open_package
from packager.systems.platforms import Platform
from packager.verify.options import Options
from packager.verify.results import TargetResult
from packager.verify.targets import check_bundle


def _jni_libraries(client: Client, version: str, platform: Platform, scratch: Path) -> tuple[Path, ...]:
    """Returns the client's own JNI libraries, which must be able to link to the bundle."""
    source = client.jni_jar(version)
    if source is None:
        return ()
    pattern = filled_in(client.jni_in_jar, platform.words)
    package = open_package(source, lambda member: matches(member, [pattern]), scratch)
    return tuple(map(package.file, package.names))


def _as_client(bundle: Bundle, client: Client, options: Options) -> TargetResult:
    assert bundle.manifest
    manifest, unchecked = bundle.manifest, []
    with cache.scratch() as scratch:
        try:
            consumers = _jni_libraries(client, manifest.version, manifest.target, scratch)
        except PackagerError as error:
            consumers = ()
            message = f"was not checked against the JNI library of {client.title}: {error}"
            unchecked.append(Finding(Code.UNCHECKED_IMPORTS, manifest.main, message, "Run this again."))
        (result,) = check_bundle(bundle, replace(options, clients={manifest.name: client}, consumers=consumers))
    return result.with_findings(unchecked)


def _with_likely_clients(result: TargetResult, bundle: Bundle, product: Product, options: Options) -> TargetResult:
    """Nobody named these clients. Only a product's default one can fail the bundle, and only where it runs."""
    assert bundle.manifest
    version, platform = bundle.manifest.version, bundle.manifest.target
    asking = [client for client in product.clients if bundle.manifest.suits(client)]
    # Beside the default one, a client adds nothing unless it has a JNI library to check against.
    if any(client.default for client in asking):
        asking = [client for client in asking if client.default or client.jni_jar(version)]
    for client in asking:
        findings = _as_client(bundle, client, replace(options, static=True)).findings
        if client.default and platform.system in client.systems:
            result = result.with_findings(findings)
            continue
        for error in (finding for finding in findings if finding.severity == "error"):
            message = (
                error.message if client.title in error.message else f"{error.message}, so {client.title} cannot use it"
            )
            mismatch = Finding(Code.CLIENT_MISMATCH, error.file, message, error.fix, error.chain, WarningReason.PARTIAL)
            result = result.with_findings([mismatch])
    return result


def check_packed(
    packed: PackedBundle, product: Product, client: Client | None, jar_group: str | None, options: Options
) -> TargetResult:
    with cache.scratch() as folder:
        bundle = unpacked(packed, packed.directory.read(INDEX), folder)
        smoke = smoke_of(product)
        smoke = structs.replace(smoke, loader_group=jar_group or smoke.loader_group)
        options = replace(options, smoke=smoke, just_bundled=True)
        if client is None:
            (result,) = check_bundle(bundle, options)
            return _with_likely_clients(result, bundle, product, options) if result.ok else result
        # A client's preloads must not be what makes the bundle load.
        (alone,) = check_bundle(bundle, replace(options, static=True))
        return _as_client(bundle, client, options).with_findings(alone.findings)
