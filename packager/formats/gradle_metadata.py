"""Gradle Module Metadata, with which Gradle picks the jar of one OS and CPU."""

import json
from collections.abc import Mapping
from typing import Any

from packager.systems.kinds import Os
from packager.systems.platforms import Platform

OPERATING_SYSTEM, ARCHITECTURE = "org.gradle.native.operatingSystem", "org.gradle.native.architecture"
# Gradle's names, where they are not ours.
_NAMES = {Os.WINDOWS.value: "windows", Os.MACOS.value: "macos", "x86_64": "x86-64"}
_OF_ANY_JAR = {
    "org.gradle.category": "library",
    "org.gradle.dependency.bundling": "external",
    "org.gradle.libraryelements": "jar",
    "org.gradle.usage": "java-runtime",  # Gradle takes such a variant for compiling too
}


def _variant(name: str, jar: str, attributes: Mapping[str, str]) -> dict[str, Any]:
    return {"name": name, "attributes": {**_OF_ANY_JAR, **attributes}, "files": [{"name": jar, "url": jar}]}


def encode(group: str, name: str, version: str, main_jar: str, jars: Mapping[Platform, str]) -> bytes:
    """A build that names no OS and CPU gets the main jar, which has every platform."""
    variants = [_variant("all", main_jar, {})]
    for platform, jar in jars.items():
        system, cpu = (_NAMES.get(each, each) for each in (platform.os.value, platform.arch))
        variants.append(_variant(platform.os_and_arch, jar, {OPERATING_SYSTEM: system, ARCHITECTURE: cpu}))
    component = {"group": group, "module": name, "version": version}
    return json.dumps({"formatVersion": "1.1", "component": component, "variants": variants}, indent=2).encode() + b"\n"
