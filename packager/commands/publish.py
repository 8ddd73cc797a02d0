"""`publish`: uploads the bundles of a dist folder to a bucket or a folder."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from packager.commands.requests import Dist, Option, PathText, Several, as_function, one_or_many
from packager.errors import MissingError
from packager.files import cache, disk, journal
from packager.publish.publishable import checked_bundles
from packager.publish.stores import open_store
from packager.publish.upload import Publication, upload_all


@dataclass(frozen=True)
class PublishRequest:
    destination: Annotated[PathText, Option("s3://bucket/prefix, or a folder", "DEST", is_positional=True)]
    _: KW_ONLY
    dist: Dist = "dist"
    product: Annotated[str | None, Option("only this product (default: all in the folder)", "NAME")] = None
    client: Annotated[Several, Option("publish this client's JNI library too; may be repeated", "C")] = None
    jni: Annotated[Several, Option("that library or its jar, if none is pinned; may be repeated", "FILE")] = None
    dry_run: Annotated[bool, Option("say what would be uploaded, and write nothing")] = False


@cache.command()
def run(request: PublishRequest) -> list[Publication]:
    """Publishes every bundle in `dist`, each with its client's JNI library. It is safe to run again."""
    folder = disk.user_path(request.dist)
    journal.recover(folder)
    with ThreadPoolExecutor(1) as background:  # boto3 takes as long to start as the files take to hash
        opening = background.submit(open_store, str(request.destination))
        bundles = list(checked_bundles(folder, request.product))
    if not bundles:
        fix = "Run `packager bundle` first, or name the folder with --dist."
        raise MissingError(f"holds no {request.product or 'bundle'}", fix, file=request.dist)
    clients, jni_files = one_or_many(request.client), one_or_many(request.jni)
    return upload_all(opening.result(), bundles, clients, jni_files, dry_run=request.dry_run)


publish_dist = as_function(PublishRequest, run)
