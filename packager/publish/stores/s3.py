"""An S3-compatible bucket as a store, with the standard AWS settings."""

import base64
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from packager.errors import MissingError, PackagerError, TransientError, UsageError
from packager.files import disk
from packager.files.checksums import HashedFile
from packager.files.resources import MAX_TEXT
from packager.formats.maven import METADATA
from packager.formats.release_directory import CATALOG, INDEX
from packager.publish.stores import State, Stored
from packager.sources import net
from packager.support.parallel import Progress, run_all

PARTS_AT_ONCE = 3
CACHE_FOREVER = "public, max-age=31536000, immutable"
CACHE_BRIEFLY = "public, max-age=60"
# No Content-Encoding: a client that honoured it would get a file that is no longer gzip.
CONTENT_TYPES = {
    ".gz": "application/gzip",
    ".zst": "application/zstd",
    ".json": "application/json",
    ".jar": "application/java-archive",
    ".pom": "application/xml",
    ".sha256": "text/plain; charset=utf-8",
    **dict.fromkeys((".so", ".dll", ".dylib"), "application/octet-stream"),
}

_CREDENTIALS = "Check your AWS credentials, and that they may list, get, put and delete here."
_FIXES = {
    "NoSuchBucket": "Create the bucket, or correct its name.",
    "NotImplemented": (
        "This store lacks conditional writes or checksums, as Alibaba's OSS does, so publishing to it is not safe. "
        "Publish to a folder, and copy that."
    ),
    "XMinioStorageFull": "Make room in the store, then run this again.",
}
_BROKEN_OFF = (exceptions.HTTPClientError, exceptions.IncompleteReadError, exceptions.FlexibleChecksumError)
_SETTINGS = Config(
    max_pool_connections=32,
    # Each body goes with a checksum that is worked out beforehand. Left to itself, botocore would send an
    # aws-chunked body with the checksum in a trailer over HTTPS, which several stores reject.
    request_checksum_calculation="when_required",
    # That header is signed, so hashing the body again for the signature adds nothing.
    s3={"payload_signing_enabled": False},
)


class _ConditionError(PackagerError):
    pass


def _base64(digest: bytes) -> str:
    return base64.b64encode(digest).decode()


def _object_checksum(file: HashedFile) -> str:
    """Returns what S3 reports for the file: its SHA-256 or, for several parts, that of theirs."""
    if len(file.digests) == 1:
        return _base64(file.digests[0])
    return _base64(hashlib.sha256(b"".join(file.digests)).digest())


def _headers(key: str) -> dict[str, Any]:
    may_change = METADATA in key or "-SNAPSHOT." in key.rpartition("/")[2]
    if not may_change and (content_type := CONTENT_TYPES.get(Path(key).suffix)):
        return {"ContentType": content_type, "CacheControl": CACHE_FOREVER}
    caching = CACHE_BRIEFLY if key.endswith((INDEX, CATALOG)) else "no-store"
    return {"ContentType": "text/plain; charset=utf-8", "CacheControl": caching}


