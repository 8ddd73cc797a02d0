"""Gives a bundle its product's bridge, if the main library exports all that the bridge looks up."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from packager.binary import Library, read_library
from packager.bundle.origins import OUR_OWN
from packager.bundle.shipped import Shipped
from packager.findings import Finding
from packager.recipes.bridges import Bridge, bridge_of
from packager.recipes.clients import Client
from packager.recipes.recipe import Recipe
from packager.rules import Code
from packager.support.text import some
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform


@dataclass(frozen=True)
class Bridging:
    files: tuple[Shipped, ...] = ()
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()  # they say what can call the bundle


def _files(bridge: Bridge, platform: Platform, version: str) -> Iterator[Shipped]:
    """A client takes a JNI library that it finds beside the main one, so each of its releases gets a copy."""
    path, names = bridge.build_for(platform), [bridge.file_name(platform.os)]
    assert path
    if not bridge.client.has_own_jni_for(version, platform):
        names += bridge.client.jni_names(platform)
    library = read_library(path, platform.arch)
    return (Shipped(name, path, OUR_OWN, replace(library, name=name), kind="plugin") for name in names)


def _without_bridge(recipe: Recipe, version: str, reason: str) -> str:
    clients = (each for each in recipe.product.clients if each.has_own_jni_for(version, recipe.target))
    callers = " and ".join(dict.fromkeys(client.title for client in clients))
    if callers:
        return f"It has no bridge, since {reason}. Only {callers} can call it, or a JNI library of your own."
    return f"It has no bridge, since {reason}. No release of DJL can call it: that takes a JNI library of your own."


def _unusable_for(client: Client, main: Library, reason: str) -> Finding:
    message = f"cannot be called by {client.title}, since {reason}"
    return Finding(Code.CLIENT_MISMATCH, main.name, message, f"Use --version {client.versions[0]}, or another build.")


def _obstacle(bridge: Bridge, platform: Platform, main_name: str) -> str | None:
    expected = operating_system(platform.os).library_name.format(bridge.main_library)
    if bridge.build_for(platform) is None:
        return f"none is built for {platform.os_and_arch}"
    return None if main_name == expected else f"its main library is not {expected}"


def bridging_for(recipe: Recipe, main: Library, main_name: str, version: str, client: Client | None) -> Bridging:
    bridge, platform = bridge_of(recipe.product.name), recipe.target
    if bridge is None or recipe.shape.keeps_folders:
        return Bridging()
    needed = bridge.needed_functions(version, platform.os)
    missing = [names[0] for names in needed.values() if not any(map(main.has_export, names))]
    reason = _obstacle(bridge, platform, main_name)
    if reason is None and not missing:
        engine = f"{bridge.engine.group}:{bridge.engine.artifact}"
        note = f"Java calls it through {engine}, which --jar writes, or through {bridge.client.title}."
        return Bridging(tuple(_files(bridge, platform, version)), notes=(note,))
    if reason is None and len(missing) < len(needed) and bridge.supports(version):
        message = f"does not export {some(missing)}, which the bridge to Java looks up"
        fix = "If this version has renamed them, upgrade packager. Until then, bundle a pinned version."
        return Bridging(findings=(Finding(Code.MISSING_SYMBOL, main.name, message, fix),))
    reason = reason or "it does not export the C++ inference API that the bridge calls"
    if client and bridge.can_serve(client, version) and not client.asks_for(version):
        return Bridging(findings=(_unusable_for(client, main, reason),))
    return Bridging(notes=(_without_bridge(recipe, version, reason),))
