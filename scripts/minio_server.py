"""A real MinIO on loopback, for the tests and the benchmark."""

import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import boto3
import requests

from pinned import pinned_program


class Minio:
    def __init__(self, folder: Path, authority: Path | None = None) -> None:
        """With an `authority` it speaks TLS, with the public.crt and private.key in `folder`/certs."""
        self.folder = folder
        self.verify = str(authority) if authority else True
        self.user, self.password = "publisher" + os.urandom(4).hex(), os.urandom(12).hex()
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self.port}"

    def settings(self, url: str | None = None) -> dict[str, str]:
        """The AWS settings that lead to this server and nowhere else."""
        return {
            "AWS_ENDPOINT_URL": url or self.url,
            "AWS_ENDPOINT_URL_S3": url or self.url,
            "AWS_ACCESS_KEY_ID": self.user,
            "AWS_SECRET_ACCESS_KEY": self.password,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def client(self) -> Any:
        keys: dict[str, Any] = {"aws_access_key_id": self.user, "aws_secret_access_key": self.password}
        return boto3.client("s3", "us-east-1", endpoint_url=self.url, verify=self.verify, **keys)

    def __enter__(self) -> Self:
        quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
        account = {"MINIO_ROOT_USER": self.user, "MINIO_ROOT_PASSWORD": self.password, "HOME": str(self.folder)}
        command: list[str | Path] = [
            pinned_program("minio"),
            "server",
            "--quiet",
            f"--certs-dir={self.folder / 'certs'}",
            f"--address=127.0.0.1:{self.port}",
            self.folder / "data",
        ]
        self.process = subprocess.Popen(
            command, env=quiet | account | {"PATH": os.defpath}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        for _ in range(600):
            with suppress(OSError), requests.Session() as session:
                session.trust_env = False  # no proxy
                if session.get(f"{self.url}/minio/health/cluster", verify=self.verify).ok:
                    return self
            time.sleep(0.05)
        self.__exit__()
        raise RuntimeError("MinIO did not start")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