class S3Store:
    def __init__(self, destination: str) -> None:
        self.bucket, _, prefix = destination[len("s3://") :].partition("/")
        if not re.fullmatch(r"[\w.-]+", self.bucket):
            raise UsageError("DEST must be s3://bucket/prefix", "Credentials belong in the usual AWS settings.")
        self.prefix = "".join(f"{part}/" for part in prefix.split("/") if part)
        with self._explaining(""):
            self.client = boto3.Session().client("s3", config=_SETTINGS)

    def label(self, key: str) -> str:
        return f"s3://{self.bucket}/{self.prefix}{key}"

    def _refusal(self, key: str, error: exceptions.ClientError) -> PackagerError:
        code = re.sub(r"\W", "", error.response.get("Error", {}).get("Code", ""))[:60]
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        answer = f"{self.label(key)}: the store answered {status} {code}."
        if code in _FIXES:
            return PackagerError(f"{_FIXES[code]}", file=answer)
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return PackagerError("Try again later.", file=answer)
        if status in (HTTPStatus.CONFLICT, HTTPStatus.PRECONDITION_FAILED):
            return _ConditionError("Run this again.", file=answer)
        error_type = MissingError if status == HTTPStatus.NOT_FOUND else PackagerError
        return error_type(_CREDENTIALS, file=answer)

    @contextmanager
    def _explaining(self, key: str) -> Iterator[None]:
        """Reports codes and types only: the text of an AWS error can quote a key or a signature."""
        try:
            yield
        except exceptions.ClientError as error:
            raise self._refusal(key, error) from None
        except (exceptions.BotoCoreError, ValueError) as error:
            error_type = TransientError if isinstance(error, _BROKEN_OFF) else PackagerError
            fix = "Check the network, AWS_ENDPOINT_URL and your AWS credentials, then run this again."
            raise error_type(f"{self.label(key)}: {type(error).__name__}", fix) from None

    def _at(self, key: str) -> dict[str, Any]:
        return {"Bucket": self.bucket, "Key": self.prefix + key}

    def get(self, key: str) -> Stored | None:
        def attempt() -> Stored | None:
            with suppress(MissingError), self._explaining(key):
                reply = self.client.get_object(**self._at(key))
                too_large = reply["ContentLength"] > MAX_TEXT  # reading it all also checks its length
                return Stored(reply["Body"].read(MAX_TEXT + 1 if too_large else None), reply["ETag"])
            return None

        return net.retrying(attempt)

    def _put(self, key: str, data: bytes, digest: bytes, **condition: Any) -> None:
        self.client.put_object(Body=data, ChecksumSHA256=_base64(digest), **self._at(key), **_headers(key), **condition)

    def put_if(self, key: str, data: bytes, tag: str | None) -> bool:
        condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        with suppress(_ConditionError, MissingError), self._explaining(key):
            self._put(key, data, hashlib.sha256(data).digest(), **condition)
            return True
        return False

    def delete(self, key: str) -> None:
        with self._explaining(key):
            self.client.delete_object(**self._at(key))

    def _upload_in_parts(self, key: str, file: HashedFile, advance: Progress) -> None:
        started = self.client.create_multipart_upload(ChecksumAlgorithm="SHA256", **self._at(key), **_headers(key))
        upload: dict[str, Any] = self._at(key) | {"UploadId": started["UploadId"]}

        def send(index: int) -> Any:
            data = file.read_part(index)
            part: dict[str, Any] = {"PartNumber": index + 1, "ChecksumSHA256": _base64(file.digests[index])}
            reply = self.client.upload_part(Body=data, **part, **upload)
            advance(len(data))
            return part | {"ETag": reply["ETag"]}

        try:
            parts = run_all(send, range(len(file.digests)), PARTS_AT_ONCE)
            self.client.complete_multipart_upload(MultipartUpload={"Parts": parts}, **upload)
        except BaseException:
            with suppress(exceptions.ClientError, exceptions.BotoCoreError):
                self.client.abort_multipart_upload(**upload)
            raise

    def upload(self, key: str, file: HashedFile, advance: Progress) -> None:
        with self._explaining(key):
            if len(file.digests) > 1:
                self._upload_in_parts(key, file, advance)
            else:
                self._put(key, file.read_part(0), file.digests[0])
                advance(file.size)

    def compare(self, key: str, file: HashedFile) -> State:
        with suppress(MissingError), self._explaining(key):
            reply = self.client.head_object(ChecksumMode="ENABLED", **self._at(key))
            checksum, _, _part_count = reply.get("ChecksumSHA256", "").partition("-")
            return "same" if checksum == _object_checksum(file) else "unknown"
        return "absent"

    @contextmanager
    def open(self, key: str) -> Iterator[Iterator[bytes]]:
        with self._explaining(key):
            body = self.client.get_object(**self._at(key))["Body"]
            try:
                yield body.iter_chunks(disk.CHUNK)
            finally:
                body.close()

    def folders_in(self, folder: str) -> list[str]:
        prefix = self.prefix + folder
        with self._explaining(folder):
            pages = self.client.get_paginator("list_objects_v2").paginate(
                Bucket=self.bucket, Prefix=prefix, Delimiter="/"
            )
            found = [each["Prefix"] for page in pages for each in page.get("CommonPrefixes", ())]
        return [name.removeprefix(prefix).removesuffix("/") for name in found]
