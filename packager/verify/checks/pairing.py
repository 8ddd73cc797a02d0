"""Findings about a bundle and a client that cannot work together."""

from collections.abc import Collection, Iterator

from packager.config.clients import Client
from packager.config.platforms import Platform
from packager.verify.results import Finding, error, warning


def mismatches(client: Client, platform: Platform, version: str | None, files: Collection[str]) -> Iterator[Finding]:
    main = client.main_name(platform.os)
    if client.systems and platform.system not in client.systems:
        message = f"is for {platform.system}, and {client.title} has a JNI library only for {', '.join(client.systems)}"
        yield error("client-mismatch", main, message, "Load it with `packager loader` and your own JNI library.")
    if platform.cuda and not client.cuda:
        message = f"is a CUDA build, and {client.title} always falls back to the CPU"
        yield error("client-mismatch", main, message, "Use a CPU platform, or a later client.")
    if version and client.versions and not client.asks_for(version):
        fitting = " or ".join(client.versions)
        message = (
            f"is version {version}, and the JNI library of {client.title} fits {fitting} only; "
            "with another version it may load and then corrupt memory"
        )
        yield warning("client-mismatch", main, message, f"Use {fitting}, or build the JNI library for {version}.")
    present = {name.lower() for name in files}
    for name in client.preloads(platform.os, ()):
        if name in client.required and name.lower() not in present:
            message = f"is always loaded first by {client.title}, and is not in the bundle"
            yield error("missing-dependency", name, message, "Use a build that has it, or a later client.")
