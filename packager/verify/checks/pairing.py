"""Findings about a bundle and a DJL generation that cannot work together."""

from collections.abc import Collection, Iterator

from packager.config.clients import Client, djl
from packager.config.platforms import Platform
from packager.verify.results import Finding, error, warning


def mismatches(client: Client, platform: Platform, version: str | None, files: Collection[str]) -> Iterator[Finding]:
    main = client.main_name(platform.os)
    if platform.arch != djl().arch:
        message = f"is for {platform.arch}, and {client.title} has its JNI library for {djl().arch} only"
        yield error("client-mismatch", main, message, "Load it with `packager loader` and your own JNI library.")
    if platform.flavor.startswith("cu") and not client.cuda:
        message = f"is a CUDA build, and {client.title} always falls back to the CPU"
        yield error("client-mismatch", main, message, "Use a CPU platform, or a later DJL.")
    if version and version.partition("-")[0] != client.paddle:
        message = (
            f"is Paddle {version}, and the JNI library of {client.title} fits {client.paddle} only; "
            "with another version it may load and then corrupt memory"
        )
        yield warning("client-mismatch", main, message, f"Use Paddle {client.paddle}, or build the JNI for {version}.")
    for name in client.preload.get(platform.os, ()):
        if name in client.required and name.lower() not in map(str.lower, files):
            message = f"is always loaded first by {client.title}, and is not in the bundle"
            yield error("missing-dependency", name, message, "Use an OpenBLAS build, or DJL 0.17 or later.")
