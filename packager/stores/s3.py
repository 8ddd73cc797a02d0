"""An S3-compatible bucket as a store, with the standard AWS settings."""

import base64
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import S3UploadFailedError
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config

from packager import disk, net
from packager.errors import MissingError, PackagerError, TransientError, UsageError
from packager.parallel import Progress, checkpoint
from packager.resources import MAX_TEXT
from packager.stores import State, Stored
from packager.tree import INDEX

PART_SIZE = 16 << 20
FOREVER, BRIEFLY = "public, max-age=31536000, immutable", "public, max-age=60"
# No Content-Encoding: a client that honoured it would hand DJL a file that is no longer gzip.
CONTENT_TYPES = {".gz": "application/gzip", ".zst": "application/zstd", ".json": "application/json"}

_CREDENTIALS = "Check your AWS credentials, and that they may list, get, put and delete here."
_FIXES = {
    "NoSuchBucket": "Create the bucket, or correct its name.",
    "NotImplemented": "This store lacks conditional writes or checksums, so publishing to it is not safe.",
    "XMinioStorageFull": "Make room in the store, then run this again.",
}
_BROKEN_OFF = (exceptions.HTTPClientError, exceptions.IncompleteReadError, exceptions.FlexibleChecksumError)


class _ConditionError(PackagerError):
    pass


def _checksum(path: Path) -> str:
    """What S3 reports for the file: its SHA-256 or, for several parts, that of theirs."""
    digests = []
    with path.open("rb") as file:
        for index, data in enumerate(disk.chunks(file)):
            if index % (PART_SIZE // disk.CHUNK) == 0:
                digests.append(hashlib.sha256())
            digests[-1].update(data)
    joined = b"".join(digest.digest() for digest in digests)
    return base64.b64encode(joined if path.stat().st_size < PART_SIZE else hashlib.sha256(joined).digest()).decode()


class S3Store:
    def __init__(self, destination: str) -> None:
        self.bucket, _, prefix = destination[len("s3://") :].partition("/")
        if not re.fullmatch(r"[\w.-]+", self.bucket):
            raise UsageError("DEST must be s3://bucket/prefix. Credentials belong in the usual AWS settings.")
        self.prefix = "".join(f"{part}/" for part in prefix.split("/") if part)
        with self._explaining(""):
            # The signed checksum header covers each body, so hashing it again for the signature adds nothing.
            settings = Config(max_pool_connections=32, s3={"payload_signing_enabled": False})
            self.client = boto3.Session().client("s3", config=settings)
        self._checksum = cache(_checksum)

    def label(self, key: str) -> str:
        return f"s3://{self.bucket}/{self.prefix}{key}"

    def _refusal(self, key: str, error: exceptions.ClientError) -> PackagerError:
        code = re.sub(r"\W", "", error.response.get("Error", {}).get("Code", ""))[:60]
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        fix = _FIXES.get(code) or ("Try again later." if status >= 500 else _CREDENTIALS)
        kind = {404: MissingError, 409: _ConditionError, 412: _ConditionError}.get(status, PackagerError)
        return (PackagerError if code in _FIXES else kind)(
            f"{self.label(key)}: the store answered {status} {code}. {fix}"
        )

    @contextmanager
    def _explaining(self, key: str) -> Iterator[None]:
        """Reports codes and types only: the text of an AWS error can quote a key or a signature."""
        try:
            yield
        except (exceptions.ClientError, S3UploadFailedError) as error:
            cause = error if isinstance(error, exceptions.ClientError) else error.__context__
            assert isinstance(cause, exceptions.ClientError)
            raise self._refusal(key, cause) from None
        except (exceptions.BotoCoreError, ValueError) as error:
            kind = TransientError if isinstance(error, _BROKEN_OFF) else PackagerError
            fix = "Check the network, AWS_ENDPOINT_URL and your AWS credentials, then run this again."
            raise kind(f"{self.label(key)}: {type(error).__name__}. {fix}") from None

    def _at(self, key: str) -> dict[str, Any]:
        return {"Bucket": self.bucket, "Key": self.prefix + key}

    @staticmethod
    def _headers(key: str) -> dict[str, Any]:
        content_type = CONTENT_TYPES.get(Path(key).suffix)
        return {
            "ChecksumAlgorithm": "SHA256",
            "ContentType": content_type or "text/plain; charset=utf-8",
            "CacheControl": FOREVER if content_type else BRIEFLY if key.endswith(INDEX) else "no-store",
        }

    def get(self, key: str) -> Stored | None:
        def attempt() -> Stored | None:
            with suppress(MissingError), self._explaining(key):
                reply = self.client.get_object(**self._at(key))
                too_large = reply["ContentLength"] > MAX_TEXT  # reading it all also checks its length
                return Stored(reply["Body"].read(MAX_TEXT + 1 if too_large else None), reply["ETag"])
            return None

        return net.retrying(attempt)

    def put_if(self, key: str, data: bytes, tag: str | None) -> bool:
        condition: dict[str, Any] = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        with suppress(_ConditionError, MissingError), self._explaining(key):
            self.client.put_object(Body=data, **self._at(key), **self._headers(key), **condition)
            return True
        return False

    def delete(self, key: str) -> None:
        with self._explaining(key):
            self.client.delete_object(**self._at(key))

    def upload(self, key: str, path: Path, advance: Progress) -> None:
        check = checkpoint()

        def sent(size: int) -> None:
            check()
            advance(size)

        parts = TransferConfig(PART_SIZE, 4, PART_SIZE, preferred_transfer_client="classic")
        with self._explaining(key):
            self.client.upload_file(str(path), self.bucket, self.prefix + key, self._headers(key), sent, parts)

    def compare(self, key: str, path: Path) -> State:
        with suppress(MissingError), self._explaining(key):
            reply = self.client.head_object(ChecksumMode="ENABLED", **self._at(key))
            return "same" if reply.get("ChecksumSHA256", "").partition("-")[0] == self._checksum(path) else "unknown"
        return "absent"

    @contextmanager
    def open(self, key: str) -> Iterator[Iterator[bytes]]:
        with self._explaining(key):
            body = self.client.get_object(**self._at(key))["Body"]
            try:
                yield body.iter_chunks(disk.CHUNK)
            finally:
                body.close()
