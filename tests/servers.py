"""Loopback servers: a file server, and a proxy that puts faults in front of MinIO."""

import http.client
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer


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
    def __init__(self, root, tls=None):
        root.mkdir(exist_ok=True)
        self.root = root
        super().__init__(partial(_Files, directory=root))
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http:", "https:")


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
