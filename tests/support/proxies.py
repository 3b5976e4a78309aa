"""Other people's proxies on loopback: proxy.py for HTTP, and an SSH tunnel for SOCKS."""

import asyncio
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import asyncssh

from reconciler.sandbox.processes import free_ports
from tests.support.waiting import until


@contextmanager
def http_proxy(folder):
    """Gives its URL, with the password that it wants."""
    (port,) = free_ports(1)
    flags = ["--hostname=127.0.0.1", f"--port={port}", "--basic-auth=ann:s3cret", "--log-level=error"]
    flags += ["--num-acceptors=1", "--num-workers=1", f"--data-dir={folder}", f"--cache-dir={folder}"]

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0 or process.poll() is not None

    with subprocess.Popen([sys.executable, "-m", "proxy", *flags]) as process:
        try:
            until(listens)
            yield f"http://ann:s3cret@127.0.0.1:{port}"
        finally:
            process.terminate()


@contextmanager
def in_a_loop(start):
    """Runs a server's coroutine in a thread, and gives what that returns."""
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(start())
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        yield server
    finally:
        loop.call_soon_threadsafe(server.close)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


@contextmanager
def socks_proxy():
    """As `ssh -D` makes one. Every host is this machine. Gives its URL, and the hosts that were asked for."""
    asked = []

    class Bastion(asyncssh.SSHServer):
        def begin_auth(self, username):
            return False

        def connection_made(self, connection):
            self.connection = connection

        def connection_requested(self, host, port, *_):
            asked.append(host)
            return self.connection.forward_connection("127.0.0.1", port)

    async def start():
        keys = [asyncssh.generate_private_key("ssh-ed25519")]
        bastion = await asyncssh.listen("127.0.0.1", 0, server_host_keys=keys, server_factory=Bastion)
        tunnel = await asyncssh.connect("127.0.0.1", bastion.get_port(), known_hosts=None, client_keys=None)
        bastion.close()
        return await tunnel.forward_socks("127.0.0.1", 0)

    with in_a_loop(start) as listener:
        yield f"socks5://127.0.0.1:{listener.get_port()}", asked
