"""git's own upload-pack and receive-pack over HTTP on loopback, as git hosts run them."""

import base64
import gzip
import os
import re
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def git(folder, *arguments, input=None):
    done = subprocess.run(["git", "-C", folder, *arguments], input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Serving(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, handler, certificate=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in these tests."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", len(body))):
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.serve()

    do_POST = do_PATCH = do_DELETE = do_PUT = do_GET

    def log_message(self, *_):
        pass


class GitServer(Serving):
    def __init__(self, root, certificate=None, password=None):
        super().__init__(_Backend, certificate)
        self.root = root
        self.authorization = password and f"Basic {base64.b64encode(password.encode()).decode()}"
        self.before = {}
        """By a request's path, what to do once before serving it."""

    def create(self, name):
        git(self.root, "init", "--quiet", "--bare", "--template=", f"{name}.git")
        (self.root / f"{name}.git/hooks").mkdir()
        return f"{self.url}/{name}.git"


class _Backend(Handler):
    def serve(self):
        body, server = self.body(), self.server
        if server.authorization and self.headers.get("Authorization") != server.authorization:
            return self.answer(401, headers=[("WWW-Authenticate", 'Basic realm="git"')])
        if action := server.before.pop(self.path, None):
            action()
        asked = re.fullmatch(r"/+(.+?)/+(info/refs\?service=)?(git-(upload|receive)-pack)", self.path)
        if not (asked and (folder := server.root / asked[1]).is_dir()):
            return self.answer(404)
        is_greeting, service = asked[2], asked[3]
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        command = [service, "--stateless-rpc", *["--advertise-refs"] * bool(is_greeting), folder]
        output = subprocess.run(command, input=body, env={"PATH": os.environ["PATH"]}, capture_output=True).stdout
        if is_greeting:
            line = f"# service={service}\n"
            output = f"{len(line) + 4:04x}{line}0000".encode() + output
        kind = f"application/x-{service}-{'advertisement' if is_greeting else 'result'}"
        return self.answer(200, output, [("Content-Type", kind), ("Cache-Control", "no-cache")])
