"""Loopback servers: a file server, MinIO, and a proxy that puts faults in front of MinIO."""

import http.client
import os
import socket
import subprocess
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

from helpers import pinned_program


class _Server(ThreadingHTTPServer):
    """`fault(handler)` sees each request first, and returns true if it has dealt with it."""

    request_queue_size = 64

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.fault = lambda _: False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients are killed on purpose."""


class _Files(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if not self.server.fault(self):
            super().do_GET()

    def send_half(self):
        """Promises the whole file, sends half, and drops the connection."""
        with self.send_head() as file:
            data = file.read()
        self.wfile.write(data[: len(data) // 2])
        return True

    def log_message(self, *_):
        pass


class Site(_Server):
    def __init__(self, root):
        root.mkdir(exist_ok=True)
        self.root = root
        super().__init__(partial(_Files, directory=root))


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        del self.headers["Expect"]
        self.server.requests.append((self.command, self.path))
        if not self.server.fault(self):
            self.answer(*self.ask())

    def ask(self):
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        upstream.request(self.command, self.path, self.body, dict(self.headers))
        reply = upstream.getresponse()
        found = reply.status, reply.read(), reply.getheaders()
        upstream.close()
        return found

    def answer(self, status, body=b"", headers=()):
        self.send_response_only(status)
        headers = {"Content-Length": len(body)} | dict(headers)
        headers.pop("Transfer-Encoding", None)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)
        return True

    def drop(self):
        self.close_connection = True
        return True

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = relay  # noqa: N815

    def log_message(self, *_):
        pass


class Proxy(_Server):
    def __init__(self, upstream):
        super().__init__(_Relay)
        self.upstream = upstream


class Minio:
    def __init__(self, folder):
        self.folder = folder
        self.user, self.password = "publisher" + os.urandom(4).hex(), os.urandom(12).hex()
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def settings(self, url=None):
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

    def client(self):
        import boto3

        keys = {"aws_access_key_id": self.user, "aws_secret_access_key": self.password}
        return boto3.client("s3", "us-east-1", endpoint_url=self.url, **keys)

    def __enter__(self):
        quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
        account = {"MINIO_ROOT_USER": self.user, "MINIO_ROOT_PASSWORD": self.password, "HOME": str(self.folder)}
        command = [pinned_program("minio"), "server", "--quiet", f"--address=127.0.0.1:{self.port}", self.folder / "data"]
        self.process = subprocess.Popen(
            command, env=quiet | account | {"PATH": os.defpath}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        for _ in range(600):
            with suppress(OSError):
                probe = http.client.HTTPConnection("127.0.0.1", self.port)
                probe.request("GET", "/minio/health/cluster")
                if probe.getresponse().status == 200:
                    return self
            time.sleep(0.05)
        self.__exit__()
        raise RuntimeError("MinIO did not start")

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
