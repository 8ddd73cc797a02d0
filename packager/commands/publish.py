"""`publish`: uploads the bundles of a dist folder, or its jars."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from packager.commands.requests import Dist, Option, PathText, Several, as_function, one_or_many
from packager.errors import MissingError, UsageError
from packager.files import cache, disk, journal
from packager.formats import maven
from packager.publish import central
from packager.publish.maven_releases import releases_in, signed
from packager.publish.maven_upload import MavenPublication, upload_releases
from packager.publish.publishable import checked_bundles
from packager.publish.stores import open_store
from packager.publish.stores.web import WebStore
from packager.publish.upload import Publication, upload_all
from packager.sources import maven_settings, net


@dataclass(frozen=True)
class PublishRequest:
    destination: Annotated[PathText, Option("s3://bucket/prefix, or a folder", "DEST", is_positional=True)]
    _: KW_ONLY
    dist: Dist = "dist"
    maven: Annotated[bool, Option("publish the jars; DEST may then also be a URL, or central")] = False
    sign: Annotated[bool, Option("sign the jars with gpg's default key")] = False
    server: Annotated[str | None, Option("take the credentials from this <server> of Maven's settings", "ID")] = None
    product: Annotated[str | None, Option("only this product (default: all in the folder)", "NAME")] = None
    client: Annotated[Several, Option("publish this client's JNI library too; may be repeated", "C")] = None
    jni: Annotated[Several, Option("the client's JNI library or its jar, if none is pinned", "FILE")] = None
    dry_run: Annotated[bool, Option("say what would be uploaded, and write nothing")] = False


def _publish_jars(request: PublishRequest, repository: Path) -> list[MavenPublication]:
    destination, releases = str(request.destination), releases_in(repository, request.product)
    with cache.scratch() as scratch:
        releases = [signed(each, scratch) for each in releases] if request.sign else releases
        if destination == central.NAME:
            return central.upload_to_central(releases, request.server or central.NAME, scratch, dry_run=request.dry_run)
        if not net.is_url(destination):
            return upload_releases(open_store(destination), releases, dry_run=request.dry_run)
        user, password = maven_settings.credentials_for(request.server or "")
        if request.server and not user:
            raise UsageError(f"Maven's settings have no <server> {request.server} with a user", "Add it.")
        url = maven_settings.with_credentials(net.checked_mirror(destination, "DEST"), user, password)
        return upload_releases(WebStore(url), releases, dry_run=request.dry_run)


@cache.command()
def run(request: PublishRequest) -> list[Publication] | list[MavenPublication]:
    """Publishes every bundle in `dist`, each with its client's JNI library. It is safe to run again."""
    folder = disk.user_path(request.dist)
    journal.recover(folder)
    if request.maven and not (request.client or request.jni):
        return _publish_jars(request, folder / maven.FOLDER)
    if request.maven or request.sign or request.server:
        raise UsageError("--sign and --server go with --maven, and --client and --jni go without it.")
    with ThreadPoolExecutor(1) as background:  # boto3 takes as long to start as the files take to hash
        opening = background.submit(open_store, str(request.destination))
        bundles = list(checked_bundles(folder, request.product))
    if not bundles:
        fix = "Run `packager bundle` first, or name the folder with --dist."
        raise MissingError(f"holds no {request.product or 'bundle'}", fix, file=request.dist)
    clients, jni_files = one_or_many(request.client), one_or_many(request.jni)
    return upload_all(opening.result(), bundles, clients, jni_files, dry_run=request.dry_run)


publish_dist = as_function(PublishRequest, run)
